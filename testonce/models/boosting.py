"""scikit-learn's histogram boosting, with native categories and missing values."""

import io
import json
import warnings
import zipfile
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Struct

from testonce.base import machine, startup
from testonce.base.errors import UserError
from testonce.features.fitted import Features
from testonce.models.protocol import History, Job, Trained, gathered, probabilities
from testonce.table import Array
from testonce.table.batch import Batch

# skops goes through all of scikit-learn, whose adapters would spend two seconds importing these.
with startup.without("torch", "dask", "pandas", "pytest"):
    import skops.io
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.exceptions import InconsistentVersionWarning

MOST_CATEGORIES = 254  # scikit-learn's 255 bins, less one for "other"
L2_PER_LAMBDA = 100  # the default lambda of 0.01 then adds one row's weight to each leaf

# All that a stored model may name beside what skops itself trusts. None of them runs stored code.
TRUSTED = [
    "functools.partial",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.utils.validation.check_array",
]


class Boosted(Struct, frozen=True):
    features: Features
    trees: Any
    rounds: int  # the best; scikit-learn also keeps the rounds that came after it

    def predict(self, batch: Batch) -> Array:
        classes = self.features.target.classes
        staged = self.trees.staged_decision_function if classes else self.trees.staged_predict
        scores = next(islice(staged(_table(self.features, batch)), self.rounds - 1, None))
        scores = scores.reshape(len(batch), -1).T
        return probabilities(scores) if classes else scores

    def arrays(self) -> dict[str, Array]:
        archive = np.frombuffer(_reproducible(skops.io.dumps(self.trees)), np.uint8)
        return {"skops": archive, "rounds": np.array([self.rounds])}


def _table(features: Features, batch: Batch) -> Array:
    return np.vstack([features.raw(batch), features.codes(batch)]).T.copy()


def fit(job: Job) -> Trained:
    features, params, target = job.features, job.params, job.features.target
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
        gathered(rows, lambda batch: _table(features, batch), target) for rows in (learn, watch)
    )
    x[:, np.isnan(x).all(axis=0)] = 0  # scikit-learn cannot bin a column without values
    trees = (HistGradientBoostingClassifier if target.classes else HistGradientBoostingRegressor)(
        max_iter=params.train.epochs or 2000,
        learning_rate=params.train.learning_rate or (0.05 if learn.count < 200_000 else 0.1),
        n_iter_no_change=params.train.patience or 30,
        max_leaf_nodes=params.model.leaves or int(np.clip(learn.count**0.5 / 2, 6, 63)),
        min_samples_leaf=int(np.clip(learn.count // 50, 2, 10)),
        max_features=0.5,
        l2_regularization=L2_PER_LAMBDA * params.lambda_,
        categorical_features=list(range(numbers, width)) or None,
        early_stopping=True,
        tol=0 if target.classes is None else 1e-5,
        random_state=params.seed,
    ).fit(x, y, X_val=x_watch, y_val=y_watch)
    train, validation = (-trees.train_score_[1:]).tolist(), (-trees.validation_score_[1:]).tolist()
    best = int(np.argmin(validation)) + 1
    return Trained(Boosted(features, trees, best), History(train, validation, best))


def load(features: Features, arrays: Mapping[str, Array]) -> Boosted:
    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            trees = skops.io.loads(arrays["skops"].tobytes(), trusted=TRUSTED)
    except TypeError as error:
        raise UserError(
            f"the model holds more than boosted trees, so it is not opened: {error}"
        ) from error
    return Boosted(features, trees, int(arrays["rounds"][0]))


def _reproducible(archive: bytes) -> bytes:
    """skops names objects by their addresses and dates its files: number them instead."""
    ids: dict[object, int] = {}
    names: dict[str, str] = {}

    def renamed(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__id__"), int):
            node["__id__"] = ids.setdefault(node["__id__"], len(ids) + 1)
        if isinstance(node.get("file"), str):
            node["file"] = names.setdefault(
                node["file"], f"{len(names)}.{node['file'].rpartition('.')[2]}"
            )
        return node

    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as source, zipfile.ZipFile(result, "w") as copy:
        schema = json.loads(source.read("schema.json"), object_hook=renamed)
        copy.writestr(zipfile.ZipInfo("schema.json"), json.dumps(schema))
        for old, new in names.items():
            copy.writestr(zipfile.ZipInfo(new), source.read(old))
    return result.getvalue()
