"""Whether DVC had any reason to run test_once. It does not tell a stage that it was forced."""

from pathlib import Path
from typing import Any

from testonce.base import dvc, paths
from testonce.base.errors import UserError
from testonce.base.params import read_yaml

STAGE = "test_once"


def is_up_to_date() -> bool:
    """Whether dvc.lock names just what dvc.yaml does, and all of it matches the disk.

    In any doubt the answer is no, and the recorded score is restored. A looser test would
    refuse for ever after an edit to dvc.yaml.
    """
    try:
        stage, locked = (
            read_yaml(path, path)["stages"][STAGE] for path in (paths.PIPELINE, paths.LOCK)
        )
        outs = [*stage.get("outs", []), *stage.get("metrics", []), *stage.get("plots", [])]
        return bool(
            stage["cmd"] == locked["cmd"]
            and stage["params"] == [{paths.PARAMS.name: None}]
            and locked["params"] == {paths.PARAMS.name: read_yaml(paths.PARAMS, paths.PARAMS)}
            and _match(outs, locked["outs"])
            and _match(stage["deps"], locked["deps"])
        )
    except (OSError, KeyError, TypeError, UserError):
        return False


def _match(declared: list[Any], locked: list[dict[str, Any]]) -> bool:
    names = {each if isinstance(each, str) else next(iter(each)) for each in declared}
    return names == {each["path"] for each in locked} and all(
        dvc.matches(Path(), each) for each in locked
    )
