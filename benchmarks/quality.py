"""Default settings against scikit-learn's, on the same rows of scratch splits."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor

from benchmarks.parts import Parts, parts_of
from benchmarks.tables import CALIFORNIA, Table
from benchmarks.timing import heading
from testonce.base.params import Task, changed
from testonce.base.words import figure
from testonce.models.protocol import Job, module_of

SEEDS = (0, 1, 2)
PUBLIC: list[tuple[str, str, Task, dict[str, Any]]] = [
    ("penguins.csv", "species", "classification", {}),
    ("penguins_raw.csv", "Sex", "classification", {}),
    ("adult.data", "column_15", "classification", {}),
    ("adult.test", "column_15", "classification", {}),
    ("winequality-red.csv", "quality", "regression", {}),
    ("Telco-Customer-Churn.csv", "Churn", "classification", {}),
    ("hour.csv", "cnt", "regression", {"data.drop": ["casual", "registered"]}),
    ("housing.csv", "median_house_value", "regression", {}),
    ("parkinsons_updrs.data", "total_UPDRS", "regression", {}),
    ("ENB2012_data.xlsx", "Y1", "regression", {"data.drop": ["Y2"]}),
]


def run(scratch: Path, public: Path | None, rounds: int) -> None:
    heading(
        "Test error with default settings",
        "table",
        "error",
        "`mlp`",
        "scikit-learn's MLP",
        "`boosting`",
        "default boosting",
    )
    cases: list[tuple[Table, dict[str, Any]]] = [(CALIFORNIA, {})]
    cases += [
        (Table(name, public / name, target, task), settings)
        for name, target, task, settings in PUBLIC
        if public
    ]
    for table, settings in cases:
        errors = np.mean(
            [_errors(parts_of(table, scratch, settings | {"split.seed": seed})) for seed in SEEDS],
            axis=0,
        )
        name = "RMSE" if table.task == "regression" else "log loss"
        print(f"| {table.name} | {name} | {' | '.join(map(figure, errors))} |", flush=True)


def _errors(parts: Parts) -> list[float]:
    target = parts.features.target
    # The peers have no use for a validation part, so they train on it too.
    (x, y), (x_test, truth) = parts.xy(parts.train + parts.validation), parts.xy(parts.test)

    def error(predicted: Any) -> float:
        return float(
            log_loss(truth, predicted, labels=range(target.outputs))
            if target.classes
            else root_mean_squared_error(truth, predicted)
        )

    def ours(kind: str) -> float:
        job = Job(
            changed(parts.params, {"model.kind": kind}),
            parts.features,
            parts.train,
            parts.validation,
        )
        model = module_of(kind).fit(job).estimator
        return error(parts.test.gather(lambda batch: model.predict(batch).T))

    def peer(regressor: Any, classifier: Any) -> float:
        with warnings.catch_warnings(action="ignore"):
            if target.classes:
                return error(classifier(random_state=0).fit(x, y).predict_proba(x_test))
            model = regressor(random_state=0).fit(x, (y - target.mean) / target.spread)
            return error(model.predict(x_test) * target.spread + target.mean)

    return [
        ours("mlp"),
        peer(MLPRegressor, MLPClassifier),
        ours("boosting"),
        peer(HistGradientBoostingRegressor, HistGradientBoostingClassifier),
    ]
