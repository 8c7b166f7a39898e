"""What every kind of model must do, and what training by epochs must."""

import functools
import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from sklearn.ensemble import RandomForestRegressor

import testonce
from testonce.base import files, machine, paths
from testonce.base.errors import UserError
from testonce.base.progress import Progress
from testonce.models import boosting, feed, mlp, stored
from testonce.models.loop import train_all
from testonce.models.network import Network, _Dropout
from testonce.models.protocol import Job, module_of
from testonce.scoring.training import Training
from tests import oracle
from tests.support import ROOT, table

KINDS = {
    "linear": {},
    "gradient": {"model.solver": "gradient"},
    "mlp": {"model.kind": "mlp"},
    "plain nets": {
        "model.kind": "mlp",
        "model.bins": 0,
        "model.batch_norm": True,
        "model.ensemble": 2,
        "model.widths": [16],
    },
    "boosting": {"model.kind": "boosting"},
    "estimator": {"model.kind": "custom", "model.settings": {"n_estimators": 20}},
    "module": {
        "model.kind": "custom",
        "model.path": "tests.test_models:net",
        "model.settings": {"width": 32},
    },
}


def net(inputs, outputs, width):
    return torch.nn.Sequential(
        torch.nn.Linear(inputs, width),
        torch.nn.Dropout(0.3),
        torch.nn.ReLU(),
        torch.nn.Linear(width, outputs),
    )


def job_of(project):
    project.stages("fetch", "split", "fit_scaler")
    return Job(project.params, project.features, project.rows("train"), project.rows("validation"))


def history_of(project):
    return files.read_json(project / paths.TRAINING, Training).history


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_it_learns_and_is_stored_faithfully(lab, kind, classes):
    project = lab(table(500, classes, messy=True), KINDS[kind] | {"run.jobs": 1}).stages()
    evaluation, history, first = (
        project.evaluation,
        history_of(project),
        (project / paths.MODEL).read_bytes(),
    )
    assert evaluation.score.estimates["loss"].value < 0.85 * evaluation.baseline["loss"]
    if history and kind != "plain nets":  # in eval mode, and of the best epoch
        assert project.metrics("validation")["loss"] == pytest.approx(
            history.validation[history.best - 1], rel=1e-4
        )

    job = job_of(project.set({"run.jobs": 2}))
    with chdir(project.path):
        [batch], fresh = job.watch, module_of(job.params.model.kind).fit(job).estimator
    np.testing.assert_array_equal(project.model.estimator.predict(batch), fresh.predict(batch))
    np.testing.assert_allclose(
        fresh.predict(batch.take(slice(1))), fresh.predict(batch)[:, :1], atol=1e-5
    )
    stored.save(stored.Model(job.params.model.kind, job.features, fresh), project / paths.MODEL)
    assert (
        project / paths.MODEL
    ).read_bytes() == first or kind == "module"  # torch pickles addresses


@pytest.mark.parametrize("kind", ["mlp", "boosting"])
def test_the_bytes_are_the_same_in_another_process(lab, kind):
    project = lab(table(messy=True), KINDS[kind]).stages()
    project.run(
        f"ln -s {ROOT}/stages stages && python -m stages.train && cp models/model.safetensors first"
        " && python -m stages.train && cmp first models/model.safetensors",
        OMP_NUM_THREADS="1",
    )
    assert (project / "first").stat().st_size > 1000


@pytest.mark.parametrize("kind", ["linear", "gradient", "mlp", "boosting"])
def test_lambda_has_an_effect(lab, kind):
    weak, strong = (
        lab(table(), KINDS[kind] | {"lambda": each, "train.epochs": 20})
        .stages()
        .metrics("train")["loss"]
        for each in (0, 100)
    )
    assert strong > 1.5 * weak


@pytest.mark.parametrize("kind", ["mlp", "boosting", "module"])
def test_the_best_epoch_is_kept_not_the_last(lab, kind):
    frame = table(150).assign(y=lambda each: each.y + np.random.default_rng(1).normal(0, 2, 150))
    project = lab(frame, KINDS[kind] | {"train.patience": 60, "train.learning_rate": 0.05}).stages()
    history = history_of(project)
    assert len(history.validation) - history.best in (59, 60)
    assert history.validation[-1] > 1.01 * min(history.validation)
    assert project.metrics("validation")["loss"] == pytest.approx(min(history.validation), rel=1e-4)


def test_gains_too_small_to_matter_do_not_keep_training_alive(lab):
    settings = {"model.kind": "mlp", "train.learning_rate": 1e-7, "train.patience": 5}
    history = history_of(lab(table(), settings).stages())
    assert history.validation == sorted(history.validation, reverse=True)
    assert len(history.validation) == history.best == 6


@pytest.mark.parametrize("batch_norm", [False, True])
def test_the_stored_net_is_the_torch_net_in_eval_mode(lab, batch_norm):
    job = job_of(
        lab(
            table(900, 3, messy=True),
            {"train.epochs": 3, "model.batch_norm": batch_norm, "model.dropout": 0.5},
        )
    )
    inputs, [batch] = mlp.inputs_for(job), job.watch
    [(module, _)] = train_all(
        job, inputs.encode, [functools.partial(Network, inputs, 3, job.params.model)]
    )
    arrays = [np.ascontiguousarray(each) for each in inputs.encode(batch)]
    ours, tensors = mlp.forward(module.frozen(), *arrays), list(map(torch.from_numpy, arrays))
    np.testing.assert_allclose(ours, module(*tensors), atol=1e-5)
    assert not np.allclose(ours, module.train()(*tensors), atol=1e-2)


def test_dropout_drops_each_unit_at_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout = _Dropout(0.3)
    found = np.array([dropout(torch.ones(3, 11)).flatten() for _ in range(5000)])
    np.testing.assert_allclose((found == 0).mean(axis=0), 0.3, atol=0.025)
    np.testing.assert_allclose(np.corrcoef(found.T), np.eye(33), atol=0.06)
    assert dropout(torch.ones(999, 101)).mean().item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("rows", "batch_size"), [(257, 256), (6, 8)])
def test_odd_batches_train_with_batch_norm(lab, rows, batch_size):
    frame = table(rows + 8).assign(part=["train"] * rows + ["validation", "test"] * 4)
    project = lab(
        frame,
        {
            "model.kind": "mlp",
            "model.batch_norm": True,
            "train.batch_size": batch_size,
            "train.epochs": 2,
        },
    ).stages()
    assert project.metrics("train")["loss"] > 0


def test_a_diverging_loss_names_the_learning_rate(lab):
    with pytest.raises(UserError, match=r"lower train\.learning_rate"):
        lab(table(), {"model.kind": "mlp", "train.learning_rate": 1000}).stages()


def test_a_sorted_table_trains_from_disk(lab, monkeypatch):
    frame, settings = table(3000, 2).sort_values("y"), {"model.kind": "mlp", "train.epochs": 5}
    in_memory = lab(frame, settings).stages()
    monkeypatch.setattr(feed, "IN_MEMORY", 0)
    monkeypatch.setattr(feed, "PILE", 20_000)
    from_disk = lab(frame, settings).stages()
    assert from_disk.metrics("validation") != in_memory.metrics("validation")
    assert from_disk.metrics("validation")["loss"] == pytest.approx(
        in_memory.metrics("validation")["loss"], rel=0.05
    )
    assert len(history_of(from_disk).batches) == 6


def test_long_runs_show_both_losses(lab, monkeypatch, capsys):
    monkeypatch.setattr(Progress, "EVERY", 0)
    lab(table(), {"model.kind": "mlp", "train.epochs": 2}).stages()
    assert "epoch 2, train loss" in capsys.readouterr().err


def test_a_long_fit_in_another_library_shows_that_it_is_alive(lab, monkeypatch, capsys):
    monkeypatch.setattr(Progress, "EVERY", 0)
    lab(table(), KINDS["boosting"] | {"train.patience": 200}).stages()
    assert "train: fitting on 192 rows, " in capsys.readouterr().err


def test_what_will_not_fit_in_memory_is_refused_with_the_sizes(lab, monkeypatch):
    monkeypatch.setattr(machine, "SURELY_FREE", 0)
    monkeypatch.setattr(machine, "free_memory", lambda: 1000)
    with pytest.raises(
        UserError, match=r"boosting on 192 rows of 3 features needs about .* GB is free"
    ):
        lab(table(), KINDS["boosting"]).stages()
    with pytest.raises(UserError, match=r"a net of 16,896 weights needs about"):
        lab(table(), KINDS["mlp"]).stages()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_a_message(lab):
    with pytest.raises(UserError, match="no such GPU"):
        lab(table(), {"model.kind": "mlp", "run.device": "cuda"}).stages()


NOISY = table(120).assign(y=lambda each: each.y + np.random.default_rng(1).normal(0, 1, 120))


@pytest.mark.parametrize(
    ("verdict", "frame", "settings"),
    [
        ("healthy", table(1500), {"model.kind": "mlp"}),
        (
            "overfitting",
            NOISY,
            {
                "model.kind": "mlp",
                "model.dropout": 0,
                "model.bins": 0,
                "train.learning_rate": 0.01,
                "train.patience": 200,
            },
        ),
        (
            "underfitting",
            table(600),
            {"model.kind": "mlp", "train.learning_rate": 1e-7, "train.epochs": 10},
        ),
        (
            "unstable",
            table(300),
            {
                "model.kind": "mlp",
                "train.learning_rate": 0.1,
                "train.batch_size": 16,
                "train.epochs": 20,
                "train.patience": 100,
            },
        ),
        ("healthy", table(600), {}),
        ("overfitting", NOISY, {"features.degree": 5, "lambda": 0}),
        ("underfitting", table(600), {"lambda": 1000}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_each_diagnosis_comes_from_a_real_run(lab, verdict, frame, settings):
    assert lab(frame, settings).stages().evaluation.diagnosis.verdict == verdict


def test_a_built_in_model_runs_no_code_from_its_file(lab):
    project = lab(table(), KINDS["estimator"]).stages()
    with pytest.raises(UserError, match=r"holds a custom model, but model\.kind is linear"):
        testonce.load_model(project.set({"model.kind": "linear"}).path)
    smuggled = np.frombuffer(skops.io.dumps(functools.partial(shutil.rmtree, "nowhere")), np.uint8)
    with pytest.raises(UserError, match="more than boosted trees"):
        boosting.load(project.features, {"skops": smuggled, "rounds": np.array([1])})


def test_a_class_by_its_import_path_is_fitted_as_scikit_learn_would(lab):
    frame = table(parts=True)
    settings = {
        "model.kind": "custom",
        "model.path": "sklearn.ensemble.RandomForestRegressor",
        "model.settings": {"max_depth": 3},
        "features.scaler": "none",
    }
    x, train = oracle.inputs(frame), frame.part == "train"
    expected = (
        RandomForestRegressor(max_depth=3, random_state=0).fit(x[train], frame.y[train]).predict(x)
    )
    np.testing.assert_allclose(
        testonce.load_model(lab(frame, settings).stages().path).predict(frame), expected
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.path": "nowhere:build"}, "cannot be imported"),
        ({"model.settings": {"deep": 1}}, "deep"),
        ({"model.path": "builtins.object"}, "neither"),
    ],
)
def test_a_fault_in_a_custom_model_is_a_message(lab, settings, message):
    with pytest.raises(UserError, match=message):
        lab(table(), {"model.kind": "custom"} | settings).stages()


def test_editing_a_custom_model_reruns_training(ready):
    ready.set({"model.kind": "custom"}).run("dvc repro train")
    before = ready.metrics("train")["loss"]
    ready.run("sed -i 's/: 5,/: 40,/' custom/forest.py && dvc repro train")
    assert ready.metrics("train")["loss"] > before
    assert (
        len(pd.read_csv(ready / "data/rows.csv"))
        == ready.run("testonce predict data/rows.csv").count("\n") - 1
    )
    assert "outside model.code" in ready.set({"model.path": "mine:build"}).run(
        "cp custom/forest.py mine.py && python -m stages.train", ok=False
    )


def test_boosting_takes_a_column_that_only_the_watched_rows_have(lab):
    frame = table().assign(t=np.arange(300) / 7, b=lambda each: each.b.where(each.index >= 216))
    settings = {
        "split.method": "time",
        "split.column": "t",
        "split.validation": 0,
        "train.epochs": 5,
    }
    project = lab(frame, KINDS["boosting"] | settings).stages(
        "fetch", "split", "fit_scaler", "train"
    )
    assert project.metrics("train")["r2"] > 0


def test_a_model_that_predicts_nan_is_refused(lab, monkeypatch):
    monkeypatch.setattr(RandomForestRegressor, "predict", lambda _, x: np.full(len(x), np.nan))
    with pytest.raises(UserError, match="NaN"):
        lab(table(), KINDS["estimator"]).stages()
