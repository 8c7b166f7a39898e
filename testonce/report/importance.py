"""What the model leans on: its largest coefficients, or what shuffling each column costs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from testonce.base import paths
from testonce.models.linear import Linear
from testonce.models.predictor import Predictor
from testonce.models.stored import Model
from testonce.scoring import metrics
from testonce.scoring.predictions import Predictions
from testonce.table import store
from testonce.table.batch import Batch, joined

ROWS = 1500
CELLS = 4_000_000  # of shuffled rows that are predicted at once


class Ranking(NamedTuple):
    title: str
    note: str
    bars: list[tuple[str, float]]  # the largest in size first


def ranking(project: Path) -> Ranking | None:
    model = Predictor(project).model
    if isinstance(model.estimator, Linear):
        several = len(model.estimator.weights) > 1
        bars = [
            (
                f"{each['feature']}{' → ' + str(each['class']) if several else ''}",
                float(each["coefficient"]),
            )
            for each in model.estimator.coefficients()
            if each["feature"] != "bias"
        ]
        note = "Per unit of the scaled feature" + (
            "; in log odds." if model.features.target.classes else "."
        )
        return Ranking("Coefficients", note, sorted(bars, key=lambda bar: -abs(bar[1])))
    validation = store.read(project / paths.VALIDATION)
    if validation.count == 0:
        return None
    rows = validation.sample(ROWS)
    note = f"The rise in loss when a column is shuffled, on {len(rows):,} validation rows."
    return Ranking(
        "Permutation importance", note, sorted(by_permutation(model, rows), key=lambda bar: -bar[1])
    )


def by_permutation(model: Model, rows: Batch) -> list[tuple[str, float]]:
    features, size = model.features, len(rows)
    shuffled, truth = (
        rows.take(np.random.default_rng(0).permutation(size)),
        features.target.of(rows),
    )
    variants = [
        rows,
        *(Batch(rows.columns | {name: shuffled.columns[name]}, size) for name in features.columns),
    ]
    step, losses = max(1, CELLS // (size * len(rows.columns))), []
    for start in range(0, len(variants), step):
        some = variants[start : start + step]
        found = Predictions(
            np.tile(truth, len(some)),
            model.estimator.predict(joined(some)),
            np.repeat(np.arange(len(some)), size),
        )
        tally = metrics.tally([found], features.target, len(some))
        losses += metrics.values(tally.sums, None)["loss"].tolist()
    names = features.schema.called(features.columns)
    return [(name, loss - losses[0]) for name, loss in zip(names, losses[1:], strict=True)]
