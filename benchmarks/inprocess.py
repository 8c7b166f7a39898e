"""Model selection and the training loop, in one process: from rows in memory to scores."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks import tables
from benchmarks.parts import Parts, parts_of
from benchmarks.tables import CALIFORNIA
from benchmarks.timing import Cost, agree, call, heading, in_turns, row
from testonce.base.params import changed
from testonce.models import mlp
from testonce.models.loop import encoded_target, train_all
from testonce.models.network import Network
from testonce.models.protocol import Job, fit_each
from testonce.scoring.predictions import predict
from testonce.scoring.score import Scorer
from testonce.selection.plans import PLANS
from testonce.selection.refit import Candidates, Pool
from testonce.selection.resample import resample
from testonce.table import Array


def _race(
    name: str, ours: Callable[[], Any], peer: Callable[[], Any], tolerance: float, rounds: int
) -> None:
    answers: list[Any] = [None, None]

    def timed(side: int, work: Callable[[], Any]) -> Cost:
        return call(lambda: answers.__setitem__(side, work()))

    costs = in_turns(rounds, partial(timed, 0, ours), partial(timed, 1, peer))
    row(
        name,
        costs[0],
        costs[1],
        max(agree(*pair, tolerance) for pair in zip(*map(np.ravel, answers), strict=True)),
    )


class _Selection:
    """Both sides get the same folds. Each returns each lambda's loss, pooled over the folds."""

    def __init__(self, parts: Parts, lambdas: Sequence[float], **settings: Any) -> None:
        self.params = changed(
            parts.params, {key.replace("__", "."): value for key, value in settings.items()}
        )
        self.rows, self.features = (parts.train + parts.validation).loaded(), parts.features
        self.lambdas = np.array(lambdas)
        self.plan = PLANS[self.params.evaluate.method](self.rows, self.params)
        self.y = self.rows.gather(self.features.target.of)
        self.x = (
            parts.xy(self.rows)[0]
            if self.features.categories
            else self.rows.gather(lambda batch: self.features.raw(batch).T)
        )

    def ours(self) -> Array:
        candidates = Candidates(self.params, self.features.columns, self.lambdas.tolist())
        [(_, helds)] = resample(Pool(self.rows, self.features.target, [self.plan]), [candidates])
        assert isinstance(helds, list)
        rows, _, predicted = helds[0]
        if self.features.target.classes:
            return -np.log(predicted[:, self.y[rows], np.arange(len(rows))]).mean(axis=1)
        errors = predicted[:, 0]
        errors -= self.y[rows]
        return np.vecdot(errors, errors) / len(rows)

    def folds(self) -> list[tuple[Array, Array]]:
        return [
            (np.flatnonzero(counts), held)
            for counts, held in map(self.plan.fold, range(len(self.plan)))
        ]

    def grid_search(self) -> Array:
        strengths = len(self.y) * (1 - 1 / len(self.plan)) * self.lambdas
        if self.features.target.classes:  # handed the encoded table, which spares it 200 encodings
            search = GridSearchCV(
                LogisticRegression(max_iter=1000), {"C": 1 / strengths}, scoring="neg_log_loss"
            )
        else:
            pipeline = make_pipeline(StandardScaler(), Ridge())
            search = GridSearchCV(
                pipeline, {"ridge__alpha": strengths}, scoring="neg_mean_squared_error"
            )
        search.set_params(cv=self.folds(), n_jobs=-1, refit=False).fit(self.x, self.y)
        return -search.cv_results_["mean_test_score"]

    def by_hand(self) -> Array:
        """One Ridge for all the lambdas, as so many copies of the target."""
        squares, count = np.zeros(len(self.lambdas)), 0
        for counts, held in map(self.plan.fold, range(len(self.plan))):
            train = np.repeat(np.arange(len(counts)), counts)
            scaler, targets = StandardScaler(), np.tile(self.y[train, None], len(self.lambdas))
            ridge = Ridge(len(train) * self.lambdas).fit(
                scaler.fit_transform(self.x[train]), targets
            )
            errors = (
                ridge.predict(scaler.transform(self.x[held])).reshape(len(held), -1)
                - self.y[held, None]
            )
            squares, count = squares + (errors**2).sum(axis=0), count + len(held)
        return squares / count

    def ridge_cv(self) -> Array:
        return (
            RidgeCV((len(self.y) - 1) * self.lambdas, store_cv_results=True)
            .fit(self.x, self.y)
            .cv_results_.mean(axis=0)
        )


def selection(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("Model selection, in one process")
    parts, fifty = parts_of(CALIFORNIA, scratch), np.logspace(-5, 1, 50).tolist()
    kfold = _Selection(parts, fifty, evaluate__method="kfold")
    _race("10 folds × 50 λ, against `GridSearchCV`", kfold.ours, kfold.grid_search, 1e-3, rounds)
    _race("the same, against multi-target `Ridge`", kfold.ours, kfold.by_hand, 1e-8, 5 * rounds)
    loo = _Selection(parts, fifty, evaluate__method="loo", features__scaler="none")
    _race(
        "leave-one-out × 50 λ, no scaler, against `RidgeCV`",
        loo.ours,
        loo.ridge_cv,
        1e-4,
        5 * rounds,
    )
    boot = _Selection(parts, [0.01], evaluate__method="bootstrap", evaluate__resamples=1000)
    _race("1,000 bootstrap refits, against a loop", boot.ours, boot.by_hand, 1e-8, rounds)
    _intervals(parts, rounds)
    table = (
        tables.adult(public, scratch) if public else tables.made(scratch, 30_000, 6, 4, classes=2)
    )
    logistic = _Selection(
        parts_of(table, scratch), np.logspace(-5, 0, 20).tolist(), evaluate__method="kfold"
    )
    _race(
        f"{table.name}, logistic, 10 folds × 20 λ, against `GridSearchCV`",
        logistic.ours,
        logistic.grid_search,
        1e-2,
        rounds,
    )


def _intervals(parts: Parts, rounds: int) -> None:
    [model] = fit_each(Job(parts.params, parts.features, parts.train), [0.01])
    [found] = predict(model, parts.features.target, parts.validation, parts.params)
    scorer = Scorer(parts.features.target, parts.params)

    def ours() -> Array:
        estimates = scorer.score(scorer.tally([found])).estimates
        return np.array([estimates[name].interval() for name in ("mse", "rmse", "mae", "r2")])

    def four(y: Array, errors: Array, axis: int) -> Array:
        mse = (errors**2).mean(axis=axis)
        return np.array([mse, mse**0.5, np.abs(errors).mean(axis=axis), 1 - mse / y.var(axis=axis)])

    def peer() -> Array:
        data = (found.truth, found.predicted[0] - found.truth)
        return np.array(
            stats.bootstrap(
                data,
                four,
                paired=True,
                vectorized=True,
                n_resamples=2000,
                method="percentile",
                rng=0,
            ).confidence_interval
        ).T

    _race("four intervals, against `scipy.stats.bootstrap`", ours, peer, 0.02, rounds)


def loop(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("An epoch on California, against the usual `DataLoader` loop")
    parts, epochs = parts_of(CALIFORNIA, scratch), 10
    params = changed(
        parts.params,
        {"train.epochs": epochs, "train.batch_size": 256, "train.learning_rate": 0.003},
    )
    job = Job(params, parts.features, parts.train, parts.validation)
    inputs = mlp.inputs_for(job)
    nets: dict[str, tuple[Any, Callable[[], nn.Module]]] = {
        "the default net": (inputs.encode, partial(Network, inputs, 1, params.model)),
        "a plain 8-64-64-1 net": (
            lambda batch: [parts.features.design(batch).dense[1:].T.astype(np.float32)],
            lambda: nn.Sequential(
                nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
            ),
        ),
    }
    for name, (encode, build) in nets.items():
        sides = (
            partial(train_all, job, encode, [build]),
            partial(_usual_loop, job, encode, build, epochs),
        )
        ours, peer = (
            Cost(each.seconds / epochs)
            for each in in_turns(rounds + 1, *(partial(call, side) for side in sides))
        )
        row(name, ours, peer)


def _usual_loop(job: Job, encode: Any, build: Callable[[], nn.Module], epochs: int) -> None:
    def dataset(rows: Any) -> TensorDataset:
        [batch] = rows
        arrays = (*encode(batch), encoded_target(job.features.target, batch))
        return TensorDataset(*(torch.from_numpy(np.ascontiguousarray(each)) for each in arrays))

    net, (*watched, truth) = build(), dataset(job.watch).tensors
    loader, optimiser = (
        DataLoader(dataset(job.train), 256, shuffle=True),
        torch.optim.AdamW(net.parameters(), 0.003),
    )
    for _ in range(epochs):
        net.train()
        for *x, y in loader:
            optimiser.zero_grad()
            nn.functional.mse_loss(net(*x)[:, 0], y).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        with torch.no_grad():
            nn.functional.mse_loss(net.eval()(*watched)[:, 0], truth).item()
