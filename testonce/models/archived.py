"""A boosting model of format 1: scikit-learn's own estimator, in a skops archive."""

import warnings
from collections.abc import Mapping
from itertools import islice
from typing import Any

from msgspec import Struct

from testonce.base import startup
from testonce.base.errors import UserError
from testonce.features.fitted import Features
from testonce.models.boosting import table_of
from testonce.models.outputs import probabilities
from testonce.table import Array
from testonce.table.batch import Batch

# skops goes through all of scikit-learn, whose adapters would spend two seconds importing these.
with startup.without("torch", "dask", "pandas", "pytest"):
    import skops.io
    from sklearn.exceptions import InconsistentVersionWarning

# All that a stored model may name beside what skops itself trusts. None of them runs stored code.
TRUSTED = [
    "functools.partial",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.utils.validation.check_array",
]


class Archived(Struct, frozen=True):
    features: Features
    trees: Any
    stored: dict[str, Array]

    def predict(self, batch: Batch) -> Array:
        classes, rounds = self.features.target.classes, int(self.stored["rounds"][0])
        staged = self.trees.staged_decision_function if classes else self.trees.staged_predict
        scores = next(islice(staged(table_of(self.features, batch)), rounds - 1, None))
        scores = scores.reshape(len(batch), -1).T
        return probabilities(scores) if classes else scores

    def arrays(self) -> dict[str, Array]:
        return self.stored


def load(features: Features, arrays: Mapping[str, Array]) -> Archived:
    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            trees = skops.io.loads(arrays["skops"].tobytes(), trusted=TRUSTED)
    except TypeError as error:
        raise UserError(
            f"the model holds more than boosted trees, so it is not opened: {error}"
        ) from error
    return Archived(features, trees, dict(arrays))
