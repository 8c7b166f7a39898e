"""What the losses say about training, in one sentence with the setting to try."""

from typing import Literal

import numpy as np
from msgspec import Struct

from testonce.base.params import Params
from testonce.models.protocol import History

Verdict = Literal["healthy", "overfitting", "underfitting", "unstable"]

LEARNED = 0.95  # a loss above this share of the baseline's has learned next to nothing
SWING = 0.05  # of the baseline's loss: a rise from one epoch to the next that is more than noise
RISE = 0.1  # of the best validation loss: how far it must climb again to count as rising
GAP = 1.5  # validation loss over training loss, for models that have no epochs
SMALL = 0.02  # of the baseline's loss: a gap or a rise below this is of no account

_SIMPLER = {
    "linear": "raise lambda or lower features.degree",
    "mlp": "raise model.dropout or lambda, or narrow model.widths",
    "boosting": "lower model.leaves or raise lambda",
    "custom": "regularise it in model.settings",
}
_RICHER = {
    "linear": "lower lambda, raise features.degree or try model.kind boosting",
    "mlp": "raise train.epochs or train.learning_rate, or look for better features",
    "boosting": "raise train.epochs or model.leaves, or look for better features",
    "custom": "loosen it in model.settings, or look for better features",
}


class Diagnosis(Struct, frozen=True):
    verdict: Verdict
    sentence: str

    def __str__(self) -> str:
        return f"{self.verdict}: {self.sentence}"


class Losses(Struct, frozen=True):
    train: float
    train_baseline: float
    validation: float
    validation_baseline: float
    validation_low: float  # the lower end of its interval


def diagnose(losses: Losses, history: History | None, params: Params) -> Diagnosis:
    simpler, richer = _SIMPLER[params.model.kind], _RICHER[params.model.kind]
    scale = losses.train_baseline
    if history and _swings(history, scale):
        return Diagnosis(
            "unstable",
            "the losses swing up and down; lower train.learning_rate or raise train.batch_size.",
        )
    if losses.train >= LEARNED * scale and not (history and _rises(history, scale)):
        return Diagnosis(
            "underfitting", f"even the training loss is hardly below the baseline's; {richer}."
        )
    if history and _rises(history, scale):
        return Diagnosis(
            "overfitting",
            f"after epoch {history.best}, which was kept, the training loss fell while the "
            f"validation loss rose; {simpler}.",
        )
    gap = losses.validation - losses.train > SMALL * scale
    wide = history is None and losses.validation_low > GAP * losses.train
    if gap and (wide or losses.validation >= losses.validation_baseline):
        return Diagnosis(
            "overfitting", f"the validation loss is far above the training loss; {simpler}."
        )
    if losses.validation >= losses.validation_baseline:
        return Diagnosis(
            "underfitting", f"the validation loss is no better than the baseline's; {richer}."
        )
    how = "both losses fell" if history else "both losses are below the baseline's, and close"
    return Diagnosis("healthy", f"{how}; for a better score, {richer}.")


def _swings(history: History, scale: float) -> bool:
    steps = np.diff(history.train)
    return len(steps) >= 4 and bool((steps > SWING * scale).sum() >= max(2, 0.15 * len(steps)))


def _rises(history: History, scale: float) -> bool:
    if not history.validation or len(history.train) < history.best + 3:
        return False
    best, last = history.validation[history.best - 1], float(np.mean(history.validation[-3:]))
    falling = np.mean(history.train[-3:]) < history.train[history.best - 1]
    return bool(falling and last - best > max(RISE * best, SMALL * scale))
