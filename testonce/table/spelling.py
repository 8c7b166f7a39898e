"""How people spell numbers and dates."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa

from testonce.table.arrow import null_where, pc, to_labels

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

CURRENCY = "$€£¥₹"
_GROUP = {".": ",", ",": "."}  # the mark of thousands that goes with each decimal mark
_NUMBER = {  # in the syntax that Python and Arrow share
    decimal: rf"[+-]?[{CURRENCY}]? ?-?"
    rf"(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    rf"(?:[eE][+-]?\d+)? ?[%{CURRENCY}]?"
    for decimal, group in _GROUP.items()
}
_MINUS = "\u2212"


def is_number(cell: str, decimal: str) -> bool:
    """Such as "1,234.5", "-$12" or "7%", when `decimal` is the decimal mark."""
    plain = unicodedata.normalize("NFKD", cell).replace(_MINUS, "-")
    return re.fullmatch(_NUMBER[decimal], plain, re.ASCII) is not None


def numbers(cells: pa.Array, decimal: str) -> pa.Array:
    """The value of each cell that `is_number`, and null for the others."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKD"), _MINUS, "-")
    cells = null_where(pc.invert(pc.match_substring_regex(cells, f"^{_NUMBER[decimal]}$")), cells)
    swaps = {",": "."} if decimal == "," else {}
    swaps = dict.fromkeys(f"{CURRENCY}{_GROUP[decimal]} '+", "") | {"--": "-"} | swaps
    present = to_labels(cells).data.tobytes()
    for old, new in swaps.items():
        if old[0].encode() in present:
            cells = pc.replace_substring(cells, old, new)
    if b"%" in present:  # beside an exponent it adds nothing
        cells = pc.replace_substring_regex(cells, r"([eE].*)%", r"\1")
        cells = pc.replace_substring(cells, "%", "e-2")
    return cells.cast(pa.float64())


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
