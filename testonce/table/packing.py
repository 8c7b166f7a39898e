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
    missing = np.isnan(values)
    gaps = bool(missing.any())
    if (found := _as_whole(np.where(missing, 0, values) if gaps else values)) is None:
        return Packed("<f8", np.ascontiguousarray(values).data)
    return _narrowed(*found, missing if gaps else None)


def pack_whole(whole: Array, scale: float) -> Packed:
    """As `pack(whole / scale)`, without the way there and back where the last decimal is used."""
    return _narrowed(whole, scale) if scale == 1 or (whole[:8] % 10).any() else pack(whole / scale)


def _as_whole(numbers: Array) -> tuple[Array, float] | None:
    """Division is correctly rounded, so 1234 / 100 is the very float that "12.34" is read as."""
    hard, power = numbers[:8, None], 0
    while (fits := (np.rint(hard * _POWERS[power:]) / _POWERS[power:] == hard).all(axis=0)).any():
        scale = float(_POWERS[power := power + int(fits.argmax())])
        scaled = numbers * scale
        np.rint(scaled, out=scaled)
        if not max(scaled.max(), -scaled.min()) < _WHOLE[-1][1]:
            break
        whole = scaled.astype(np.int32)
        scaled /= scale
        if not (differ := scaled != numbers).any():
            return whole, scale
        hard = numbers[differ][:8, None]
    return None


def _narrowed(whole: Array, scale: float, missing: Array | None = None) -> Packed:
    for some in (whole[:8], whole):  # the first few mostly settle it
        largest = max(int(some.max()), -int(some.min()))
        if (kind := next(kind for kind, most in _WHOLE if largest < most)) == _WHOLE[-1][0]:
            break
    whole = whole.astype(kind, copy=False)
    if missing is not None:
        whole[missing] = np.iinfo(kind).min
    return Packed(whole.dtype.str, whole.data, scale, missing is not None)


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


def whole_of(packed: Packed) -> Array | None:
    """The numbers times their scale, if that is all there is to the column."""
    plain = packed.kind != "<f8" and not (packed.gaps or packed.labels)
    return np.frombuffer(packed.values, packed.kind) if plain else None
