"""An estimate that can give its interval at any level, long after the rows are gone."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from testonce.scoring import metrics
from testonce.scoring.metrics import Tally
from testonce.table import Array

LEVEL = 0.95
_SHARES = ("accuracy", "precision", "recall", "f1", "roc_auc")


class Estimate(Struct, frozen=True, omit_defaults=True):
    """Receipts store these.

    A "share" gets Wilson's interval for `size` trials. An "error" is skewed, so it gets a t
    interval of its logarithm, whose standard error is `size`. "r2" does the same for 1 - R².
    """

    value: float | None
    scale: Literal["share", "error", "r2"] | None = None
    size: float = 0.0
    degrees: int | None = None  # of freedom; None for the normal distribution

    def interval(self, level: float = LEVEL) -> tuple[float, float] | tuple[None, None]:
        if self.value is None or self.scale is None:
            return None, None
        q = quantile((1 + level) / 2, self.degrees)
        if self.scale == "share":
            p, pull = self.value, q * q / self.size
            half = math.sqrt(max(pull * p * (1 - p), 0) + pull * pull / 4)
            low, high = ((p + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
            return max(0.0, min(low, p)), min(1.0, max(high, p))
        factor = math.exp(min(q * self.size, 200))
        if self.scale == "error":
            return self.value / factor, self.value * factor
        return 1 - (1 - self.value) * factor, 1 - (1 - self.value) / factor


def quantile(share: float, degrees: int | None) -> float:
    """Of Student's t, to five digits; importing scipy for it would add 0.2 s to two stages.

    With t = √degrees · tan θ the density of θ is proportional to cos θ to the power degrees - 1.
    """
    if degrees is None:
        from statistics import NormalDist

        return NormalDist().inv_cdf(share)
    angles = np.linspace(0, min(math.pi / 2, 9 / math.sqrt(degrees)), 8001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(
        np.interp(2 * share - 1, np.append(0, mass / mass[-1]), angles)
    )


def estimates(
    tally: Tally, positive: int | None, dependent: bool, repeats: float = 1.0
) -> dict[str, Estimate]:
    """By the jackknife over clusters. `repeats` is how often each row was scored, on average."""
    total = tally.total()
    without = {name: total[name] - each for name, each in tally.sums.items()}
    jackknifed = metrics.reweighed(tally, without, positive)
    clusters = len(tally.sums["rows"])
    found = {}
    for name, value in metrics.totals(tally, positive).items():
        replicas = jackknifed[name][np.isfinite(jackknifed[name])]
        if value is None or clusters < 2 or len(replicas) == 0:
            found[name] = Estimate(value)
            continue
        variance = float(replicas.var() * (clusters - 1))
        if name in _SHARES:
            trials = _trials(name, total, positive) / repeats
            counted = name == "accuracy" or (
                positive is not None and name in ("precision", "recall")
            )
            if variance > 1e-20 and 0 < value < 1 and (dependent or not counted):
                effective = value * (1 - value) / variance
                trials = min(trials, effective) if counted else effective
            elif dependent:  # no spread to go by, so each cluster may be a single trial
                trials = min(trials, clusters)
            found[name] = Estimate(value, "share", trials, clusters - 1 if dependent else None)
        else:
            error = 1 - value if name == "r2" else value
            size = math.sqrt(variance) / error if error > 0 else 0.0
            found[name] = Estimate(value, "r2" if name == "r2" else "error", size, clusters - 1)
    return found


def _trials(name: str, total: metrics.Sums, positive: int | None) -> float:
    """How many rows a share is a share of."""
    rows: Array = total["rows"]
    if positive is None or name == "accuracy":
        return float(rows.item())
    true, called, hits = (total[each][positive] for each in ("true", "called", "hits"))
    sizes = {
        "precision": called,
        "recall": true,
        "f1": true + called - hits,
        "roc_auc": np.minimum(true, rows - true),
    }
    return float(sizes[name].item())
