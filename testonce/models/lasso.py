"""Minimises ½ w'Aw - b'w + Σ penalties·|w|: the lasso, and each step of l1 logistic regression."""

import numpy as np

from testonce.table import Array

ROUNDS = 1000
TOLERANCE = 1e-11  # of the optimality conditions, relative to the largest gradient at zero


def solve(a: Array, b: Array, penalties: Array, start: Array) -> Array:
    """Coordinate steps find which weights are not zero; an exact solve on those finishes."""
    weights, diagonal = start.copy(), np.diag(a)
    scales = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    enough = TOLERANCE * np.abs(b * scales).max(initial=0)
    for _ in range(ROUNDS):
        gradient = a @ weights - b
        pull = np.abs(gradient + penalties * np.sign(weights)) - penalties * (weights == 0)
        pull *= scales
        if pull.max(initial=0) <= enough:
            break
        worst = np.argsort(-pull)[: min((pull > enough).sum(), 20 + 2 * np.count_nonzero(weights))]
        for at in worst.tolist():
            free = weights[at] - gradient[at] / diagonal[at]
            moved = np.sign(free) * max(abs(free) - penalties[at] / diagonal[at], 0)
            gradient += (moved - weights[at]) * a[at]
            weights[at] = moved
        while _settle(a, b, penalties, weights):
            pass
    return weights + 0.0


def _settle(a: Array, b: Array, penalties: Array, weights: Array) -> bool:
    """Move toward the best weights of today's signs. True if one reached zero on the way."""
    active = np.flatnonzero(weights)
    a, b, penalties, now = a[np.ix_(active, active)], b[active], penalties[active], weights[active]
    damped = a + 1e-12 * np.diag(np.diag(a))  # columns may be collinear
    step = np.linalg.solve(damped, b - a @ now - penalties * np.sign(now))
    crossing = (np.sign(now + step) != np.sign(now)) & (penalties > 0)
    if not crossing.any():
        weights[active] = now + step
        return False
    reach = np.full(len(now), np.inf)
    reach[crossing] = -now[crossing] / step[crossing]
    tries = [np.where(reach <= far, 0, now + far * step) for far in (reach.min(), 1.0)]
    weights[active] = min(tries, key=lambda w: w @ (a @ w / 2 - b) + penalties @ np.abs(w))
    return True
