"""How people spell numbers and dates."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d+)?)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?")
_DATE_LIKE = re.compile(
    r"(\d{1,4}([-/.])\d{1,2}\2\d{2,4}|\d{4}([-/.])\d{1,2}\3\d|\d{4}年\d+月\d+日"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d{1,2},? \d{4})( \d{1,2}:\d\d.*)?"
)
_DAYS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(
        mark.join((*order, year))
        for year in ("%Y", "%y")
        for mark in "/.-"
        for order in (("%d", "%m"), ("%m", "%d"))
    ),
    *(
        mark.join(("%d", month, year))
        for year in ("%Y", "%y")
        for mark in " -"
        for month in ("%b", "%B")
    ),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
    "%Y年%m月%d日",
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")

_NUMBER = {
    decimal: re.compile(
        rf"(?P<sign>[+-]?)[$€£¥₹]? ?(?P<inner>-?)(?=[{decimal}]?[0-9])"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d*)(?:[{decimal}](?P<part>\d*))?"
        r"(?P<power>[eE][+-]?\d+)? ?(?P<unit>[%$€£¥₹]?)",
        re.ASCII,
    )
    for decimal, group in (".,", ",.")
}


def number(cell: str, decimal: str) -> float | None:
    """The value of "1,234.5", "-$12" or "7%" when `decimal` is the decimal mark."""
    match = _NUMBER[decimal].fullmatch(unicodedata.normalize("NFKC", cell).replace("\u2212", "-"))
    if match is None:
        return None
    sign = "-" if "-" in (match["sign"], match["inner"]) else ""
    digits = f"{sign}{re.sub('[^0-9]', '', match['whole'])}.{match['part'] or ''}"
    return float(digits + (match["power"] or ("e-2" if match["unit"] == "%" else "")))


def looks_like_date(cell: str) -> bool:
    return bool(ISO_DATE.fullmatch(cell) or _DATE_LIKE.fullmatch(cell))


def date(cell: str, spelling: str) -> datetime | None:
    try:
        return datetime.strptime(cell, spelling)
    except ValueError:
        return None


def date_formats(cells: Sequence[str]) -> list[str]:
    """The formats that read the most cells: more than one only if they read them differently."""
    tried = [
        day + time
        for day in _DAYS
        for time in _TIMES
        if any(date(cell, day + time) for cell in (cells[0], cells[-1]))
    ]
    readings = {tuple(date(cell, each) for cell in cells): each for each in reversed(tried)}
    fewest = min((reading.count(None) for reading in readings), default=0)
    best = [each for reading, each in readings.items() if reading.count(None) == fewest]
    # Nobody writes 02.01.2024 with the month first.
    return sorted(each for each in best if len(best) == 1 or not each.startswith("%m."))
