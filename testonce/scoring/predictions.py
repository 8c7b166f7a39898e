"""Predictions beside the truth, a row per sample."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.progress import Progress
from testonce.features.fitted import Target
from testonce.models.protocol import KINDS, Estimator
from testonce.split.units import clusters
from testonce.table import Array
from testonce.table.batch import Batch
from testonce.table.rows import Rows

T = TypeVar("T")


class Predictions(NamedTuple):
    truth: Array  # a number, or a class's code; an unknown class has the code after the last
    predicted: Array  # (outputs, rows)
    cluster: Array

    def take(self, rows: Array | slice) -> "Predictions":
        return Predictions(self.truth[rows], self.predicted[:, rows], self.cluster[rows])


def predict(
    estimator: Estimator, target: Target, rows: Rows, params: Params
) -> Iterator[Predictions]:
    return (found for _, found in by_batch(estimator, target, rows, params, len))


def by_batch(
    estimator: Estimator, target: Target, rows: Rows, params: Params, beside: Callable[[Batch], T]
) -> Iterator[tuple[T, Predictions]]:
    """With each batch's predictions, what `beside` makes of it."""
    cluster_of, progress = clusters(rows, params), Progress("scoring")
    # A net uses all cores as it is, and a user's model may not outlive a fork.
    run = params.run if KINDS[params.model.kind].forks else None

    def work(batch: Batch, span: slice) -> tuple[T, Predictions]:
        if not np.isfinite(predicted := estimator.predict(batch)).all():
            raise UserError(
                "the model predicts NaN or infinity for some rows.",
                "look for extreme values in the features, or for a fault in a custom model.",
            )
        return beside(batch), Predictions(target.of(batch), predicted, cluster_of(batch, span))

    for _, span, result in rows.mapped(work, run):
        yield result
        progress.show(f"{span.stop:,} of {rows.count:,} rows")
