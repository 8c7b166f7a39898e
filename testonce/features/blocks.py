"""The design and the target of all the rows, in pieces of bounded size."""

from collections.abc import Callable, Iterator
from itertools import starmap
from typing import TypeVar

from msgspec import Struct

from testonce.base.params import Run
from testonce.features.design import Design
from testonce.features.fitted import BLOCK_CELLS, Features
from testonce.table import Array
from testonce.table.batch import Batch
from testonce.table.rows import Rows

T = TypeVar("T")


class Blocks(Struct, frozen=True):
    features: Features
    rows: Rows
    degree: int
    run: Run | None = None  # given, if processes may share a pass

    def __iter__(self) -> Iterator[tuple[Design, Array]]:
        return (block for batch in self.rows for block in self._of(batch))

    def mapped(self, work: Callable[[Design, Array], T]) -> Iterator[T]:
        if self.run is None:  # one result at a time, since those of a wide design are large
            return starmap(work, self)
        done = self.rows.mapped(lambda batch, _: list(starmap(work, self._of(batch))), self.run)
        return (each for _, _, results in done for each in results)

    def _of(self, batch: Batch) -> Iterator[tuple[Design, Array]]:
        features = self.features
        for piece in batch.pieces(BLOCK_CELLS // features.dense_width(self.degree)):
            yield features.design(piece, self.degree), features.target.of(piece)
