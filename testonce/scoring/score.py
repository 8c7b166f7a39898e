"""A part's score, as a metrics file and as a line for a person."""

import math
from collections.abc import Iterable

from msgspec import Struct

from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.words import figure, fold, listed, quote
from testonce.features.fitted import Levels, Target
from testonce.scoring import metrics
from testonce.scoring.intervals import LEVEL, Estimate, estimates
from testonce.scoring.metrics import Tally
from testonce.scoring.predictions import Predictions
from testonce.split.units import is_dependent

TITLES = {"mse": "MSE", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "f1": "F1", "roc_auc": "ROC AUC"}
Flat = dict[str, float | int | str | None]


class Score(Struct, frozen=True):
    rows: int
    estimates: dict[str, Estimate]

    def flat(self, headline: str, level: float = LEVEL) -> Flat:
        low, high = self.estimates[headline].interval(level)
        found: Flat = {name: each.value for name, each in self.estimates.items()}
        return {"rows": self.rows, **found, f"{headline}_low": low, f"{headline}_high": high}

    def line(self, params: Params, level: float = LEVEL) -> str:
        name = params.headline
        return f"{title(name)} {with_interval(self.estimates[name], level)}{unit_of(name, params)}"


class Scorer:
    """Scores predictions of one target."""

    def __init__(self, target: Target, params: Params) -> None:
        self.target, self.params = target, params
        self.positive = positive_of(target.classes, params)

    def tally(self, chunks: Iterable[Predictions]) -> Tally:
        return metrics.tally(chunks, self.target)

    def totals(self, tally: Tally) -> dict[str, float | None]:
        return metrics.totals(tally, self.positive)

    def baseline(self, tally: Tally) -> dict[str, float | None]:
        """The metrics of the training mean, or of the training shares of the classes."""
        return metrics.totals(metrics.of_baseline(tally, self.target.baseline()), self.positive)

    def score(self, tally: Tally, rows: int | None = None) -> Score:
        """`rows` is how many different rows there were, if some were scored more than once."""
        scored = round(tally.sums["rows"].sum())
        rows = rows or scored
        return Score(
            rows, estimates(tally, self.positive, is_dependent(self.params), scored / rows)
        )


def title(metric: str) -> str:
    return TITLES.get(metric, metric)


def unit_of(metric: str, params: Params) -> str:
    unit = params.data.unit
    if unit is None or metric not in ("rmse", "mae"):
        return ""
    return f" × {unit}" if unit[0].isdigit() else f" {unit}"


def with_interval(estimate: Estimate, level: float = LEVEL, fewest: int = 3) -> str:
    """With as many digits as it takes to tell the two ends apart."""
    low, high = estimate.interval(level)
    if low is None or high is None or not estimate.value or high <= low:
        return figure(estimate.value, fewest)
    digits = min(6, max(fewest, 1 + math.ceil(math.log10(abs(estimate.value) / (high - low)))))
    return f"{figure(estimate.value, digits)} [{figure(low, digits)}, {figure(high, digits)}]"


def positive_of(classes: Levels | None, params: Params) -> int | None:
    """The class that precision and recall refer to: the rarer of two, unless data.positive says."""
    if classes is None or len(classes.labels) != 2:
        return None
    if params.data.positive is None:
        return 0 if classes.counts[0] < classes.counts[1] else 1
    return class_called(params.data.positive, classes.labels)


def class_called(name: str, labels: list[str]) -> int:
    if name in labels:
        return labels.index(name)
    for at, label in enumerate(labels):
        if fold(label).removesuffix(".") == fold(name).removesuffix(".0").removesuffix("."):
            return at
    raise UserError(
        f"params.yaml: data.positive is {quote(name)}, but the classes are {listed(labels)}."
    )
