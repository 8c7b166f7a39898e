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
from testonce.models.protocol import Estimator, History, Job, Trained, gathered, probabilities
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
    train, validation = (
        (-fitted.train_score_[1:]).tolist(),
        (-fitted.validation_score_[1:]).tolist(),
    )
    best = int(np.argmin(validation)) + 1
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


def nodes_of(fitted: Any, rounds: int, codes: Array) -> Nodes:
    """The first rounds, read out by Treelite. `codes` are the categories that it was fitted on."""
    from treelite.sklearn import import_model

    model = import_model(fitted)
    base = model.get_header_accessor().get_field("base_scores")
    trees = [model.get_tree_accessor(at) for at in range(rounds * len(base))]

    def field(name: str) -> Array:
        return np.concatenate([tree.get_field(name) for tree in trees])

    sizes = field("num_nodes")
    roots = np.cumsum(sizes) - sizes
    children = np.column_stack([field("cleft"), field("cright")])
    leaf = children[:, 0] < 0
    feature = np.where(leaf, -1, field("split_index"))
    value = np.where(leaf, field("leaf_value"), field("threshold"))
    tree = np.repeat(np.arange(len(trees)), sizes)
    first_round = leaf & (tree < len(base))
    value[first_round] += base[tree[first_round]]
    missing_left = field("default_left").astype(bool)

    # A category that the fit never saw goes where a missing one would.
    numbers, width = fitted.n_features_in_ - codes.shape[1], MOST_CATEGORIES + 1
    seen = np.array([np.bincount(each, minlength=width) > 0 for each in codes.T], bool)
    own = np.flatnonzero(feature >= numbers)
    listed = np.zeros((len(own), width), bool)
    lengths = (field("category_list_end") - field("category_list_begin"))[own].astype(np.intp)
    listed[np.repeat(np.arange(len(own)), lengths), field("category_list")] = True
    listed ^= field("category_list_right_child")[own, None].astype(bool)
    left = np.where(
        seen.reshape(-1, width)[feature[own] - numbers], listed, missing_left[own, None]
    )
    return Nodes(
        roots.reshape(rounds, -1).astype(np.int32),
        feature.astype(np.int32),
        value,
        missing_left,
        np.where(leaf[:, None], -1, children + roots[tree, None]).astype(np.int32),
        np.packbits(left, axis=1),
    )
