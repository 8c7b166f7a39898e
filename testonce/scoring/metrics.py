"""Every metric as a function of sums over rows.

Sums can be gathered in batches, and kept apart by cluster. Leaving a cluster out, or weighing the
clusters anew, then gives intervals and paired comparisons without going back to the rows.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from testonce.features.fitted import Target
from testonce.scoring.predictions import Predictions
from testonce.split.units import BUCKETS
from testonce.table import Array

HIGHER_IS_BETTER = frozenset({"r2", "accuracy", "precision", "recall", "f1", "roc_auc"})
SMALLEST_CHANCE = np.finfo(float).eps  # as in scikit-learn's log loss
PIECE = 32_768  # rows at a time, which stay in the processor's cache

Sums = dict[str, Array]  # the last axis counts clusters; one before it, if any, counts classes


class Tally(NamedTuple):
    sums: Sums
    confusion: Array | None = None  # rows true, columns predicted; one more row for unknown classes

    def total(self) -> Sums:
        return {name: each.sum(axis=-1, keepdims=True) for name, each in self.sums.items()}


def tally(chunks: Iterable[Predictions], target: Target, clusters: int = BUCKETS) -> Tally:
    """Clusters without rows are left out."""
    pieces = (
        chunk.take(slice(start, start + PIECE))
        for chunk in chunks
        for start in range(0, len(chunk.truth), PIECE)
    )
    sums, confusion = (
        _classes(pieces, target.outputs, clusters)
        if target.classes
        else _numbers(pieces, target.mean, clusters)
    )
    used = np.flatnonzero(sums["rows"])
    return Tally({name: each[..., used] for name, each in sums.items()}, confusion)


def _numbers(pieces: Iterable[Predictions], mean: float, clusters: int) -> Tally:
    """y is measured from the training mean, so its sums are also the baseline's errors."""
    names = ("rows", "squares", "distances", "y", "y_squares", "y_distances")
    sums = np.zeros((len(names), clusters))
    for truth, predicted, cluster in pieces:
        errors, y, cluster = np.abs(predicted[0] - truth), truth - mean, cluster.astype(np.intp)
        for each, terms in zip(sums, (None, errors**2, errors, y, y**2, np.abs(y)), strict=True):
            each += np.bincount(cluster, terms, clusters)
    return Tally(dict(zip(names, sums, strict=True)))


def _classes(pieces: Iterable[Predictions], classes: int, clusters: int) -> Tally:
    slots = classes + 1
    sums = {name: np.zeros(clusters) for name in ("rows", "log_loss")}
    sums |= {
        name: np.zeros((slots, clusters)) for name in ("true", "called", "hits", "above", "below")
    }
    confusion, kept = np.zeros((slots, classes), np.int64), []
    for truth, predicted, cluster in pieces:
        called = predicted.argmax(axis=0)
        chance = predicted[truth.clip(max=classes - 1), np.arange(len(truth))] * (truth < classes)
        sums["log_loss"] -= np.bincount(
            cluster, np.log(chance.clip(SMALLEST_CHANCE, 1 - SMALLEST_CHANCE)), clusters
        )
        for name, slot, weights in (
            ("true", truth, None),
            ("called", called, None),
            ("hits", truth, truth == called),
        ):
            counts = np.bincount(slot * clusters + cluster, weights, slots * clusters)
            sums[name] += counts.reshape(slots, -1)
        cells = np.bincount(truth * classes + called, minlength=confusion.size)
        confusion += cells.reshape(slots, -1)
        kept.append(Predictions(truth.astype(np.int16), predicted, cluster))
    sums["rows"] = sums["true"].sum(axis=0)
    for slot in range(classes if kept else 0):
        sums["above"][slot], sums["below"][slot] = _placements(kept, slot, clusters)
    return Tally(sums, confusion)


def _placements(pieces: list[Predictions], slot: int, clusters: int) -> Array:
    """DeLong's terms of one class's AUC, summed by cluster.

    For a positive, the share of negatives that it is above; for a negative, the share of
    positives that it is below. A tie counts half.
    """
    sums = np.zeros((2, clusters))
    for side, positive in zip(sums, (True, False), strict=True):
        others = np.concatenate(
            [each.predicted[slot][(each.truth == slot) != positive] for each in pieces]
        )
        others.sort()
        for truth, predicted, cluster in pieces:
            rows = np.flatnonzero((truth == slot) == positive)
            rows = rows[np.argsort(predicted[slot][rows])]  # searching in order is far quicker
            scores = predicted[slot][rows]
            lower = (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / 2
            ahead = lower if positive else len(others) - lower
            side += np.bincount(cluster[rows], ahead / max(len(others), 1), clusters)
    return sums


def of_baseline(tally: Tally, predicted: Array) -> Tally:
    """The tally of the same rows, had each been given `predicted`: the training mean or shares."""
    sums = tally.total()
    if "squares" in sums:
        return Tally(sums | {"squares": sums["y_squares"], "distances": sums["y_distances"]})
    true, chances = sums["true"], np.append(predicted, 0).clip(SMALLEST_CHANCE)
    chosen = (np.arange(len(true)) == predicted.argmax())[:, None]
    ties = {"above": true / 2, "below": (sums["rows"] - true) / 2}
    return Tally(
        sums
        | ties
        | {
            "log_loss": -np.log(chances) @ true,
            "called": chosen * sums["rows"],
            "hits": chosen * true,
        }
    )


def values(sums: Sums, positive: int | None) -> dict[str, Array]:
    """Each metric for each position on the last axis; NaN where it is undefined.

    Without a `positive` class, figures are averaged over the classes that occur or are predicted.
    """
    rows = sums["rows"]
    with np.errstate(divide="ignore", invalid="ignore"):
        if "squares" in sums:
            mse = sums["squares"].clip(0) / rows
            variance = sums["y_squares"] / rows - (sums["y"] / rows) ** 2
            varies = variance > 1e-12 * sums["y_squares"] / rows  # else it is rounding
            r2 = np.where(varies, 1 - mse / variance, np.nan)
            return {
                "loss": mse / 2,
                "mse": mse,
                "rmse": np.sqrt(mse),
                "mae": sums["distances"] / rows,
                "r2": r2,
            }

        found = {"loss": sums["log_loss"] / rows, "accuracy": sums["hits"].sum(axis=0) / rows}
        occurs = sums["true"] + sums["called"] > 0
        for name, each in by_class(sums).items():
            if positive is not None:
                found[name] = each[positive]
            else:
                counts = ~np.isnan(each) if name == "roc_auc" else occurs
                found[name] = np.nansum(each, axis=0) / counts.sum(axis=0)
        return found


def by_class(sums: Sums) -> dict[str, Array]:
    true, called, hits = sums["true"], sums["called"], sums["hits"]
    others = sums["rows"] - true
    with np.errstate(divide="ignore", invalid="ignore"):
        # Either side's mean is the AUC. With clusters left out or weighed, their changes add up.
        above = np.where((true > 0) & (others > 0), sums["above"] / true, np.nan)
        auc = above + sums["below"] / others - sums.get("auc", above)
        auc[-1] = np.nan  # the model has no score for a class that it does not know
        return {
            "precision": hits / called,
            "recall": hits / true,
            "f1": 2 * hits / (true + called),
            "roc_auc": auc,
        }


def reweighed(tally: Tally, sums: Sums, positive: int | None) -> dict[str, Array]:
    """The metrics of `sums`, which count the tally's clusters more or less often than once."""
    if "above" in sums:
        sums = sums | {"auc": by_class(tally.total())["roc_auc"]}
    return values(sums, positive)


def plain(value: Array) -> float | None:
    number = float(value.item())
    return number if np.isfinite(number) else None


def totals(tally: Tally, positive: int | None) -> dict[str, float | None]:
    return {name: plain(each) for name, each in values(tally.total(), positive).items()}
