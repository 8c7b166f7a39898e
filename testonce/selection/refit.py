"""A fold the long way: features and model are fitted again on its training rows alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from testonce.base.params import Params
from testonce.features import fitting
from testonce.features.fitted import Target
from testonce.models.protocol import Job, fit_each
from testonce.selection.plans import Once, Plan
from testonce.table import Array
from testonce.table.rows import Rows


class Pool(Struct, frozen=True):
    """The training and validation rows, and the ways in which they are resampled."""

    rows: Rows
    target: Target  # its classes are the one list that all folds are scored by
    plans: Sequence[Plan]


class Candidates(NamedTuple):
    """Settings that differ only in lambda, and so can share work."""

    params: Params
    names: Sequence[str]  # the feature columns
    lambdas: Sequence[float]


class Held(NamedTuple):
    """Predictions of shape (lambdas, outputs, rows), with each row's position and fold."""

    rows: Array
    fold: Array
    predicted: Array


def joined(pieces: Sequence[Held]) -> Held:
    """In the order of the folds, however the work was shared out."""
    held = (
        pieces[0]
        if len(pieces) == 1
        else Held(*(np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True)))
    )
    if (held.fold[1:] >= held.fold[:-1]).all():
        return held
    order = np.argsort(held.fold, kind="stable")
    return Held(*(each.take(order, axis=-1) for each in held))


def refit(pool: Pool, candidates: Candidates, plan: int, folds: Sequence[int]) -> Held:
    return joined([_refit(pool, candidates, pool.plans[plan], fold) for fold in folds])


def _refit(pool: Pool, candidates: Candidates, plan: Plan, fold: int) -> Held:
    counts, held = plan.fold(fold)
    train = pool.rows.repeated(counts)
    features = fitting.fit(train, candidates.names, candidates.params)
    known, listed = features.target.classes, pool.target.classes
    slots = listed.find(np.array(known.hashes, np.uint64)) if known and listed else np.array([0])
    predicted = np.zeros((len(candidates.lambdas), pool.target.outputs, len(held)))

    if not features.columns or (known and len(slots) == 1):  # there is nothing to learn
        predicted[:, slots] = features.target.baseline()[:, None]
    else:
        # Only the hold-out fit watches the rows that it is scored on, as the train stage does.
        watch = pool.rows.repeated(~counts) if isinstance(plan, Once) else None
        models = fit_each(
            Job(candidates.params, features, train, watch, alone=False), candidates.lambdas
        )
        scored = pool.rows.repeated(np.bincount(held, minlength=len(counts)))
        for batch, span in scored.with_spans():
            for each, model in zip(predicted, models, strict=True):
                each[slots, span] = model.predict(batch)
    return Held(held, np.full(len(held), fold, np.int32), predicted)
