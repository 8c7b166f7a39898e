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
    return not any(edited_params(locked[stage], params) for stage in stages) and all(
        made.get(each["path"], each).get("md5") == each.get("md5")
        for stage in stages
        for each in locked[stage].get("deps", [])
    )


def edited_params(stage: Mapping[str, Any], params: Mapping[str, Any]) -> set[str]:
    """Those of a stage in the lock file that have another value now."""

    def today(key: str) -> Any:
        section, _, name = key.rpartition(".")
        return (params.get(section, {}) if section else params).get(name)

    used = stage.get("params", {}).get(paths.PARAMS.name, {})
    return {key for key, value in used.items() if today(key) != value}


def has_outputs(
    project: Path, locked: Mapping[str, Any], stages: Sequence[str], outputs: Sequence[Path]
) -> bool:
    """Whether these lie on disk as those stages left them."""
    made = _listed(locked, stages, "outs")
    return all(
        path.as_posix() in made and matches(project, made[path.as_posix()]) for path in outputs
    )


def ran_as_set(project: Path, stages: Sequence[str], outputs: Sequence[Path]) -> bool:
    """Whether these stages ran on today's params, table and code, and left these outputs on disk.

    Unlike `dvc status`, it never opens the test part.
    """
    locked = locked_stages(project)
    if not is_locked_with(locked, stages, read_yaml(project / paths.PARAMS, paths.PARAMS)):
        return False
    if not has_outputs(project, locked, stages, outputs):
        return False
    made, used = _listed(locked, stages, "outs"), _listed(locked, stages, "deps")
    since = min((project / path).stat().st_mtime for path in outputs)
    sources = (each for path, each in used.items() if path not in made and "://" not in path)
    return all(_is_old(project, each, since) or matches(project, each) for each in sources)


def cached(project: Path, locked: Mapping[str, Any], path: Path) -> bytes:
    """That run's output, which must lie whole in the cache's usual place."""
    entry = _listed(locked, list(locked), "outs").get(path.as_posix(), {})
    return _from_cache(project, entry.get("md5", ""))


def cached_outputs(project: Path, entries: Sequence[Mapping[str, Any]]) -> dict[Path, bytes]:
    """The same for every file of these outputs, some of which may be folders."""
    wanted: dict[Path, str] = {}
    for entry in entries:
        path, digest = Path(entry["path"]), entry.get("md5", "")
        if digest.endswith(".dir"):
            inside = json.loads(_from_cache(project, digest))
            wanted |= {path / each["relpath"]: each["md5"] for each in inside}
        else:
            wanted[path] = digest
    return {path: _from_cache(project, digest) for path, digest in wanted.items()}


def _from_cache(project: Path, digest: str) -> bytes:
    file = project / paths.CACHE / digest[:2] / digest[2:]
    if not (file.is_file() and md5(file) == digest.removesuffix(".dir")):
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
