"""The table, its parts and the scaler say which code and params made them.

So in dvc.yaml an input stands for those, and a stage that runs alone can tell a stale input.
"""

import hashlib
from operator import attrgetter
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from testonce.base import code
from testonce.base.errors import UserError
from testonce.base.params import Params

Stage = Literal["fetch", "split", "fit_scaler"]

CODE: dict[Stage, tuple[str, ...]] = {
    "fetch": ("base", "table"),
    "split": ("base", "table", "split"),
    "fit_scaler": ("base", "table", "split", "features"),
}
# The source's place and layout count only through the rows that they give.
_TABLE = tuple(
    f"data.{key}" for key in ("target", "task", "drop", "categorical", "missing", "exact_text")
)
SETTINGS: dict[Stage, tuple[str, ...]] = {
    "fetch": _TABLE,
    "split": (*_TABLE, "split"),
    "fit_scaler": (*_TABLE, "split", "data.keep", "features.scaler", "features.max_categories"),
}


class Stamp(Struct, frozen=True):
    stage: Stage = "fetch"
    code: str = ""
    settings: str = ""

    def require_current(self, path: Path, params: Params) -> None:
        """Else a result would stand beside params that did not give it, also in DVC's run cache."""
        if self.settings != _settings(self.stage, params):
            raise stale(path, self.stage)


NONE = Stamp()


def of(stage: Stage, params: Params) -> Stamp:
    return Stamp(stage, code.digest(code.sources(*CODE[stage])), _settings(stage, params))


def stale(path: Path, stage: str) -> UserError:
    return UserError(
        f"{path} was not made with today's params and rows.",
        f"run `dvc repro evaluate`; if DVC sees no change, `dvc repro -f {stage}` first.",
    )


def _settings(stage: Stage, params: Params) -> str:
    chosen = attrgetter(*SETTINGS[stage])(params)
    return hashlib.sha256(msgspec.json.encode(chosen)).hexdigest()[:16]
