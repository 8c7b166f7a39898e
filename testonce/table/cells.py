"""Raw cells to the values of a typed column. A cell that does not fit is an error."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from testonce.base.words import fold, quote
from testonce.table import Array, accounts, hashing, moments, spelling
from testonce.table.arrow import from_numpy, from_strings, null_where, pc, to_labels, to_numpy
from testonce.table.batch import Column, Schema, Text, Values
from testonce.table.source import RowError

LARGEST = 1e100  # so that sums of squares stay finite
_BLANK = from_strings([""])[0]


def is_number_type(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(
        types.is_floating(kind)
        or types.is_integer(kind)
        or types.is_decimal(kind)
        or types.is_duration(kind)
    )


def is_time_type(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def empty_rows(arrays: Sequence[pa.Array]) -> Array:
    """The positions of the rows in which no cell holds anything."""
    rows = np.arange(len(arrays[0]))
    for array in sorted(arrays, key=lambda each: each.type == pa.string()):
        if len(rows) == 0 or (array.type != pa.string() and not array.null_count):
            return rows[:0]
        lengths = pc.binary_length(
            pc.utf8_trim_whitespace(as_strings(array.take(from_numpy(rows))))
        )
        rows = rows[to_numpy(lengths, np.int32, null=0) == 0]
    return rows


def as_strings(array: pa.Array) -> pa.Array:
    if pa.types.is_floating(array.type):
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.int64())  # a long id must not get an exponent
    try:
        return array.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and bytes
        return from_strings(["" if cell is None else str(cell) for cell in array.to_pylist()])


class _Tokens(NamedTuple):
    """What means missing."""

    typed: pa.Array
    folded: set[str]
    numbers: list[float]
    seconds: list[float]  # of those that are ISO dates


@cache
def _tokens(missing: tuple[str, ...]) -> _Tokens:
    numeric = [token for token in missing if spelling.is_number(token, ".")]
    dates = filter(spelling.ISO_DATE.fullmatch, missing)
    return _Tokens(
        from_strings(["", *missing]),
        set(map(fold, missing)),
        spelling.numbers(from_strings(numeric), ".").to_pylist() if numeric else [],
        [each for each in map(moments.of_iso, dates) if each is not None],
    )


class Converter:
    def __init__(self, schema: Schema) -> None:
        self._exact, self._missing = schema.exact_text, _tokens(schema.missing)

    def __call__(self, array: pa.Array, column: Column) -> Values:
        if column.kind == "text":
            return self.text(array)
        if column.kind == "number":
            return self._numbers(array, column)
        if is_time_type(array.type):
            seconds = moments.seconds(array)
        elif column.date_format == moments.SERIAL or is_number_type(array.type):
            seconds = moments.from_days(self._numbers(array, column), column)
        else:
            seconds = moments.from_text(self._trimmed(array), column)
        for token in self._missing.seconds:
            seconds[seconds == token] = np.nan
        return seconds

    def _trimmed(self, array: pa.Array) -> pa.Array:
        """Text without the spaces around it, and null where it means missing."""
        strings = pc.utf8_trim(as_strings(array), " \t\r\n\0\u00a0\u3000\u200b")
        return null_where(pc.is_in(strings, self._missing.typed), strings)

    def text(self, array: pa.Array) -> Text:
        encoded = pc.dictionary_encode(as_strings(array), null_encoding="encode")
        labels = meanings = pc.coalesce(self._trimmed(encoded.dictionary), _BLANK)
        if not self._exact:
            meanings = pc.utf8_lower(pc.utf8_normalize(labels, "NFKD"))
            meanings = pc.replace_substring_regex(meanings, r"([^.])\.$", r"\1")
        return Text(
            to_numpy(encoded.indices, np.int32),
            to_labels(labels),
            hashing.of_strings(to_labels(meanings)),
        )

    def _numbers(self, array: pa.Array, column: Column) -> Array:
        if pa.types.is_integer(array.type):
            numbers = to_numpy(array, str(array.type)).astype(np.float64)
        elif is_number_type(array.type):
            numbers = _usable(_native_numbers(array), column)
        else:
            numbers = _usable(self._parsed_numbers(self._trimmed(array), column), column)
        for token in self._missing.numbers:
            numbers[numbers == token] = np.nan
        return numbers

    def _parsed_numbers(self, strings: pa.Array, column: Column) -> Array:
        strings = accounts.all_signed(strings) if column.accounts else strings
        # With a decimal comma a point marks thousands, so it must not reach the plain parser.
        swaps = ((".", "_"), (",", ".")) if column.decimal == "," else ()
        plain = strings
        for old, new in swaps:
            plain = pc.replace_substring(plain, old, new)
        with suppress(pa.ArrowInvalid):
            return to_numpy(plain.cast(pa.float64()), np.float64)

        numbers = spelling.numbers(strings, column.decimal)
        if numbers.null_count > strings.null_count:
            for cell in pc.unique(strings.filter(numbers.is_null())).drop_null().to_pylist():
                if fold(cell) not in self._missing.folded:
                    raise RowError(
                        strings.index(cell).as_py(),
                        f"column {quote(column.name)} holds numbers, but here it is {quote(cell)}",
                        "correct that cell; or add the value to data.missing if it means missing; "
                        "or add the column to data.categorical or data.drop.",
                        column.folded,
                    )
        return to_numpy(numbers, np.float64)


def _usable(numbers: Array, column: Column) -> Array:
    """A copy in which all zeros have the same bits, and all NaNs do."""
    numbers = numbers + 0.0
    if len(numbers) and not (numbers.min() > -LARGEST and numbers.max() < LARGEST):
        numbers[np.isnan(numbers)] = np.nan
        if (wild := np.abs(numbers) >= LARGEST).any():
            row = int(wild.argmax())
            fault = f"column {quote(column.name)} holds {numbers[row]}, which no model can use"
            raise RowError(row, fault, "correct that cell or leave it empty.", column.folded)
    return numbers


def _native_numbers(array: pa.Array) -> Array:
    """As they would be read had the table been saved as text. A duration is in seconds."""
    if pa.types.is_duration(array.type):
        return (
            to_numpy(array, np.int64) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
        )
    if array.type == pa.float32():
        return _widened(to_numpy(array, np.float32))
    if array.type != pa.float64():
        array = (array.cast(pa.string()) if pa.types.is_decimal(array.type) else array).cast(
            pa.float64(), safe=False
        )
    return to_numpy(array, np.float64)


def _widened(short: Array) -> Array:
    """The shortest decimal that is the same 32-bit float: 0.1, not 0.10000000149."""
    numbers = short.astype(float)
    with np.errstate(all="ignore"):
        open_ = np.flatnonzero((np.abs(numbers) > 1e-13) & (np.abs(numbers) < 1e6))
        scales = (10.0 ** np.arange(19))[
            (5 - np.floor(np.log10(np.abs(numbers[open_])))).astype(int)
        ]
    for _ in range(4):  # from 6 to 9 digits
        rounded = np.rint(numbers[open_] * scales) / scales
        same = rounded.astype(np.float32) == short[open_]
        numbers[open_[same]] = rounded[same]
        open_, scales = open_[~same], 10 * scales[~same]
    return numbers
