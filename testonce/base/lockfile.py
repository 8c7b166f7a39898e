"""What dvc.yaml and dvc.lock say, read in far less time than DVC takes to start."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from testonce.base import paths
from testonce.base.params import read_yaml

STAGES = ("fetch", "split", "fit_scaler", "train", "evaluate", "test_once")


def up_to(last: str) -> tuple[str, ...]:
    return STAGES[: STAGES.index(last) + 1]


def declared_outputs(stage: Mapping[str, Any]) -> list[str]:
    """Of a stage in dvc.yaml, where an output is a path, or a path with its options."""
    entries = [each for kind in ("outs", "metrics", "plots") for each in stage.get(kind, [])]
    return [each if isinstance(each, str) else next(iter(each)) for each in entries]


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


def is_locked_with(
    locked: Mapping[str, Any], stages: Sequence[str], params: Mapping[str, Any]
) -> bool:
    """Whether these stages last ran on these params, each on the outputs of those before it."""
    if not set(stages) <= set(locked):
        return False
    made = _listed(locked, stages, "outs")
    for stage in stages:
        for key, value in locked[stage].get("params", {}).get(paths.PARAMS.name, {}).items():
            section, _, name = key.rpartition(".")
            if (params.get(section, {}) if section else params).get(name) != value:
                return False
        if any(
            made.get(path, each).get("md5") != each.get("md5")
            for path, each in _listed(locked, [stage], "deps").items()
        ):
            return False
    return True


def ran_as_set(project: Path, stages: Sequence[str], outputs: Sequence[Path]) -> bool:
    """Whether these stages ran on today's params, table and code, and left these outputs on disk.

    Unlike `dvc status`, it never opens the test part.
    """
    locked = locked_stages(project)
    if not is_locked_with(locked, stages, read_yaml(project / paths.PARAMS, paths.PARAMS)):
        return False
    made, used = _listed(locked, stages, "outs"), _listed(locked, stages, "deps")
    if not all(
        path.as_posix() in made and matches(project, made[path.as_posix()]) for path in outputs
    ):
        return False
    since = min((project / path).stat().st_mtime for path in outputs)
    sources = (each for path, each in used.items() if path not in made and "://" not in path)
    return all(_is_old(project, each, since) or matches(project, each) for each in sources)


def cached(project: Path, locked: Mapping[str, Any], path: Path) -> bytes:
    """That run's output, which must lie whole in the cache's usual place."""
    wanted = _listed(locked, list(locked), "outs").get(path.as_posix(), {}).get("md5", "")
    file = project / paths.CACHE / wanted[:2] / wanted[2:]
    if not (file.is_file() and md5(file) == wanted):
        raise FileNotFoundError(file)
    return file.read_bytes()


def _listed(locked: Mapping[str, Any], stages: Sequence[str], kind: str) -> dict[str, Any]:
    return {each["path"]: each for stage in stages for each in locked[stage].get(kind, [])}


def _is_old(project: Path, entry: Mapping[str, Any], since: float) -> bool:
    """A table that takes seconds to hash is trusted by its size and its time."""
    path = project / entry["path"]
    return (
        path.is_file()
        and path.stat().st_size == entry.get("size", 0) > 100 << 20
        and path.stat().st_mtime < since
    )
