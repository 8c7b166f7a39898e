"""What a kind of model has to offer. A new one is a module and a line in KINDS."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, cast

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.features.fitted import Features, Target
from testonce.split.units import set_aside
from testonce.table import Array
from testonce.table.batch import Batch
from testonce.table.rows import Rows

BATCHES_AVERAGED = 50


class Job(Struct, frozen=True):
    params: Params
    features: Features
    train: Rows
    watch: Rows | None = None  # for early stopping, never for a gradient
    alone: bool = True  # False in a fold: one thread, and no progress lines

    def known_watch(self) -> Rows | None:
        """The watched rows, less those of a class that training lacks: their loss is no guide."""
        if self.watch is None or self.watch.count == 0:
            return None
        watch, target = self.watch, self.features.target
        if target.classes and not (known := watch.gather(target.of) < target.outputs).all():
            return watch.repeated(known) if known.any() else None
        return watch

    def watched(self) -> tuple[Rows, Rows]:
        """Rows to learn from, and rows to stop by: training rows, if no others were given."""
        if watch := self.known_watch():
            return self.train, watch
        aside = set_aside(self.train, self.params)
        if self.features.target.classes:  # no class may go unlearned
            truth = self.train.gather(self.features.target.of)
            aside &= np.isin(truth, truth[~aside])
        if not aside.any():
            raise UserError(
                "there are too few training rows or groups to set some aside for early stopping.",
                "add rows, or set model.kind to linear.",
            )
        return self.train.repeated(~aside), self.train.repeated(aside)


class History(Struct, frozen=True):
    """Losses without the penalty. An epoch of boosting is one round of trees."""

    train: list[float]
    validation: list[float]
    best: int  # the epoch that was kept, counted from 1
    batches: list[float] = []  # each the mean of BATCHES_AVERAGED


class Estimator(Protocol):
    def predict(self, batch: Batch) -> Array:
        """Of shape (outputs, rows): the value, or each class's probability."""

    def arrays(self) -> dict[str, Array]:
        """All that `load` needs beside the features."""


class Trained(NamedTuple):
    estimator: Estimator
    history: History | None = None


class Module(Protocol):
    def fit(self, job: Job) -> Trained: ...

    def load(self, features: Features, arrays: Mapping[str, Array]) -> Estimator: ...


class Kind(NamedTuple):
    module: str
    settings: Callable[[Params], Sequence[str]]  # those that it heeds; they make the params version
    seconds: Callable[[Params, int, int], float]  # a rough time for one fit, by rows and features
    forks: bool = False  # whether forked helpers may predict with it


_TRAIN = ("seed", "train.epochs", "train.learning_rate", "train.patience")
_GRADIENT = (*_TRAIN, "train.batch_size")
_NETWORK = ("model.widths", "model.dropout", "model.batch_norm", "model.bins", "model.ensemble")


def _linear_settings(params: Params) -> Sequence[str]:
    settings = ["features.scaler", "features.degree", "model.solver"]
    settings += ["model.penalty"] if params.lambda_ else []
    return [*settings, *_GRADIENT] if params.model.solver == "gradient" else settings


def _linear_seconds(params: Params, rows: int, width: int) -> float:
    if params.model.solver == "gradient":
        return 0.5 + 2e-5 * rows
    passes = 1 if params.data.task == "regression" else 8
    return passes * (1e-3 + 5e-9 * rows * width + 3e-11 * width**3)


KINDS = {
    "linear": Kind("testonce.models.linear", _linear_settings, _linear_seconds, forks=True),
    "mlp": Kind(
        "testonce.models.mlp",
        lambda _: ("features.scaler", *_NETWORK, *_GRADIENT),
        lambda params, rows, width: params.model.ensemble * (1 + rows * (2e-4 + 2e-6 * width)),
    ),
    "boosting": Kind(
        "testonce.models.boosting",
        lambda _: ("model.leaves", *_TRAIN),
        lambda _, rows, width: 0.3 + rows * (5e-5 + 2e-6 * width),
        forks=True,
    ),
    "custom": Kind(
        "testonce.models.custom",
        lambda _: (
            "features.scaler",
            "features.degree",
            "model.path",
            "model.settings",
            *_GRADIENT,
        ),
        lambda _, rows, width: 0.1 + rows * (1e-4 + 2e-6 * width),
    ),
}


def module_of(kind: str) -> Module:
    """Imported only now: most models need neither torch nor scikit-learn."""
    return cast(Module, importlib.import_module(KINDS[kind].module))


def fit_each(job: Job, lambdas: Sequence[float]) -> list[Estimator]:
    """A model for each penalty strength. A module's `fit_path` may share work among them."""
    module = module_of(job.params.model.kind)
    if hasattr(module, "fit_path") and job.params.model.solver == "auto":
        return list(module.fit_path(job, lambdas))
    jobs = (replace(job, params=replace(job.params, lambda_=each)) for each in lambdas)
    return [module.fit(each).estimator for each in jobs]


def gathered(rows: Rows, matrix: Callable[[Batch], Array], target: Target) -> tuple[Array, Array]:
    """X and y, for a model that needs all its rows at once."""
    return rows.gather(matrix), rows.gather(target.of)
