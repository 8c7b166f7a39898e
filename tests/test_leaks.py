"""Canaries: held-out rows are overwritten with wild values, and nothing fitted may notice."""

import numpy as np
import pandas as pd
import pytest

from testonce.base import paths
from testonce.selection.sweep import Sweep
from tests.support import table

FITTED = (paths.SCALER, paths.AUDIT)
TUNED = (
    *FITTED,
    paths.MODEL,
    paths.TRAIN_METRICS,
    paths.VALIDATION_METRICS,
    paths.PREDICTIONS,
    paths.EVALUATION,
)


def wild(frame, part):
    frame, chosen = frame.copy(), frame.part == part
    frame.loc[chosen, ["a", "b", "colour", "born"]] = [
        -123456789.125,
        1e9,
        "a colour never seen",
        pd.Timestamp("1900-02-03"),
    ]
    frame.loc[chosen, "c"] = np.nan
    frame.loc[chosen, "y"] = 1e12 if frame.y.dtype == float else "another class"
    return frame


def contents(project, names):
    return [(project / name).read_bytes() for name in names]


@pytest.mark.parametrize(
    "settings",
    [
        *({"features.scaler": each} for each in ("standard", "minmax", "robust")),
        *(
            {"evaluate.method": each, "evaluate.resamples": 10}
            for each in ("kfold", "loo", "bootstrap")
        ),
        *({"model.kind": each, "train.epochs": 3} for each in ("mlp", "boosting")),
    ],
    ids=str,
)
@pytest.mark.parametrize("classes", [0, 2])
def test_nothing_but_test_once_sees_a_test_row(lab, settings, classes):
    frame = table(100, classes, messy=True, parts=True)
    tame, overwritten = (
        lab(each, settings | {"run.jobs": 1}).stages() for each in (frame, wild(frame, "test"))
    )
    assert tame.parts.digests["test"] != overwritten.parts.digests["test"]
    assert contents(tame, TUNED) == contents(overwritten, TUNED)


def test_nor_on_a_table_of_many_blocks(lab):
    frame = table(150_000, messy=True, parts=True)
    tame, overwritten = (lab(each).stages() for each in (frame, wild(frame, "test")))
    assert contents(tame, TUNED) == contents(overwritten, TUNED)


@pytest.mark.parametrize("classes", [0, 2])
def test_the_scaler_and_an_exact_model_see_no_validation_row(lab, classes):
    frame = table(200, classes, messy=True, parts=True)
    tame, overwritten = (lab(each).stages() for each in (frame, wild(frame, "validation")))
    assert contents(tame, [*FITTED, paths.MODEL]) == contents(overwritten, [*FITTED, paths.MODEL])


@pytest.mark.parametrize(
    "settings",
    [
        {"model.kind": "mlp", "model.batch_norm": True},
        {"model.solver": "gradient"},
        {"model.kind": "boosting"},
    ],
    ids=str,
)
def test_no_validation_row_reaches_a_gradient(lab, settings):
    """With patience to spare the watched rows can only choose the epoch, not bend the curve."""
    frame, settings = (
        table(200, messy=True, parts=True),
        settings | {"train.epochs": 6, "train.patience": 100},
    )
    curves = [
        pd.read_json(lab(each, settings).stages() / paths.EPOCHS)
        for each in (frame, wild(frame, "validation"))
    ]
    assert list(curves[0].train) == list(curves[1].train)
    assert list(curves[0].validation) != list(curves[1].validation)


@pytest.mark.parametrize("method", ["holdout", "kfold"])
def test_a_sweep_sees_no_test_row(lab, method):
    frame, found = table(100, messy=True, parts=True), []
    for each in (frame, wild(frame, "test")):
        project = lab(each, {"evaluate.method": method}).stages("fetch", "split")
        (project / paths.TEST).unlink()
        sweep = Sweep(project.params, {"lambda": [0.1, 1], "features.degree": [1, 2]})
        sweep.run(project.rows("train"), project.rows("validation"))
        found.append(sweep.results())
    assert found[0] == found[1] and len(found[0].candidates) == 4
