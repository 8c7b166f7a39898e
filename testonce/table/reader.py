"""A file of any format as typed batches."""

import importlib
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from testonce.base import machine
from testonce.base.errors import UserError
from testonce.base.params import Data
from testonce.base.words import quote
from testonce.table import hashing
from testonce.table.batch import Batch, Column, Schema, Text, Values
from testonce.table.cells import Converter
from testonce.table.source import Block, RowError, Source

FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "sheets"),
}
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class CellError(UserError):
    """A cell that does not fit its column's kind."""

    column: str | None = None


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except UserError as error:
        error.message = f"{name}: {error.message}"
        raise
    except UnicodeError as error:
        raise UserError(f"{name}: it is not in the encoding that data.encoding names.") from error
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise UserError(f"{name}: it is damaged, or not what its name says ({error}).") from error


def open_source(path: Path, data: Data, wanted: frozenset[str]) -> Source:
    """`wanted` are the folded names of columns that the header is known by."""
    if not path.is_file():
        raise UserError("there is no such file.")
    if path.stat().st_size == 0:
        raise UserError("it is empty.")
    module = importlib.import_module(
        f"testonce.table.{FORMATS.get(path.suffix.lower(), 'delimited')}"
    )
    source: Source = module.open_source(path, data, wanted)
    return source


def batches(
    source: Source, columns: Mapping[int, Column], schema: Schema, either: Collection[str] = ()
) -> Iterator[Batch]:
    """The columns at these positions. Those in `either` become text where they are not numbers."""
    convert = Converter(schema)

    def values(array: pa.Array, column: Column) -> Values:
        try:
            return convert(array, column)
        except RowError:
            if column.folded not in either:
                raise
            return convert.text(array)

    def typed(block: Block) -> Batch:
        arrays = block()
        found = zip(arrays, columns.values(), strict=True)
        return Batch({each.folded: values(array, each) for array, each in found}, len(arrays[0]))

    row = source.first_row
    try:
        for future in _ahead(typed, source, columns):
            batch = future.result()
            row += len(batch)
            yield batch
    except RowError as fault:
        error = CellError(f"row {row + fault.index}: {fault.fault}.", fault.hint)
        error.column = fault.column
        raise error from None


def _ahead(
    typed: Callable[[Block], Batch], source: Source, columns: Mapping[int, Column]
) -> Iterator[Future[Batch]]:
    """Blocks in their order, while a few later ones are already being worked on."""
    threads = min(machine.cores(), 8)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Batch]] = deque()
        for block in source.blocks(columns):
            waiting.append(pool.submit(typed, block))
            if len(waiting) > threads:
                yield waiting.popleft()
        yield from waiting


def without_empty_rows(batch: Batch) -> Batch:
    empty = np.arange(len(batch))
    for name in batch.columns:
        empty = empty[batch.hashes(name)[empty] == hashing.MISSING]
        if len(empty) == 0:
            return batch
    return batch.take(np.delete(np.arange(len(batch)), empty))


def refuse_totals(last: Batch) -> None:
    """A spreadsheet's row of totals would pass for one huge sample."""
    for name, values in last.columns.items():
        if isinstance(values, Text) and _TOTAL.fullmatch(label := last.label(name, -1)):
            hashes = last.hashes(name)
            if len(last) > 1 and (hashes == hashes[-1]).sum() == 1:
                raise UserError(f"its last row, {quote(label)}, holds totals.", "delete that row.")
