"""Least squares with a penalty, solved exactly from moments.

Normal equations square the condition number. Where that would cost more than 7 of the 16 digits,
the rows are gone through again for a QR factor, which loses only half as many.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from testonce.base import machine
from testonce.base.errors import UserError
from testonce.features.blocks import Blocks
from testonce.features.design import Design
from testonce.models import lasso
from testonce.table import Array

WORST_CONDITION = 1e7


class Moments(NamedTuple):
    """Of features x and target y. Leading axes, if any, count folds."""

    x_mean: Array
    y_mean: Array
    xx: Array  # covariances
    xy: Array

    @staticmethod
    def of(gram: Array, cross: Array) -> "Moments":
        """From X'X and X'y of a design whose first column is all ones."""
        count = gram[..., 0, :1]
        x_mean, y_mean = gram[..., 0, 1:] / count, cross[..., :1] / count
        xx = gram[..., 1:, 1:] / count[..., None]
        xx -= x_mean[..., :, None] * x_mean[..., None, :]
        return Moments(x_mean, y_mean, xx, cross[..., 1:] / count - x_mean * y_mean)

    def with_bias(self, weights: Array) -> Array:
        """`weights` has an axis of penalty strengths before that of the features."""
        bias = self.y_mean[..., None] - weights @ self.x_mean[..., None]
        return np.concatenate([bias, weights], axis=-1)


def _require_memory(size: int, width: int) -> None:
    hint = "lower features.degree or features.max_categories."
    machine.require_memory(size, f"the exact solution for {width:,} features", hint)


def moments(blocks: Blocks, width: int) -> Moments:
    _require_memory(32 * width**2, width)
    # Sums about a first guess of the means lose nothing to a large mean.
    shift, y_shift = _first_means(blocks, width)

    def sums(design: Design, y: Array) -> tuple[Array, Array]:
        np.subtract(design.dense, shift[: len(design.dense), None], out=design.dense)
        return design.gram(), design.sums((y - y_shift)[None])[0]

    gram, cross = np.zeros((width, width)), np.zeros(width)
    with np.errstate(over="ignore", invalid="ignore"):
        for more_gram, more_cross in blocks.mapped(sums):
            gram += more_gram
            cross += more_cross
    if not np.isfinite(gram).all():
        raise UserError(
            "the features are too large to square.",
            "lower features.degree, or set features.scaler.",
        )
    found = Moments.of(gram, cross)
    return found._replace(x_mean=found.x_mean + shift[1:], y_mean=found.y_mean + y_shift)


def _first_means(blocks: Blocks, width: int) -> tuple[Array, float]:
    design, y = next(iter(blocks))
    means = np.zeros(width)
    means[1 : len(design.dense)] = design.dense[1:].mean(axis=1)
    return means, y.mean()


class Basis(NamedTuple):
    """(xx + λ·diag(penalties))⁻¹ is `vectors @ diag(gains[λ]) @ vectors.T`."""

    vectors: Array
    gains: Array
    trusted: Array


def _balanced(xx: Array, added: Array) -> tuple[Array, Array]:
    """`xx + diag(added)` with a diagonal of ones, and the scales. An empty column weighs 0."""
    diagonal = np.diagonal(xx, axis1=-2, axis2=-1) + added
    scales = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    balanced = xx * scales[..., :, None]
    balanced *= scales[..., None, :]
    np.einsum("...ii->...i", balanced)[...] = 1
    return balanced, scales


def basis(xx: Array, penalties: Array, lambdas: Array) -> Basis:
    """Whiten by the weakest penalty's system; in those coordinates the others are diagonal too."""
    balanced, scales = _balanced(xx, lambdas.min() * penalties)
    values, vectors = np.linalg.eigh(balanced)
    floor = values.max(axis=-1, keepdims=True, initial=1) / WORST_CONDITION
    vectors *= scales[..., :, None] / np.sqrt(np.maximum(values, floor))[..., None, :]
    extra = np.zeros_like(values)
    if len(lambdas) > 1:
        extra, turn = np.linalg.eigh(vectors.mT @ (penalties[..., :, None] * vectors))
        vectors = vectors @ turn
    gains = 1 / (1 + (lambdas - lambdas.min())[:, None] * extra.clip(0)[..., None, :])
    return Basis(vectors, gains, (values > floor).all(axis=-1))


def solve(found: Moments, penalties: Array, lambdas: Array) -> tuple[Array, Array]:
    """Weights with their bias for each λ, and whether they kept their digits."""
    added = lambdas.min() * penalties
    variances = np.diagonal(found.xx, axis1=-2, axis2=-1)
    if len(lambdas) == 1 and (variances * variances.shape[-1] < added * WORST_CONDITION * 10).all():
        # The penalty alone bounds the condition, so there is no need to measure it.
        balanced, scales = _balanced(found.xx, added)
        weights = scales[..., None] * np.linalg.solve(balanced, (scales * found.xy)[..., None])
        return found.with_bias(weights.mT), np.ones(found.xy.shape[:-1], bool)
    vectors, gains, trusted = basis(found.xx, penalties, lambdas)
    return found.with_bias((found.xy[..., None, :] @ vectors * gains) @ vectors.mT), trusted


def path(blocks: Blocks, rows: int, width: int, lambdas: Sequence[float], l1: bool) -> list[Array]:
    """Weights of shape (1, width) for each of the falling `lambdas`."""
    strong = [each for each in lambdas if l1 and each > 0]
    rest = np.array(lambdas[len(strong) :])
    if rows < width and not strong:
        return list(_by_factor(blocks, rows, width, rest)[:, None])
    found, weights = moments(blocks, width), np.zeros(width - 1)
    solutions = []
    for strength in strong:
        weights = lasso.solve(found.xx, found.xy, np.full(width - 1, strength), weights)
        solutions.append(found.with_bias(weights[None]))
    if len(rest):
        solved, trusted = solve(found, np.ones(width - 1), rest)
        solutions += list((solved if trusted else _by_factor(blocks, rows, width, rest))[:, None])
    return solutions


def _by_factor(blocks: Blocks, rows: int, width: int, lambdas: Array) -> Array:
    """By the singular values of R in [1, X, y] = QR. Among equal fits it gives the shortest."""
    _require_memory(64 * width * min(rows, width), width)
    factor, step = np.empty((0, width + 1)), max(4096, width)
    for design, y in blocks:
        for start in range(0, len(y), step):
            some = np.arange(start, min(start + step, len(y)))
            piece = np.column_stack([design.take(some).matrix(), y[some]])
            factor = np.asarray(np.linalg.qr(np.vstack([factor, piece]), mode="r"))
    # The first row holds the means, and what is below it stands for the centred rows.
    means = factor[0, 1:] / factor[0, 0]
    right, values, left = np.linalg.svd(factor[1:, 1:-1].T, full_matrices=False)
    noise = np.finfo(float).eps * max(rows, width) * values.max(initial=0)  # as numpy's lstsq
    kept = values > noise
    gains = values[kept] / (values[kept] ** 2 + rows * lambdas[:, None])
    weights = (gains * (left[kept] @ factor[1:, -1])) @ right[:, kept].T
    return np.column_stack([means[-1] - weights @ means[:-1], weights])
