"""What a row is, and what a set of rows is. Stored receipts rest on both: never change them."""

import hashlib
from collections.abc import Collection, Iterable
from functools import cache

import numpy as np

from testonce.table import Array
from testonce.table.batch import Batch
from testonce.table.hashing import MISSING, mix


@cache
def salt(word: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(word.encode()).digest()[:8], "little"))


@cache
def _column_salt(name: str) -> np.uint64:
    """Of letters and digits alone, so that "unit_price" may become "Unit Price"."""
    return salt("".join(filter(str.isalnum, name)) or name)


@cache
def _empty_cell(name: str) -> np.uint64:
    return np.uint64(mix(np.array([MISSING ^ _column_salt(name)]))[0])


def row_hashes(batch: Batch, names: Collection[str]) -> Array:
    """A sum over cells, so column order does not count; an empty cell adds nothing.

    The split asks for the key, the features and the whole row, which are mostly the same cells.
    """
    if 2 * len(names) <= len(batch.columns):
        return _summed(batch, names)
    if batch.whole_rows is None:
        batch.whole_rows = _summed(batch, batch.columns)
    return batch.whole_rows - _summed(batch, batch.columns.keys() - set(names))


def _summed(batch: Batch, names: Iterable[str]) -> Array:
    sums = np.zeros(len(batch), np.uint64)
    empty = 0
    for name in names:
        sums += mix(batch.hashes(name) ^ _column_salt(name))
        empty += int(_empty_cell(name))
    return sums - np.uint64(empty % 2**64)


def uniform(hashes: Array, purpose: str) -> Array:
    """A draw from [0, 1) that only the hash and the purpose decide."""
    return (mix(hashes ^ salt(purpose)) >> np.uint64(11)).view(np.int64) / 2.0**53


class Digest:
    """Of a set of rows, in any order."""

    def __init__(self) -> None:
        self._count = 0
        self._sums = np.zeros(2, np.uint64)

    def add(self, hashes: Array) -> None:
        self._count += len(hashes)
        self._sums += np.array([mix(hashes ^ salt(lane)).sum() for lane in ("first", "second")])

    def __str__(self) -> str:
        return hashlib.sha256(f"{self._count} {self._sums.tolist()}".encode()).hexdigest()[:32]
