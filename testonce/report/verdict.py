"""Better, worse, or not to be told apart."""

from typing import Literal, NamedTuple

import numpy as np

from testonce.base.params import Params
from testonce.base.words import figure, fold
from testonce.report.sides import Detail, Side
from testonce.scoring import compare, metrics
from testonce.scoring.compare import Difference
from testonce.scoring.metrics import HIGHER_IS_BETTER
from testonce.scoring.score import title, unit_of
from testonce.split.units import BUCKETS, is_dependent
from testonce.table import Array

NEGLIGIBLE = 0.01  # of what the base lacked to a perfect score: for an error, of the error itself

Word = Literal[
    "Better", "Worse", "Cannot be told apart", "Too small to matter", "No change", "No verdict"
]


class Verdict(NamedTuple):
    word: Word
    sentence: str
    comparable: bool = True  # as far as is known


def judge(new: Side, old: Side | None) -> Verdict:
    if old is None:
        return Verdict("No verdict", "The base has no metrics yet.")
    if len({(fold(each.params.data.target), each.params.data.task) for each in (new, old)}) > 1:
        return _unlike("have different targets")
    for side in (new, old):
        if isinstance(side.detail, str):
            return Verdict(
                "No verdict", f"A verdict needs each row's prediction, but {side.detail}."
            )
    assert isinstance(new.detail, Detail) and isinstance(old.detail, Detail)
    return paired(new.detail, old.detail, new.params)


def _unlike(reason: str) -> Verdict:
    return Verdict(
        "No verdict", f"The two sides {reason}, so their scores cannot be compared.", False
    )


def _folds(detail: Detail) -> Array:
    """Which row was scored in which fold, in any order."""
    return np.sort(detail.traced.row + detail.traced.fold.astype(np.uint64))


def paired(new: Detail, old: Detail, params: Params) -> Verdict:
    if new.evaluation.method != old.evaluation.method:
        return _unlike("were evaluated by different methods")
    rows, first = np.unique(new.traced.row, return_index=True)
    same_count = new.evaluation.score.rows == old.evaluation.score.rows
    if not (same_count and np.array_equal(rows, np.unique(old.traced.row))):
        return _unlike("were scored on different rows or target values")
    # The luck of the folds is no part of the interval, and can move a score by more than it.
    if new.evaluation.folds and not np.array_equal(_folds(new), _folds(old)):
        return _unlike("have different folds (`seed` and `evaluate` decide them)")

    clusters = (
        new.traced.predictions.cluster[first]
        if is_dependent(params)
        else np.arange(len(rows)) % BUCKETS
    )
    metric, positive = params.headline, _positive(new)
    after, before = (_resampled(each, rows, clusters, positive, metric) for each in (new, old))
    gap = compare.difference(after, before)
    if gap is None or after.value is None or before.value is None:
        return Verdict(
            "No verdict", f"{title(metric)} is undefined on these rows, or they are too few."
        )
    by = {"group": " by group", "time": " by block of time"}.get(params.split.method, "")
    return Verdict(
        word_for(gap, before.value, metric),
        f"Validation {title(metric)} went from {figure(before.value, 4)} to "
        f"{figure(after.value, 4)}{unit_of(metric, params)}: "
        f"a difference of {signed(gap.value)} [{signed(gap.low)}, {signed(gap.high)}] "
        f"(95%, paired{by} on the same {new.evaluation.score.rows:,} rows).",
    )


def word_for(gap: Difference, before: float, metric: str) -> Word:
    higher = metric in HIGHER_IS_BETTER
    small = NEGLIGIBLE * (1 - before if higher else before)
    if not any(gap):
        return "No change"
    if abs(gap.value) < small and (gap.is_sure or max(-gap.low, gap.high) < small):
        return "Too small to matter"
    if not gap.is_sure:
        return "Cannot be told apart"
    return "Better" if (gap.value > 0) == higher else "Worse"


def signed(value: float) -> str:
    return f"{'+' * (value > 0)}{figure(value)}"


def _positive(detail: Detail) -> int | None:
    """By its hash, since the base may have called another class positive."""
    classes, known = detail.evaluation.classes, detail.evaluation.target.classes
    return (
        known.hashes[classes.positive]
        if classes and known and classes.positive is not None
        else None
    )


def _resampled(
    detail: Detail, rows: Array, clusters: Array, positive: int | None, metric: str
) -> compare.Resampled:
    target = detail.evaluation.target
    found = detail.traced.predictions._replace(
        cluster=clusters[rows.searchsorted(detail.traced.row)]
    )
    slot = (
        int(target.classes.find(np.array([positive], np.uint64))[0])
        if target.classes and positive is not None
        else None
    )
    return compare.resampled(metrics.tally([found], target), slot, metric)
