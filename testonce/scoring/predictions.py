"""Predictions beside the truth, a row per sample."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.progress import Progress
from testonce.features.fitted import Target
from testonce.models.protocol import Estimator
from testonce.split.units import clusters
from testonce.table import Array
from testonce.table.batch import Batch
from testonce.table.rows import Rows


class Predictions(NamedTuple):
    truth: Array  # a number, or a class's code; an unknown class has the code after the last
    predicted: Array  # (outputs, rows)
    cluster: Array

    def take(self, rows: Array | slice) -> "Predictions":
        return Predictions(self.truth[rows], self.predicted[:, rows], self.cluster[rows])


def predict(
    estimator: Estimator, target: Target, rows: Rows, params: Params
) -> Iterator[Predictions]:
    return (found for _, found in by_batch(estimator, target, rows, params))


def by_batch(
    estimator: Estimator, target: Target, rows: Rows, params: Params
) -> Iterator[tuple[Batch, Predictions]]:
    cluster_of, progress = clusters(rows, params), Progress("scoring")
    for batch, span in rows.with_spans():
        if not np.isfinite(predicted := estimator.predict(batch)).all():
            raise UserError(
                "the model predicts NaN or infinity for some rows.",
                "look for extreme values in the features, or for a fault in a custom model.",
            )
        yield batch, Predictions(target.of(batch), predicted, cluster_of(batch, span))
        progress.show(f"{span.stop:,} of {rows.count:,} rows")
