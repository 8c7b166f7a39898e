"""Rows as a model sees them: dense numbers, and categories as codes in place of one-hot columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, combinations, combinations_with_replacement, pairwise

import numpy as np
from msgspec import Struct

from testonce.table import Array


class Design(Struct, frozen=True, dict=True):
    """Stands for the matrix [dense.T, one-hot of each category]. Its first column is all ones.

    The products below cost a gather or a count per category, however many values it has.
    """

    dense: Array  # (columns, rows)
    codes: Array  # (categories, rows)
    sizes: tuple[int, ...]  # how many values each category has

    @staticmethod
    def joined(designs: Sequence[Design]) -> Design:
        dense, codes = (
            np.hstack([each.dense for each in designs]),
            np.hstack([each.codes for each in designs]),
        )
        return Design(dense, codes, designs[0].sizes)

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    @property
    def width(self) -> int:
        return len(self.dense) + sum(self.sizes)

    def _spans(self) -> list[tuple[Array, slice]]:
        edges = accumulate([len(self.dense), *self.sizes])
        return [
            (codes, slice(*ends)) for codes, ends in zip(self.codes, pairwise(edges), strict=True)
        ]

    def take(self, rows: Array) -> Design:
        return Design(self.dense.take(rows, axis=1), self.codes.take(rows, axis=1), self.sizes)

    def matrix(self, dtype: type = np.float64) -> Array:
        """The whole of it, a row per sample."""
        matrix: Array = np.zeros((len(self), self.width), dtype)
        matrix[:, : len(self.dense)] = self.dense.T
        for codes, span in self._spans():
            matrix[np.arange(len(self)), span.start + codes] = 1
        return matrix

    def times(self, weights: Array, out: Array | None = None) -> Array:
        """`weights @ X.T` for weights of shape (outputs, width)."""
        product: Array = np.matmul(weights[:, : len(self.dense)], self.dense, out=out)
        for codes, span in self._spans():
            product += weights[:, span].take(codes, axis=1)
        return product

    def sums(self, values: Array) -> Array:
        """`values @ X` for values of shape (outputs, rows)."""
        sums = np.empty((len(values), self.width))
        sums[:, : len(self.dense)] = values @ self.dense.T
        for codes, span in self._spans():
            sums[:, span] = _totals(codes, values, span)
        return sums

    def gram(self, weights: Array | None = None) -> Array:
        """`X.T @ diag(weights) @ X`."""
        weighted = self.dense if weights is None else self.dense * weights
        if not self.sizes:
            return weighted @ self.dense.T
        gram, dense = np.zeros((self.width, self.width)), slice(len(self.dense))
        gram[dense, dense] = weighted @ self.dense.T
        for codes, span in self._spans():
            gram[dense, span] = _totals(codes, weighted, span)
            gram[span, dense] = gram[dense, span].T
            np.fill_diagonal(gram[span, span], gram[0, span])
        for (first, down), (second, across) in combinations(self._spans(), 2):
            shape = gram[down, across].shape
            cells = np.bincount(first * shape[1] + second, weights, shape[0] * shape[1])
            gram[down, across] = cells.reshape(shape)
            gram[across, down] = cells.reshape(shape).T
        return gram

    def grams(self, weights: Array) -> Array:
        """The gram for each row of `weights`; of a narrow design, in a single matrix product."""
        down, across = np.triu_indices(len(self.dense))
        if self.sizes or len(down) > 4 * len(weights):
            return np.array([self.gram(each) for each in weights])
        grams = np.empty((len(weights), self.width, self.width))
        grams[:, down, across] = grams[:, across, down] = weights @ self._products.T
        return grams

    @cached_property
    def _products(self) -> Array:
        return np.vstack([self.dense[at:] * row for at, row in enumerate(self.dense)])


def _totals(codes: Array, values: Array, span: slice) -> Array:
    return np.array([np.bincount(codes, row, span.stop - span.start) for row in values])


def monomials(count: int, degree: int) -> list[tuple[int, ...]]:
    """The factors of each term up to `degree`, from the empty product, in scikit-learn's order."""
    powers = range(degree + 1)
    return [term for power in powers for term in combinations_with_replacement(range(count), power)]
