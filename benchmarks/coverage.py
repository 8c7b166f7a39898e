"""How often the 95% intervals hold the truth, in worlds where it is known."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import heading
from testonce.base.params import Params, changed
from testonce.features import fitting
from testonce.models.protocol import Job, fit_each
from testonce.scoring.predictions import predict
from testonce.scoring.score import Scorer
from testonce.selection.pool import Resampling
from testonce.selection.refit import Candidates
from testonce.selection.resample import resample
from testonce.table.batch import Batch, Column, Schema
from testonce.table.rows import Rows

FEATURES = ["a", "b", "c"]
SCHEMA = Schema(
    tuple(Column(name, name, "number") for name in (*FEATURES, "g", "y")), (), False, True
)


class World(NamedTuple):
    """y follows the sum of three normal features, with normal noise."""

    name: str
    rows: int = 1000
    noise: float = 1.0
    threshold: float | None = None  # above which y is class 1
    group: int = 1  # rows that share half of their noise

    def params(self, method: str) -> Params:
        settings = {
            "data.target": "y",
            "evaluate.method": method,
            "evaluate.resamples": 50,
            "run.jobs": 1,
        }
        settings |= {"data.task": "regression" if self.threshold is None else "classification"}
        return changed(
            Params(),
            settings
            | {"split.method": "group" if self.group > 1 else "random", "split.column": "g"},
        )

    def draw(self, random: np.random.Generator, count: int) -> Rows:
        x, group = random.normal(size=(3, count)), np.arange(count) // self.group
        y = (
            x.sum(axis=0)
            + self.noise * (random.normal(size=count) + random.normal(size=count)[group]) / 2**0.5
        )
        y = y if self.threshold is None else (y > self.threshold).astype(float)
        return Rows(
            SCHEMA,
            count,
            [Batch(dict(zip(SCHEMA.by_name, (*x, group.astype(float), y), strict=True)), count)],
        )


WORLDS = [
    World("regression"),
    World("balanced classes", threshold=0),
    World("5% positive", threshold=3.29),
    World("50 groups of 20", group=20),
    World("98% accuracy, 60 rows", 60, noise=0.1, threshold=0),
]


def coverage(world: World, method: str, trials: int) -> float:
    """The truth is the score, on 200,000 new rows, of the model trained on the rows at hand."""
    random, params = np.random.default_rng(0), world.params(method)
    population, hits = world.draw(random, 200_000), 0
    for trial in range(trials):
        rows = world.draw(random, world.rows)
        if trial == 0 or method != "holdout":
            train = world.draw(random, 2000) if method == "holdout" else rows
            features = fitting.fit(train, FEATURES, params)
            [model] = fit_each(Job(params, features, train), [params.lambda_])
            scorer = Scorer(features.target, params)
            truth = scorer.totals(
                scorer.tally(predict(model, features.target, population, params))
            )[params.headline]
        if method == "holdout":
            score = scorer.score(scorer.tally(predict(model, features.target, rows, params)))
        else:
            resampling = Resampling(
                rows, Rows(SCHEMA, 0, []), params, features.target, apparent=False
            )
            [(_, helds)] = resample(
                resampling.pool, [Candidates(params, FEATURES, [params.lambda_])]
            )
            assert isinstance(helds, list)
            score = scorer.score(
                scorer.tally(resampling.predictions(helds[0])), resampling.distinct(helds[0])
            )
        low, high = score.estimates[params.headline].interval()
        assert low is not None and high is not None and truth is not None
        hits += low <= truth <= high
    return hits / trials


def run(scratch: Path, public: Path | None, rounds: int) -> None:
    heading(
        "Coverage of the headline metric's 95% interval",
        "world",
        "hold-out",
        "10-fold",
        "bootstrap",
    )
    for world in WORLDS:
        shares = (
            coverage(world, *each)
            for each in (("holdout", 4000), ("kfold", 400), ("bootstrap", 400))
        )
        print(f"| {world.name} | {' | '.join(f'{each:.1%}' for each in shares)} |", flush=True)
