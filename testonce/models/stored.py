"""A model in one safetensors file: its arrays, and its fitted features as JSON beside them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from msgspec import Struct

from testonce.base import files
from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.features.fitted import Features
from testonce.models.protocol import KINDS, Estimator, module_of


class Model(Struct, frozen=True):
    kind: str
    features: Features
    estimator: Estimator


class _Header(Struct):
    format: Literal[1, 2]  # they differ in the arrays of boosting
    kind: str
    features: Features


def save(model: Model, path: Path) -> None:
    header = msgspec.json.encode(_Header(2, model.kind, model.features)).decode()
    arrays = {name: np.ascontiguousarray(array) for name, array in model.estimator.arrays().items()}
    files.write_bytes(path, safetensors.numpy.save(arrays, {"testonce": header}))


def load(path: Path, params: Params) -> Model:
    with _opened(path, params) as (header, file):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return Model(header.kind, header.features, module_of(header.kind).load(header.features, arrays))


def features_of(path: Path, params: Params) -> Features:
    """Without the libraries that a custom model takes a second to import."""
    with _opened(path, params) as (header, _):
        return header.features


@contextmanager
def _opened(path: Path, params: Params) -> Iterator[tuple[_Header, Any]]:
    """A custom model is a pickle, so it is opened only where the params ask for one."""
    try:
        with safetensors.safe_open(files.built(path), "numpy") as file:
            header = files.from_json(
                (file.metadata() or {}).get("testonce", "").encode(), _Header, path
            )
            kind = header.kind
            if kind not in KINDS or (kind == "custom" and params.model.kind != "custom"):
                raise UserError(
                    f"{path} holds a {kind} model, but model.kind is {params.model.kind}.",
                    "run `dvc repro evaluate` to train the model that params.yaml describes.",
                )
            yield header, file
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is damaged: {error}.", "delete it and run `dvc repro`.") from error
