import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

import testonce
from testonce.base.errors import UserError
from testonce.models import logistic
from testonce.table import rows
from tests import oracle
from tests.support import table


def both(project, frame):
    [batch] = project.rows("validation")
    expected = oracle.predicted(
        frame[frame.part == "train"], frame[frame.part == "validation"], project.params
    )
    return project.model.estimator.predict(batch), expected


@pytest.mark.parametrize("scaler", oracle.SCALERS)
@pytest.mark.parametrize(("classes", "strength"), [(0, 0.0), (0, 0.03), (2, 0.003), (3, 0.003)])
def test_features_and_l2_solutions_match_scikit_learn(lab, scaler, classes, strength):
    frame = table(400, classes, messy=True, parts=True)
    ours, expected = both(
        lab(frame, {"features.scaler": scaler, "lambda": strength}).stages(), frame
    )
    np.testing.assert_allclose(ours, expected, atol=1e-6 if classes else 1e-8)


@pytest.mark.parametrize(("classes", "degree"), [(0, 1), (0, 4), (2, 2), (3, 1)])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_polynomials_and_l1_match_scikit_learn(lab, classes, degree, penalty):
    frame = table(400, classes, messy=True, parts=True)
    project = lab(frame, {"model.penalty": penalty, "features.degree": degree}).stages()
    np.testing.assert_allclose(*both(project, frame), atol=1e-6)
    assert (list(project.coefficients().values()).count(0) > 3) == (penalty == "l1")


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_solver_for_many_unknowns_agrees(lab, monkeypatch, penalty, classes):
    monkeypatch.setattr(logistic, "NEWTON_UNKNOWNS", 0)
    frame = table(400, classes, messy=True, parts=True)
    np.testing.assert_allclose(
        *both(lab(frame, {"model.penalty": penalty}).stages(), frame), atol=1e-4
    )


@pytest.mark.parametrize(
    "settings",
    [{"lambda": 0}, {"lambda": 1e-12}, {"lambda": 0.1}, {"lambda": 0.02, "model.penalty": "l1"}],
)
@pytest.mark.parametrize("shape", ["collinear", "wide"])
def test_singular_tables(lab, shape, settings):
    frame = table(50, parts=True)
    extra = (
        {"d": frame.a + 2 * frame.b}
        if shape == "collinear"
        else {
            f"x{at}": each for at, each in enumerate(np.random.default_rng(1).normal(size=(80, 50)))
        }
    )
    frame = frame.assign(**extra)
    np.testing.assert_allclose(
        *both(lab(frame, settings).stages(), frame),
        atol=1e-3 if settings["lambda"] == 1e-12 else 1e-7,
    )


def test_a_large_mean_costs_no_digits(lab):
    frame = table(parts=True)
    plain, shifted = (
        lab(each, {"features.scaler": "none", "lambda": 0}).stages()
        for each in (frame, frame.assign(a=frame.a + 1e8, y=frame.y + 1e8))
    )
    assert shifted.metrics("validation") == pytest.approx(plain.metrics("validation"), rel=1e-6)


def test_rare_categories_become_other(lab):
    frame = table(900, parts=True)
    frame = frame[["y", "part"]].assign(
        kind=[f"k{each}" for each in (frame.a.clip(-2.2, 1.7) * 2).round().astype(int)]
    )
    project, train = (
        lab(frame, {"features.max_categories": 4}).stages(),
        frame[frame.part == "train"],
    )
    encoder = OneHotEncoder(
        max_categories=5, handle_unknown="infrequent_if_exist", sparse_output=False
    )
    ridge = Ridge(0.01 * len(train)).fit(encoder.fit_transform(train[["kind"]]), train.y)
    new = pd.DataFrame({"kind": ["k0", "k-4", "never seen"]})
    np.testing.assert_allclose(
        testonce.load_model(project.path).predict(new), ridge.predict(encoder.transform(new))
    )


def test_a_column_that_is_constant_but_for_gaps_is_scaled_by_one(lab):
    project = lab(table(parts=True).assign(d=np.resize([np.nan, 0.5, 0.5], 300))).stages()
    assert (project.features.numbers[-1].scale, project.features.numbers[-1].flagged) == (1, True)
    assert 0 < project.metrics("validation")["loss"] < 1


@pytest.mark.parametrize(("classes", "scaler"), [(0, "standard"), (2, "robust")])
def test_many_batches_from_disk_give_the_exact_solution(lab, monkeypatch, classes, scaler):
    monkeypatch.setattr(rows, "IN_MEMORY", 0)
    monkeypatch.setattr("testonce.base.machine.has_room", lambda _: False)
    frame = table(60_000, classes, messy=True, parts=True)
    project = lab(frame, {"features.scaler": scaler}).stages()
    assert not isinstance(project.rows("train").batches, list)
    np.testing.assert_allclose(*both(project, frame), atol=1e-7)


@pytest.mark.parametrize(
    ("classes", "penalty", "scaler"),
    [(0, "l2", "none"), (0, "l1", "standard"), (2, "l2", "standard"), (3, "l2", "minmax")],
)
def test_gradient_descent_reaches_the_exact_loss(lab, classes, penalty, scaler):
    frame, settings = (
        table(600, classes, messy=True),
        {"model.penalty": penalty, "features.scaler": scaler},
    )
    exact, descended = (
        lab(frame, settings | {"model.solver": solver}).stages() for solver in ("auto", "gradient")
    )
    assert descended.metrics("train")["loss"] == pytest.approx(
        exact.metrics("train")["loss"], rel=3e-3
    )


def test_too_many_features_or_classes_are_refused(lab):
    wide = table().assign(**{f"x{at}": np.arange(300) % (at + 2) for at in range(20)})
    with pytest.raises(UserError, match="the limit is 25,000"):
        lab(wide, {"features.degree": 5}).stages()
    with pytest.raises(UserError, match="the limit for classes"):
        lab(table(2000), {"data.task": "classification"}).stages()


def test_a_column_called_bias_is_told_from_the_intercept(lab):
    found = lab(table().rename(columns={"a": "bias"})).stages().coefficients()
    assert set(found) == {"bias (the column)", "b", "c", "bias"}
