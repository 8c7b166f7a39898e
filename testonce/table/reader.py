"""A file of any format as typed batches."""

import importlib
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from testonce.base import machine
from testonce.base.errors import UserError
from testonce.base.params import Data
from testonce.base.words import counted
from testonce.table.batch import Batch, Column, Schema, Values
from testonce.table.cells import Converter, empty_rows
from testonce.table.source import Block, RowError, Source

FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "sheets"),
}
T = TypeVar("T")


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
    if not path.exists():
        raise UserError("there is no such file.")
    if not path.is_file():
        raise UserError("it is a folder or a pipe.", "save the table as one file, and name that.")
    if path.suffix.lower() in (".zip", ".bz2", ".xz", ".zst", ".7z"):
        raise UserError("of packed files, only .gz is read.", "unpack it.")
    if path.stat().st_size == 0:
        raise UserError("it is empty.")
    module = importlib.import_module(
        f"testonce.table.{FORMATS.get(path.suffix.lower(), 'delimited')}"
    )
    source: Source = module.open_source(path, data, wanted)
    return source


def batches(
    source: Source,
    columns: Mapping[int, Column],
    schema: Schema,
    either: Collection[str] = (),
    eager: bool = True,
    kept_as: Callable[[Values], Values] = lambda values: values,
) -> Iterator[Batch]:
    """The columns at these positions. Those in `either` become text where they are not numbers.

    If it is `eager`, later rows of a file are read on all cores before they are asked for.
    `kept_as` is applied to each column there.
    """
    convert = Converter(schema)
    # Whether a row is empty depends on all its cells, also on those that nobody asked for.
    rest = {
        at: Column(name, name, "text") for at, name in enumerate(source.names) if at not in columns
    }
    asked = {**columns, **rest} if source.separator is not None else columns

    def values(array: pa.Array, column: Column) -> Values:
        try:
            return kept_as(convert(array, column))
        except RowError:
            if column.folded not in either:
                raise
            return convert.text(array)

    def typed(block: Block) -> tuple[Batch, int]:
        arrays = block()
        found, size = zip(arrays, columns.values(), strict=False), len(arrays[0])
        batch = Batch({each.folded: values(array, each) for array, each in found}, size)
        if source.separator is not None and len(empty := empty_rows(arrays)):
            batch = batch.take(np.delete(np.arange(size), empty))
        return batch, size

    row, skipped, blocks = source.first_row, 0, source.blocks(asked)
    through = _ahead if eager and not isinstance(blocks, list) else map  # a list is in memory
    try:
        for batch, size in through(typed, blocks):
            row += size
            skipped += size - len(batch)
            yield batch
    except RowError as fault:
        error = CellError(f"row {row + fault.index}: {fault.fault}.", fault.hint)
        error.column = fault.column
        raise error from None
    if skipped:
        print(f"note: skipped {counted(skipped, 'empty row')}.", file=sys.stderr)


def _ahead(work: Callable[[Block], T], blocks: Iterable[Block]) -> Iterator[T]:
    """Results in their order, while a few later blocks are already being worked on."""
    threads = min(machine.cores(), 8)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[T]] = deque()
        for block in blocks:
            waiting.append(pool.submit(work, block))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
