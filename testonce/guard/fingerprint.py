"""What a model is known by, in few enough numbers for git and with no row's data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from testonce.base import code, files, paths, stamps
from testonce.base.params import Params
from testonce.features.fitted import Features
from testonce.models import version
from testonce.models.custom import Custom
from testonce.models.stored import Model
from testonce.scoring import probe
from testonce.table import store

# Of the target's spread, or of a probability: far above what rounding on another processor does to
# an exact solution, and far below what would move a score.
TOLERANCE = 1e-6
LOOSER = 1000  # times that, between the rows: there collinear columns magnify rounding
CODE = (*stamps.CODE["fit_scaler"], "models", "scoring", "guard/fingerprint.py")


class Fingerprint(Struct, frozen=True):
    probe: list[float]  # predictions on the probe's rows
    tolerance: float
    rows: str  # digest of the rows that it was built from
    code: str  # digest of the code that built it
    settings: str  # digest of the settings that it heeded
    between: list[float] | UnsetType = UNSET  # sums of predictions on blends of the probe's rows
    ignores_lambda: bool | UnsetType = UNSET  # and the train section: a custom estimator
    format: Literal[1] = 1

    def predicts_like(self, other: "Fingerprint") -> bool:
        """Unpruned trees, say, all agree on the rows that they have learned, and only there."""
        return _close(self.probe, other.probe, self.tolerance) and (
            not (self.between and other.between)
            or _close(self.between, other.between, LOOSER * self.tolerance)
        )

    def same_model(self, other: "Fingerprint") -> bool:
        """A net that is built again on another processor drifts, but is still the same model."""
        return self.predicts_like(other) or (self.rows, self.code) == (other.rows, other.code)


def _close(mine: list[float], theirs: list[float], tolerance: float) -> bool:
    return len(mine) == len(theirs) and np.allclose(mine, theirs, 0, tolerance)


def probed(model: Model, like: Fingerprint) -> Fingerprint:
    """`like`, with this model's predictions."""
    [rows] = store.read(paths.PROBE)
    return replace(like, probe=probe.on(model, rows).tolist(), between=probe.between(model, rows))


def take(model: Model, params: Params) -> Fingerprint:
    tolerance, rows = TOLERANCE * model.features.target.spread, store.note(paths.PROBE)
    found = probed(model, Fingerprint([], tolerance, rows, code.digest(_sources(params)), ""))
    if isinstance(model.estimator, Custom) and model.estimator.ignores_lambda():
        found = replace(found, ignores_lambda=True)
    return replace(found, settings=_settings(found, params))


def _settings(found: Fingerprint, params: Params) -> str:
    return version.digest(version.model_settings(params, bool(found.ignores_lambda)))


def _sources(params: Params) -> Iterator[Path]:
    """Later stages depend on these through the fingerprint, which keeps dvc.lock short."""
    yield from code.sources(*CODE)
    yield from (Path("stages/fit_scaler.py"), Path("stages/train.py"))
    if params.model.kind == "custom":
        own = Path(params.model.code)
        yield from sorted(own.rglob("*")) if own.is_dir() else [own]


def write(fingerprint: Fingerprint) -> None:
    """In a list: DVC caches a run only if its files in git are metrics, and it shows no list."""
    files.write_json(paths.FINGERPRINT, [fingerprint], indent=0)


def read(project: Path = Path()) -> Fingerprint:
    return decoded(files.built(project / paths.FINGERPRINT).read_bytes())


def decoded(content: bytes) -> Fingerprint:
    return files.from_json(content, tuple[Fingerprint], paths.FINGERPRINT)[0]


def require_current(model: Model, params: Params) -> Fingerprint:
    """Run alone, a stage may find the model of another branch, or of params since edited."""
    return current(model.features, params)


def current(features: Features, params: Params) -> Fingerprint:
    found = read()
    features.stamp.require_current(paths.MODEL, params)
    if found.settings != _settings(found, params):
        raise stamps.stale(paths.MODEL, "train")
    return found
