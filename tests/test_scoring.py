import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier

from benchmarks.coverage import WORLDS, coverage
from testonce.base import paths
from testonce.base.params import Params, changed
from testonce.base.words import figure
from testonce.features.fitted import Levels, Target
from testonce.scoring import compare, traces
from testonce.scoring.intervals import quantile
from testonce.scoring.predictions import Predictions
from testonce.scoring.score import Scorer
from tests.support import table

SEEDS = st.integers(0, 10**6)


def scorer_for(classes=0, **settings):
    levels = (
        Levels(
            "y",
            None,
            list("abcde"[:classes]),
            list(range(classes)),
            list(range(9, 9 - classes, -1)),
        )
        if classes
        else None
    )
    return Scorer(Target("y", 0.3, classes=levels), changed(Params(), settings))


def tally_of(scorer, truth, predicted, cluster=None):
    cluster = np.arange(len(truth)) % 2048 if cluster is None else cluster
    whole = Predictions(np.asarray(truth), np.atleast_2d(predicted), cluster)
    return scorer.tally([whole.take(slice(7)), whole.take(slice(7, None))])


@given(SEEDS)
def test_regression_metrics_match_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).normal(5, 2, (2, 3000))
    scorer, mse = scorer_for(), sk.mean_squared_error(truth, predicted)
    tally = tally_of(scorer, truth, predicted)
    expected = {
        "loss": mse / 2,
        "mse": mse,
        "rmse": mse**0.5,
        "mae": sk.mean_absolute_error(truth, predicted),
        "r2": sk.r2_score(truth, predicted),
    }
    assert scorer.totals(tally) == pytest.approx(expected, abs=1e-9)
    assert scorer.baseline(tally)["mae"] == pytest.approx(np.abs(truth - 0.3).mean())


def expected_of(truth, chances):
    called, two = chances.argmax(axis=1), chances.shape[1] == 2
    precision, recall, f1, _ = sk.precision_recall_fscore_support(
        truth, called, average="binary" if two else "macro", zero_division=np.nan if two else 0
    )
    auc = sk.roc_auc_score(truth, chances[:, 1] if two else chances, multi_class="ovr")
    found = {
        "loss": sk.log_loss(truth, chances),
        "accuracy": sk.accuracy_score(truth, called),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "roc_auc": auc,
    }
    return pytest.approx(
        {name: None if np.isnan(value) else value for name, value in found.items()}, abs=1e-9
    )


@given(SEEDS, st.integers(2, 5))
def test_classification_metrics_match_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    truth, votes = (
        random.integers(classes, size=300),
        random.integers(1, 4, (300, classes)),
    )  # with ties
    chances, scorer = votes / votes.sum(axis=1, keepdims=True), scorer_for(classes)
    tally = tally_of(scorer, truth, chances.T)
    assert scorer.totals(tally) == expected_of(truth, chances)
    assert (tally.confusion[:-1] == sk.confusion_matrix(truth, chances.argmax(axis=1))).all()
    trained_on = np.repeat(range(classes), scorer.target.classes.counts)
    assert scorer.baseline(tally) == expected_of(
        truth, DummyClassifier().fit(trained_on, trained_on).predict_proba(truth)
    )


def test_a_class_that_train_lacks_is_an_error_and_an_absent_one_is_no_zero():
    scorer = scorer_for(3)
    found = scorer.totals(tally_of(scorer, [0, 0, 1, 3], np.eye(3)[:, [0, 0, 1, 1]]))
    assert found["accuracy"] == 0.75
    assert found["recall"] == pytest.approx(2 / 3)


def test_an_undefined_metric_is_null_in_strict_json(lab):
    frame = table(parts=True)
    project = lab(
        frame.assign(y=frame.y.where(frame.part != "validation", 0.1)), {"evaluate.metric": "r2"}
    ).stages()
    found = json.loads((project / paths.VALIDATION_METRICS).read_text(), parse_constant=pytest.fail)
    assert (found["r2"], found["r2_low"], found["rows"]) == (None, None, 60)


def test_the_rarer_class_is_positive_unless_named(lab):
    frame = table(classes=2).replace({"class 0": "<=50K", "class 1": ">50K"})
    rarer, named = (lab(frame, {"data.positive": each}).stages() for each in (None, "<=50k"))
    figures = rarer.evaluation.classes.figures["recall"]
    assert [named.metrics("validation")["recall"], rarer.metrics("validation")["recall"]] == figures


@pytest.mark.parametrize("degrees", [1, 2, 5, 30, 2047])
def test_the_t_quantile_matches_scipy(degrees):
    shares = [0.975, 0.995, 0.9998]
    assert [quantile(each, degrees) for each in shares] == pytest.approx(
        stats.t.ppf(shares, degrees), rel=2e-5
    )


@pytest.mark.parametrize("hits", [0, 31, 59, 60])
def test_accuracy_gets_wilsons_interval(hits):
    scorer = scorer_for(2)
    estimate = scorer.score(
        tally_of(scorer, np.zeros(60, int), np.eye(2)[:, 1 * (np.arange(60) >= hits)])
    ).estimates["accuracy"]
    assert estimate.interval(0.99) == pytest.approx(
        stats.binomtest(hits, 60).proportion_ci(0.99, "wilson")
    )


def test_every_interval_is_near_a_plain_bootstraps():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=1500)
    chance = 1 / (1 + np.exp(1 - 2 * truth + random.normal(size=1500)))
    scorer = scorer_for(2)
    estimates = scorer.score(tally_of(scorer, truth, [1 - chance, chance])).estimates
    resamples = random.integers(1500, size=(400, 1500))
    plain = pd.DataFrame(
        [
            scorer.totals(tally_of(scorer, truth[each], [1 - chance[each], chance[each]]))
            for each in resamples
        ]
    )
    for name, estimate in estimates.items():
        assert np.ptp(estimate.interval()) == pytest.approx(
            2 * 1.96 * plain[name].std(), rel=0.12
        ), name


@pytest.mark.parametrize("world", WORLDS, ids=lambda world: world.name)
def test_hold_out_intervals_cover_the_truth(world):
    assert 0.92 <= coverage(world, "holdout", 700) <= (0.98 if world.rows == 1000 else 1)


@pytest.mark.parametrize(("classes", "groups"), [(0, 400), (2, 400), (0, 12)])
def test_equally_good_models_are_seldom_called_different(classes, groups):
    random, scorer, cluster, sure = (
        np.random.default_rng(0),
        scorer_for(classes),
        np.arange(400) % groups,
        [],
    )
    for _ in range(500):
        truth, sides = random.normal(size=400), []
        for _ in range(2):
            guess = truth + random.normal(size=400) + random.normal(size=groups)[cluster]
            found = (
                (1 * (truth > 0), 1.0 * np.array([guess <= 0, guess > 0]))
                if classes
                else (truth, guess)
            )
            sides.append(
                compare.resampled(
                    tally_of(scorer, *found, cluster),
                    scorer.positive,
                    "accuracy" if classes else "rmse",
                )
            )
        sure.append(compare.difference(*sides).is_sure)
    assert 0.02 <= np.mean(sure) <= 0.08  # 5%, give or take three standard errors of 500 trials


def test_figures_keep_their_significant_digits():
    assert [figure(each) for each in (5.04e-9, 0.0123456, 68399.8, 0.0, None)] == [
        "5.04e-09",
        "0.0123",
        "68,400",
        "0",
        "undefined",
    ]


@pytest.mark.parametrize(("outputs", "sizes"), [(1, [1]), (3, [5, 0, 400_000]), (500, [3000, 7])])
def test_stored_predictions_are_an_arrow_stream(tmp_path, outputs, sizes):
    random, path = np.random.default_rng(0), tmp_path / "predictions.arrow"
    count, ends = sum(sizes), np.cumsum([0, *sizes])
    row, fold = random.integers(0, 2**64, count, np.uint64), random.integers(0, 9, count)
    found = Predictions(fold % outputs, random.random((count, outputs)).T, fold + 1)
    spans = map(slice, ends, ends[1:])
    chunks = (traces.Traced(found.take(each), row[each], fold[each]) for each in spans)
    assert [len(each.truth) for each in traces.written(path, chunks, outputs)] == sizes

    expected = [row, fold, found.cluster, found.truth, *found.predicted]
    theirs = pa.ipc.open_stream(path.read_bytes()).read_all()
    assert theirs.schema.metadata == {b"format": b"1"}
    np.testing.assert_equal([each.to_numpy() for each in theirs.columns], expected)
    (truth, predicted, cluster), *rest = traces.read(path.read_bytes(), classes=True)
    np.testing.assert_equal([*rest, cluster, truth, *predicted], expected)
