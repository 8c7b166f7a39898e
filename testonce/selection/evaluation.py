"""The validation score of the trained model, by hold-out or by resampling."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.words import fold
from testonce.features.fitted import Target
from testonce.models.stored import Model
from testonce.scoring import metrics, predictions, traces
from testonce.scoring.diagnosis import Losses, diagnose
from testonce.scoring.score import Score, Scorer
from testonce.scoring.traces import Traced
from testonce.scoring.training import Training
from testonce.selection.record import Classes, Evaluation, method_for
from testonce.split.identity import row_hashes
from testonce.split.record import Finding
from testonce.table import Array
from testonce.table.batch import Batch
from testonce.table.rows import Rows

OUT_OF_BAG = 0.632  # Efron's weight: the share of the rows that a resample holds
RESIDUALS = 1000  # rows in the plot


class _Scored(NamedTuple):
    scorer: Scorer
    chunks: Iterator[Traced]
    size: int  # how many predictions
    rows: int  # different ones
    folds: list[float | None]
    apparent: float | None = None  # the headline metric of a fit on its own rows


def evaluate(
    model: Model, training: Training, train: Rows, validation: Rows, params: Params, path: Path
) -> Evaluation:
    """The predictions go to `path`."""
    method, target = method_for(validation.count, params), model.features.target
    if method == "holdout":
        chunks = _held_out(model, validation, params)
        scored = _Scored(Scorer(target, params), chunks, validation.count, validation.count, [])
    else:
        scored = _resampled(target, train, validation, params)
    scorer, chunks = scored.scorer, scored.chunks
    residuals: list[tuple[float, float]] = []
    if not target.classes:
        chunks = _noting(chunks, residuals, -(-scored.size // RESIDUALS))
    tally = scorer.tally(traces.written(path, chunks, scorer.target.outputs))
    score, baseline = scorer.score(tally, scored.rows), scorer.baseline(tally)
    loss, value = score.estimates["loss"], score.estimates[params.headline].value
    losses = Losses(
        training.loss,
        training.baseline_loss,
        loss.value or 0.0,
        baseline["loss"] or 0.0,
        loss.interval()[0] or 0.0,
    )
    blended = None
    if value is not None and scored.apparent is not None:
        blended = OUT_OF_BAG * value + (1 - OUT_OF_BAG) * scored.apparent
    return Evaluation(
        method,
        scorer.target,
        score,
        baseline,
        diagnose(losses, training.history, params),
        list(_findings(score, baseline)),
        _classes(tally, scorer),
        residuals,
        scored.folds,
        blended,
    )


def _resampled(target: Target, train: Rows, validation: Rows, params: Params) -> _Scored:
    # Imported here, to spare a hold-out evaluation a twentieth of its time.
    from testonce.features.choice import choose
    from testonce.selection.pool import Resampling
    from testonce.selection.refit import Candidates
    from testonce.selection.resample import resample

    bootstrap = params.evaluate.method == "bootstrap"
    resampling = Resampling(train, validation, params, target, apparent=bootstrap)
    candidates = Candidates(params, choose(train, params).names, [params.lambda_])
    [(_, helds)] = resample(resampling.pool, [candidates])
    if isinstance(helds, UserError):
        raise helds
    held = resampling.validation(helds)
    if len(held.rows) == 0:
        raise UserError("no resample left a row out.", "raise evaluate.resamples, or use kfold.")
    [found] = resampling.predictions(held)
    identities = resampling.pool.rows.gather(partial(_identity, params=params))
    own = resampling.predictions(resampling.apparent(helds)) if bootstrap else []
    return _Scored(
        resampling.scorer,
        iter([Traced(found, identities[held.rows], held.fold)]),
        len(held.rows),
        resampling.distinct(held),
        [] if resampling.method == "loo" else resampling.by_fold(held, found),
        resampling.headline(own[0]) if own else None,
    )


def _identity(batch: Batch, params: Params) -> Array:
    """By key where there is one, so that a row is still itself after a column is added."""
    key = set(map(fold, params.split.key))
    return row_hashes(
        batch,
        {*key, fold(params.data.target)} if key and key <= set(batch.columns) else batch.columns,
    )


def _held_out(model: Model, rows: Rows, params: Params) -> Iterator[Traced]:
    target, identity = model.features.target, partial(_identity, params=params)
    for row, found in predictions.by_batch(model.estimator, target, rows, params, identity):
        yield Traced(found, row, np.zeros(len(row), np.int32))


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
