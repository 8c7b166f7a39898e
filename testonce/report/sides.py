"""The two sides of a comparison: the workspace, and a commit. The workspace is only ever read."""

import io
import json
import tarfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from testonce.base import dvc, editing, files, paths
from testonce.base import params as settings
from testonce.base.errors import UserError
from testonce.base.git import GitError, ask, git
from testonce.base.params import Params
from testonce.base.words import quote
from testonce.scoring import traces
from testonce.scoring.traces import Traced
from testonce.selection.record import Evaluation
from testonce.split.record import Audit, Finding, Parts

METRICS = {
    "validation": paths.VALIDATION_METRICS,
    "test": paths.TEST_METRICS,
    "train": paths.TRAIN_METRICS,
}
_OUTPUTS = (paths.EVALUATION, paths.AUDIT, paths.PREDICTIONS)
_STAGES = ("fetch", "split", "fit_scaler", "train", "evaluate")

Read = Callable[[Path], bytes]


class Detail(NamedTuple):
    """What only DVC holds."""

    evaluation: Evaluation
    findings: list[Finding]
    traced: Traced


class Side(NamedTuple):
    name: str
    params: Params
    metrics: dict[str, dict[str, Any]]  # by part
    detail: Detail | str  # or why there is none


def workspace(project: Path) -> Side:
    params, read = settings.load(project), reader(project)
    detail: Detail | str
    if dvc.ran_as_set(project, _STAGES, _OUTPUTS):
        detail = detail_of(read, read)
    elif "://" in params.data.source or (project / params.data.source).exists():
        detail = "`dvc repro evaluate` has not been run here on today's params, table and code"
    else:
        detail = "the data is not at hand here (it takes a DVC remote that can be reached)"
    return Side("workspace", params, _metrics(read), detail)


def resolve(project: Path, name: str | None) -> tuple[str, str]:
    """A name to show, and the commit. It may be that of an experiment."""
    tried = [name] if name else ["main", "master", "origin/main", "origin/master", "origin/HEAD"]
    for each in tried:
        for spelled in (each, f"origin/{each}"):
            if commit := ask(
                project,
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                f"{spelled}^{{commit}}",
            ):
                return commit[:8] if each.startswith("HEAD") else each, commit
        for line in ask(
            project,
            "for-each-ref",
            "--sort=-creatordate",
            "--format=%(objectname) %(refname)",
            "refs/exps",
        ).splitlines():
            if line.endswith(f"/{each}"):
                return each, line.split()[0]
    raise UserError(
        f"there is no branch, commit or experiment called {quote(tried[0])}.",
        "name the base; in a shallow clone, fetch it first.",
    )


def committed(project: Path, name: str, commit: str, new: Side) -> Side | None:
    """None if that commit has no metrics yet."""

    def read(path: Path) -> bytes:
        return git(project, "cat-file", "blob", f"{commit}:./{path.as_posix()}")

    metrics, params = _metrics(read), new.params
    if not metrics["validation"]:
        return None
    detail: Detail | str = "they were not looked for"
    try:
        tree, lock = (
            settings.read_yaml(read(path).decode(), path) for path in (paths.PARAMS, paths.LOCK)
        )
        params = settings.parse(tree)
        if not dvc.is_locked_with(lock.get("stages", {}), _STAGES, tree):
            raise UserError("its params were changed after its last run")
        if isinstance(new.detail, Detail):
            detail = _fetched(project, commit, read, params)
    except UserError as error:
        detail = f"the base's are not to be had: {error.message.splitlines()[0].rstrip('.')}"
    return Side(name, params, metrics, detail)


def reader(folder: Path) -> Read:
    return lambda path: (folder / path).read_bytes()


def _metrics(read: Read) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {part: {} for part in METRICS}
    for part, path in METRICS.items():
        with suppress(OSError, GitError, ValueError, TypeError):
            found[part] = dict(json.loads(read(path)))
    return found


def detail_of(from_git: Read, from_dvc: Read) -> Detail:
    evaluation = files.from_json(from_dvc(paths.EVALUATION), Evaluation, paths.EVALUATION)
    findings = [
        *files.from_json(from_dvc(paths.AUDIT), Audit, paths.AUDIT).findings,
        *files.from_json(from_git(paths.SPLIT), Parts, paths.SPLIT).findings,
        *evaluation.findings,
    ]
    return Detail(
        evaluation,
        findings,
        traces.read(from_dvc(paths.PREDICTIONS), evaluation.classes is not None),
    )


def _fetched(project: Path, commit: str, read: Read, params: Params) -> Detail:
    from dvc.api import DVCFileSystem

    stored = DVCFileSystem(str(project), rev=commit)
    # A remote fails in the words of its own storage library, and the answer is always to rebuild.
    with suppress(Exception):
        return detail_of(read, lambda path: stored.read_bytes(path.as_posix()))

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with tarfile.open(fileobj=io.BytesIO(git(project, "archive", commit))) as archive:
            archive.extractall(folder, filter="data")
        git(folder, "init", "--quiet")
        source = params.data.source
        if "://" not in source and not (folder / source).exists():
            text = editing.edited(
                read(paths.PARAMS).decode(),
                {"data.source": str(_source(project, folder, source, stored))},
            )
            files.write_bytes(folder / paths.PARAMS, text.encode())
        try:
            dvc.dvc(folder, "repro", "evaluate")
        except UserError as error:
            raise UserError(
                f"they are in no DVC cache or remote, and it could not be rebuilt: {error.message}"
            ) from None
        return detail_of(reader(folder), reader(folder))


def _source(project: Path, folder: Path, source: str, stored: Any) -> Path:
    """The base's table: the file at hand if it is still the same, else DVC's copy."""
    used = dvc.locked_stages(folder).get("fetch", {}).get("deps", [])
    if any(Path(each["path"]) == Path(source) and dvc.matches(project, each) for each in used):
        return (project / source).resolve()
    copy = folder / paths.TABLE.with_name(Path(source).name)
    try:
        stored.get_file(Path(source).as_posix(), str(copy))
    except Exception as error:
        raise UserError(
            "they are in no DVC cache or remote, and its data is not at hand"
        ) from error
    return copy
