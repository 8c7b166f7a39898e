"""dvc.yaml leaves out what an input stands for. No change of a setting may slip through that."""

import pytest

from testonce.base import lockfile, paths
from testonce.base.errors import UserError
from testonce.base.params import Params, flat, read_yaml
from tests.support import ROOT, UP_TO_EVALUATE, reads, table

STAGES = read_yaml(ROOT / paths.PIPELINE, "dvc.yaml")["stages"]
START = {
    "split.method": "stable",
    "split.key": ["a"],
    "evaluate.method": "kfold",
    "evaluate.folds": 2,
    "train.epochs": 2,
    "run.jobs": 1,
}
CHANGES = {
    "version": 2,
    "seed": 1,
    "lambda": 0.5,
    "data.target": "colour",
    "data.unit": "m",
    "data.positive": "class 0",
    "data.drop": ["c"],
    "data.keep": ["a"],
    "data.categorical": ["c"],
    "data.missing": ["red"],
    "data.exact_text": True,
    "data.separator": ",",
    "split.method": "random",
    "split.test": 0.3,
    "split.validation": 0,
    "split.seed": 1,
    "split.key": ["b", "c"],
    "split.spread_copies": True,
    "split.column": "colour",
    "features.scaler": "robust",
    "features.degree": 2,
    "features.max_categories": 1,
    "model.penalty": "l1",
    "model.solver": "gradient",
    "model.widths": [4],
    "model.dropout": 0.5,
    "model.batch_norm": True,
    "model.bins": 0,
    "model.ensemble": 2,
    "model.leaves": 3,
    "model.settings": {"max_depth": 2},
    "train.epochs": 3,
    "train.batch_size": 16,
    "train.learning_rate": 0.3,
    "train.patience": 1,
    "evaluate.method": "bootstrap",
    "evaluate.folds": 3,
    "evaluate.resamples": 2,
    "evaluate.metric": "f1",
    "test.max_looks": 3,
}
# They need another file, model, machine or remote.
ELSEWHERE = {
    "data": "source sha256 task encoding decimal header sheet date_format",
    "model": "kind path code",
    "test": "remote",
    "run": "jobs device scheduler",
}


def seen_by_dvc(project, stage):
    listed = STAGES[stage]["params"]
    settings = {
        key: value
        for key, value in flat(project.params).items()
        if key in listed or key.partition(".")[0] in listed
    }
    return settings, digests(project, STAGES[stage]["deps"])


def digests(project, names):
    return {name: lockfile.md5(project / name) for name in names if (project / name).exists()}


def outputs(project):
    return [digests(project, lockfile.declared_outputs(STAGES[each])) for each in UP_TO_EVALUATE]


def test_every_setting_is_tried():
    others = {f"{section}.{key}" for section, keys in ELSEWHERE.items() for key in keys.split()}
    assert set(flat(Params())) == set(CHANGES) | others


@pytest.mark.parametrize("kind", ["linear", "mlp", "boosting"])
def test_running_only_what_dvc_would_gives_what_running_everything_does(lab, tmp_path, kind):
    start = START | {"model.kind": kind, "evaluate.resamples": 3}
    first = lab(table(150, classes=2, messy=True), start).stages()
    before = {stage: seen_by_dvc(first, stage) for stage in UP_TO_EVALUATE}
    for key, value in CHANGES.items():
        project = first.copy(tmp_path / key).set({key: value})
        for stage in UP_TO_EVALUATE:
            if seen_by_dvc(project, stage) != before[stage]:
                project.stages(stage)
        assert outputs(project) == outputs(project.stages()), key


@pytest.mark.parametrize(
    ("key", "heeded_by"),
    [
        ("data.missing", "fetch"),
        ("split.seed", "split"),
        ("features.scaler", "fit_scaler"),
        ("lambda", "train"),
    ],
)
def test_a_stage_that_runs_alone_refuses_a_stale_input(lab, key, heeded_by):
    project = lab(table(messy=True), START).stages().set({key: CHANGES[key]})
    before = outputs(project)
    for stage in list(STAGES)[list(STAGES).index(heeded_by) + 1 :]:
        with pytest.raises(UserError, match="was not made with today's params"):
            project.stages(stage)
    assert outputs(project) == before


def test_dvc_commit_cannot_pass_off_an_old_split_and_the_hint_mends_it(ready):
    ready.set({"split.seed": 1}).run("dvc commit -f fetch split fit_scaler train evaluate")
    refusal = ready.run("dvc repro", ok=False)
    assert "`dvc repro -f fit_scaler` first" in refusal and reads() == 0
    assert "test RMSE" in ready.run("dvc repro -f fit_scaler && dvc repro")
