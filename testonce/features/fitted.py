"""The statistics that were fitted on the training rows, and how they turn a batch into numbers."""

from functools import cached_property
from math import comb
from typing import Literal

import numpy as np
from msgspec import Struct

from testonce.base import stamps
from testonce.base.errors import UserError
from testonce.base.words import counted
from testonce.features.design import Design, monomials
from testonce.table import Array, hashing
from testonce.table.batch import Batch, Schema, Text

MAX_FEATURES = 25_000
BLOCK_CELLS = 4 << 20
DatePart = Literal["month", "weekday", "hour"]
DATE_PARTS: tuple[DatePart, ...] = ("month", "weekday", "hour")


class Number(Struct, frozen=True):
    """A number, or a date as days since 1970."""

    column: str
    fill: float
    flagged: bool  # whether a column of its own says where it was missing
    centre: float
    scale: float


class Levels(Struct, frozen=True, dict=True):
    """The known values of a category or of a class target. Any other gets the code after them."""

    column: str
    part: DatePart | None
    labels: list[str]
    hashes: list[int]
    counts: list[int]
    capped: bool = False

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        hashes = np.array(self.hashes, np.uint64)
        order = np.argsort(hashes)
        return hashes[order], order

    def codes(self, batch: Batch) -> Array:
        values = batch.columns[self.column]
        if isinstance(values, Text):
            return self.find(values.hashes).take(values.codes)
        return self.find(level_hashes(batch, self.column, self.part))

    def find(self, hashes: Array) -> Array:
        known, order = self._sorted
        places = known.searchsorted(hashes).clip(max=len(known) - 1)
        return np.where(known[places] == hashes, order[places], len(known))


class Target(Struct, frozen=True):
    column: str
    mean: float = 0.0
    spread: float = 1.0
    classes: Levels | None = None

    @property
    def outputs(self) -> int:
        """Predictions have a row for each: one for a number, else one per class."""
        return len(self.classes.labels) if self.classes else 1

    @property
    def scores(self) -> int:
        """How many a model needs: the log odds serve for two classes."""
        return 1 if self.outputs == 2 else self.outputs

    def of(self, batch: Batch) -> Array:
        return self.classes.codes(batch) if self.classes else batch.numbers(self.column)

    def baseline(self) -> Array:
        """What predicting without features gives: the mean, or the classes' shares."""
        if self.classes is None:
            return np.array([self.mean])
        return np.array(self.classes.counts) / sum(self.classes.counts)


def number_values(batch: Batch, schema: Schema, column: str) -> Array:
    values = batch.numbers(column)
    return values / 86_400 if schema.by_name[column].kind == "date" else values


def level_hashes(batch: Batch, column: str, part: DatePart | None) -> Array:
    if part is None:
        return batch.hashes(column)
    seconds = batch.numbers(column)
    missing = np.isnan(seconds)
    hours = (np.where(missing, 0, seconds) // 3600).astype(np.int64)
    if part == "month":
        values = hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    else:
        values = hours % 24 if part == "hour" else (hours // 24 + 3) % 7 + 1  # Monday is 1
    return hashing.of_numbers(np.where(missing, np.nan, values))


class Features(Struct, frozen=True, dict=True):
    schema: Schema
    target: Target
    numbers: list[Number]
    categories: list[Levels]
    stamp: stamps.Stamp = stamps.NONE
    format: Literal[1] = 1

    def __str__(self) -> str:
        gaps = f" ({len(self.flagged)} with gaps to fill)" if self.flagged else ""
        categories = counted(len(self.categories), "category", "categories")
        numbers = f"{counted(len(self.numbers), 'number')}{gaps}"
        return f"{numbers} and {categories}" if self.categories else numbers

    @property
    def columns(self) -> list[str]:
        """The folded names of the columns that are used."""
        return sorted(
            {each.column for each in self.numbers} | {each.column for each in self.categories}
        )

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(each.labels) + 1 for each in self.categories)

    @cached_property
    def flagged(self) -> list[int]:
        """The positions of the numbers that have a missing flag."""
        return [at for at, number in enumerate(self.numbers) if number.flagged]

    @cached_property
    def _scaled_fills(self) -> Array:
        return np.array([[(each.fill - each.centre) * (1 / each.scale)] for each in self.numbers])

    def raw(self, batch: Batch) -> Array:
        """The numbers as they are, of shape (numbers, rows), with NaN where they are missing."""
        values = [number_values(batch, self.schema, each.column) for each in self.numbers]
        return np.array(values).reshape(len(values), len(batch))

    def codes(self, batch: Batch) -> Array:
        codes = [each.codes(batch) for each in self.categories]
        return np.array(codes, np.intp).reshape(len(codes), len(batch))

    def dense_width(self, degree: int) -> int:
        return comb(len(self.numbers) + degree, degree) + (len(self.flagged) if degree else 0)

    def width(self, degree: int = 1) -> int:
        """How many columns the design has, the one of ones included."""
        width = self.dense_width(degree) + (sum(self.sizes) if degree else 0)
        if width - 1 > MAX_FEATURES:
            raise UserError(
                f"the columns expand to {width - 1:,} features, and the limit is {MAX_FEATURES:,}.",
                "lower features.degree or features.max_categories, or add columns to data.drop.",
            )
        return width

    def design(self, batch: Batch, degree: int = 1) -> Design:
        """Ones, the scaled numbers and their products up to `degree`, missing flags, categories."""
        dense = np.empty((self.dense_width(degree), len(batch)))
        dense[0] = 1
        if degree == 0:
            return Design(dense, np.empty((0, len(batch)), np.intp), ())
        numbers = dense[1 : len(self.numbers) + 1]
        for row, each in zip(numbers, self.numbers, strict=True):  # a row stays in the cache
            np.subtract(number_values(batch, self.schema, each.column), each.centre, out=row)
            row *= 1 / each.scale
        if self.flagged or np.isnan(numbers.max(initial=0)):
            missing = np.isnan(numbers)
            dense[len(dense) - len(self.flagged) :] = missing[self.flagged]
            np.copyto(numbers, self._scaled_fills, where=missing)
        if degree > 1:
            terms = {term: at for at, term in enumerate(monomials(len(numbers), degree))}
            for term, at in list(terms.items())[len(numbers) + 1 :]:
                np.multiply(dense[terms[term[:-1]]], numbers[term[-1]], out=dense[at])
        return Design(dense, self.codes(batch), self.sizes)

    def names(self, degree: int = 1) -> list[str]:
        """What each column of the design is called."""
        called = self.schema.called(each.column for each in self.numbers)
        names = [
            " × ".join(
                called[at] + f"^{term.count(at)}" * (term.count(at) > 1) for at in sorted(set(term))
            )
            for term in monomials(len(called), degree)
        ]
        names += [f"{called[at]} is missing" for at in self.flagged]
        for each in self.categories:
            name = f"{self.schema.by_name[each.column].name} {each.part or ''}".strip()
            names += [f"{name} = {label or '(missing)'}" for label in (*each.labels, "(other)")]
        own = names[1 : self.width(degree)]
        return ["bias", *("bias (the column)" if name == "bias" else name for name in own)]
