"""A column of a batch in as few bytes as hold it exactly.

DVC hashes and stores every byte that a stage writes, and on a large table that is half of a run.
Most numbers were typed with a few decimals, so they are whole once the point is moved.
"""

import numpy as np
from msgspec import Struct

from testonce.table import Array
from testonce.table.batch import Text, Values, Whole, numbers_of
from testonce.table.labels import Labels

_POWERS = 10.0 ** np.arange(10)
_WHOLE = [(f"<i{size}", 2 ** (8 * size - 1) - 1) for size in (1, 2, 4)]  # and the largest of each
_WIDEST, _MOST = _WHOLE[-1]


class Packed(Struct, array_like=True):
    kind: str  # numpy's name for the type of `values`
    values: memoryview
    scale: float = 1.0
    gaps: bool = False
    labels: tuple[memoryview, memoryview, memoryview] | None = None  # data, edges and hashes


def pack(values: Values) -> Packed:
    """The bytes depend on the values alone, not on the rows that they were once among."""
    if isinstance(values, Text):
        codes, labels, hashes = values.compact()
        kind = next(kind for kind, most in _WHOLE if len(hashes) <= most)
        return Packed(
            kind, codes.astype(kind).data, labels=(labels.data.data, labels.edges.data, hashes.data)
        )
    if not (isinstance(values, Whole) and _needs_its_scale(values)):
        values = shortened(numbers_of(values))
    if isinstance(values, Whole):
        return _narrowed(values)
    return Packed("<f8", np.ascontiguousarray(numbers_of(values)).data)


def shortened(values: Values) -> Values:
    """Floats as whole numbers with the fewest decimals, where that loses nothing."""
    if isinstance(values, tuple) or len(values) == 0:
        return values
    high = values.max()
    missing = np.isnan(values) if high != high else None
    numbers = values if missing is None else np.where(missing, 0, values)
    largest = max(high if missing is None else numbers.max(), -numbers.min())
    # Division is correctly rounded, so 1234 / 100 is the very float that "12.34" is read as.
    hard, power = numbers[:8, None], 0
    while (fits := (np.rint(hard * _POWERS[power:]) / _POWERS[power:] == hard).all(axis=0)).any():
        scale = float(_POWERS[power := power + int(fits.argmax())])
        if round(largest * scale) >= _MOST:
            break
        scaled = numbers * scale
        digits = np.rint(scaled, out=scaled).astype(_WIDEST)
        scaled /= scale
        if not (differ := scaled != numbers).any():
            return _with_gaps(digits, scale, missing)
        hard = numbers[differ][:8, None]
    return values


def _needs_its_scale(whole: Whole) -> bool:
    """Whether one of the first few rows uses the last decimal."""
    first = whole.digits[:8].tolist()
    return whole.scale == 1 or any(each % 10 and each != whole.gap for each in first)


def _narrowed(whole: Whole) -> Packed:
    digits, missing = whole.digits, None
    if whole.gaps:
        missing = digits == whole.gap
        digits = np.where(missing, 0, digits)
    largest = max(map(abs, digits[:8].tolist()))
    if largest < _WHOLE[-2][1]:  # else the first few have settled it
        largest = max(int(digits.max()), -int(digits.min()))
    kind = next(kind for kind, most in _WHOLE if largest < most)
    digits, scale, gaps = _with_gaps(digits.astype(kind, copy=False), whole.scale, missing)
    return Packed(digits.dtype.str, digits.data, scale, gaps)


def _with_gaps(digits: Array, scale: float, missing: Array | None) -> Whole:
    whole = Whole(digits, scale, missing is not None and bool(missing.any()))
    if whole.gaps:
        digits[missing] = whole.gap
    return whole


def unpack(packed: Packed) -> Values:
    values = np.frombuffer(packed.values, packed.kind)
    if packed.labels:
        data, edges, hashes = map(np.frombuffer, packed.labels, ("u1", "<i4", "<u8"))
        return Text(values.astype(np.int32), Labels(data.copy(), edges.copy()), hashes.copy())
    if packed.kind == "<f8":
        return values.astype(np.float64)
    return Whole(values, packed.scale, packed.gaps)
