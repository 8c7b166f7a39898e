"""Which rows belong together under a split: for folds, for early stopping and for intervals."""

from collections.abc import Callable

import numpy as np

from testonce.base.params import Params
from testonce.base.words import fold
from testonce.split.identity import row_hashes, uniform
from testonce.split.methods import column_name, key_names
from testonce.table import Array
from testonce.table.batch import Batch, Schema
from testonce.table.rows import Rows

BUCKETS = 2048  # an interval rests on at most so many sums; their noise adds 1.6% to its width
ASIDE = 0.15  # share of the training rows that early stopping watches when it has no others

Clusters = Callable[[Batch, slice], Array]


def candidate_names(schema: Schema, params: Params) -> list[str]:
    """The columns that the settings allow as features, sorted: the file's order has no say."""
    left_out = {params.data.target, *params.data.drop}
    if params.split.method in ("group", "column"):
        left_out.add(params.split.column or "")
    return sorted(set(schema.by_name) - set(map(fold, left_out)))


def is_dependent(params: Params) -> bool:
    """Whether the split says that rows are not independent draws."""
    return params.split.method in ("group", "time")


def units(rows: Rows, params: Params) -> Array:
    """For each row a value that it shares with just the rows that it must stay with."""
    split = params.split
    if split.method == "time":
        return rows.gather(lambda batch: batch.numbers(column_name(rows.schema, split)))
    if split.method == "group":
        return rows.gather(lambda batch: batch.hashes(column_name(rows.schema, split)))
    if split.method == "stable" and not split.spread_copies:
        names = key_names(rows.schema, split)
        return rows.gather(lambda batch: row_hashes(batch, names))
    return np.arange(rows.count, dtype=np.uint64)


def time_blocks(times: Array, count: int) -> Array:
    """The times at which about `count` equal blocks start, the first aside."""
    starts = np.unique(np.sort(times)[np.arange(1, count) * len(times) // count])
    return starts[starts > times.min()]


def clusters(rows: Rows, params: Params) -> Clusters:
    """Buckets of rows whose errors can be taken as independent of one another."""
    if not is_dependent(params):
        return lambda _, span: (np.arange(span.start, span.stop) % BUCKETS).astype(np.int16)
    name = column_name(rows.schema, params.split)
    if params.split.method == "group":
        return lambda batch, _: (uniform(batch.hashes(name), "bucket") * BUCKETS).astype(np.int16)
    # Blocks must outlast the errors' memory, so they grow faster than their number does.
    starts = time_blocks(units(rows, params), max(3, round(rows.count ** (1 / 3))))
    return lambda batch, _: starts.searchsorted(batch.numbers(name), "right").astype(np.int16)


def set_aside(rows: Rows, params: Params) -> Array:
    """Which rows early stopping may watch. A bootstrap's repeats of a row stay together."""
    if is_dependent(params):
        values = units(rows, params)
    else:
        values = rows.gather(lambda batch: row_hashes(batch, batch.columns))
    if params.split.method != "time":
        values = uniform(values, f"aside {params.seed}")
    distinct = np.unique(values)
    return (values >= distinct[-max(1, round(ASIDE * len(distinct)))]) & (len(distinct) > 1)
