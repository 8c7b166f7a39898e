"""The same pipeline as a good engineer writes it with pandas or polars, and scikit-learn.

Each step imports only what it needs, tables go from step to step as uncompressed Arrow, and CSV is
parsed on all cores. It checks no input, and has no intervals, audit or guard.
"""

import json
import sys
from pathlib import Path
from typing import Any

import yaml

PARAMS = yaml.safe_load(Path("params.yaml").read_text())
POLARS, TARGET = PARAMS["engine"] == "polars", PARAMS["target"]
REGRESSION = PARAMS["task"] == "regression"


def read(name: str) -> Any:
    kind = {".csv": "csv", ".parquet": "parquet", ".arrow": "ipc" if POLARS else "feather"}[
        Path(name).suffix
    ]
    library = __import__(PARAMS["engine"])
    options = {"engine": "pyarrow"} if kind == "csv" and not POLARS else {}
    return getattr(library, f"read_{kind}")(name, **options)


def write(frame: Any, name: str) -> None:
    (frame.write_ipc if POLARS else frame.to_feather)(name, compression="uncompressed")


def xy(name: str) -> tuple[Any, Any]:
    frame = read(name)
    x = frame.drop(TARGET) if POLARS else frame.drop(columns=TARGET)
    return x, frame[TARGET].to_numpy()


def fetch() -> None:
    write(read(PARAMS["source"]), "table.arrow")


def split() -> None:
    import numpy as np

    frame = read("table.arrow")
    draws = np.random.default_rng(0).random(len(frame))
    masks = {
        "train": draws < 0.64,
        "validation": (draws >= 0.64) & (draws < 0.8),
        "test": draws >= 0.8,
    }
    for part, mask in masks.items():
        write(frame.filter(mask) if POLARS else frame[mask].reset_index(drop=True), f"{part}.arrow")


def fit_scaler() -> None:
    import joblib

    x, _ = xy("train.arrow")
    joblib.dump(features(x).fit(x), "scaler.joblib")


def features(x: Any) -> Any:
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    numeric = [
        name for name in x.columns if str(x[name].dtype).lower().startswith(("float", "int"))
    ]
    gaps = [name for name in numeric if (x[name].null_count() if POLARS else x[name].hasnans)]
    if len(numeric) == len(x.columns) and not gaps:
        return StandardScaler(copy=False)

    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.pipeline import make_pipeline

    text = [name for name in x.columns if name not in numeric]
    if PARAMS["kind"] == "boosting":
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        return make_column_transformer(("passthrough", numeric), (codes, text))
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numeric),
        (MissingIndicator(features="all"), gaps),
        (OneHotEncoder(handle_unknown="ignore"), text),
    )


def estimator(rows: int) -> Any:
    kind, strength = PARAMS["kind"], float(PARAMS["lambda"])
    if kind == "boosting":  # with testonce's settings, for the same answer
        from sklearn import ensemble

        boosting = (
            ensemble.HistGradientBoostingRegressor
            if REGRESSION
            else ensemble.HistGradientBoostingClassifier
        )
        leaves = int(min(max(rows**0.5 / 2, 6), 63))
        return boosting(
            max_iter=2000,
            learning_rate=0.05,
            n_iter_no_change=30,
            max_leaf_nodes=leaves,
            max_features=0.5,
            min_samples_leaf=10,
            l2_regularization=100 * strength,
            early_stopping=True,
            random_state=0,
        )
    if kind == "mlp":
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        return (MLPRegressor if REGRESSION else MLPClassifier)(
            hidden_layer_sizes=(128, 128), early_stopping=True, random_state=0
        )

    if kind == "forest":  # the custom model that testonce ships
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(
            min_samples_leaf=5, max_features=0.5, n_jobs=-1, random_state=PARAMS["seed"]
        )

    from sklearn.linear_model import Lasso, LogisticRegression, Ridge

    if kind == "gradient":  # SGDRegressor stops short of the same answer
        return Ridge(rows * strength, solver="sag", random_state=0)
    if kind == "lasso":
        return Lasso(strength, precompute=True)
    return (
        Ridge(rows * strength)
        if REGRESSION
        else LogisticRegression(C=1 / (rows * strength), max_iter=1000)
    )


def train() -> None:
    import joblib
    from sklearn.pipeline import make_pipeline

    scaler, (x, y) = joblib.load("scaler.joblib"), xy("train.arrow")
    x, model, watched = scaler.transform(x), estimator(len(y)), {}
    if PARAMS["kind"] == "boosting":
        x_val, y_val = xy("validation.arrow")
        watched = {"X_val": scaler.transform(x_val), "y_val": y_val}
    model.fit(x, y, **watched)
    joblib.dump(make_pipeline(scaler, model), "model.joblib")
    score(model, x, y, "train.json")


def score(model: Any, x: Any, y: Any, name: str) -> None:
    from sklearn import metrics

    if REGRESSION:
        predicted = model.predict(x)
        mse = metrics.mean_squared_error(y, predicted)
        found = {
            "loss": mse / 2,
            "mae": metrics.mean_absolute_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
        }
    else:
        chances, codes = model.predict_proba(x), model.classes_.searchsorted(y)
        called = chances.argmax(axis=1)
        found = {
            "loss": metrics.log_loss(codes, chances),
            "accuracy": metrics.accuracy_score(codes, called),
            "f1": metrics.f1_score(codes, called, average="macro"),
            "roc_auc": metrics.roc_auc_score(
                codes, chances[:, 1] if chances.shape[1] == 2 else chances, multi_class="ovr"
            ),
        }
    Path(name).write_text(json.dumps(found))


def evaluate() -> None:
    import joblib

    model = joblib.load("model.joblib")
    if PARAMS["method"] == "holdout":
        return score(model, *xy("validation.arrow"), "validation.json")

    import numpy as np
    import pandas as pd
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import KFold, cross_val_score

    x = pd.concat([read("train.arrow"), read("validation.arrow")])
    y, random = x.pop(TARGET).to_numpy(), np.random.default_rng(0)
    if PARAMS["method"] == "loo":  # the quick way, which keeps the scaler fixed
        loss = (
            -RidgeCV([len(y) * float(PARAMS["lambda"])]).fit(model[0].transform(x), y).best_score_
            / 2
        )
    else:
        draws = (random.integers(len(y), size=len(y)) for _ in range(200))
        resamples = (
            (each, np.flatnonzero(np.bincount(each, minlength=len(y)) == 0)) for each in draws
        )
        folds = (
            KFold(10, shuffle=True, random_state=0) if PARAMS["method"] == "kfold" else resamples
        )
        scoring = "neg_mean_squared_error" if REGRESSION else "neg_log_loss"
        loss = -cross_val_score(model, x, y, cv=folds, scoring=scoring).mean() / (1 + REGRESSION)
    Path("validation.json").write_text(json.dumps({"loss": loss}))


def test() -> None:
    import joblib

    score(joblib.load("model.joblib"), *xy("test.arrow"), "test.json")


def predict() -> None:
    import joblib

    model, frame = joblib.load("model.joblib"), read(sys.argv[2])
    predicted = type(frame)({"prediction": model.predict(frame[list(model.feature_names_in_)])})
    predicted.write_csv(sys.argv[3]) if POLARS else predicted.to_csv(sys.argv[3], index=False)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
