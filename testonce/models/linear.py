"""Linear and logistic regression, with an l2 or an l1 penalty."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from testonce.base import machine
from testonce.features.blocks import Blocks
from testonce.features.fitted import BLOCK_CELLS, Features
from testonce.models import logistic, ridge
from testonce.models.outputs import probabilities
from testonce.models.protocol import Job, Trained
from testonce.table import Array
from testonce.table.batch import Batch


class Linear(Struct, frozen=True):
    features: Features
    degree: int
    weights: Array  # (scores, width), the bias first; two classes have one score

    def predict(self, batch: Batch) -> Array:
        pieces = batch.pieces(BLOCK_CELLS // self.features.dense_width(self.degree))
        scores = np.hstack(
            [self.features.design(each, self.degree).times(self.weights) for each in pieces]
        )
        return probabilities(scores) if self.features.target.classes else scores

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights, "degree": np.array([self.degree])}

    def coefficients(self) -> list[dict[str, Any]]:
        """From the most negative to the most positive, class by class; then the bias."""
        classes = self.features.target.classes
        labels = classes.labels[-len(self.weights) :] if classes else [None]
        names = self.features.names(self.degree)
        return [
            {"feature": names[at], "coefficient": float(row[at])}
            | ({"class": label} if label else {})
            for label, row in zip(labels, self.weights, strict=True)
            for at in (*(1 + np.argsort(row[1:], kind="stable")), 0)
            if row[at] or not names[at].endswith("= (other)")
        ]


def load(features: Features, arrays: Mapping[str, Array]) -> Linear:
    return Linear(features, int(arrays["degree"][0]), arrays["weights"])


def fit(job: Job) -> Trained:
    if job.params.model.solver == "gradient":
        from testonce.models.descent import fit_linear

        weights, history = fit_linear(job, _blocks(job))
        return Trained(Linear(job.features, job.params.features.degree, weights), history)
    return Trained(fit_path(job, [job.params.lambda_])[0])


def fit_path(job: Job, lambdas: Sequence[float]) -> list[Linear]:
    features, degree, rows = job.features, job.params.features.degree, job.train.count
    width, l1 = features.width(degree), job.params.model.penalty == "l1"
    # From the strongest penalty down, so that each solution starts the next.
    falling = sorted(set(lambdas), reverse=True)
    with machine.threads_for(rows, width * features.target.scores):
        if features.target.classes:
            path = logistic.path(
                _kept_blocks(job), rows, width, features.target.scores, falling, l1
            )
        else:
            path = ridge.path(_blocks(job), rows, width, falling, l1)
        found = dict(zip(falling, path, strict=True))
    return [Linear(features, degree, found[each]) for each in lambdas]


def _blocks(job: Job) -> Blocks:
    features, degree = job.features, job.params.features.degree
    shared = job.alone and features.width(degree) < machine.WIDE
    return Blocks(features, job.train, degree, job.params.run if shared else None)


def _kept_blocks(job: Job) -> logistic.Pieces:
    """For a solver that goes through them many times."""
    row = job.features.dense_width(job.params.features.degree) + len(job.features.categories)
    return list(_blocks(job)) if machine.has_room(8 * row * job.train.count) else _blocks(job)
