"""The two sides of a comparison: the workspace, and a commit. The workspace is only ever read."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from testonce.base import files, lockfile, paths
from testonce.base import params as settings
from testonce.base.errors import UserError
from testonce.base.git import GitError, ask, git
from testonce.base.params import Params
from testonce.base.words import quote
from testonce.report.recovery import Read, from_outputs, reader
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
_STAGES = lockfile.up_to("evaluate")
_VERIFY = ("rev-parse", "--verify", "--quiet", "--end-of-options")
_NEWEST_FIRST = ("for-each-ref", "--sort=-creatordate", "--format=%(objectname) %(refname)")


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
    if lockfile.ran_as_set(project, _STAGES, _OUTPUTS):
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
            if commit := ask(project, *_VERIFY, f"{spelled}^{{commit}}"):
                return commit[:8] if each.startswith("HEAD") else each, commit
        for line in ask(project, *_NEWEST_FIRST, "refs/exps").splitlines():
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
        locked = lock.get("stages", {})
        if not lockfile.is_locked_with(locked, _STAGES, tree):
            raise UserError("its params were changed after its last run")
        if isinstance(new.detail, Detail):
            use = partial(detail_of, read)
            detail = from_outputs(project, commit, locked, params.data.source, use)
    except UserError as error:
        detail = f"the base's are not to be had: {error.message.splitlines()[0].rstrip('.')}"
    return Side(name, params, metrics, detail)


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
