"""Whether a column holds numbers, dates or text, and how it spells them, from its first rows."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from testonce.base.errors import UserError
from testonce.base.params import Data
from testonce.base.words import fold, quote
from testonce.table import accounts, spelling
from testonce.table.arrow import pc, to_numpy
from testonce.table.batch import Column, Kind
from testonce.table.cells import as_strings, is_number_type, is_time_type
from testonce.table.moments import SERIAL
from testonce.table.source import Source

DISTINCT = 2000  # how many of a column's different cells are looked at
_CODE = re.compile(r"0\d+|-?\d{16,}")  # 007, or more digits than a float keeps
_DATE_NAME = re.compile(r"(?<![a-z])(date|datum|fecha|dt|dte|dteday)(?![a-z])")
_SO_FAR = re.compile(r"(?<=[a-z])(?<!valid)(?<!effective)[ _-]to[ _-]date")  # "sales to date"
_SERIAL_DAYS = (20_000, 60_000)  # 1954 to 2064, as spreadsheets count days


def infer(
    source: Source,
    data: Data,
    kinds: Mapping[str, Kind],
    before: Mapping[str, Column],
) -> list[Column]:
    """`kinds` are those already known; `before` are the training table's columns."""
    names, sample = source.names, source.sample
    cells = [_distinct(array, data) for array in sample]
    columns = []
    labels = set(map(fold, data.categorical + data.drop))
    for name, array, (texts, plain) in zip(names, sample, cells, strict=True):
        known = kinds.get(fold(name))
        amounts = not (plain or fold(name) in labels) and known in (None, "number")
        if amounts := amounts and accounts.are_kept_in(texts, bool(known)):
            texts[:] = map(accounts.signed, texts)
        kind = known or _kind(fold(name), array, texts, plain, data)
        columns.append(Column(name, fold(name), kind, accounts=amounts and kind == "number"))

    marks = [
        _decimal_mark(texts) if column.kind == "number" else None
        for column, (texts, _) in zip(columns, cells, strict=True)
    ]
    shown = set(marks) - {None}
    usual = data.decimal or (shown.pop() if len(shown) == 1 else None)
    for at, (column, (texts, _)) in enumerate(zip(columns, cells, strict=True)):
        earlier = before.get(column.folded)
        if column.kind == "number":
            mark = data.decimal or marks[at] or usual
            commas_likely = source.separator == ";" or bool(earlier and earlier.decimal == ",")
            columns[at] = replace(
                column,
                decimal=mark or _undoubted_mark(column, texts, ",." if commas_likely else ","),
            )
        elif column.kind == "date":
            columns[at] = replace(column, date_format=_date_format(column, texts, data, earlier))
    return columns


def is_blank(array: pa.Array, data: Data) -> bool:
    return not is_number_type(array.type) and not _distinct(array, data)[0]


def _distinct(array: pa.Array, data: Data) -> tuple[list[str], bool]:
    """A column's different cells, and whether all are plain numbers."""
    if is_number_type(array.type) or is_time_type(array.type):
        return [], is_number_type(array.type)
    strings = as_strings(array)
    texts = pc.unique(strings)[:DISTINCT].to_pylist()
    with suppress(pa.ArrowInvalid):
        strings.cast(pa.float64())
        return [text for text in texts if text], True
    return [
        text for each in texts if (text := (each or "").strip()) and text not in data.missing
    ], False


def _kind(name: str, array: pa.Array, texts: list[str], plain: bool, data: Data) -> Kind:
    if is_time_type(array.type):
        return "date"
    if pa.types.is_integer(array.type) and (pc.max(pc.abs(array)).as_py() or 0) >= 10**15:
        return "text"
    if _reads_as_given(texts, data) or (plain and _is_serial(name, array)):
        return "date"
    if all(text.lstrip("-").isdigit() for text in texts) and any(map(_CODE.fullmatch, texts)):
        return "text"
    if plain or not texts:
        return "number"
    dates = [text for text in texts if spelling.looks_like_date(text)]
    if _all_but_strays(len(dates), texts):
        readable = any(map(spelling.ISO_DATE.fullmatch, dates)) or spelling.date_formats(dates)
        return "date" if readable else "text"
    numbers = sum(any(spelling.is_number(text, mark) for mark in ".,") for text in texts)
    return "number" if _all_but_strays(numbers, texts) else "text"


def _all_but_strays(count: int, texts: list[str]) -> bool:
    """A few words among numbers or dates are strays, which the reader then names."""
    return len(texts) - count <= min(count, max(5, len(texts) // 10))


def _reads_as_given(texts: list[str], data: Data) -> bool:
    given = data.date_format
    return given is not None and bool(texts) and all(spelling.date(text, given) for text in texts)


def _is_serial(name: str, array: pa.Array) -> bool:
    """A date column that a spreadsheet has saved as its count of days."""
    if not _DATE_NAME.search(_SO_FAR.sub("", name)) or pa.types.is_duration(array.type):
        return False
    days = to_numpy(array.cast(pa.float64(), safe=False), np.float64)
    days = days[~np.isnan(days)]
    return len(days) > 0 and bool(_SERIAL_DAYS[0] < days.min() and days.max() < _SERIAL_DAYS[1])


def _decimal_mark(texts: list[str]) -> str | None:
    """The decimal mark that these cells prove: 1,5 and 0.25 do, 1,234 and 1.234 do not."""
    for text in texts:
        if "," in text or "." in text:
            marks = [mark for mark in ".," if spelling.is_number(text, mark)]
            if len(marks) == 1:
                return marks[0]
    return None


def _undoubted_mark(column: Column, texts: list[str], doubted: str) -> str:
    for text in texts:
        if any(mark in text for mark in doubted) and spelling.is_number(text, ","):
            raise UserError(
                f"in column {quote(column.name)}, {quote(text)} may have thousands or decimals.",
                'set data.decimal to "." or to ","; for predict, with -S.',
            )
    return "."


def _date_format(
    column: Column, texts: list[str], data: Data, earlier: Column | None
) -> str | None:
    given = data.date_format
    if given and any(spelling.date(text, given) for text in texts):
        return given
    like = [text for text in texts if spelling.looks_like_date(text)]
    if not like:
        return SERIAL if any(spelling.is_number(text, ".") for text in texts) else None
    if 2 * sum(bool(spelling.ISO_DATE.fullmatch(text)) for text in like) >= len(like):
        return None
    formats = spelling.date_formats(like)
    if earlier and earlier.date_format in formats:
        return earlier.date_format
    if len(formats) > 1:
        raise UserError(
            f"in column {quote(column.name)}, {quote(like[0])} may have the day or the month "
            "first.",
            f"set data.date_format to {' or to '.join(map(quote, formats))}.",
        )
    return formats[0] if formats else None
