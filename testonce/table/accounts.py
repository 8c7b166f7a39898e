"""Amounts as accountants write them: (12.50) and 12.50- are negative, and $- is nothing.

Tuples, footnotes and open ranges look the same, so a column must show that it holds amounts.
"""

import re
from collections.abc import Sequence

import pyarrow as pa

from testonce.table.arrow import pc
from testonce.table.spelling import CURRENCY

_SIGN = f"[{CURRENCY}]"
_AMOUNT = rf"{_SIGN}? ?\d[\d.,' ]*{_SIGN}?"
_REWRITES = {  # in the syntax that Python and Arrow share
    rf"^({_SIGN}?) ?\(({_AMOUNT})\) ?({_SIGN}?)$": r"-\1\2\3",
    rf"^({_AMOUNT})-$": r"-\1",
    rf"^({_SIGN} ?-|- ?{_SIGN})$": "0",
}
_MARKED = re.compile("|".join(_REWRITES))
_MONEY = re.compile(rf"{_SIGN}|\d\.\d\d[)-]")
_LIKELY = re.compile(rf"{_SIGN}|\d.*\d\)|\d[.,]\d+-")


def are_kept_in(cells: Sequence[str], numeric: bool) -> bool:
    """`numeric` says that the column is known to hold numbers."""
    if not (marked := set(filter(_MARKED.match, cells))):
        return False
    plain = [cell for cell in cells if cell not in marked]
    among_numbers = numeric or (plain and all(re.fullmatch(_AMOUNT, cell) for cell in plain))
    has_minus = any(re.match(r"-\d", cell) for cell in plain)
    return not has_minus and any(map((_LIKELY if among_numbers else _MONEY).search, marked))


def signed(cell: str) -> str:
    for old, new in _REWRITES.items():
        cell = re.sub(old, new, cell)
    return cell


def all_signed(cells: pa.Array) -> pa.Array:
    for old, new in _REWRITES.items():
        cells = pc.replace_substring_regex(cells, old, new)
    return cells
