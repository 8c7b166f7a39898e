"""Whether two models really differ, by a paired bootstrap on the rows that both were scored on."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from testonce.scoring import metrics
from testonce.scoring.intervals import LEVEL, quantile
from testonce.scoring.metrics import Tally
from testonce.table import Array

RESAMPLES = 1000  # enough for a standard error to within 2%


class Difference(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def is_sure(self) -> bool:
        return self.low > 0 or self.high < 0


@lru_cache(maxsize=1)
def _counts(clusters: int) -> Array:
    """How often each cluster is in each resample. The same draws serve both models."""
    draws = np.random.default_rng(0).integers(clusters, size=(RESAMPLES, clusters))
    draws += clusters * np.arange(RESAMPLES)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).T.astype(float)


class Resampled(NamedTuple):
    value: float | None
    replicas: Array
    clusters: int


def resampled(tally: Tally, positive: int | None, metric: str) -> Resampled:
    clusters = len(tally.sums["rows"])
    stacked = np.vstack([each.reshape(-1, clusters) for each in tally.sums.values()])
    stacked = stacked @ _counts(clusters)
    ends = np.cumsum([each.size // clusters for each in tally.sums.values()])
    sums = {
        name: part.reshape(*each.shape[:-1], RESAMPLES)
        for (name, each), part in zip(tally.sums.items(), np.split(stacked, ends[:-1]), strict=True)
    }
    return Resampled(
        metrics.totals(tally, positive)[metric],
        metrics.reweighed(tally, sums, positive)[metric],
        clusters,
    )


def difference(new: Resampled, old: Resampled) -> Difference | None:
    """A t interval on the bootstrap's standard error: with few clusters, percentiles are narrow."""
    with np.errstate(invalid="ignore"):
        replicas = new.replicas - old.replicas
    replicas = replicas[np.isfinite(replicas)]
    if new.value is None or old.value is None or new.clusters < 2 or len(replicas) < RESAMPLES / 2:
        return None
    error = float(replicas.std()) * math.sqrt(new.clusters / (new.clusters - 1))
    value, half = new.value - old.value, quantile((1 + LEVEL) / 2, new.clusters - 1) * error
    return Difference(value, value - half, value + half)
