"""Plots as inline SVG. A user's words go into the page around them, where the browser sets them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from testonce.base.words import quote
from testonce.models.protocol import History
from testonce.scoring.metrics import HIGHER_IS_BETTER
from testonce.scoring.predictions import Predictions
from testonce.scoring.score import title
from testonce.selection.record import Evaluation
from testonce.selection.sweep import Results
from testonce.table import Array

BLUE, ORANGE, GREY = "#2563c9", "#d9730d", "#8a93a3"
COLOURS = (
    BLUE,
    ORANGE,
    "#1a9160",
    "#c93b4a",
    "#8455c7",
    "#8c6239",
    "#d160b0",
    "#5b6675",
    "#9a9a12",
    "#13a2b8",
)
CURVE_POINTS = 300
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "testonce",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "grid.color": "#e8ebf0",
    "axes.axisbelow": True,
    "axes.labelcolor": "#4b5565",
    "xtick.color": "#4b5565",
    "ytick.color": "#4b5565",
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
}


class Chart(NamedTuple):
    title: str
    note: str
    svg: str
    legend: Sequence[tuple[str, str]] = ()  # label and colour


def _axes(x: str, y: str) -> Axes:
    figure = Figure(figsize=(5, 3.3))
    figure.subplots_adjust(0.15, 0.15, 0.97, 0.96)
    return figure.add_subplot(xlabel=x, ylabel=y)


def _svg(axes: Axes) -> str:
    result = io.StringIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(
        result, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return result.getvalue()[result.getvalue().index("<svg") :]


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE):
        yield


def _spread_out(axes: Axes, errors: Array) -> None:
    """A log scale, where the largest error would flatten the rest."""
    if np.nanmax(errors) > 20 * np.nanmin(errors) > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        if np.nanmax(errors) < 1000 * np.nanmin(errors):
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def losses(history: History) -> Iterator[Chart]:
    axes = _axes("epoch", "loss")
    for curve, colour in ((history.train, BLUE), (history.validation, ORANGE)):
        axes.plot(np.arange(1, len(curve) + 1), curve, color=colour)
    axes.axvline(history.best, color=GREY, linestyle="--")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _spread_out(axes, np.array(history.train))
    legend = [("train", BLUE), ("validation", ORANGE)]
    yield Chart(
        "Loss per epoch",
        f"The dashed line is epoch {history.best}, which was kept.",
        _svg(axes),
        legend,
    )


def residuals(evaluation: Evaluation, unit: str | None) -> Iterator[Chart]:
    true, predicted = np.array(evaluation.residuals).T
    note = f"{len(true):,} of the validation rows{f', in {unit}' if unit else ''}."
    dots: Any = {"s": 9, "alpha": 0.4, "color": BLUE, "linewidths": 0}
    axes = _axes("true", "predicted")
    axes.scatter(true, predicted, **dots)
    axes.axline((true.mean(), true.mean()), slope=1, color=GREY, linestyle="--")
    yield Chart("Predicted against true", note, _svg(axes))
    axes = _axes("predicted", "true - predicted")
    axes.scatter(predicted, true - predicted, **dots)
    axes.axhline(0, color=GREY, linestyle="--")
    yield Chart(
        "Residuals", "A shape in this cloud is something that the model missed.", _svg(axes)
    )


def curve_points(scores: Array, positive: Array) -> tuple[Array, Array, Array]:
    """False positive rate, recall and precision at each different score, from the highest."""
    order = np.argsort(-scores)
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(positive[order])[last]
    return (last + 1 - hits) / (~positive).sum(), hits / positive.sum(), hits / (last + 1)


def class_curves(
    found: Predictions, labels: Sequence[str], positive: int | None
) -> Iterator[Chart]:
    counts = np.bincount(found.truth, minlength=len(labels))[: len(labels)]
    common = (
        sorted(np.argsort(-counts, kind="stable")[: len(COLOURS)])
        if positive is None
        else [positive]
    )
    shown = [at for at in common if 0 < counts[at] < len(found.truth)]
    roc, recall = _axes("false positive rate", "recall"), _axes("recall", "precision")
    for at, colour in zip(shown, COLOURS, strict=False):
        points = np.array(curve_points(found.predicted[at], found.truth == at))
        false, true, precision = points[
            :, np.unique(np.linspace(0, points.shape[1] - 1, CURVE_POINTS).astype(int))
        ]
        roc.plot([0, *false], [0, *true], color=colour)
        recall.step([0, *true], [precision[0], *precision], color=colour)
    roc.plot([0, 1], [0, 1], color=GREY, linestyle="--")
    recall.set_ylim(-0.03, 1.03)
    legend = [(labels[at], colour) for at, colour in zip(shown, COLOURS, strict=False)]
    note = "Each class against the rest" + (
        "; the ten most common." if len(labels) > len(COLOURS) else "."
    )
    yield Chart("ROC curve", note, _svg(roc), legend)
    yield Chart("Precision and recall", note, _svg(recall), legend)


def folds(evaluation: Evaluation, metric: str) -> Iterator[Chart]:
    word = "resample" if evaluation.method == "bootstrap" else "fold"
    axes = _axes(word, title(metric))
    axes.plot(
        np.arange(1, len(evaluation.folds) + 1),
        np.array(evaluation.folds, float),
        "o",
        color=BLUE,
        markersize=4,
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if (pooled := evaluation.score.estimates[metric].value) is not None:
        axes.axhline(pooled, color=GREY, linestyle="--")
    yield Chart(
        f"Score of each {word}",
        "The dashed line is the score of all their predictions together.",
        _svg(axes),
    )


def sweep(results: Results) -> Iterator[Chart]:
    """A chart for each swept setting; each point is the best candidate with that value."""
    for key in results.swept[:4]:
        best = {
            quote(each.settings[key]): each
            for each in reversed(results.candidates)
            if each.validation
        }
        if not best:
            continue
        numeric = all(type(each.settings[key]) in (int, float) for each in best.values())
        points = sorted(
            best.values(),
            key=lambda each: each.settings[key] if numeric else quote(each.settings[key]),
        )
        places = [each.settings[key] for each in points] if numeric else list(range(len(points)))
        scores = [each.validation for each in points if each.validation]
        values = np.array([[each.train for each in points], [each.value for each in scores]], float)
        axes = _axes("", title(results.metric))
        for curve, colour in zip(values, (BLUE, ORANGE), strict=True):
            axes.plot(places, curve, "o-" if numeric else "o", color=colour, markersize=4)
        axes.vlines(
            places,
            *np.array([each.interval() for each in scores], float).T,
            color=ORANGE,
            alpha=0.35,
        )
        if not numeric:
            axes.set_xticks(places, [quote(each.settings[key]).strip('"')[:16] for each in points])
        elif min(places) > 0 and max(places) >= 50 * min(places):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        if results.metric not in HIGHER_IS_BETTER:
            _spread_out(axes, values)
        note = f"Scored by {results.method}, with 95% intervals."
        yield Chart(
            f"The last sweep of {key}", note, _svg(axes), [("train", BLUE), ("validation", ORANGE)]
        )
