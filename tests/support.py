"""Projects to test on: real ones with git and DVC, and quick ones that run in this process."""

import contextlib
import gc
import importlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from testonce.base import editing, files, params, paths
from testonce.features.fitted import Features
from testonce.models import stored
from testonce.selection.record import Evaluation
from testonce.split.record import Audit, Parts
from testonce.table import store

ROOT = Path(__file__).resolve().parents[1]
UP_TO_EVALUATE = ("fetch", "split", "fit_scaler", "train", "evaluate")


class Project:
    def __init__(self, path):
        self.path = Path(path)

    def __truediv__(self, name):
        return self.path / name

    def run(self, line, ok=True, **env):
        """A shell line's output. It must succeed, or with ok=False fail without a traceback."""
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", line],
            cwd=self.path,
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert ok is None or (done.returncode == 0) == ok, f"{line}\n{done.stdout}"
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def commit(self):
        self.run("git add -A && git commit -q --allow-empty -m step")
        return self

    def copy(self, to):
        shutil.copytree(self.path, to, symlinks=True)
        return type(self)(to)

    def clone(self, to, options=""):
        self.run(f"git clone -q {options} {self.path.as_uri()} {to}")
        return Project(to)

    def set(self, settings):
        text = (self / paths.PARAMS).read_text()
        (self / paths.PARAMS).write_text(editing.edited(text, settings))
        return self

    def metrics(self, part):
        return json.loads((self / f"metrics/{part}.json").read_text())

    def receipts(self):
        return sorted((self / paths.RECEIPTS).glob("*.json"))

    def coefficients(self):
        rows = json.loads((self / paths.COEFFICIENTS).read_text())
        return {each["feature"]: each["coefficient"] for each in rows}

    def stages(self, *names):
        """Run stages in this process, without DVC."""
        with contextlib.chdir(self.path):
            for name in names or UP_TO_EVALUATE:
                module = importlib.import_module(f"stages.{name}")
                gc.enable()
                module.main(params.load())
        return self

    @property
    def params(self):
        return params.load(self.path)

    @property
    def model(self):
        return stored.load(self / paths.MODEL, self.params)

    @property
    def features(self):
        return files.read_json(self / paths.SCALER, Features)

    @property
    def evaluation(self):
        return files.read_json(self / paths.EVALUATION, Evaluation)

    @property
    def parts(self):
        return files.read_json(self / paths.SPLIT, Parts)

    @property
    def findings(self):
        found = self.parts.findings + files.read_json(self / paths.AUDIT, Audit).findings
        found += self.evaluation.findings if (self / paths.EVALUATION).exists() else []
        return {each.code: each.message for each in found}

    def rows(self, part):
        return store.read(self / f"data/{part}.rows")


def scratch(folder, table, settings=None, name="table.csv"):
    """A project for `Project.stages`. The table is a frame, text or bytes, and its target is y."""
    folder.mkdir(parents=True, exist_ok=True)
    chosen = {"data.source": name, "data.target": "y", "data.unit": None, "split.method": "random"}
    if isinstance(table, pd.DataFrame):
        chosen["data.task"] = (
            "regression" if table.get("y", pd.Series([0.0])).dtype == float else "classification"
        )
        if "part" in table:
            chosen |= {"split.method": "column", "split.column": "part"}
        table = table.to_csv(index=False)
    (folder / name).write_bytes(table if isinstance(table, bytes) else table.encode())
    (folder / paths.PIPELINE).touch()
    shutil.copy(ROOT / paths.PARAMS, folder)
    return Project(folder).set(chosen | (settings or {}))


def table(rows=300, classes=0, messy=False, parts=False, seed=0):
    """Three numbers that explain y; with `messy` also gaps, categories and a date."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        random.normal([0, 50, -3], [1, 10, 0.1], (rows, 3)).round(4), columns=list("abc")
    )
    y = frame.a + (frame.b - 50) / 20 + frame.a * (frame.c + 3) * 5 + random.normal(0, 0.5, rows)
    if messy:
        frame["colour"] = random.choice(
            ["red", "green", "blue", None], rows, p=[0.5, 0.3, 0.15, 0.05]
        )
        frame["born"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(
            random.integers(0, 900, rows), "D"
        )
        frame.loc[random.random(rows) < 0.1, "b"] = np.nan
        y += frame.colour == "green"
    labels = [f"class {at}" for at in range(classes)]
    frame["y"] = (
        pd.qcut(y, np.linspace(0, 1, classes + 1) ** 0.8, labels).astype(str)
        if classes
        else y.round(4)
    )
    if parts:
        frame["part"] = np.resize(["train", "train", "train", "validation", "test"], rows)
    return frame


def reads():
    """How many processes have opened the test rows during this test."""
    log = Path(os.environ["SPY_LOG"])
    return len(set(log.read_text().split())) if log.exists() else 0
