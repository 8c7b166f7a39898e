"""Trains the model that the params describe, and keeps what is needed to judge the training."""

from itertools import zip_longest
from typing import Literal

from msgspec import Struct

from testonce.base import paths
from testonce.base.files import write_json
from testonce.base.params import Params
from testonce.base.progress import ticking
from testonce.base.words import figure
from testonce.features.fitted import Features
from testonce.models.linear import Linear
from testonce.models.protocol import BATCHES_AVERAGED, History, Job, module_of
from testonce.models.stored import Model
from testonce.scoring.predictions import predict
from testonce.scoring.score import Flat, Scorer, title, unit_of
from testonce.table.rows import Rows


class Training(Struct, frozen=True):
    metrics: Flat
    loss: float
    baseline_loss: float
    history: History | None
    format: Literal[1] = 1

    def line(self, params: Params) -> str:
        name, history = params.headline, self.history
        value = self.metrics[name]
        kept = f", kept epoch {history.best} of {len(history.train)}" if history else ""
        shown = figure(value if isinstance(value, float) else None)
        return (
            f"{params.model.kind} model{kept}; train {title(name)} {shown}{unit_of(name, params)}"
        )


def train(
    features: Features, rows: Rows, validation: Rows, params: Params
) -> tuple[Model, Training]:
    scorer = Scorer(features.target, params)
    job = Job(params, features, rows, validation)
    with ticking("train", f"fitting on {rows.count:,} rows"):
        estimator, history = module_of(params.model.kind).fit(job)
    tally = scorer.tally(predict(estimator, features.target, rows, params))
    totals = scorer.totals(tally)
    losses = totals["loss"] or 0.0, scorer.baseline(tally)["loss"] or 0.0
    training = Training({"rows": rows.count, **totals}, *losses, history)
    return Model(params.model.kind, features, estimator), training


def write_plots(model: Model, training: Training) -> None:
    """DVC wants every file each time, so one that does not apply is empty."""
    estimator, history = model.estimator, training.history
    write_json(
        paths.COEFFICIENTS, estimator.coefficients() if isinstance(estimator, Linear) else []
    )
    curves = zip_longest(history.train, history.validation) if history else []
    epochs = [
        {"epoch": at, "train": train, "validation": validation}
        for at, (train, validation) in enumerate(curves, 1)
    ]
    write_json(paths.EPOCHS, epochs, indent=0)
    batches = enumerate(history.batches if history else [], 1)
    write_json(
        paths.BATCHES,
        [{"batch": BATCHES_AVERAGED * at, "loss": loss} for at, loss in batches],
        indent=0,
    )
