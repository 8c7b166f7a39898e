"""What an evaluation found, as it is stored and as it is said."""

from typing import Literal

from msgspec import Struct

from testonce.base.params import Params
from testonce.base.words import figure
from testonce.features.fitted import Target
from testonce.scoring.diagnosis import Diagnosis
from testonce.scoring.score import Flat, Score
from testonce.split.record import Finding


def method_for(validation_rows: int, params: Params) -> str:
    """Without a validation part, hold-out gives way to k-fold."""
    method = params.evaluate.method
    return "kfold" if method == "holdout" and validation_rows == 0 else method


class Classes(Struct, frozen=True):
    positive: int | None
    figures: dict[str, list[float | None]]  # each metric, class by class
    # Rows true, columns predicted; a last row for the classes that train lacks.
    confusion: list[list[int]]


class Evaluation(Struct, frozen=True):
    method: str
    target: Target
    score: Score
    baseline: dict[str, float | None]
    diagnosis: Diagnosis
    findings: list[Finding]
    classes: Classes | None
    residuals: list[tuple[float, float]] = []  # true and predicted, of some rows
    folds: list[float | None] = []  # the headline metric
    estimate_632: float | None = None
    format: Literal[1] = 1

    def flat(self, params: Params) -> Flat:
        beside = {f"{params.headline}_632": self.estimate_632} if self.method == "bootstrap" else {}
        return {**self.score.flat(params.headline), **beside}

    def line(self, params: Params) -> str:
        label = {
            "holdout": "validation",
            "kfold": f"{len(self.folds)}-fold",
            "loo": "leave-one-out",
        }
        line = f"{label.get(self.method, 'out-of-bag')} {self.score.line(params)}"
        if self.method == "bootstrap":
            line += f" (.632 estimate {figure(self.estimate_632)})"
        guess = "the majority class" if self.classes else "the mean"
        line += f"; predicting {guess} gives {figure(self.baseline[params.headline])}"
        if self.method != params.evaluate.method:
            line = f"there is no validation part, so k-fold is used.\n{line}"
        return line
