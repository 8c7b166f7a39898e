import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import ROOT, Project, scratch, table

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """Nothing of the user's git or DVC settings, or of an experiment that runs these tests."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text(
        "[user]\nname = Tester\nemail = tester@localhost\n[init]\ndefaultBranch = main\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith(("DVC_", "GIT_", "PYTHONDONT"))
        ]:
            patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("DVC_SITE_CACHE_DIR", str(home / "dvc"))
        patch.setenv("DVC_GLOBAL_CONFIG_DIR", str(home))
        patch.setenv("PYTHONPATH", str(ROOT / "tests/spy"))
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def spy(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPY_LOG", str(tmp_path_factory.mktemp("spy") / "log"))


@pytest.fixture
def lab(tmp_path):
    """Makes scratch projects."""
    count = iter(range(10_000))
    return lambda *given, **named: scratch(tmp_path / f"lab{next(count)}", *given, **named)


@pytest.fixture
def clone(tmp_path):
    """What a fresh clone of this working tree holds, so that its own test set is never opened."""
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name)
    project = Project(tmp_path / "clone")
    project.run("git init -q")
    return project.commit()


@pytest.fixture(scope="session")
def _ready(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("ready")
    table().to_csv(folder / "rows.csv", index=False)
    Project(folder).run("testonce init project --data rows.csv --target y")
    # With the table in git, a clone or a worktree needs no DVC remote.
    project = Project(folder / "project")
    project.run("git rm -q data/rows.csv.dvc && git add -f data/rows.csv && dvc repro evaluate")
    return project.commit()


@pytest.fixture
def ready(_ready, tmp_path):
    """A small real project, run and committed up to evaluate: its test set is unopened."""
    return _ready.copy(tmp_path / "project")
