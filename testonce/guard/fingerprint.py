"""What a model is known by, in few enough numbers for git and with no row's data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from testonce.base import code, files, paths, stamps
from testonce.base.params import Params
from testonce.features.fitted import Features
from testonce.models import version
from testonce.models.stored import Model
from testonce.table import store

# Of the target's spread, or of a probability: far above what rounding on another processor does to
# an exact solution, and far below what would move a score.
TOLERANCE = 1e-6
CODE = (*stamps.CODE["fit_scaler"], "models", "scoring", "guard/fingerprint.py")


class Fingerprint(Struct, frozen=True):
    probe: list[float]  # predictions on the probe's rows
    tolerance: float
    rows: str  # digest of the rows that it was built from
    code: str  # digest of the code that built it
    settings: str  # digest of the settings that it heeded
    recipe: str | UnsetType = UNSET  # of a custom estimator: a digest of it before the fit
    format: Literal[1] = 1

    def predicts_like(self, other: "Fingerprint") -> bool:
        return len(self.probe) == len(other.probe) and all(
            abs(mine - theirs) <= self.tolerance
            for mine, theirs in zip(self.probe, other.probe, strict=True)
        )

    def same_model(self, other: "Fingerprint") -> bool:
        """A net that is built again on another processor drifts, but is still the same model."""
        return self.predicts_like(other) or (self.rows, self.code) == (other.rows, other.code)


def probe(model: Model) -> list[float]:
    """One number a row: the prediction, or a fixed mix of the classes' probabilities."""
    [rows] = store.read(paths.PROBE)
    predicted = model.estimator.predict(rows)
    return (np.linspace(1, 0, len(predicted)) @ predicted).tolist()


def take(model: Model, params: Params) -> Fingerprint:
    recipe = getattr(model.estimator, "recipe", "") or UNSET
    return Fingerprint(
        probe(model),
        TOLERANCE * model.features.target.spread,
        store.note(paths.PROBE),
        code.digest(_sources(params)),
        _settings(params, recipe),
        recipe,
    )


def _settings(params: Params, recipe: str | UnsetType) -> str:
    return version.digest(version.model_settings(params, estimator=bool(recipe)))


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
    if found.settings != _settings(params, found.recipe):
        raise stamps.stale(paths.MODEL, "train")
    return found
