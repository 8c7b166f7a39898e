"""The files of a new project: those that this repository runs, which the wheel also carries."""

from pathlib import Path
from typing import Any

from testonce.base import editing, lockfile, paths, pin
from testonce.base.code import LIBRARY
from testonce.base.params import Params, flat, load, read_yaml

HOME = LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent
WORKFLOW = Path(".github/workflows/report.yml")
CONFUSION_TEMPLATE = Path("plots/confusion.vl.json")
DVC_CONFIG = Path(".dvc/config")
# Unless hardlink comes first, DVC copies a file into its cache before it links it.
LINKED_CACHE = b'[cache]\n    type = "hardlink,reflink,copy"\n'

# A folder that has one of these keeps its own.
OPTIONAL = (
    DVC_CONFIG,
    Path(".dvcignore"),
    *(Path(folder, ".gitignore") for folder in ("", ".dvc", "data", "models", "plots")),
)


def optional_files() -> dict[Path, bytes]:
    return {path: (HOME / path).read_bytes() for path in OPTIONAL}


def _copied() -> list[Path]:
    folders = (HOME / "stages", HOME / "custom")
    scripts = [each.relative_to(HOME) for folder in folders for each in sorted(folder.glob("*.py"))]
    return [*scripts, CONFUSION_TEMPLATE]


def reserved_names() -> list[Path]:
    """The project's own files, and its outputs: DVC deletes those before a stage runs."""
    stages = read_yaml(HOME / paths.PIPELINE, paths.PIPELINE)["stages"].values()
    outputs = [Path(each) for stage in stages for each in lockfile.declared_outputs(stage)]
    return [*_copied(), paths.PARAMS, paths.PIPELINE, paths.REQUIREMENTS, paths.LOCK, *outputs]


def project_files(settings: dict[str, Any], bundled: bool) -> dict[Path, bytes]:
    found = {path: (HOME / path).read_bytes() for path in _copied() + [paths.BUNDLED] * bundled}
    # In a clone, experiments may have changed the file.
    ours = flat(load(HOME))
    settings = {
        key: value for key, value in flat(Params()).items() if value != ours[key]
    } | settings
    found[paths.PARAMS] = editing.edited(
        (HOME / paths.PARAMS).read_text("utf-8"), settings
    ).encode()
    found[paths.PIPELINE] = _pipeline().encode()
    found[paths.REQUIREMENTS] = f"{pin.line()}\n".encode()
    return found


def _pipeline() -> str:
    """With the library installed, a stage depends on its pin instead of its code."""
    pipeline = editing.round_trip().load(HOME / paths.PIPELINE)
    for stage in pipeline["stages"].values():
        own = [each for each in stage["deps"] if not each.startswith("testonce/")]
        stage["deps"] = [*own, paths.REQUIREMENTS.name]
    return editing.dumped(pipeline)


def workflow(prefix: str) -> tuple[Path, bytes]:
    """Its path from the repository's top, for a project in the folder `prefix` of it."""
    found = editing.round_trip().load(HOME / WORKFLOW)
    job = found["jobs"]["report"]
    job["defaults"]["run"]["working-directory"] = prefix or "."
    job["env"]["INSTALL"] = f"--requirement {paths.REQUIREMENTS}"
    name = "".join(each if each.isalnum() else "-" for each in f"testonce/{prefix}").strip("-")
    found["name"] = name
    return WORKFLOW.with_stem(name), editing.dumped(found).encode()
