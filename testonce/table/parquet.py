"""Parquet files."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from testonce.base.params import Data
from testonce.table.batch import Column
from testonce.table.moments import refuse_periods
from testonce.table.source import Block, Source, checked

BLOCK_CELLS = 1 << 20


def open_source(path: Path, data: Data, wanted: frozenset[str]) -> Source:
    file = pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)
    fields = file.schema_arrow  # built anew at each access
    stored = [name for name in fields.names if not name.startswith("__index_level_")]
    names = checked(stored)
    length = max(BLOCK_CELLS // max(len(names), 1), 1024)

    def blocks(columns: Mapping[int, Column]) -> Iterator[Block]:
        for at, column in columns.items():
            if column.kind == "date":
                refuse_periods(fields.field(stored[at]))
        for batch in file.iter_batches(length, columns=[stored[at] for at in columns]):
            yield partial(list, batch.columns)

    first = next(file.iter_batches(min(length, 4096), columns=stored), None)
    sample = [pa.nulls(0)] * len(names) if first is None else first.columns
    return Source(names, True, 1, sample, blocks)
