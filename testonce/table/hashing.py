"""64-bit hashes of cells. Splits and receipts rest on them, so they must never change."""

import numpy as np

from testonce.table import Array
from testonce.table.labels import Labels

MISSING = np.uint64(0x7FF8000000000000)  # the bits of the usual NaN


def mix(values: Array) -> Array:
    """Scramble unsigned 64-bit values in place, by the finaliser of Vigna's SplitMix64."""
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def distinct(hashes: Array) -> int:
    """How many different ones there are. Sorting is several times as fast as `np.unique`."""
    ordered = np.sort(hashes)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + (len(hashes) > 0)


def of_numbers(numbers: Array) -> Array:
    """A number stands for itself; the reader has made every zero and every NaN alike."""
    return numbers.view(np.uint64)


def of_strings(strings: Labels) -> Array:
    """Empty text is missing, and "12" is 12, so that a retyped id column moves no row."""
    data, edges, lengths = strings.data, strings.edges, strings.lengths
    hashes = np.full(len(lengths), MISSING)
    starts, sizes = edges[:-1][lengths > 0], lengths[lengths > 0]
    place = np.repeat(starts + sizes, sizes) - np.arange(len(data))  # 1 for a string's last byte
    sums = np.add.reduceat(mix((place << 8 | data).view(np.uint64)), starts)

    digits = data - np.uint8(ord("0"))
    whole = np.logical_and.reduceat(digits < 10, starts) & (sizes < 16)
    whole &= (digits[starts] > 0) | (sizes == 1)
    if whole.any():
        numbers = np.add.reduceat(digits * (10.0 ** np.arange(17))[place.clip(max=16) - 1], starts)
        sums[whole] = of_numbers(numbers[whole])
    hashes[lengths > 0] = sums
    return hashes
