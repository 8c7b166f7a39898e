"""The params version: a digest of the settings that can change the model or its test rows."""

import hashlib
import json
from typing import Any

from testonce.base.params import Params, flat
from testonce.base.words import fold
from testonce.models.protocol import KINDS

_DATA = (
    "data.target",
    "data.task",
    "data.drop",
    "data.keep",
    "data.categorical",
    "data.missing",
    "data.exact_text",
)
_SHARES = ("split.test", "split.validation")
_SPLITS = {
    "stable": (*_SHARES, "split.seed", "split.key", "split.spread_copies"),
    "stratified": (*_SHARES, "split.seed"),
    "random": (*_SHARES, "split.seed"),
    "group": (*_SHARES, "split.seed", "split.column"),
    "time": (*_SHARES, "split.column"),
    "column": ("split.column",),
}
_COLUMN_NAMES = (
    "data.target",
    "data.drop",
    "data.keep",
    "data.categorical",
    "split.key",
    "split.column",
)
# A custom torch module heeds these, and an estimator does not. Only its fit tells which it is.
_OF_MODULES = (
    "lambda",
    "train.epochs",
    "train.batch_size",
    "train.learning_rate",
    "train.patience",
)


def model_settings(params: Params, ignores_lambda: bool = False) -> dict[str, Any]:
    """Those that the chosen model heeds."""
    heeded = KINDS[params.model.kind].settings(params)
    keys = ("lambda", "model.kind", "features.max_categories", *heeded)
    ignored = _OF_MODULES if ignores_lambda else ()
    return _picked(params, tuple(key for key in keys if key not in ignored))


def settings(params: Params) -> dict[str, Any]:
    """How a file is laid out is not among them: it only matters through the rows that it gives."""
    keys = ("version", *_DATA, "split.method", *_SPLITS[params.split.method])
    return _picked(params, keys) | model_settings(params)


def digest(chosen: dict[str, Any]) -> str:
    """Defaults are left out, so that a release can add a setting without changing any version."""
    defaults = _picked(Params(), tuple(chosen))
    differing = {key: value for key, value in chosen.items() if value != defaults[key]}
    return hashlib.sha256(json.dumps(differing, sort_keys=True).encode()).hexdigest()[:16]


def with_lambda_of(recorded: dict[str, Any], params: Params) -> str:
    """The version that these params would have with a receipt's lambda and train section."""
    return digest(settings(params) | {key: recorded[key] for key in _OF_MODULES})


def _picked(params: Params, keys: tuple[str, ...]) -> dict[str, Any]:
    every = flat(params)
    return {key: _plain(key, every[key]) for key in keys}


def _plain(key: str, value: Any) -> Any:
    """One form for all that mean the same."""
    if key in _COLUMN_NAMES and value is not None:
        return fold(value) if isinstance(value, str) else sorted(set(map(fold, value)))
    if key == "data.missing":
        return sorted(set(value) - {""})
    if isinstance(value, dict):
        return {name: _plain("", each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain("", each) for each in value]
    return value
