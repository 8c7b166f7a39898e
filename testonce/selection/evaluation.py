"""The validation score of the trained model, by hold-out or by resampling."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct, structs

from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.words import figure, fold
from testonce.features.choice import choose
from testonce.features.fitted import Target
from testonce.models.stored import Model
from testonce.scoring import metrics, predictions, traces
from testonce.scoring.diagnosis import Diagnosis, Losses, diagnose
from testonce.scoring.score import Flat, Score, Scorer
from testonce.scoring.traces import Traced
from testonce.scoring.training import Training
from testonce.selection.pool import Resampling, method_for
from testonce.selection.refit import Candidates
from testonce.selection.resample import resample
from testonce.split.identity import row_hashes
from testonce.split.record import Finding
from testonce.table import Array
from testonce.table.batch import Batch
from testonce.table.rows import Rows

OUT_OF_BAG = 0.632  # Efron's weight: the share of the rows that a resample holds
RESIDUALS = 1000  # rows in the plot


class Classes(Struct, frozen=True):
    positive: int | None
    figures: dict[str, list[float | None]]  # each metric, class by class
    confusion: list[
        list[int]
    ]  # rows true, columns predicted; a last row for classes that train lacks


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


def evaluate(
    model: Model, training: Training, train: Rows, validation: Rows, params: Params, path: Path
) -> Evaluation:
    """The predictions go to `path`."""
    method, target = method_for(validation, params), model.features.target
    folds: list[float | None] = []
    apparent, distinct = None, None
    if method == "holdout":
        scorer, count = Scorer(target, params), validation.count
        chunks = _held_out(model, validation, params)
    else:
        resampling = Resampling(train, validation, params, target, apparent=method == "bootstrap")
        [(_, helds)] = resample(
            resampling.pool, [Candidates(params, choose(train, params).names, [params.lambda_])]
        )
        if isinstance(helds, UserError):
            raise helds
        held, scorer = helds[0], resampling.scorer
        if (count := len(held.rows)) == 0:
            raise UserError(
                "no resample left a row out.", "raise evaluate.resamples, or use kfold."
            )
        [found] = resampling.predictions(held)
        chunks = iter(
            [
                Traced(
                    found,
                    resampling.pool.rows.gather(partial(_identity, params=params))[held.rows],
                    held.fold,
                )
            ]
        )
        folds = [] if method == "loo" else resampling.by_fold(held, found)
        if method == "bootstrap":
            apparent, distinct = (
                resampling.headline(*resampling.predictions(helds[1])),
                resampling.distinct(held),
            )

    residuals: list[tuple[float, float]] = []
    if not target.classes:
        chunks = _noting(chunks, residuals, -(-count // RESIDUALS))
    tally = scorer.tally(traces.written(path, chunks, scorer.target.outputs))
    score, baseline = scorer.score(tally, distinct), scorer.baseline(tally)
    loss, value = score.estimates["loss"], score.estimates[params.headline].value
    losses = Losses(
        training.loss,
        training.baseline_loss,
        loss.value or 0.0,
        baseline["loss"] or 0.0,
        loss.interval()[0] or 0.0,
    )
    evaluation = Evaluation(
        method,
        scorer.target,
        score,
        baseline,
        diagnose(losses, training.history, params),
        list(_findings(score, baseline)),
        _classes(tally, scorer),
        residuals,
        folds,
    )
    if value is None or apparent is None:
        return evaluation
    return structs.replace(
        evaluation, estimate_632=OUT_OF_BAG * value + (1 - OUT_OF_BAG) * apparent
    )


def _identity(batch: Batch, params: Params) -> Array:
    """By key where there is one, so that a row is still itself after a column is added."""
    key = set(map(fold, params.split.key))
    return row_hashes(
        batch,
        {*key, fold(params.data.target)} if key and key <= set(batch.columns) else batch.columns,
    )


def _held_out(model: Model, rows: Rows, params: Params) -> Iterator[Traced]:
    for batch, found in predictions.by_batch(model.estimator, model.features.target, rows, params):
        yield Traced(found, _identity(batch, params), np.zeros(len(batch), np.int32))


def _noting(
    chunks: Iterator[Traced], noted: list[tuple[float, float]], step: int
) -> Iterator[Traced]:
    for chunk in chunks:
        truth, predicted, _ = chunk.predictions.take(slice(None, None, step))
        noted += zip(truth.tolist(), predicted[0].tolist(), strict=True)
        yield chunk


def _classes(tally: metrics.Tally, scorer: Scorer) -> Classes | None:
    if scorer.target.classes is None or tally.confusion is None:
        return None
    figures = {
        name: list(map(metrics.plain, each[:-1]))
        for name, each in metrics.by_class(tally.total()).items()
    }
    return Classes(scorer.positive, figures, tally.confusion.tolist())


def _findings(score: Score, baseline: dict[str, float | None]) -> Iterator[Finding]:
    name = "accuracy" if "accuracy" in baseline else "mse"
    value, plain = score.estimates[name].value or 0.0, baseline[name] or 0.0
    if value <= plain if name == "accuracy" else value >= 0.99 * plain:
        yield Finding(
            "baseline",
            "The model is no better than predicting the "
            f"{'mean' if name == 'mse' else 'majority class'}.",
            "try another model.kind or a lower lambda."
            + " For rare classes, judge by evaluate.metric roc_auc." * (name == "accuracy"),
        )
    elif name == "accuracy" and score.rows * (1 - plain) >= 100 and 1 - value < 0.02 * (1 - plain):
        yield Finding(
            "too-good",
            "The model makes next to no errors, which often means that a mix of features gives "
            "the class away.",
            "add what is not known when you predict to data.drop.",
        )
