"""Columns that name a row rather than describe it."""

import re
from collections.abc import Sequence

import numpy as np

from testonce.table import hashing
from testonce.table.batch import Batch, Column, Schema
from testonce.table.rows import Rows

_ID_NAME = re.compile(
    r"(^|[^a-z]|customer|user|order|passenger|patient|product|item|row|record|employee|uu|gu)id$"
    r"|^id(?![a-z])|^(key|index|idx|#|no\.?|unnamed.*)$"
    r"|^(row|record|serial)[ _]?(no\.?|num|number)?$"
)
FEWEST = 20  # rows; among fewer, any column may be all different


def sample_of(rows: Rows) -> Batch:
    return rows.sample(max(500, min(16_384, 2_000_000 // len(rows.schema.columns))), runs=True)


def id_like(sample: Batch, schema: Schema, names: Sequence[str]) -> list[str]:
    """Text that hardly repeats, row numbers, and whole numbers that are called an id."""
    found = [name for name in names if is_id(sample, schema.by_name[name])]
    if len(found) == len(names):  # a count is all that there is to go by
        return [name for name in found if schema.by_name[name].kind == "text"]
    return found


def is_id(sample: Batch, column: Column) -> bool:
    hashes = sample.hashes(column.folded)
    present = hashes != hashing.MISSING
    if column.kind == "date" or present.sum() < FEWEST:
        return False
    if column.kind == "number":
        numbers = sample.numbers(column.folded)[present]
        if (numbers[:FEWEST] % 1).any():
            return False
        if not _ID_NAME.search(column.folded):
            steps = np.diff(numbers)
            return bool(0 <= numbers[0] < 12 and steps.min() > 0 and np.median(steps) <= 2)
    return bool(hashing.distinct(hashes[present]) > 0.9 * present.sum())
