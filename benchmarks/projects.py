"""A testonce project and the peer's, on the same table, with the same few moves."""

import json
import shlex
import shutil
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import testonce
from benchmarks.tables import CALIFORNIA, ROOT, Table
from benchmarks.timing import Cost, command
from testonce.base import editing, paths
from testonce.cli.template import LINKED_CACHE


class Project:
    validation: Path

    def __init__(self, scratch: Path, table: Table) -> None:
        self.folder, self.table = Path(mkdtemp(dir=scratch)), table
        self._strengths = (0.01 + step / 1e4 for step in count(1))  # never one that DVC has cached
        self._seeds = count(1)

    def make(self) -> Cost:
        self.remove()
        self.folder.mkdir()
        cost = self._make()
        (self.folder / ".git/made").touch()
        return cost

    def _make(self) -> Cost:
        raise NotImplementedError

    def run(self, line: str) -> Cost:
        return command(self.folder, line)

    def set(self, settings: dict[str, Any]) -> None:
        path = self.folder / "params.yaml"
        path.write_text(editing.edited(path.read_text(), settings))

    def cold(self) -> Cost:
        """With no output, run cache or receipt left from before. The source stays in the cache."""
        kept = "-e .dvc/cache -e .dvc/tmp -e '*.csv' -e '*.parquet' -e __pycache__"
        self.run(f"git reset -q --hard && git clean -fdxq {kept}")
        self.run(
            "git for-each-ref --format='delete %(refname)' refs/testonce | git update-ref --stdin"
        )
        self.run("rm -rf .dvc/cache/runs && mkdir -p .dvc/cache")
        self.run("find .dvc/cache -type f -newer .git/made -delete")
        return self.run("dvc repro")

    def after_lambda(self) -> Cost:
        self.set({"lambda": round(next(self._strengths), 4)})
        return self.run("dvc repro")

    def after_seed(self) -> Cost:
        self.set({"seed": next(self._seeds)})
        return self.run("dvc repro")

    def experiment(self) -> Cost:
        return self.run(f"dvc exp run -S lambda={next(self._strengths):.4f}")

    def loss(self) -> float:
        return float(json.loads((self.folder / self.validation).read_text())["loss"])

    def remove(self) -> None:
        shutil.rmtree(self.folder)


class Ours(Project):
    validation = paths.VALIDATION_METRICS

    def _make(self) -> Cost:
        table = self.table
        data = f"--data {shlex.quote(str(table.path))} --target {table.target} --task {table.task}"
        return self.run(f"testonce init . {data * (table != CALIFORNIA)}")


class Checkout(Project):
    """This repository's own pipeline, which also depends on the library's code."""

    validation = paths.VALIDATION_METRICS

    def _make(self) -> Cost:
        listed = "git ls-files -z --cached --others --exclude-standard ':!metrics' ':!dvc.lock'"
        command(ROOT, f"{listed} | tar -c --null -T - | tar -x -C {shlex.quote(str(self.folder))}")
        return self.run("git init -q && git add -A && git commit -qm start")


class Peer(Project):
    validation = Path("validation.json")

    def __init__(self, scratch: Path, table: Table, engine: str = "pandas") -> None:
        super().__init__(scratch, table)
        self.engine = engine

    def _make(self) -> Cost:
        table = self.table
        shutil.copytree(ROOT / "benchmarks/peer", self.folder, dirs_exist_ok=True)
        # Under its real name, DVC would take it for a pipeline of this repository.
        (self.folder / "pipeline.yaml").rename(self.folder / "dvc.yaml")
        settings = {
            "source": table.path.name,
            "engine": self.engine,
            "target": table.target,
            "task": table.task,
        }
        settings |= {"seed": "0", "lambda": "0.01", "kind": "linear", "method": "holdout"}
        (self.folder / "params.yaml").write_text(
            "".join(f"{key}: {value}\n" for key, value in settings.items())
        )
        (self.folder / ".gitignore").write_text("*.arrow\n*.joblib\n" + table.path.name + "\n")
        config = ((ROOT / ".dvc/config").read_bytes() + LINKED_CACHE).decode()
        return self.run(
            f"git init -q && DVC_NO_ANALYTICS=1 dvc init -q && echo '{config}' > .dvc/config && "
            f"cp {shlex.quote(str(table.path))} ."
            f" && dvc add -q {table.path.name} && git add -A && git commit -qm start"
        )

    def loss_on_rows_of(self, ours: Project) -> float:
        """The peer's answer when it is given the very same parts and lambda."""
        self.run("dvc unprotect train.arrow validation.arrow scaler.joblib model.joblib")
        for part in ("train", "validation"):
            testonce.load_rows(part, ours.folder).to_feather(self.folder / f"{part}.arrow")
        self.run("for step in fit_scaler train evaluate; do python steps.py $step || exit; done")
        return self.loss()
