"""Logistic and softmax regression: Newton's method, or L-BFGS where the Hessian would be large."""

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement

import numpy as np
from msgspec import Struct

from testonce.base.progress import Progress
from testonce.features.design import Design
from testonce.models import lasso
from testonce.models.outputs import probabilities
from testonce.table import Array

NEWTON_UNKNOWNS = 1000
NEWTON_STEPS = 100
CLOSE = 1e-10  # a step that promises less than this leaves an error of about its square
Pieces = Iterable[tuple[Design, Array]]


def path(
    blocks: Pieces, rows: int, width: int, scores: int, lambdas: Sequence[float], l1: bool
) -> list[Array]:
    """Weights of shape (scores, width) for each of the falling `lambdas`."""
    weights = np.zeros((scores, width))
    loss = _Loss(blocks, rows, Progress("train"))
    solutions = []
    for strength in lambdas:
        penalties = np.full(weights.shape, strength)
        penalties[:, 0] = 0
        method = _newton if weights.size <= NEWTON_UNKNOWNS else _lbfgs
        weights = method(loss, weights, penalties * (not l1), penalties * l1)
        if scores > 1:  # a constant added to every bias changes nothing
            weights[:, 0] -= weights[:, 0].mean()
        solutions.append(weights)
    return solutions


class _Loss(Struct, frozen=True):
    blocks: Pieces
    rows: int
    progress: Progress

    def __call__(
        self, weights: Array, l2: Array, curved: bool = False
    ) -> tuple[float, Array, Array]:
        """The mean log loss with its l2 penalty, the gradient and, if asked for, the Hessian."""
        scores, width = weights.shape
        value, gradient = 0.0, np.zeros_like(weights)
        hessian = np.zeros((scores, width, scores, width) if curved else 0)
        for design, y in self.blocks:
            chances, each = probabilities(design.times(weights)), np.arange(len(y))
            value -= np.log(chances[y, each].clip(1e-300)).sum()
            for i, j in combinations_with_replacement(range(scores if curved else 0), 2):
                first, second = chances[i - scores], chances[j - scores]
                hessian[i, :, j] += design.gram(first * ((i == j) - second))
                hessian[j, :, i] = hessian[i, :, j]
            chances[y, each] -= 1
            gradient += design.sums(chances[-scores:])
        self.progress.show(f"loss {value / self.rows:.6f}")
        if curved:
            hessian = hessian.reshape(weights.size, -1) / self.rows + np.diag(l2.ravel())
        return (
            value / self.rows + (l2 * weights**2).sum() / 2,
            gradient / self.rows + l2 * weights,
            hessian,
        )


def _newton(loss: _Loss, weights: Array, l2: Array, l1: Array) -> Array:
    value, gradient, hessian = loss(weights, l2, curved=True)
    for _ in range(NEWTON_STEPS):
        diagonal = np.diag(hessian)
        damping = np.where(diagonal > 0, 1e-11 * diagonal, 1)  # it may be singular
        hessian = hessian + np.diag(damping)
        if l1.any():
            now = weights.ravel()
            step = lasso.solve(hessian, hessian @ now - gradient.ravel(), l1.ravel(), now) - now
        else:
            step = np.linalg.solve(hessian, -gradient.ravel())
        step = step.reshape(weights.shape)
        penalty = (l1 * np.abs(weights)).sum()
        promise = penalty - (l1 * np.abs(weights + step)).sum() - (gradient * step).sum()
        if promise < CLOSE:
            return weights + step
        before = value + penalty
        for length in 0.5 ** np.arange(50):
            moved = weights + length * step
            value, gradient, hessian = loss(moved, l2, curved=True)
            if value + (l1 * np.abs(moved)).sum() <= before - 1e-4 * length * promise:
                break
        weights = moved
    return weights


def _lbfgs(loss: _Loss, weights: Array, l2: Array, l1: Array) -> Array:
    """In units that balance the columns. Under l1 a weight is one positive part less another."""
    from scipy.optimize import Bounds, minimize

    squares, means = np.zeros((2, weights.shape[1]))
    for design, y in loss.blocks:
        sums = design.sums(np.ones((1, len(y))))[0] / loss.rows
        means += sums
        sums[: len(design.dense)] = np.vecdot(design.dense, design.dense) / loss.rows
        squares += sums
    means[0] = 0
    scales = 1 / np.sqrt((squares - means**2).clip(0) / 4 + l2 + 1e-12)
    signs = np.array([1.0, -1.0] if l1.any() else [1.0])[:, None, None]

    def weights_at(point: Array) -> Array:
        found: Array = (point.reshape(-1, *weights.shape) * signs).sum(axis=0) * scales
        found[:, 0] -= found @ means  # the unknown is the score at the mean, not at zero
        return found

    def objective(point: Array) -> tuple[float, Array]:
        value, gradient, _ = loss(weights_at(point), l2)
        slopes = (signs * (gradient - gradient[:, :1] * means) + l1) * scales
        return value + (point.reshape(slopes.shape) * l1 * scales).sum(), slopes.ravel()

    start = weights.copy()
    start[:, 0] += weights @ means
    start = signs * start / scales
    found = minimize(
        objective,
        (start.clip(0) if l1.any() else start).ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, np.inf) if l1.any() else None,
        options={"maxiter": 5000, "ftol": 1e-13, "gtol": 1e-7},
    )
    return weights_at(found.x)
