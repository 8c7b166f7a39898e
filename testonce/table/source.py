"""What every file format is reduced to: column names, and blocks of raw cells."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from testonce.base.errors import UserError
from testonce.base.params import Data
from testonce.base.words import fold, listed, quote
from testonce.table import spelling
from testonce.table.batch import Column

MAX_COLUMNS = 25_000
HEAD_ROWS = 50  # the header is looked for among these

Block = Callable[[], list[pa.Array]]  # the asked columns of some rows; safe to call in a thread


class Source(NamedTuple):
    names: list[str]
    has_header: bool
    first_row: int  # the number that an editor shows beside the first row of data
    sample: list[pa.Array]  # the first rows of every column
    blocks: Callable[[Mapping[int, Column]], Iterable[Block]]  # for the columns at these positions
    # Empty for a sheet. None where rows are records, so that one without values is still a row.
    separator: str | None = None

    def only(self, at: int) -> "Source":
        """One column, which is far quicker to read. A row without it is still a row."""
        return Source(
            [self.names[at]],
            self.has_header,
            self.first_row,
            [self.sample[at]],
            lambda asked: self.blocks({at: asked[0]}),
        )


class RowError(Exception):
    """A fault in the row at `index` of a block. The reader knows which row of the file that is."""

    def __init__(self, index: int, fault: str, hint: str, column: str | None = None) -> None:
        super().__init__(fault)
        self.index, self.fault, self.hint, self.column = index, fault, hint, column


class Header(NamedTuple):
    names: list[str]
    found: bool  # whether the names come from the file
    data_from: int  # the index of the first row below it


def named(row: Sequence[str], wanted: frozenset[str]) -> int:
    """How many of the wanted column names a row holds."""
    cells = fold.__wrapped__("\0".join(row)).split("\0")  # in one go, for a wide table's sake
    return len(wanted.intersection(map(str.strip, cells)))


def find_header(rows: Sequence[Sequence[str]], data: Data, wanted: frozenset[str]) -> Header:
    """Tell the header from titles above it, by the names that the caller is looking for."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise UserError("it is empty.")
    if isinstance(data.header, int) and data.header:
        if data.header > len(rows):
            raise UserError(f"data.header is {data.header}, but it is not among the first rows.")
        return _header(rows, data.header - 1)

    widest = max(filled)
    hits = [
        named(row, wanted) if 2 * count >= widest else 0
        for row, count in zip(rows, filled, strict=True)
    ]
    if data.header != 0 and any(hits):
        best = max(range(len(rows)), key=lambda index: (hits[index], filled[index]))
        if data.header is None or list(map(fold, rows[best])) == list(map(fold, data.header or ())):
            return _header(rows, best)
    usual = Counter(
        len(row) for row, count in zip(rows, filled, strict=True) if count
    ).most_common()[0][0]
    first = next(
        i
        for i, row in enumerate(rows)
        if 2 * filled[i] > widest or (filled[i] > 1 and len(row) == usual)
    )
    if data.header is None and not any(_is_value(cell.strip()) for cell in rows[first]):
        return _header(rows, first)
    names = list(data.header) if isinstance(data.header, tuple) else [""] * len(rows[first])
    if len(names) != len(rows[first]):
        raise UserError(
            f"data.header has {len(names)} names, but its rows have {len(rows[first])} cells."
        )
    return Header(checked(names), False, first)


def _header(rows: Sequence[Sequence[str]], index: int) -> Header:
    """Separators at the end of only the header, or of only the rows, make no difference."""
    names = list(rows[index])
    below = [row for row in rows[index + 1 :] if any(cell.strip() for cell in row)]
    width = Counter(map(len, below)).most_common()[0][0] if below else len(names)
    beyond = names[width:] + [cell for row in below for cell in row[len(names) : width]]
    if not any(cell.strip() for cell in beyond):
        names = (names + [""] * width)[:width]
    return Header(checked(names), True, index + 1)


def _is_value(cell: str) -> bool:
    return spelling.looks_like_date(cell) or any(spelling.is_number(cell, mark) for mark in ".,")


def checked(names: Sequence[str]) -> list[str]:
    """Column names without stray spaces; a column that has none is called by its position."""
    if len(names) > MAX_COLUMNS:
        raise UserError(f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    clean = [" ".join(name.split()) or f"column_{i}" for i, name in enumerate(names, 1)]
    folded, count = Counter(map(fold, clean)).most_common()[0] if clean else ("", 0)
    if count > 1:
        alike = [name for name in clean if fold(name) == folded]
        raise UserError(
            f"{count} columns are called {quote(alike[0])} ({listed(alike)}).",
            "rename all but one; letter case does not tell names apart.",
        )
    return clean
