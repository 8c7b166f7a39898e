"""The user's own scikit-learn-style estimator or torch module. It is stored as a pickle."""

import importlib
import inspect
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from testonce.base import machine, paths, startup
from testonce.base.errors import UserError
from testonce.base.params import Model
from testonce.base.words import quote
from testonce.features.fitted import BLOCK_CELLS, Features
from testonce.models.outputs import from_scores
from testonce.models.protocol import Job, Trained, gathered
from testonce.table import Array
from testonce.table.batch import Batch


class Custom(Struct, frozen=True):
    features: Features
    degree: int
    model: Any

    def predict(self, batch: Batch) -> Array:
        pieces = batch.pieces(BLOCK_CELLS // self.features.width(self.degree))
        with _blamed("the custom model failed to predict"):
            predicted = np.hstack(
                [self._predict(_matrix(self.features, self.degree, each)) for each in pieces]
            )
        if len(predicted) != (outputs := self.features.target.outputs):
            raise UserError(
                f"the custom model gives {len(predicted)} outputs for a row, "
                f"where the target needs {outputs}."
            )
        return predicted

    def _predict(self, x: Array) -> Array:
        target = self.features.target
        if _is_module(self.model):
            import torch

            with torch.no_grad():
                scores = self.model.eval()(torch.from_numpy(x.astype(np.float32)))
            return from_scores(scores.numpy().astype(float).reshape(len(x), -1).T, target)
        found = self.model.predict_proba(x) if target.classes else self.model.predict(x)
        return np.asarray(found, float).reshape(len(x), -1).T

    def ignores_lambda(self) -> bool:
        """Once fitted. No estimator is told of lambda, but its code may have looked for itself."""
        return not (_is_module(self.model) or _openings_of_params() or is_handed_lambda())

    def arrays(self) -> dict[str, Array]:
        with _blamed("the model cannot be pickled"):
            stored = pickle.dumps(self.model, protocol=5)
        return {"pickle": np.frombuffer(stored, np.uint8), "degree": np.array([self.degree])}


def _matrix(features: Features, degree: int, batch: Batch) -> Array:
    return features.design(batch, degree).matrix()[:, 1:]


def _is_module(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def is_handed_lambda() -> bool:
    """Whether dvc.yaml puts it, or the train section, into a command."""
    pipeline = paths.PIPELINE.read_bytes() if paths.PIPELINE.exists() else b""
    return re.search(rb"\$\{\s*(lambda|train)\b", pipeline) is not None


@cache
def _openings_of_params() -> list[object]:
    """A list that grows whenever this process opens params.yaml."""
    openings: list[object] = []

    def watch(event: str, arguments: tuple[object, ...]) -> None:
        if event == "open" and paths.PARAMS.name in str(arguments[0]):
            openings.append(arguments[0])

    sys.addaudithook(watch)
    return openings


@contextmanager
def _blamed(what: str) -> Iterator[None]:
    """A fault in the user's code or settings is theirs to mend: say where, without our frames."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise UserError(
            f"{what}: {type(error).__name__}: {error} ({Path(frame.filename).name}, "
            f"line {frame.lineno})",
            "check model.path, model.settings and the code that they name.",
        ) from error


def _factory(settings: Model) -> Callable[..., Any]:
    module_name, _, name = settings.path.rpartition(":" if ":" in settings.path else ".")
    with _blamed(f"model.path {quote(settings.path)} cannot be imported"):
        module = importlib.import_module(module_name)
        factory = getattr(module, name)
    file, here = Path(getattr(module, "__file__", None) or "/").resolve(), Path.cwd().resolve()
    own = file.is_relative_to(here) and "site-packages" not in file.parts
    if own and not file.is_relative_to(Path(settings.code).resolve()):
        raise UserError(
            f"{file.relative_to(here)} lies outside model.code, so DVC would not see it change.",
            f"move it into {settings.code}, or set model.code to it.",
        )
    return factory


def fit(job: Job) -> Trained:
    _openings_of_params().clear()
    features, params, target = job.features, job.params, job.features.target
    degree, factory = params.features.degree, _factory(params.model)
    width = features.width(degree) - 1
    offered = {"task": params.data.task, "inputs": width, "outputs": target.outputs}
    with _blamed(f"{params.model.path} failed"):
        asked = inspect.signature(factory).parameters
        arguments = {
            name: value for name, value in offered.items() if name in asked
        } | params.model.settings
        model = factory(**arguments)
        if _is_module(model):  # built again, now that torch is there to be seeded
            return _train(job, lambda: factory(**arguments), degree)
        _fit_estimator(job, model, degree)
        return Trained(Custom(features, degree, model))


def _fit_estimator(job: Job, model: Any, degree: int) -> None:
    features, width = job.features, job.features.width(degree) - 1
    needed = "predict_proba" if features.target.classes else "predict"
    if not (hasattr(model, "fit") and hasattr(model, needed)):
        raise UserError(
            f"{job.params.model.path} gives neither a torch module nor an estimator with fit and "
            f"{needed}."
        )
    if hasattr(model, "get_params"):
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, job.params.seed))
    machine.require_memory(
        16 * job.train.count * width,
        f"an estimator on {job.train.count:,} rows of {width:,} features",
        "the linear model, the MLP and torch modules train from disk.",
    )
    model.fit(*gathered(job.train, lambda batch: _matrix(features, degree, batch), features.target))


def _train(job: Job, build: Callable[[], Any], degree: int) -> Trained:
    from testonce.models.loop import train_all

    def encode(batch: Batch) -> list[Array]:
        return [_matrix(job.features, degree, batch).astype(np.float32)]

    [(trained, history)] = train_all(job, encode, [build])
    return Trained(Custom(job.features, degree, trained), history)


def load(features: Features, arrays: Mapping[str, Array]) -> Custom:
    stored = arrays["pickle"].tobytes()
    with _blamed("the stored model cannot be opened"):
        if b"sklearn." in stored[:100]:  # a pickle starts with the name of its class
            with startup.without("pandas"):  # 0.2 s; whatever needs pandas imports it later
                importlib.import_module("sklearn")
        return Custom(features, int(arrays["degree"][0]), pickle.loads(stored))
