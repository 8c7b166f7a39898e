"""The examples and the README, through the real pipeline. The figures are from Qiu, chapter 2."""

import re

import pytest

import testonce
from benchmarks.tables import CALIFORNIA
from tests.support import ROOT, Project


def example(name, tmp_path):
    output = Project(tmp_path).run(f"{ROOT}/examples/{name}.sh project")
    return Project(tmp_path / "project"), output


def losses(project, *parts):
    return [project.metrics(part)["loss"] for part in parts]


def test_california(tmp_path):
    import pandas as pd

    project, _ = example("california", tmp_path)
    assert losses(project, "train", "test") == pytest.approx([0.2631, 0.2584], abs=5e-5)
    expected = {
        "Latitude": -0.8974,
        "Longitude": -0.8688,
        "AveRooms": -0.2692,
        "AveOccup": -0.0406,
        "Population": -0.005,
    }
    expected |= {"HouseAge": 0.1162, "AveBedrms": 0.3079, "MedInc": 0.8284, "bias": 2.0765}
    assert list(project.coefficients()) == list(expected)
    assert project.coefficients() == pytest.approx(expected, abs=2e-4)
    row = pd.read_parquet(CALIFORNIA.path)[6081:6082]
    assert testonce.load_model(project.path).predict(row).item() == pytest.approx(1.947, abs=5e-4)


def test_line(tmp_path):
    project, _ = example("line", tmp_path)
    assert project.coefficients() == pytest.approx({"x": 1.1314, "bias": 0.4785}, abs=5e-5)
    assert losses(project, "train", "test") == pytest.approx([1.5824, 1.7430], abs=5e-5)


def test_sine(tmp_path):
    project, output = example("sine", tmp_path)
    ranked = [int(each) for each in re.findall(r"^\d\*? +(\d) ", output, re.MULTILINE)]
    assert (
        ranked[0] == project.params.features.degree in (3, 4, 5)
        and ranked[-1] == 8
        and ranked.index(0) > 5
    )
    cases = [
        (0, 0, 0.2008, 0.3978, "underfitting"),
        (1, 0, 0.0817, 0.1260, "healthy"),
        (3, 0, 0.0075, 0.0442, None),
        (8, 0, 0.0015, 7.285, "overfitting"),
        (8, 1e-4, 0.0078, 0.3075, None),
    ]
    for degree, strength, train, validation, verdict in cases:
        project.set({"features.degree": degree, "lambda": strength}).stages()
        assert losses(project, "train", "validation") == pytest.approx(
            [train, validation], abs=6e-5, rel=2e-4
        )
        assert verdict in (None, project.evaluation.diagnosis.verdict)


def test_digits(tmp_path):
    project, _ = example("digits", tmp_path)
    assert project.metrics("test")["accuracy"] > 0.95
    assert "Confusion matrix" in (project / "report.html").read_text()


def test_the_readmes_commands(tmp_path):
    readme = (ROOT / "README.md").read_text()
    make, tour = re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)
    assert re.findall(r"^make (\w+)", make, re.MULTILINE) == ["repro", "test"]
    assert "dvc repro" in Project(ROOT).run("make --dry-run repro")
    (tmp_path / "clone").mkdir()
    assert "### Better than `main`" in Project(tmp_path / "clone").run(tour)
    line, *shown = re.search(r"```console\n\$ (.*?)```", readme, re.DOTALL)[1].splitlines()
    refusal = Project(tmp_path / "demo").run(line.replace("-f", "-f -s"), ok=False)
    assert all(each.split(", on 2")[0] in refusal for each in shown)
