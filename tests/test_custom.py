"""Settings that a custom estimator ignores cost neither a fit nor a look."""

import pytest

from testonce.base import paths
from tests.support import reads

MINE = """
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


def reading_params():
    return Shrunk(float(Path("params.yaml").read_text().split("lambda:")[1].split()[0]))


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
        "sed -i 's/^seed: 0/seed: 1/' params.yaml",
    ],
)
def test_in_any_doubt_it_is_fitted_again_and_that_is_no_look(ready, also):
    score = opened(ready, "Shrunk").metrics("test")
    ready.set({"lambda": 0.5}).run(f"{also} && dvc repro && testonce check")
    assert (ready.metrics("test"), fits(ready), reads()) == (score, 2, 1)


@pytest.mark.parametrize("name", ["reading_params", "net"])
def test_a_model_that_heeds_lambda_is_fitted_again_and_that_is_a_look(ready, name):
    before = opened(ready, name).metrics("test")
    ready.set({"lambda": 0.5}).run("dvc repro && testonce check")
    assert ready.metrics("test")["rmse"] != before["rmse"]
    assert (ready.metrics("test")["looks"], reads()) == (2, 2)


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
