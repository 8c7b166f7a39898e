"""The rule itself, with no file, git or process in it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.words import counted
from testonce.guard.fingerprint import Fingerprint
from testonce.guard.receipt import Pair, Receipt
from testonce.models.version import with_lambda_of

_TUNE = "tune with `dvc exp run`, which leaves the test set sealed."


class Situation(NamedTuple):
    pair: Pair
    model: Fingerprint
    version: int
    openings: Sequence[Receipt]
    looks: int
    max_looks: int | None
    is_run_again: Callable[[Receipt], bool]  # nothing has changed since this result was written
    may_finish: Callable[[Receipt], bool]  # whoever made this claim is known to have stopped


class Open(NamedTuple):
    """Read the test rows: under a new claim, or under one that a crash left behind."""

    claim: Receipt | None


class Restore(NamedTuple):
    receipt: Receipt


class Refusal(UserError):
    pass


def pair_of(own: Pair, model: Fingerprint, params: Params, openings: Sequence[Receipt]) -> Pair:
    """Where both models ignore lambda, an opening under another lambda is of today's pair.

    Not so if the same rows and code then gave another model: lambda has reached it somehow.
    """
    found = [each for each in openings if each.pair == own]
    found += [
        each
        for each in openings
        if model.ignores_lambda
        and each.model.ignores_lambda
        and each.pair == (own.test_hash, with_lambda_of(each.params, params))
        and (each.model.predicts_like(model) or not each.model.same_model(model))
    ]
    alike = [each for each in found if each.model.predicts_like(model)]
    return next((each.pair for each in alike + found), own)


def decide(now: Situation) -> Open | Restore | Refusal:
    consumed = [each for each in now.openings if each.pair == now.pair]
    same = [each for each in consumed if each.model.same_model(now.model)]
    scored = [each for each in same if each.result]

    if scored and now.is_run_again(scored[0]):
        return Refusal(
            f"the test set was already consumed for these params, {scored[0].origin}.",
            f"the score stands in metrics/test.json; {_TUNE}",
        )
    if scored:
        return Restore(scored[0])
    if same and now.may_finish(same[0]):
        return Open(same[0])
    if same:
        return Refusal(
            f"another clone claimed the test set for these params {same[0].origin}, "
            "and has no result yet.",
            "run `dvc repro` again once it has; if that run died, "
            f"`testonce ledger --take-over {same[0].id}` lets this clone finish it.",
        )
    if consumed:
        return Refusal(
            f"the test set was consumed for these params {consumed[0].origin}, by a model that "
            "predicts differently: the code or the training rows have changed.",
            "fetch the tested model (check out its commit, "
            f"at or just after {consumed[0].commit[:10] or 'the first'}, "
            f"then `dvc pull`), or set version to {now.version + 1} in params.yaml, "
            "which counts as a new look.",
        )
    if now.max_looks is not None and now.looks >= now.max_looks:
        last = f", last {now.openings[-1].origin}" if now.openings else ""
        return Refusal(
            f"test.max_looks is {now.max_looks}, and the test set has had "
            f"{counted(now.looks, 'look')}{last}.",
            f"go back to params that `testonce ledger` lists, or raise test.max_looks; {_TUNE}",
        )
    return Open(None)
