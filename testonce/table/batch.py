"""Typed columns, and a batch of rows of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import itemgetter, methodcaller
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from testonce.base.errors import UserError, did_you_mean
from testonce.base.words import fold, listed, quote, spelled
from testonce.table import Array, hashing
from testonce.table.labels import Labels

Kind = Literal["number", "date", "text"]


class Column(Struct, frozen=True, omit_defaults=True):
    name: str
    folded: str  # what batches, hashes and models know the column by
    kind: Kind
    decimal: str = "."
    date_format: str | None = None  # None for ISO 8601
    accounts: bool = False  # whether (12) is -12


class Schema(Struct, frozen=True, dict=True):
    """The source's columns in its order, and the settings under which its cells were read."""

    columns: tuple[Column, ...]
    missing: tuple[str, ...]
    exact_text: bool
    has_header: bool
    format: Literal[1] = 1

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.folded: column for column in self.columns}

    def called(self, names: Iterable[str]) -> list[str]:
        """Folded names as the source spells them."""
        return [self.by_name[name].name for name in names]

    def find(self, name: str, setting: str) -> Column:
        """The column that a setting names."""
        if fold(name) not in self.by_name:
            raise no_such_column(name, setting, "the table", [each.name for each in self.columns])
        return self.by_name[fold(name)]


def no_such_column(name: str, setting: str, table: str, names: Sequence[str]) -> UserError:
    return UserError(
        f"params.yaml: {setting} names {quote(name)}, but {table} has no such column.",
        did_you_mean(name, names) or f"its columns are {listed(names, 20)}.",
    )


class Text(NamedTuple):
    """Row i reads `labels[codes[i]]`. Labels that mean the same have the same hash."""

    codes: Array
    labels: Labels
    hashes: Array

    def compact(self) -> Text:
        """Without the labels that no row uses, which may be those of another part's rows."""
        used = np.bincount(self.codes, minlength=len(self.hashes)) > 0
        if used.all():
            return self
        codes = (np.cumsum(used, dtype=np.int32) - 1)[self.codes]
        return Text(codes, self.labels.where(used), self.hashes[used])


class Whole(NamedTuple):
    """Row i is `digits[i] / scale`. Rows are moved in this form, and divided only when used."""

    digits: Array
    scale: float
    gaps: bool  # whether `gap` may be among them

    @property
    def gap(self) -> int:
        """What stands for missing: the lowest integer of the type."""
        return -1 << (8 * self.digits.itemsize - 1)


Values = Array | Whole | Text


def numbers_of(values: Values) -> Array:
    """Numbers, and dates in seconds since 1970, as float64 with NaN for missing."""
    assert not isinstance(values, Text)
    if not isinstance(values, Whole):
        return values
    numbers = values.digits.astype(np.float64)
    if values.scale != 1:
        numbers /= values.scale
    if values.gaps:
        numbers[values.digits == values.gap] = np.nan
    return numbers


class Batch:
    """Some rows of a table: values by folded column name."""

    def __init__(self, columns: dict[str, Values], size: int) -> None:
        self.columns = columns
        self.size = size
        self.whole_rows: Array | None = None  # their hashes, once they have been asked for

    def __len__(self) -> int:
        return self.size

    def numbers(self, name: str) -> Array:
        return numbers_of(self.columns[name])

    def hashes(self, name: str) -> Array:
        """What each cell means, whatever the column's kind."""
        values = self.columns[name]
        if isinstance(values, Text):
            return values.hashes[values.codes]
        return hashing.of_numbers(numbers_of(values))

    def label(self, name: str, row: int) -> str:
        values = self.columns[name]
        if isinstance(values, Text):
            return values.labels[values.codes[row]]
        number = numbers_of(values)[row]
        return "" if np.isnan(number) else spelled(number)

    def take(self, rows: Array | slice) -> Batch:
        """The rows at these positions."""
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        pick = itemgetter(rows) if isinstance(rows, slice) else methodcaller("take", rows)
        columns: dict[str, Values] = {
            name: type(values)(pick(values[0]), *values[1:])
            if isinstance(values, tuple)
            else pick(values)
            for name, values in self.columns.items()
        }
        return Batch(columns, size)

    def pieces(self, length: int) -> list[Batch]:
        if self.size <= length:
            return [self]
        return [self.take(slice(start, start + length)) for start in range(0, self.size, length)]


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    columns = {
        name: _joined([each.columns[name] for each in batches]) for name in batches[0].columns
    }
    return Batch(columns, sum(map(len, batches)))


def _joined(pieces: Sequence[Values]) -> Values:
    wholes = [piece for piece in pieces if isinstance(piece, Whole)]
    if len(wholes) == len(pieces) and len({(each.scale, each.gap) for each in wholes}) == 1:
        digits, scales, gaps = zip(*wholes, strict=True)
        return Whole(np.concatenate(digits), scales[0], any(gaps))
    texts = [piece.compact() for piece in pieces if isinstance(piece, Text)]
    if not texts:
        return np.concatenate([numbers_of(piece) for piece in pieces])
    starts = np.cumsum([0, *(len(text.hashes) for text in texts[:-1])], dtype=np.int32)
    return Text(
        np.concatenate([text.codes + start for text, start in zip(texts, starts, strict=True)]),
        Labels.joined([text.labels for text in texts]),
        np.concatenate([text.hashes for text in texts]),
    )
