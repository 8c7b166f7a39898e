"""Whole commands, start-up and DVC included."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

import testonce
from benchmarks import tables
from benchmarks.projects import Checkout, Ours, Peer, Project
from benchmarks.tables import CALIFORNIA, Table
from benchmarks.timing import Cost, agree, call, heading, in_turns, row
from testonce.base.words import counted

# scikit-learn stops its iterating solvers early: logistic regression, and ridge on sparse input.
ITERATED = 1e-3


def _compare(
    name: str, ours: Project, peers: Sequence[Peer], rounds: int, experiments: bool = False
) -> None:
    sides: list[Project] = [ours, *peers]
    made = in_turns(rounds, *(side.make for side in sides[:2]))
    for side in sides[2:]:
        side.make()
    moves: dict[str, Callable[[Project], Cost]] = {
        "cold": Project.cold,
        "new `lambda`": Project.after_lambda,
    }
    if experiments:
        moves |= {"no-op": lambda side: side.run("dvc repro"), "`dvc exp run`": Project.experiment}
    costs = {
        move: in_turns(rounds, *(partial(do, side) for side in sides)) for move, do in moves.items()
    }
    if isinstance(ours, Ours):
        row(f"{name}: `init`", made[0], made[1])
    for at, peer in enumerate(peers, 1):
        differ = agree(ours.loss(), peer.loss_on_rows_of(ours), ITERATED)
        for move, found in costs.items():
            row(
                f"{name}: {move}{f', against {peer.engine}' * (len(peers) > 1)}",
                found[0],
                found[at],
                differ,
            )
    for side in sides:
        side.remove()


def california(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("`dvc repro` on California")
    _compare(
        "this repository", Checkout(scratch, CALIFORNIA), [Peer(scratch, CALIFORNIA)], rounds, True
    )
    _compare("made by `init`", Ours(scratch, CALIFORNIA), [Peer(scratch, CALIFORNIA)], rounds, True)


def shapes(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("`dvc repro` on other shapes")
    made = partial(tables.made, scratch)
    found = [
        made(300, 4, 2, classes=3),
        made(5000, 2000),
        made(200_000, 2, 30),
        made(80_000, 110, 7, 5, gaps=0.03),
        tables.resaved(made(1_500_000, 9, 3, classes=2), "Parquet"),
        tables.resaved(made(350_000, 41, 2, gaps=0.01), "quoted"),
    ]
    for table in [tables.adult(public, scratch), *found] if public else found:
        _compare(table.name, Ours(scratch, table), [Peer(scratch, table)], rounds)


def large(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("`dvc repro` on a large CSV")
    table = tables.made(scratch, 5_000_000, 20)
    _compare(
        table.name,
        Ours(scratch, table),
        [Peer(scratch, table), Peer(scratch, table, "polars")],
        rounds,
    )


def growth(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("Cold `dvc repro` as a table grows", "rows", "file", "split", "testonce")
    for rows in (1_000_000, 10_000_000):
        ours = Ours(scratch, tables.made(scratch, rows, 20))
        ours.make()
        for method in ("stable", "stratified", "random"):
            ours.run("git reset -q --hard")
            ours.set({"split.method": method})
            ours.run("git commit -qam method --allow-empty")
            [cost] = in_turns(rounds if method == "stable" else 1, ours.cold)
            size = ours.table.path.stat().st_size / 1e6
            print(f"| {rows:,} | {size:,.0f} MB | {method} | {cost} |", flush=True)
        ours.remove()


class _Case(NamedTuple):
    name: str
    ours: dict[str, Any]
    peer: dict[str, str]
    tolerance: float | None  # of the answers; None where the models differ
    move: Callable[[Project], Cost] = Project.after_lambda


_RIDGE = _Case("linear", {}, {}, ITERATED)
_MLP = _Case("MLP, against `MLPRegressor`", {"model.kind": "mlp"}, {"kind": "mlp"}, None)
_BOOSTING = _Case("boosting, same settings", {"model.kind": "boosting"}, {"kind": "boosting"}, 0.03)
# The two sides draw their own folds.
_KFOLD = _Case("k-fold", {"evaluate.method": "kfold"}, {"method": "kfold"}, 0.15)
_FOREST = _Case(
    "custom: a random forest, which ignores it",
    {"model.kind": "custom", "model.settings.n_jobs": -1},
    {"kind": "forest"},
    0.03,
)
_OTHERS = (
    _Case("lasso", {"model.penalty": "l1"}, {"kind": "lasso"}, ITERATED),
    _Case("gradient solver, against SAG", {"model.solver": "gradient"}, {"kind": "gradient"}, 0.01),
    _FOREST,
    _FOREST._replace(name="that forest after a `seed` change", move=Project.after_seed),
    _Case("leave-one-out, against `RidgeCV`", {"evaluate.method": "loo"}, {"method": "loo"}, 0.15),
    _Case("bootstrap", {"evaluate.method": "bootstrap"}, {"method": "bootstrap"}, 0.5),
)


def models(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("Each model and method, after a `lambda` change")
    for case in (_MLP, _BOOSTING, _KFOLD, *_OTHERS):
        _compare_case(scratch, CALIFORNIA, case, rounds)
    for case in (_MLP, _BOOSTING, _KFOLD):
        _compare_case(scratch, tables.made(scratch, 600_000, 24), case, rounds)


def _compare_case(scratch: Path, table: Table, case: _Case, rounds: int) -> None:
    ours, peer = Ours(scratch, table), Peer(scratch, table)
    for side, settings in ((ours, case.ours), (peer, case.peer)):
        side.make()
        side.set(settings)
        side.run("dvc repro")
    costs = in_turns(rounds, partial(case.move, ours), partial(case.move, peer))
    mine, theirs = ours.loss(), peer.loss_on_rows_of(ours)
    told = f"loss {mine:.3f} against {theirs:.3f}"
    differ = agree(mine, theirs, case.tolerance) if case.tolerance else told
    row(f"{table.name}: {case.name}", costs[0], costs[1], differ)
    for side in (ours, peer):
        side.remove()


def commands(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("Other commands")
    for table in (CALIFORNIA, tables.made(scratch, 20_000, 6, 8, classes=2)):
        _predictions(scratch, table, rounds)
    _predictions(scratch, CALIFORNIA, rounds, _BOOSTING)
    ours = Ours(scratch, CALIFORNIA)
    ours.make()
    ours.run("dvc repro && git add -A && git commit -qm base && dvc exp run -S lambda=0.1")
    lines = (
        "testonce report",
        "dvc metrics diff main",
        "testonce report --html r.html",
        "dvc plots diff main",
    )
    costs = in_turns(rounds, *(partial(ours.run, line) for line in lines))
    row("`report`, against `dvc metrics diff`", costs[0], costs[1])
    row(
        "`report --html`, against that and `dvc plots diff`",
        costs[2],
        Cost(costs[1].seconds + costs[3].seconds, costs[3].memory),
    )


def sweep(scratch: Path, public: Path | None, rounds: int) -> None:
    heading("A sweep on California")
    ours = Ours(scratch, CALIFORNIA)
    ours.make()
    ours.run("dvc repro evaluate && git add -A && git commit -qm base")
    values = ",".join(f"{each:.3g}" for each in np.logspace(-5, 1, 50))
    [cost] = in_turns(rounds, partial(ours.run, f"testonce sweep -S lambda={values}"))
    row(
        "`sweep` of 50 values, against DVC's queue",
        cost,
        ours.run(f"dvc exp run --queue -S lambda={values} && dvc exp run --run-all -j 2"),
    )


def _predictions(scratch: Path, table: Table, rounds: int, case: _Case = _RIDGE) -> None:
    ours, peer = Ours(scratch, table), Peer(scratch, table, "polars")
    name = table.name if case is _RIDGE else f"{table.name}, {case.name.partition(',')[0]}"
    for side, settings in ((ours, case.ours), (peer, case.peer)):
        side.make()
        side.set(settings)
        side.run("dvc repro")
    losses = agree(ours.loss(), peer.loss_on_rows_of(ours), case.tolerance or 0)
    models = testonce.load_model(ours.folder), joblib.load(peer.folder / "model.joblib")
    known = testonce.load_rows("train", ours.folder).drop(columns=table.target)
    for count in (1, 1_000_000):
        frame = known.sample(count, replace=True, random_state=0).reset_index(drop=True)
        frame.to_csv(scratch / "new.csv", index=False)
        lines = (
            partial(ours.run, "testonce predict ../new.csv -o out.csv"),
            partial(peer.run, "python steps.py predict ../new.csv out.csv"),
        )
        costs = in_turns(rounds, *lines)
        mine, theirs = (pd.read_csv(side.folder / "out.csv").prediction for side in (ours, peer))
        differ = float(
            (mine - theirs).abs().max() if table.task == "regression" else (mine != theirs).mean()
        )
        if case is _RIDGE:
            agree(1 + differ, 1, 5 * ITERATED)
        else:  # the two sides draw their own features for each split
            differ = losses
        row(f"{name}: `predict`, {counted(count, 'row')}", costs[0], costs[1], differ)
        costs = in_turns(
            rounds if count > 1 else 200,
            *(partial(call, partial(each.predict, frame)) for each in models),
        )
        row(f"{name}: `.predict`, {counted(count, 'row')}", costs[0], costs[1], differ)
