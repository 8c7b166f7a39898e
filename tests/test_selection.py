import json
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from testonce.base import paths
from testonce.base.errors import UserError
from testonce.models import mlp
from testonce.scoring import traces
from testonce.selection import resample, sweep, workers
from testonce.selection.plans import PLANS
from testonce.selection.sweep import Sweep
from tests import oracle
from tests.support import table


def pooled(project, frame):
    """The pool's rows as a frame, in its order, and its plan."""
    rows = project.rows("train") + project.rows("validation")
    order = pd.Index(frame.a).get_indexer(rows.gather(lambda batch: batch.numbers("a")))
    return frame.iloc[order], PLANS[project.params.evaluate.method](rows, project.params)


def predicted(project):
    return traces.read((project / paths.PREDICTIONS).read_bytes(), False).predictions.predicted


def brute_force(project, frame):
    pool, plan = pooled(project, frame)
    folds = map(plan.fold, range(len(plan)))
    return np.hstack(
        [
            oracle.predicted(
                pool.iloc[np.repeat(np.arange(len(pool)), counts)], pool.iloc[held], project.params
            )
            for counts, held in folds
        ]
    )


def frame_for(rows, classes=0, messy=True):
    frame = table(rows, classes, messy).drop_duplicates("a").drop(columns="born", errors="ignore")
    if messy:  # a category and a gap that some folds lack
        frame.loc[0, ["colour", "c"]] = ["once", np.nan]
    return frame.assign(
        g=np.arange(len(frame)) // 3,
        part=np.resize(["train", "train", "train", "validation", "test"], len(frame)),
    )


@pytest.mark.parametrize("method", PLANS)
@pytest.mark.parametrize(
    ("classes", "messy", "settings", "shortcut"),
    [
        (0, True, {}, True),
        (0, True, {"features.scaler": "none"}, True),
        (0, False, {"features.scaler": "none", "lambda": 0.3}, True),
        (0, False, {"lambda": 0}, True),
        (0, True, {"split.method": "group", "split.column": "g"}, True),
        (0, True, {"features.scaler": "robust", "features.degree": 2}, False),
        (2, True, {}, False),
    ],
    ids=str,
)
def test_each_method_equals_a_brute_force_pipeline(
    lab, monkeypatch, method, classes, messy, settings, shortcut
):
    frame, refits, refit = frame_for(50, classes, messy), [], workers.refit
    monkeypatch.setattr(workers, "refit", lambda *given: refits.append(given) or refit(*given))
    chosen = {
        "evaluate.method": method,
        "evaluate.resamples": 6,
        "evaluate.folds": 4,
        "data.drop": ["g", "part"],
        "run.jobs": 1,
    }
    project = lab(frame, chosen | settings).stages()
    np.testing.assert_allclose(
        predicted(project), brute_force(project, frame), atol=1e-6 if classes else 1e-8
    )
    assert shortcut == (not refits)


@pytest.mark.parametrize("settings", [{}, {"features.scaler": "none"}, {"lambda": 0}], ids=str)
def test_a_column_that_one_row_carries_is_refitted_exactly(lab, settings):
    frame = frame_for(40, messy=False).assign(spike=lambda each: 1e4 * (each.index == 0))
    project = lab(frame, settings | {"evaluate.method": "loo", "data.drop": ["g"]}).stages()
    np.testing.assert_allclose(predicted(project), brute_force(project, frame), atol=1e-8)


def test_under_a_time_split_folds_only_look_back(lab):
    frame = frame_for(150).sample(frac=1, random_state=0)
    settings = {
        "split.method": "time",
        "split.column": "g",
        "evaluate.method": "kfold",
        "data.drop": ["g", "part"],
    }
    project = lab(frame, settings).stages()
    np.testing.assert_allclose(predicted(project), brute_force(project, frame), atol=1e-8)
    pool, plan = pooled(project, frame)
    assert all(
        pool.g[counts].max() < pool.g.iloc[held].min() for counts, held in map(plan.fold, range(10))
    )
    with pytest.raises(UserError, match="use kfold"):
        project.set({"evaluate.method": "bootstrap"}).stages("evaluate")


@pytest.mark.parametrize("method", PLANS)
@pytest.mark.parametrize(
    "settings",
    [
        {"split.method": "group", "split.column": "g"},
        {"split.method": "stable", "split.key": ["g"]},
    ],
    ids=str,
)
def test_what_the_split_keeps_together_no_fold_parts(lab, method, settings):
    frame = frame_for(200)
    pool, plan = pooled(
        lab(frame, settings | {"evaluate.method": method}).stages("fetch", "split"), frame
    )
    assert all(
        set(pool.g[counts > 0]).isdisjoint(pool.g.iloc[held])
        for counts, held in map(plan.fold, range(10))
    )


@pytest.mark.parametrize("method", ["kfold", "bootstrap"])
def test_classes_are_stratified(lab, method):
    frame = frame_for(300, 3)
    pool, plan = pooled(lab(frame, {"evaluate.method": method}).stages("fetch", "split"), frame)
    trained = pd.DataFrame(
        [pd.Series(plan.fold(at)[0]).groupby(pool.y.to_numpy()).sum() for at in range(10)]
    )
    assert (trained.max() - trained.min()).max() <= 1


def test_as_many_folds_as_rows_is_leave_one_out(lab):
    frame = table(50, messy=True, parts=True).drop(columns="born")
    kfold, loo = (
        lab(frame, {"lambda": 0, "evaluate.method": each, "evaluate.folds": 40}).stages()
        for each in ("kfold", "loo")
    )
    assert kfold.metrics("validation") == pytest.approx(loo.metrics("validation"))


def test_leave_one_out_pools_its_predictions_for_auc(lab):
    project = lab(table(50, 2), {"evaluate.method": "loo"}).stages()
    truth, chances, _ = traces.read((project / paths.PREDICTIONS).read_bytes(), True).predictions
    assert project.metrics("validation")["roc_auc"] == pytest.approx(
        roc_auc_score(truth, chances[1])
    )


@pytest.mark.parametrize("kind", ["linear", "mlp", "boosting", "custom"])
def test_every_kind_resamples_even_when_a_fold_lacks_a_class(lab, kind, capsys):
    frame = table(100, 2, parts=True).replace("validation", "train")
    frame.loc[0, "y"] = "alone"
    project = lab(
        frame, {"model.kind": kind, "evaluate.folds": 3, "train.epochs": 3, "run.jobs": 1}
    ).stages()
    assert "no validation part, so k-fold is used" in capsys.readouterr().out
    assert (project.metrics("validation")["rows"], len(project.evaluation.folds)) == (80, 3)
    assert project.evaluation.classes.figures["recall"][0] == 0


def test_the_632_estimate(lab):
    frame = frame_for(100, messy=False)
    project = lab(frame, {"evaluate.method": "bootstrap", "data.drop": ["g"]}).stages()
    pool, found = frame[frame.part != "test"], project.metrics("validation")
    apparent = np.sqrt(
        np.mean((oracle.predicted(pool, pool, project.params) - pool.y.to_numpy()) ** 2)
    )
    assert found["rmse_632"] == pytest.approx(0.632 * found["rmse"] + 0.368 * apparent)
    assert found["rows"] == len(pool)


def test_early_stopping_never_watches_the_fold_being_scored(lab, monkeypatch):
    frame, seen, fit = frame_for(100, messy=False), [], mlp.fit
    project = lab(
        frame, {"model.kind": "mlp", "train.epochs": 1, "evaluate.method": "kfold", "run.jobs": 1}
    ).stages()
    monkeypatch.setattr(
        mlp,
        "fit",
        lambda job: (
            seen.append(
                [set(each.gather(lambda batch: batch.numbers("a"))) for each in job.watched()]
            )
            or fit(job)
        ),
    )
    pool, plan = pooled(project.stages("evaluate"), frame)
    assert len(seen) == 10
    for fold, (learned, watched) in enumerate(seen):
        assert watched and learned.isdisjoint(watched)
        assert (learned | watched).isdisjoint(pool.a.iloc[plan.fold(fold)[1]])


def test_a_request_that_would_take_days_is_refused(lab):
    project = lab(
        table(25_000),
        {"model.kind": "mlp", "train.epochs": 1, "evaluate.method": "loo", "run.jobs": 2},
    )
    with pytest.raises(UserError, match=r"20,000 fits[\s\S]*kfold"):
        project.stages()


SLOW = {"model.kind": "mlp", "train.epochs": 3, "evaluate.method": "kfold", "evaluate.folds": 4}


def test_folds_in_other_processes_give_the_same_bytes(lab):
    here, there = (lab(table(), SLOW | {"run.jobs": jobs}).stages() for jobs in (1, 2))
    assert (here / paths.PREDICTIONS).read_bytes() == (there / paths.PREDICTIONS).read_bytes()


def test_a_cluster_gives_the_same_results_even_when_a_worker_dies(lab, monkeypatch):
    from distributed import Client, LocalCluster

    settings = {"evaluate.method": "kfold", "evaluate.folds": 60, "run.jobs": 1}
    local = lab(table(classes=3), settings).stages()
    monkeypatch.setattr(resample, "TASK_SECONDS", 0)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        line = f"dask worker {cluster.scheduler_address} --host 127.0.0.1 --nthreads 1"
        line += " --no-nanny --no-dashboard"
        started = [subprocess.Popen(line.split(), stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=60)
            monkeypatch.setattr(
                "testonce.base.progress.Progress.show",
                lambda _, state: state.startswith("5 of 60") and started[0].kill(),
            )
            remote = lab(
                table(classes=3), settings | {"run.scheduler": cluster.scheduler_address}
            ).stages()
            assert started[0].wait(5) == -9
        finally:
            for each in started:
                each.kill()
                each.wait()
    assert (remote / paths.PREDICTIONS).read_bytes() == (local / paths.PREDICTIONS).read_bytes()

    monkeypatch.setattr(workers, "CONNECT_SECONDS", 1)
    began = time.monotonic()
    with pytest.raises(UserError, match="no Dask scheduler answers"):
        remote.stages("evaluate")
    assert time.monotonic() - began < 20


@pytest.mark.parametrize("method", ["holdout", *PLANS])
@pytest.mark.parametrize("classes", [0, 2])
def test_a_sweep_gives_what_the_pipeline_gives(lab, method, classes):
    project = lab(
        table(60, classes, messy=True),
        {
            "evaluate.method": method,
            "evaluate.resamples": 8,
            "evaluate.metric": "loss",
            "run.jobs": 1,
        },
    ).stages()
    found = Sweep(
        project.params, {"lambda": [0.001, 0.1, 30], "features.scaler": ["standard", "minmax"]}
    )
    found.run(project.rows("train"), project.rows("validation"))
    candidates = found.results().candidates
    for each in (candidates[0], candidates[-1]):
        expected = project.set(each.settings).stages().metrics("validation")
        assert (each.validation.value, *each.validation.interval()) == pytest.approx(
            (expected["loss"], expected["loss_low"], expected["loss_high"]), rel=1e-6
        )


def test_an_interrupt_keeps_the_finished_candidates(lab, monkeypatch):
    project, whole = lab(table()).stages(), sweep.resample

    def interrupted(*given):
        yield next(whole(*given))
        raise KeyboardInterrupt

    monkeypatch.setattr(sweep, "resample", interrupted)
    found = Sweep(project.params, {"features.degree": [1, 2, 3]})
    with pytest.raises(KeyboardInterrupt):
        found.run(project.rows("train"), project.rows("validation"))
    assert (len(found.results().candidates), found.results().unfinished) == (1, 2)


def test_a_sweep_takes_quoted_text_inside_a_custom_models_settings(ready):
    ready.set({"model.kind": "custom", "model.path": "sklearn.tree.DecisionTreeRegressor"})
    values = """'model.settings={splitter:"best"},{splitter:"random"}'"""
    found = json.loads(ready.run(f"testonce sweep --json -S {values} 2> log"))["candidates"]
    chosen = sorted(each["params"]["model.settings"]["splitter"] for each in found)
    assert chosen == ["best", "random"] and not any(each["error"] for each in found)


def test_the_sweep_command(ready):
    before = (ready / paths.PARAMS).read_text()
    found = json.loads(
        ready.run(
            "testonce sweep -S lambda=-1,1e-5,9 -S 'features.degree=range(1,3)' "
            "--json --apply 2> log"
        )
    )
    assert [each["error"] is None for each in found["candidates"]] == [True] * 4 + [False] * 2
    assert [each["like_best"] for each in found["candidates"][:4:3]] == [True, False]
    assert found["candidates"][0]["params"] == {"lambda": 1e-5, "features.degree": 2}
    assert (ready / paths.PARAMS).read_text() == before.replace(
        "lambda: 0.01", "lambda: 1e-05"
    ).replace("degree: 1", "degree: 2")
    assert "dvc repro split" not in (ready / "log").read_text()
    assert "dvc repro split" in ready.set({"split.seed": 5}).run("testonce sweep -S lambda=1,2")
    assert "cannot be swept" in ready.run("testonce sweep -S split.seed=1,2", ok=False)
    assert 'did you mean "lambda"' in ready.run("testonce sweep -S lamda=1,2", ok=False)
