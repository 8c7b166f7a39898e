"""Rows to predict, read as the training table's columns were."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from testonce.base.errors import UserError, did_you_mean
from testonce.base.params import Data
from testonce.base.words import fold, listed
from testonce.table import kinds
from testonce.table.arrow import from_numpy
from testonce.table.batch import Column, Schema
from testonce.table.source import Block, Source, checked

BLOCK_ROWS = 32_768  # of a frame; each step on them stays in the processor's cache


def named_as_trained(source: Source, schema: Schema, target: str) -> Source:
    """With no header, like the training table: the same columns, perhaps less the target."""
    if source.has_header or schema.has_header:
        return source
    for columns in (schema.columns, [each for each in schema.columns if each.folded != target]):
        if len(columns) == len(source.names):
            return source._replace(names=[each.name for each in columns])
    raise UserError(
        f"it has no header and {len(source.names)} columns, "
        f"where the training table had {len(schema.columns)}."
    )


def columns_for(
    source: Source, schema: Schema, needed: Collection[str], data: Data
) -> dict[int, Column]:
    """By position. Their kinds are those of training; their spelling is that of these rows."""
    places = {fold(name): at for at, name in enumerate(source.names)}
    _require(needed, source.names, schema)
    chosen = [places[name] for name in needed]
    source = source._replace(
        names=[source.names[at] for at in chosen], sample=[source.sample[at] for at in chosen]
    )
    known = {name: schema.by_name[name].kind for name in needed}
    found = kinds.infer(source, replace(data, missing=schema.missing), known, schema.by_name)
    return {places[column.folded]: column for column in found}


def _require(needed: Collection[str], names: Sequence[str], schema: Schema) -> None:
    present = set(map(fold, names))
    if lacking := schema.called(name for name in needed if name not in present):
        others = [name for name in names if fold(name) not in schema.by_name]
        raise UserError(
            f"the model needs the column{'s' * (len(lacking) > 1)} {listed(lacking)}.",
            did_you_mean(lacking[0], others) or "add it; its cells may be empty.",
        )


def frame_source(frame: Any, needed: Collection[str]) -> Source:
    """The needed columns of a pandas frame."""
    labels = [label for label in frame.columns if fold(str(label)) in needed]
    names = checked([str(label) for label in labels])
    arrays = [_array(frame[label]) for label in labels]
    sample = [each.slice(0, kinds.DISTINCT) for each in arrays]

    def blocks(asked: Collection[int]) -> list[Block]:
        starts = range(0, len(frame), BLOCK_ROWS)
        return [
            partial(list, [arrays[at].slice(start, BLOCK_ROWS) for at in asked]) for start in starts
        ]

    return Source(names, True, 1, sample, blocks)


def _array(series: Any) -> pa.Array:
    values = series.values
    if isinstance(values, np.ndarray) and values.dtype in (np.float64, np.int64):
        return from_numpy(values)
    try:
        array = pa.array(series)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # cells of several types
        array = pa.array(series.astype("string"))
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
