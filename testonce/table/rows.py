"""A table as batches that can be gone through again and again, from disk or from memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from msgspec import Struct

from testonce.base import forks
from testonce.base.params import Run
from testonce.table import Array
from testonce.table.batch import Batch, Schema, joined

T = TypeVar("T")
IN_MEMORY = 64 << 20  # bytes up to which a table is read once and kept


class Rows(Struct, frozen=True):
    schema: Schema
    count: int
    batches: Iterable[Batch]

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.batches)

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return 8 * self.count * len(self.schema.columns)

    def with_spans(self) -> Iterator[tuple[Batch, slice]]:
        """Each batch, and where it lies among all the rows."""
        start = 0
        for batch in self:
            yield batch, slice(start, start + len(batch))
            start += len(batch)

    def mapped(
        self, work: Callable[[Batch, slice], T], run: Run | None, busy: bool = False
    ) -> Iterator[tuple[Batch, slice, T]]:
        """Each batch, its span and its result. With `run`, processes share a large table."""
        if run is None or self.size <= IN_MEMORY:
            return ((batch, span, work(batch, span)) for batch, span in self.with_spans())
        done = forks.mapped(lambda placed: work(*placed), self.with_spans, run.jobs, busy)
        return ((batch, span, result) for (batch, span), result in done)

    def gather(self, values: Callable[[Batch], Array]) -> Array:
        """One value for every row, of which there must be at least one."""
        gathered = np.empty(0)
        for batch, span in self.with_spans():
            found = values(batch)
            if span.start == 0:
                gathered = np.empty((self.count, *found.shape[1:]), found.dtype)
            gathered[span] = found
        return gathered

    def loaded(self) -> Rows:
        """A copy, which keeps no file open."""
        return Rows(self.schema, self.count, [each.take(np.arange(len(each))) for each in self])

    def loaded_if_small(self) -> Rows:
        return self.loaded() if self.size <= IN_MEMORY else self

    def repeated(self, counts: Array) -> Rows:
        """Each row as many times as `counts` says; true and false count as 1 and 0."""
        return Rows(self.schema, int(counts.sum()), _Repeated(self, counts)).loaded_if_small()

    def __add__(self, other: Rows) -> Rows:
        return Rows(self.schema, self.count + other.count, _Chained(self, other))

    def sample(self, size: int, runs: bool = False) -> Batch:
        """About `size` rows from all over the table: evenly spaced, or in runs of neighbours."""
        step = -(-self.count // size)
        pieces = [
            batch.take(
                np.arange(-(-len(batch) // step)) if runs else np.arange(0, len(batch), step)
            )
            for batch in self
        ]
        return joined(pieces)


class _Repeated(Struct, frozen=True):
    rows: Rows
    counts: Array

    def __iter__(self) -> Iterator[Batch]:
        for batch, span in self.rows.with_spans():
            if len(taken := np.repeat(np.arange(len(batch)), self.counts[span])):
                yield batch.take(taken)


class _Chained(Struct, frozen=True):
    first: Rows
    second: Rows

    def __iter__(self) -> Iterator[Batch]:
        yield from self.first
        yield from self.second
