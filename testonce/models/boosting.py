"""scikit-learn's histogram boosting, with native categories and missing values.

The fitted trees are kept as plain arrays, so that only training waits for scikit-learn's import.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from testonce.base import machine, startup
from testonce.base.errors import UserError
from testonce.features.fitted import Features
from testonce.models.outputs import probabilities
from testonce.models.protocol import Estimator, History, Job, Trained, gathered
from testonce.models.trees import Nodes, Trees
from testonce.table import Array
from testonce.table.batch import Batch

MOST_CATEGORIES = 254  # scikit-learn's 255 bins, less one for "other"
L2_PER_LAMBDA = 100  # the default lambda of 0.01 then adds one row's weight to each leaf


class Boosted(Struct, frozen=True):
    features: Features
    trees: Trees

    def predict(self, batch: Batch) -> Array:
        scores = self.trees.scores(self.features.raw(batch), self.features.codes(batch))
        return probabilities(scores) if self.features.target.classes else scores

    def arrays(self) -> dict[str, Array]:
        return self.trees.nodes._asdict()


def load(features: Features, arrays: Mapping[str, Array]) -> Estimator:
    if "skops" in arrays:
        from testonce.models import archived

        return archived.load(features, arrays)
    return Boosted(features, Trees(Nodes(**arrays), len(features.numbers)))


def fit(job: Job) -> Trained:
    features, target = job.features, job.features.target
    if max(features.sizes, default=0) > MOST_CATEGORIES + 1:
        raise UserError(
            f"boosting takes at most {MOST_CATEGORIES} categories in a column.",
            "lower features.max_categories.",
        )
    numbers, width = len(features.numbers), len(features.numbers) + len(features.categories)
    learn, watch = job.watched()
    machine.require_memory(
        (learn.count + watch.count) * (18 * width + 40 * target.outputs),
        f"boosting on {learn.count:,} rows of {width:,} features",
        "the linear model and the MLP train from disk.",
    )
    (x, y), (x_watch, y_watch) = (
        gathered(rows, lambda batch: table_of(features, batch), target) for rows in (learn, watch)
    )
    x[:, np.isnan(x).all(axis=0)] = 0  # scikit-learn cannot bin a column without values
    fitted = _fitted(job, x, y, X_val=x_watch, y_val=y_watch)
    train = (-fitted.train_score_[1:]).tolist()
    validation = (-fitted.validation_score_[1:]).tolist()
    best = int(np.argmin(validation)) + 1
    from testonce.models.readout import nodes_of

    nodes = nodes_of(fitted, best, x[:, numbers:].astype(np.uint8))
    return Trained(Boosted(features, Trees(nodes, numbers)), History(train, validation, best))


def table_of(features: Features, batch: Batch) -> Array:
    return np.vstack([features.raw(batch), features.codes(batch)]).T.copy()


def _fitted(job: Job, x: Array, y: Array, **watched: Array) -> Any:
    with startup.without("pandas"):
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    params, classes, rows = job.params, job.features.target.classes, len(x)
    model = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        max_iter=params.train.epochs or 2000,
        learning_rate=params.train.learning_rate or (0.05 if rows < 200_000 else 0.1),
        n_iter_no_change=params.train.patience or 30,
        max_leaf_nodes=params.model.leaves or int(np.clip(rows**0.5 / 2, 6, 63)),
        min_samples_leaf=int(np.clip(rows // 50, 2, 10)),
        max_features=0.5,
        l2_regularization=L2_PER_LAMBDA * params.lambda_,
        categorical_features=list(range(len(job.features.numbers), x.shape[1])) or None,
        early_stopping=True,
        tol=1e-5 if classes else 0,
        random_state=params.seed,
    )
    with threadpool_limits(None if job.alone else 1):  # only now is its OpenMP there to be limited
        return model.fit(x, y, **watched)
