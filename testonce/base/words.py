"""How names are compared, and how names and numbers are shown."""

import json
import math
import unicodedata
from collections.abc import Sequence
from functools import lru_cache


@lru_cache(1 << 16)
def fold(name: str) -> str:
    """The form in which column names are compared: letter case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def quote(value: object) -> str:
    """A user's value inside a message: short, on one line, with control codes spelled out."""
    if isinstance(value, str) and len(value) > 80:
        value = value[:77] + "..."
    return json.dumps(value, ensure_ascii=False, default=str)


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(quote(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def figure(value: float | None, digits: int = 3) -> str:
    """A number in significant digits, whatever its size."""
    if value is None:
        return "undefined"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def spelled(number: float) -> str:
    """A number as a label: exact, and whole numbers without a decimal point."""
    return repr(float(number)).removesuffix(".0")
