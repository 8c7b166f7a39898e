"""What dvc.lock tells test_once. DVC does not tell a stage why it is run."""

from pathlib import Path
from typing import Any

from testonce.base import lockfile, paths
from testonce.base.errors import UserError
from testonce.base.params import read_yaml

STAGE = "test_once"


class Lock:
    def __init__(self) -> None:
        self._stages = lockfile.locked_stages(Path())
        self._trained = [each for each in lockfile.up_to("train") if each in self._stages]
        self._params = read_yaml(paths.PARAMS, paths.PARAMS)

    def has_todays_model(self) -> bool:
        """As far as it knows: a stage that was run by hand leaves no entry."""
        return lockfile.is_locked_with(self._stages, self._trained, self._params)

    def knows_model_and_fingerprint(self) -> bool:
        """Whether the two on disk come from one run."""
        outputs = (paths.MODEL, paths.FINGERPRINT)
        return lockfile.has_outputs(Path(), self._stages, self._trained, outputs)

    def is_up_to_date(self) -> bool:
        """Whether dvc.lock names just what dvc.yaml does, and all of it matches the disk.

        In any doubt the answer is no, and the recorded score is restored. A looser test would
        refuse for ever after an edit to dvc.yaml.
        """
        try:
            stage = read_yaml(paths.PIPELINE, paths.PIPELINE)["stages"][STAGE]
            locked, name = self._stages[STAGE], paths.PARAMS.name
            # A project lists params.yaml among the dependencies, or the whole of it as params.
            none_or_all = [(None, None), ([{name: None}], {name: self._params})]
            return bool(
                stage["cmd"] == locked["cmd"]
                and (stage.get("params"), locked.get("params")) in none_or_all
                and _match(lockfile.declared_outputs(stage), locked["outs"])
                and _match(stage["deps"], locked["deps"])
            )
        except (OSError, KeyError, TypeError, UserError):
            return False


def _match(declared: list[str], locked: list[dict[str, Any]]) -> bool:
    same_paths = set(declared) == {each["path"] for each in locked}
    return same_paths and all(lockfile.matches(Path(), each) for each in locked)
