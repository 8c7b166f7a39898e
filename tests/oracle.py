"""The same features and models in scikit-learn."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

SCALERS = {
    "standard": StandardScaler,
    "minmax": MinMaxScaler,
    "robust": RobustScaler,
    "none": lambda: "passthrough",
}


def inputs(frame):
    x = frame.drop(columns=["y", "part", "g"], errors="ignore")
    if "born" in x:
        born = x.pop("born")
        x = x.assign(
            days=(born - pd.Timestamp(0)).dt.days,
            month="m" + born.dt.month.astype(str),
            weekday=born.dt.day_name(),
        )
    return x.fillna({"colour": "missing"})


def fitted(frame, params):
    x, strength, l1 = inputs(frame), params.lambda_, params.model.penalty == "l1"
    numeric = list(x.select_dtypes("number"))
    basis = PolynomialFeatures(params.features.degree, include_bias=False)
    features = make_column_transformer(
        (make_pipeline(SimpleImputer(), SCALERS[params.features.scaler](), basis), numeric),
        (MissingIndicator(error_on_new=False), numeric),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            [name for name in x if name not in numeric],
        ),
    )
    if params.data.task == "classification":
        solver = "saga" if l1 else "newton-cholesky"
        model = LogisticRegression(
            C=1 / (len(x) * strength),
            l1_ratio=int(l1),
            solver=solver,
            tol=1e-11,
            max_iter=50_000,
            random_state=0,
        )
    elif strength == 0:
        model = LinearRegression(tol=1e-13)
    else:
        model = (
            Lasso(strength, tol=1e-14, max_iter=1_000_000)
            if l1
            else Ridge(len(x) * strength, solver="svd")
        )
    return make_pipeline(features, model).fit(x, frame.y)


def predicted(train, new, params):
    """Of shape (outputs, rows), as ours are."""
    model = fitted(train, params)
    if params.data.task == "classification":
        return model.predict_proba(inputs(new)).T
    return model.predict(inputs(new))[np.newaxis]
