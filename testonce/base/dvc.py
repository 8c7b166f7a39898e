"""Runs DVC, and reads what its lock file says."""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from testonce.base import paths
from testonce.base.errors import UserError
from testonce.base.params import read_yaml


def dvc(folder: Path, *arguments: str) -> str:
    """With this Python, also for the stages, whether or not its environment is activated."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "dvc", *arguments],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise UserError(
            f"`dvc {arguments[0]}` failed: {done.stderr.strip().removeprefix('error: ')}"
        )
    return done.stdout


def locked_stages(project: Path) -> dict[str, Any]:
    lock = project / paths.LOCK
    return (read_yaml(lock, paths.LOCK) or {}).get("stages", {}) if lock.exists() else {}


def md5(path: Path) -> str:
    """As DVC 3 hashes a file or a folder."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    inside = (
        each for each in path.rglob("*") if each.is_file() and "__pycache__" not in each.parts
    )
    names = sorted(each.relative_to(path).as_posix() for each in inside)
    listing = json.dumps([{"md5": md5(path / name), "relpath": name} for name in names])
    return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + ".dir"


def matches(project: Path, entry: Mapping[str, Any]) -> bool:
    """Whether a dependency or an output in the lock file is what lies on disk."""
    path = project / entry["path"]
    return path.exists() and md5(path) == entry.get("md5")


def ran_as_set(
    project: Path, stages: Sequence[str], outputs: Sequence[Path], sources: bool = False
) -> bool:
    """Whether these stages ran in turn on today's params, and left these outputs on disk.

    With `sources`, also on today's table and code. It takes a tenth of the time of `dvc status`,
    and never opens the test part.
    """
    locked, params = locked_stages(project), read_yaml(project / paths.PARAMS, paths.PARAMS)
    if not set(stages) <= set(locked):
        return False
    entries = [locked[stage] for stage in stages]
    for entry in entries:
        for key, value in entry.get("params", {}).get(paths.PARAMS.name, {}).items():
            section, _, name = key.rpartition(".")
            if (params.get(section, {}) if section else params).get(name) != value:
                return False
    made = {each["path"]: each for entry in entries for each in entry.get("outs", [])}
    used = {
        (each["path"], each.get("md5")): each for entry in entries for each in entry.get("deps", [])
    }
    return all(
        digest == made[path].get("md5")
        if path in made
        else not sources or "://" in path or matches(project, each)
        for (path, digest), each in used.items()
    ) and all(
        path.as_posix() in made and matches(project, made[path.as_posix()]) for path in outputs
    )
