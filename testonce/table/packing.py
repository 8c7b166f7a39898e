"""A column of a batch in as few bytes as hold it exactly.

DVC hashes and stores every byte that a stage writes, and on a large table that is half of a run.
Most numbers were typed with a few decimals, so they are whole once the point is moved.
"""

import numpy as np
from msgspec import Struct

from testonce.table import Array
from testonce.table.batch import Text, Values
from testonce.table.labels import Labels

_POWERS = 10.0 ** np.arange(10)
# Integer types and their largest values. The lowest of each stands for missing.
_WHOLE = [(f"<i{size}", 2 ** (8 * size - 1) - 1) for size in (1, 2, 4)]


class Packed(Struct, array_like=True):
    kind: str  # numpy's name for the type of `values`
    values: memoryview
    scale: float = 1.0
    gaps: bool = False
    labels: tuple[memoryview, memoryview, memoryview] | None = None  # data, edges and hashes


def pack(values: Values) -> Packed:
    if isinstance(values, Text):
        codes, labels, hashes = values.compact()
        kind = next(kind for kind, most in _WHOLE if len(hashes) <= most)
        return Packed(
            kind, codes.astype(kind).data, labels=(labels.data.data, labels.edges.data, hashes.data)
        )
    if (packed := _as_whole(values)) is not None:
        return packed
    return Packed("<f8", np.ascontiguousarray(values).data)


def _as_whole(numbers: Array) -> Packed | None:
    """Division is correctly rounded, so 1234 / 100 is the very float that "12.34" is read as."""
    low, high = numbers.min(), numbers.max()
    if gaps := bool(np.isnan(low)):
        missing = np.isnan(numbers)
        numbers = np.where(missing, 0, numbers)
        low, high = numbers.min(), numbers.max()
    hard, power = numbers[:8, None], 0
    while len(hard):
        fits = (np.rint(hard * _POWERS) / _POWERS == hard).all(axis=0)
        fits[:power] = False
        scale = _POWERS[power := int(fits.argmax())]
        kind = next((kind for kind, most in _WHOLE if max(high, -low) * scale < most), None)
        if kind is None or not fits.any():
            return None
        whole = np.rint(numbers * scale)
        hard = numbers[whole / scale != numbers][:8, None]
    whole = whole.astype(str(kind))
    if gaps:
        whole[missing] = np.iinfo(whole.dtype).min
    return Packed(whole.dtype.str, whole.data, float(scale), gaps)


def unpack(packed: Packed) -> Values:
    values = np.frombuffer(packed.values, packed.kind)
    if packed.labels:
        data, edges, hashes = map(np.frombuffer, packed.labels, ("u1", "<i4", "<u8"))
        return Text(values.astype(np.int32), Labels(data.copy(), edges.copy()), hashes.copy())
    numbers = values.astype(np.float64)
    if packed.scale != 1:
        numbers /= packed.scale
    if packed.gaps:
        numbers[values == np.iinfo(packed.kind).min] = np.nan
    return numbers
