"""Ridge on every fold without a refit. Each result is exact; a fold in doubt is left undone.

A fold's fill values, scaler and solution all follow from its moments, and those from sums over
one design of the whole pool. A category that a fold lacks is a column of zeros with weight 0,
just as "other" would be.
"""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from testonce.base import machine
from testonce.base.params import Params
from testonce.features import fitting
from testonce.features.blocks import Blocks
from testonce.features.design import Design
from testonce.features.fitted import Features
from testonce.models import ridge
from testonce.selection.plans import Partition, Plan
from testonce.selection.refit import Candidates, Held, Pool
from testonce.table import Array

CANCELLED = 1e-6  # a variance or 1 - leverage that has shrunk this far has lost too many digits
PIECE = 1024  # rows whose leverages are worked out together, within the processor's cache
STACK_CELLS = 1 << 20  # of the folds' moments that are solved together

Done = tuple[list[Held], list[int]]  # and the folds that are left


def shortcut_for(pool: Pool, candidates: Candidates) -> "Shortcut | None":
    params, model = candidates.params, candidates.params.model
    if (params.data.task, model.kind, model.solver) != ("regression", "linear", "auto"):
        return None
    if any(candidates.lambdas) and (
        model.penalty == "l1" or params.features.scaler in ("minmax", "robust")
    ):
        return None
    features, degree = fitting.fit(pool.rows, candidates.names, params), params.features.degree
    if degree != 1 and (degree == 0 or params.features.scaler != "none" or features.flagged):
        return None
    width = features.width(degree)
    size = (
        16 * pool.rows.count * (features.dense_width(degree) + len(features.categories))
        + 64 * width**2
    )
    if (
        any(each.capped for each in features.categories)
        or not 1 < width < pool.rows.count
        or not machine.has_room(size)
    ):
        return None
    return Shortcut(pool, features, params, np.array(candidates.lambdas))


class Shortcut:
    def __init__(self, pool: Pool, features: Features, params: Params, lambdas: Array) -> None:
        self.lambdas = lambdas
        designs, targets = zip(*Blocks(features, pool.rows, params.features.degree), strict=True)
        self.design = Design.joined(designs)
        dense = self.design.dense
        self.y_mean = features.target.mean
        self.y = np.concatenate(targets) - self.y_mean

        # Positions among the features, which start after the column of ones.
        self.numbers = slice(len(dense) - 1 - len(features.flagged))
        self.filled = np.array(features.flagged, np.intp)
        self.flags = self.numbers.stop + np.arange(len(self.filled))
        numbers = dense[1:][self.numbers]
        numbers -= numbers.mean(axis=1, keepdims=True)  # a filled cell is now 0
        self.variances = np.vecdot(numbers, numbers) / len(self.y)
        self.rescaled = params.features.scaler == "standard" and bool(lambdas.any())

    def run(self, plan: Plan) -> Done:
        fixed = not self.rescaled and len(self.filled) == 0
        if isinstance(plan, Partition) and len(plan) == len(self.y) and fixed:
            return self._by_leverage(plan)
        step = min(
            max(1, STACK_CELLS // (self.design.width * max(self.design.width, len(self.lambdas)))),
            4096,
        )
        sums, done, left = self._fold_sums(plan), [], []
        for start in range(0, len(plan), step):
            folds = range(start, min(start + step, len(plan)))
            grams, crosses, helds = zip(*(next(sums) for _ in folds), strict=True)
            weights, trusted = self._solve(np.array(grams), np.array(crosses))
            left += [fold for fold, good in zip(folds, trusted, strict=True) if not good]
            if len(kept := np.flatnonzero(trusted)):
                rows = [helds[at] for at in kept]
                sizes = [*map(len, rows)]
                predicted = np.empty((len(self.lambdas), sum(sizes)))
                for at, end, size in zip(kept, accumulate(sizes), sizes, strict=True):
                    self._predict(helds[at], weights[at], predicted[:, end - size : end])
                fold = np.repeat((start + kept).astype(np.int32), sizes)
                done.append(Held(np.concatenate(rows), fold, predicted[:, None]))
        return done, left

    def _predict(self, rows: Array, weights: Array, out: Array) -> None:
        if len(weights) * len(self.y) < len(rows) * len(self.design.dense):
            out[:] = self.design.times(weights).take(rows, axis=1)
        else:
            self.design.take(rows).times(weights, out)

    def _sums(self, rows: Array) -> tuple[Array, Array]:
        design = self.design.take(rows)
        return design.gram(), design.sums(self.y[None, rows])[0]

    def _fold_sums(self, plan: Plan) -> Iterator[tuple[Array, Array, Array]]:
        """X'X and X'y of each fold's training rows, and the rows that it holds out."""
        if not isinstance(plan, Partition):
            step = max(1, STACK_CELLS // len(self.y))
            for start in range(0, len(plan), step):
                counts, helds = zip(
                    *map(plan.fold, range(start, min(start + step, len(plan)))), strict=True
                )
                weights = np.array(counts, float)
                yield from zip(
                    self.design.grams(weights),
                    self.design.sums(weights * self.y),
                    helds,
                    strict=True,
                )
            return
        if plan.forward:
            gram, cross = self._sums(plan.order[: plan.edges[0]])
        else:
            gram, cross = self.design.gram(), self.design.sums(self.y[None])[0]
        for held in map(plan.held, range(len(plan))):
            own_gram, own_cross = self._sums(held)
            if plan.forward:
                yield gram, cross, held
                gram, cross = gram + own_gram, cross + own_cross
            else:
                yield gram - own_gram, cross - own_cross, held

    def _solve(self, grams: Array, crosses: Array) -> tuple[Array, Array]:
        """Weights on the pool's design, of shape (folds, lambdas, width)."""
        found = ridge.Moments.of(grams, crosses)
        x_mean, y_mean, xx, xy = found
        y_mean += self.y_mean
        # A fold fills with its own mean, which adds a multiple of the flag to the column.
        fills = x_mean[:, self.filled] / (1 - x_mean[:, self.flags]).clip(1e-12)
        x_mean[:, self.filled] += fills * x_mean[:, self.flags]
        xy[:, self.filled] += fills * xy[:, self.flags]
        xx[:, self.filled] += fills[:, :, None] * xx[:, self.flags]
        xx[:, :, self.filled] += fills[:, None, :] * xx[:, :, self.flags]

        variances = np.diagonal(xx, axis1=1, axis2=2)[:, self.numbers]
        sound = variances > CANCELLED * self.variances
        penalties = np.ones_like(xy)
        if self.rescaled:  # to scale a column down is to penalise its weight more
            penalties[:, self.numbers] = np.where(sound, variances, 1)
        weights, trusted = ridge.solve(found, penalties, self.lambdas)
        weights[:, :, 1 + self.flags] += fills[:, None, :] * weights[:, :, 1 + self.filled]
        return weights, trusted & sound.all(axis=1)

    def _by_leverage(self, plan: Partition) -> Done:
        """With features that no one row changes, a left-out error is error / (1 - leverage)."""
        count = len(self.y)
        found = ridge.Moments.of(self.design.gram(), self.design.sums(self.y[None])[0])
        vectors, gains, trusted = ridge.basis(
            found.xx, np.ones(len(found.xy)), self.lambdas * (count - 1) / count
        )
        if not trusted:
            return [], list(range(count))
        turn = np.column_stack([-found.x_mean @ vectors, vectors.T])
        weights, shares = found.xy @ vectors * gains, gains / -count
        predicted, sound = np.empty((len(gains), count)), np.empty(count, bool)
        for start in range(0, count, PIECE):
            some = slice(start, start + PIECE)
            turned, y = self.design.take(plan.order[some]).times(turn), self.y[plan.order[some]]
            errors, room = weights @ turned, shares @ turned**2
            errors -= y - found.y_mean
            room += 1 - 1 / count
            sound[some] = room[self.lambdas.argmin()] > CANCELLED
            with np.errstate(divide="ignore", invalid="ignore"):
                errors /= room
            np.add(errors, y + self.y_mean, out=predicted[:, some])
        held = Held(plan.order, np.arange(count, dtype=np.int32), predicted[:, None])
        if sound.all():
            return [held], []
        return [Held(*(each[..., sound] for each in held))], np.flatnonzero(~sound).tolist()
