"""Encoded rows for gradient training: kept in memory, or else shuffled through files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from testonce.table import Array
from testonce.table.batch import Batch
from testonce.table.rows import Rows

# Fixed sizes, not shares of free memory: the order of the rows decides the model's bytes.
IN_MEMORY = 128 << 20
PILE = 32 << 20
MOST_PILES = 200  # each is an open file

Encode = Callable[[Batch], Sequence[Array]]  # arrays with a row per sample


class Feed:
    """The rows in piles, each a random draw from all of them, so a sorted file does no harm."""

    def __init__(self, count: int, piles: Sequence[Callable[[], list[Array]]]) -> None:
        self.count, self.piles = count, piles


@contextmanager
def feed(rows: Rows, encode: Encode, seed: int) -> Iterator[Feed]:
    row = sum(each.nbytes for each in encode(next(iter(rows)).take(slice(1))))
    pieces = (encode(piece) for batch in rows for piece in batch.pieces(max(1, PILE // row)))
    if row * rows.count <= IN_MEMORY:
        arrays = _stacked(list(pieces))
        yield Feed(rows.count, [lambda: arrays])
        return
    with ExitStack() as stack:
        # Beside the data: the system's temporary folder is often memory itself.
        count = min(MOST_PILES, -(-row * rows.count // PILE))
        piles = [_Pile(stack.enter_context(TemporaryFile(dir=Path()))) for _ in range(count)]
        random = np.random.default_rng(seed)
        for encoded in pieces:
            shares = np.array_split(random.permutation(len(encoded[0])), count)
            for at, share in zip(random.permutation(count), shares, strict=True):
                piles[at].add([each[share] for each in encoded])
        yield Feed(rows.count, [pile.read for pile in piles])


def _stacked(pieces: Sequence[Sequence[Array]]) -> list[Array]:
    return [np.ascontiguousarray(np.concatenate(each)) for each in zip(*pieces, strict=True)]


class _Pile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lengths: list[int] = []

    def add(self, arrays: Sequence[Array]) -> None:
        self._lengths.append(len(arrays))
        for each in arrays:
            np.save(self._file, each)

    def read(self) -> list[Array]:
        self._file.seek(0)
        return _stacked([[np.load(self._file) for _ in range(n)] for n in self._lengths])
