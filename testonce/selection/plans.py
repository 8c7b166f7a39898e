"""Which rows each fold trains on and is scored on. A new method is a line in PLANS."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.split import units as unit_rules
from testonce.split.identity import uniform
from testonce.split.methods import strata_of
from testonce.table import Array
from testonce.table.rows import Rows


class Plan(Protocol):
    def __len__(self) -> int: ...

    def fold(self, index: int) -> tuple[Array, Array]:
        """How often each row is trained on, and the rising positions of the rows to predict."""


class Partition:
    """Each row is held out once. Going `forward`, a fold trains only on the folds before it."""

    def __init__(self, fold_of: Array, forward: bool = False) -> None:
        self.fold_of = fold_of  # -1 for rows that are only ever trained on
        self.forward = forward
        self.order = np.argsort(fold_of, kind="stable")
        self.edges = np.cumsum(np.bincount(fold_of + 1))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def held(self, index: int) -> Array:
        return self.order[self.edges[index] : self.edges[index + 1]]

    def fold(self, index: int) -> tuple[Array, Array]:
        return self.fold_of < index if self.forward else self.fold_of != index, self.held(index)


class Bootstrap:
    """Units drawn with replacement, within strata. The rows that were not drawn are scored."""

    def __init__(self, unit_of: Array, strata: Array, resamples: int, seed: int) -> None:
        order = np.argsort(strata, kind="stable")
        self._place_of = np.argsort(order)[unit_of]  # of each row's unit, strata lying together
        self._sizes = [size for size in np.bincount(strata).tolist() if size]
        self._resamples, self._seed = resamples, seed

    def __len__(self) -> int:
        return self._resamples

    def fold(self, index: int) -> tuple[Array, Array]:
        draw = np.random.default_rng([self._seed, index]).integers
        drawn = [np.bincount(draw(size, size=size), minlength=size) for size in self._sizes]
        counts = np.concatenate(drawn, dtype=np.int16, casting="unsafe").take(self._place_of)
        return counts, np.flatnonzero(counts == 0).astype(np.int32)  # millions are kept


class Once:
    """One fit on the first rows, as the train stage does it, that predicts every row."""

    def __init__(self, train: int, rows: int) -> None:
        self.train, self._rows = train, rows

    def __len__(self) -> int:
        return 1

    def fold(self, index: int) -> tuple[Array, Array]:
        every = np.arange(self._rows)
        return every < self.train, every


def _units(rows: Rows, params: Params) -> tuple[Array, Array]:
    """Each row's unit, numbered in a seeded order, and each unit's stratum."""
    draws = uniform(unit_rules.units(rows, params), f"folds {params.seed}")
    order = np.argsort(draws)
    fresh = np.diff(draws[order], prepend=-1) > 0
    unit_of = np.empty(rows.count, np.int32)
    unit_of[order] = np.cumsum(fresh) - 1
    strata = np.zeros(fresh.sum(), np.int16)
    if len(strata) < 2:
        raise UserError("all the rows belong together under this split, so none can be held out.")
    if params.data.task == "classification":
        np.maximum.at(strata, unit_of, strata_of(rows, params))
    return unit_of, strata


def kfold(rows: Rows, params: Params) -> Plan:
    folds = params.evaluate.folds
    if params.split.method == "time":
        times = unit_rules.units(rows, params)
        starts = unit_rules.time_blocks(times, min(folds, rows.count) + 1)
        if len(starts) == 0:
            raise UserError("the training rows all have one time, so no fold can look ahead.")
        return Partition(starts.searchsorted(times, "right") - 1, forward=True)
    unit_of, strata = _units(rows, params)
    if folds > len(strata):
        raise UserError(
            f"params.yaml: evaluate.folds is {folds:,}, "
            f"but there are only {len(strata):,} rows or groups to share out.",
            "lower it, or set evaluate.method to loo.",
        )
    dealt = np.empty(len(strata), np.int16 if folds < 2**15 - 1 else np.int32)
    dealt[np.argsort(strata, kind="stable")] = np.arange(len(strata)) % folds
    return Partition(dealt[unit_of])


def leave_one_out(rows: Rows, params: Params) -> Plan:
    _refuse_time(params)
    return Partition(_units(rows, params)[0])


def bootstrap(rows: Rows, params: Params) -> Plan:
    _refuse_time(params)
    return Bootstrap(*_units(rows, params), params.evaluate.resamples, params.seed)


def _refuse_time(params: Params) -> None:
    if params.split.method == "time":
        raise UserError(
            f"params.yaml: evaluate.method {params.evaluate.method} would train on rows later than "
            "those that it scores, which a time split rules out.",
            "use kfold, which goes forward in time; more folds make shorter steps.",
        )


PLANS: dict[str, Callable[[Rows, Params], Plan]] = {
    "kfold": kfold,
    "loo": leave_one_out,
    "bootstrap": bootstrap,
}
