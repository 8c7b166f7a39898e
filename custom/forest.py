"""An example of a model of your own: `dvc exp run -S model.kind=custom` trains it."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor


def build(task: str, **settings: Any) -> Any:
    """`settings` are those under model.settings in params.yaml."""
    forest = RandomForestRegressor if task == "regression" else RandomForestClassifier
    return forest(**{"min_samples_leaf": 5, "max_features": 0.5, **settings})
