"""Dates and times as seconds since 1970, in UTC, with NaN for missing."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from testonce.base.errors import UserError
from testonce.base.words import quote, spelled
from testonce.table import Array
from testonce.table.arrow import pc, to_numpy
from testonce.table.batch import Column
from testonce.table.source import RowError

SERIAL = "days"  # the date format of spreadsheets: days since 30 December 1899
_SERIAL_1970, _SERIAL_2200 = 25_569, 109_575
_PLAIN_FORMAT = re.compile(r"(%[dmbBYyHIMSp]|[^%])*")  # Arrow reads these codes as Python does
_YEAR_1000 = datetime(1000, 1, 1, tzinfo=UTC).timestamp()


def seconds(moments: pa.Array) -> Array:
    micro = moments.cast(pa.timestamp("us", getattr(moments.type, "tz", None)), safe=False)
    return to_numpy(micro, np.int64) / 1e6


def refuse_periods(field: pa.Field) -> None:
    """In a column of dates. Arrow knows pandas' periods as counts, which would pass for days."""
    if "pandas.period" in f"{field.type} {field.metadata}":
        raise UserError(
            f"column {quote(field.name)} holds pandas periods.",
            "make them dates with .dt.to_timestamp().",
        )


def of_iso(text: str) -> float | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def from_days(days: Array, column: Column) -> Array:
    if (odd := (days < 1) | (days > _SERIAL_2200)).any():
        raise RowError(
            int(odd.argmax()),
            f"column {quote(column.name)} holds dates, "
            f"but here it is the number {spelled(days[odd][0])}",
            "write it as a date, or set data.date_format.",
            column.folded,
        )
    return np.round((days - _SERIAL_1970) * 86_400)


def from_text(cells: pa.Array, column: Column) -> Array:
    """Arrow is ten times as fast; pandas also reads zones and fractions, and finds the stray."""
    with suppress(pa.ArrowInvalid):
        if column.date_format is None:
            return seconds(cells)
        if _PLAIN_FORMAT.fullmatch(column.date_format):
            found = seconds(pc.strptime(cells, column.date_format, "s"))
            if not (found < _YEAR_1000).any():  # under %Y, Arrow takes 24 for the year 24
                return found

    import pandas as pd

    texts = pd.Series(cells.to_pylist(), dtype=object)
    parsed = pd.to_datetime(
        texts, format=column.date_format or "ISO8601", utc=True, errors="coerce"
    )
    if (stray := (parsed.isna() & texts.notna()).to_numpy()).any():
        row = int(stray.argmax())
        raise RowError(
            row,
            f"column {quote(column.name)} holds dates like {column.date_format or '%Y-%m-%d'}, "
            f"but here it is {quote(texts[row])}",
            "correct that cell; or set data.date_format; or add the value to data.missing.",
            column.folded,
        )
    return seconds(pa.array(parsed))
