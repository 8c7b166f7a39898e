"""The guard and custom models. What one ignores costs neither a fit nor a look."""

import numpy as np
import pytest

from testonce.base import paths
from testonce.guard import fingerprint
from tests.support import reads, table

STABLE = {"model.kind": "custom", "split.method": "stable", "split.key": ["a"]}
MINE = """
import os
from pathlib import Path

import numpy as np


class Shrunk:
    def __init__(self, strength=0.0):
        self.strength = strength

    def fit(self, x, y):
        with open("fits.log", "a") as log:
            log.write("fit\\n")
        self.weights = np.linalg.lstsq(x, y)[0] / (1 + self.strength)

    def predict(self, x):
        return x @ self.weights


class ReadingParams(Shrunk):
    def fit(self, x, y):
        self.strength = float(Path("params.yaml").read_text().split("lambda:")[1].split()[0])
        super().fit(x, y)


def asking_dvc():
    import dvc.api

    return Shrunk(dvc.api.params_show()["lambda"])


def from_the_command():
    return Shrunk(float(os.environ["STRENGTH"]))


def from_nowhere():
    return Shrunk(float(os.environ.get("HIDDEN", 0)))


def net(inputs, outputs):
    import torch

    return torch.nn.Linear(inputs, outputs)
"""


def opened(project, name):
    (project / "custom/mine.py").write_text(MINE)
    project.set({"model.kind": "custom", "model.path": f"custom.mine:{name}", "train.epochs": 3})
    project.run("dvc repro")
    return project


def fits(project):
    return (project / "fits.log").read_text().count("fit")


def test_a_new_lambda_refits_nothing_and_restores_the_score(ready):
    score = opened(ready, "Shrunk").metrics("test")
    said = ready.set({"lambda": 0.5, "train.patience": 2}).run("dvc repro && testonce check")
    assert "an estimator ignores lambda" in said and "restored" in said
    assert "Running stage 'evaluate'" not in said and "up to date" in ready.run("dvc status")
    assert (ready.metrics("test"), fits(ready), reads()) == (score, 1, 1)
    assert "already consumed" in ready.run("dvc repro -f", ok=False)
    assert (fits(ready), reads()) == (2, 1)


@pytest.mark.parametrize(
    "also",
    [
        "rm -r .dvc/cache/runs .dvc/cache/files/md5/*/*.dir",
        "echo '# A comment.' >> custom/mine.py",
    ],
)
def test_in_any_doubt_it_is_fitted_again_and_that_is_no_look(ready, also):
    score = opened(ready, "Shrunk").metrics("test")
    ready.set({"lambda": 0.5}).run(f"{also} && dvc repro && testonce check")
    assert (ready.metrics("test"), fits(ready), reads()) == (score, 2, 1)


@pytest.mark.parametrize("name", ["ReadingParams", "asking_dvc", "net"])
def test_a_model_that_heeds_lambda_is_fitted_again_and_that_is_a_look(ready, name):
    before = opened(ready, name).metrics("test")
    ready.set({"lambda": 0.5}).run("dvc repro && testonce check")
    assert ready.metrics("test")["rmse"] != before["rmse"]
    assert (ready.metrics("test")["looks"], reads()) == (2, 2)
    ready.set({"lambda": 3}).run("dvc commit -f")
    assert "no receipt records" in ready.run("testonce check", ok=False)


def test_lambda_may_come_through_the_command(ready):
    ready.run("sed -i 's/python -m stages.train/STRENGTH=${lambda} &/' dvc.yaml")
    before = opened(ready, "from_the_command").metrics("test")["rmse"]
    ready.set({"lambda": 0.5}).run("dvc repro")
    assert ready.metrics("test")["rmse"] != before and fits(ready) == reads() == 2


def test_a_model_that_another_lambda_changed_by_a_hidden_way_gets_its_own_score(ready):
    before = opened(ready, "from_nowhere").metrics("test")["rmse"]
    ready.set({"lambda": 0.5}).run("dvc repro train && dvc repro -f", HIDDEN="0.5")
    assert ready.metrics("test")["rmse"] != before and ready.metrics("test")["looks"] == 2


def test_a_sweep_takes_the_projects_own_code_before_any_other(ready):
    (ready / "custom/forest.py").write_text(f"{MINE}\ndef build(): return Shrunk()\n")
    ready.set({"model.kind": "custom"}).run("testonce sweep -S seed=1,2")
    assert fits(ready) == 2


def test_another_lambda_does_not_excuse_an_edited_estimator(ready):
    opened(ready, "Shrunk").set({"lambda": 0.5}).run("sed -i 's/(1 +/(2 +/' custom/mine.py")
    assert ("predicts differently" in ready.run("dvc repro", ok=False), reads()) == (True, 1)


@pytest.mark.parametrize(
    "frame",
    [
        table(messy=True),
        table()[["a", "y"]],
        table().assign(y=lambda each: each.y + 1e5),
        table(2000).assign(y=lambda each: np.where(each.y > each.y.quantile(0.98), "yes", "no")),
    ],
    ids=["mixed", "one column", "a large mean", "a rare class"],
)
def test_trees_that_agree_on_all_training_rows_are_told_apart(lab, frame):
    path = f"sklearn.tree.ExtraTree{'Regressor' if frame.y.dtype == float else 'Classifier'}"
    first, *others = (
        fingerprint.read(lab(rows, {"seed": seed, **STABLE, "model.path": path}).stages().path)
        for seed, rows in ((0, frame), (0, frame.iloc[:, ::-1]), (1, frame), (2, frame))
    )
    assert all(each.probe == pytest.approx(first.probe) for each in others)
    assert [first.predicts_like(each) for each in others] == [True, False, False]


def test_a_model_that_refuses_unusual_rows_still_has_a_fingerprint(lab):
    settings = {
        "model.kind": "custom",
        "model.path": "sklearn.neighbors.RadiusNeighborsClassifier",
        "model.settings": {"radius": 1e-3},
    }
    project = lab(table(classes=2), settings).stages("fetch", "split", "fit_scaler", "train")
    found = fingerprint.read(project.path)
    assert len(found.probe) == 64 and not found.between


def test_a_new_version_is_a_look_even_with_the_same_model(ready):
    opened(ready, "Shrunk").set({"lambda": 0.5, "version": 2}).run("dvc repro")
    assert (ready.metrics("test")["looks"], fits(ready), reads()) == (2, 1, 2)


def test_a_score_is_restored_unopened_only_beside_the_model_that_train_left(ready):
    first = (opened(ready, "Shrunk") / paths.MODEL).read_bytes()
    ready.set({"model.settings": {"strength": 1}}).run("dvc repro && rm metrics/test.json")
    assert "custom.mine" not in ready.run("python -v -m stages.test_once")
    (ready / paths.MODEL).write_bytes(first)
    refusal = ready.run("rm metrics/test.json && python -v -m stages.test_once", ok=False)
    assert "today's params" in refusal and "custom.mine" in refusal
