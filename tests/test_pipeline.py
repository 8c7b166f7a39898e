"""This repository's own pipeline, under real DVC."""

import ast
import json
import re
import shutil
from functools import cache

import pytest

from testonce.base import code, lockfile, paths, stamps
from testonce.base.params import read_yaml
from testonce.guard import fingerprint
from tests.support import ROOT, UP_TO_EVALUATE, reads

STAGES = read_yaml(ROOT / paths.PIPELINE, "dvc.yaml")["stages"]
SEALED = {"status": "sealed", "looks": None}
DIGESTS = {
    paths.TABLE: stamps.CODE["fetch"],
    paths.TRAIN: stamps.CODE["split"],
    paths.SCALER: stamps.CODE["fit_scaler"],
    paths.FINGERPRINT: fingerprint.CODE,
}


def ran(output):
    return re.findall(r"Running stage '(\w+)'", output)


def test_the_committed_run_is_current_and_sealed(clone):
    assert list(STAGES) == [*UP_TO_EVALUATE, "test_once"]
    assert clone.metrics("test") == SEALED and not clone.receipts()
    locked = lockfile.locked_stages(clone.path)
    source = [
        each
        for stage in locked.values()
        for each in stage["deps"]
        if each["path"].startswith(("stages", "testonce", "custom"))
    ]
    assert [each["path"] for each in source if not lockfile.matches(clone.path, each)] == [], (
        "run `make refresh`"
    )
    committed = clone.metrics("validation")
    assert "ok" in clone.run("dvc metrics diff && testonce check")
    assert clone.stages().metrics("validation") == pytest.approx(committed)


def test_experiments_leave_the_test_set_sealed_and_repro_scores_it_once(clone):
    clone.run("dvc exp run -S lambda=1e-4")
    assert re.search(
        r"validation.json +rmse +0\.7\d+ +0\.7\d+ +-0\.00", clone.run("dvc metrics diff")
    )
    clone.run("git checkout -q . && dvc exp run --temp -n aside -S lambda=0.1")
    assert (clone.metrics("test"), reads()) == (SEALED, 0)

    assert "test RMSE 0.7" in clone.run("dvc repro")
    scored = clone.metrics("test")
    assert (scored["status"], scored["looks"], reads()) == ("scored", 1, 1)
    assert ran(clone.run("dvc repro")) == []
    assert "up to date" in clone.run("dvc status")
    refusal = clone.run("dvc repro -f test_once", ok=False)
    assert "already consumed" in refusal and "by Tester" in refusal
    assert (clone.metrics("test"), reads()) == (scored, 1)

    clone.run("dvc exp run --queue -n queued -S lambda=1e-4,1e-3 && dvc exp run --run-all")
    for name, strength in (("aside", 0.1), ("queued-2", 1e-3)):
        clone.run(f"dvc exp apply {name}")
        assert (clone.params.lambda_, clone.metrics("test"), reads()) == (strength, SEALED, 1)
    assert ran(clone.run("dvc repro")) == ["test_once"]
    assert (clone.metrics("test")["looks"], reads(), len(clone.receipts())) == (2, 2, 2)


def test_runs_from_scratch_are_identical_and_changes_rerun_only_what_they_must(clone, tmp_path):
    twin = clone.copy(tmp_path / "twin")
    for each in (clone, twin):
        assert ran(each.run("dvc repro")) == list(STAGES)
    assert (clone / paths.LOCK).read_bytes() == (twin / paths.LOCK).read_bytes()  # it has every md5

    assert ran(clone.set({"lambda": 0.5}).run("dvc repro")) == ["train", "evaluate", "test_once"]
    for module, stages in {
        "selection/plans": ["evaluate"],
        "scoring/intervals": ["train", "evaluate", "test_once"],
        "features/design": list(STAGES)[2:],
        "split/ids": list(STAGES)[1:],
        "table/labels": list(STAGES),
    }.items():
        assert ran(clone.run(f"echo '# A comment.' >> testonce/{module}.py && dvc repro")) == stages
    clone.run("dvc plots show --json > plots.json")
    assert "Residuals" in (clone / "plots.json").read_text()


@cache
def imports_in(path):
    return [
        node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
    ]


def imported(path, seen):
    for node in imports_in(path):
        names = [f"{node.module}.{each.name}" for each in node.names] + [node.module]
        for name in names:
            file = ROOT / f"{name.replace('.', '/')}.py"
            if name.startswith("testonce") and file.exists() and file not in seen:
                seen.add(file)
                imported(file, seen)
    return seen


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_all_the_code_that_it_imports(stage):
    deps = [ROOT / each for each in STAGES[stage]["deps"]]
    for path, digested in DIGESTS.items():
        deps += code.sources(*digested) * (ROOT / path in deps)
    used = imported(ROOT / f"stages/{stage}.py", set())
    assert len(used) > 5
    assert [each for each in used if not any(map(each.is_relative_to, deps))] == []
    assert (paths.TEST.as_posix() in STAGES[stage]["deps"]) == (stage == "test_once")


def test_imports_point_one_way():
    layers = [
        "base",
        "table",
        "split",
        "features",
        "models",
        "scoring",
        "selection",
        "guard",
        "report",
        "cli",
    ]
    for at, layer in enumerate(layers):
        for file in (ROOT / "testonce" / layer).glob("*.py"):
            assert {each.parent.name for each in imported(file, set())} <= set(layers[: at + 1]), (
                file
            )


def test_a_linear_run_imports_no_heavy_library(ready):
    for stage in STAGES:
        modules = ready.run(f"python -X importtime -m stages.{stage}")
        assert not re.findall(
            r"\| +(torch|sklearn|pandas|scipy|matplotlib)$", modules, re.MULTILINE
        ), stage


@pytest.mark.parametrize(("kind", "other"), [("boosting", "torch._C"), ("mlp", "sklearn")])
def test_a_heavy_library_is_imported_only_to_train_its_model(ready, kind, other):
    ready.set({"model.kind": kind, "train.epochs": 2})
    assert other not in ready.run("python -X importtime -m stages.train")
    modules = ready.run("python -X importtime -m stages.evaluate")
    assert "numpy" in modules and not re.search(r"torch\._C|sklearn", modules)


def test_opening_a_scikit_learn_model_spares_pandas_but_leaves_it_usable(ready):
    ready.set({"model.kind": "custom", "model.settings.n_estimators": 2}).stages("train")
    assert "pandas.core" not in ready.run("python -X importtime -m stages.evaluate")
    script = "import testonce as t; print(t.load_model().predict(t.load_rows('train')).dtype)"
    assert ready.run(f'python -c "{script}"') == "float64\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dvc exp run -S lambda=abc", 'lambda is "abc", but must be a number'),
        ("dvc exp run -S lambda=-1", "lambda is -1"),
        ("dvc repro && echo 'lamda: 1' >> params.yaml && dvc repro", 'did you mean "lambda"'),
        ("dvc exp run -S data.target=price", '"price", but rows.csv has no such column'),
        (": > data/rows.csv && dvc repro", "rows.csv: it is empty"),
    ],
)
def test_bad_input_gets_a_message(ready, line, message):
    assert message in ready.run(line, ok=False)


def test_a_full_disk_or_an_interrupt_in_any_stage_loses_nothing(ready, tmp_path):
    expected = ready.copy(tmp_path / "twin").stages("test_once").metrics("test")
    before = {
        path: path.read_bytes()
        for folder in ("data", "models", "metrics")
        for path in (ready / folder).glob("*.*")
    }
    # Ctrl-C, as the first output is about to take its place.
    interrupted = (
        "import os, runpy; os.replace = lambda *_: os.kill(os.getpid(), 2); runpy.run_module"
    )
    for stage in STAGES:
        full = ready.run(f"ulimit -f 0; python -m stages.{stage}", ok=False)
        assert "error:" in full
        assert "interrupted" in ready.run(
            f"python -c \"{interrupted}('stages.{stage}', run_name='__main__')\"", ok=False
        )
    assert before == {path: path.read_bytes() for path in before}
    assert not list(ready.path.rglob("*.partial"))
    shutil.rmtree(ready / "plots/train")
    ready.run("dvc repro")
    assert json.loads((ready / paths.TEST_METRICS).read_text()) == expected


def test_a_closed_pipe_is_no_traceback(ready):
    assert ready.run("python -m stages.evaluate | true", ok=False) == ""
    assert ready.run("testonce predict data/rows.csv | true") == ""
