"""Whether the files in git tell the truth about the test set. It needs no data and no model."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from testonce.base import files, paths
from testonce.base.params import Params
from testonce.base.words import counted
from testonce.guard import fingerprint
from testonce.guard.opening import Guard
from testonce.guard.shown import Shown, read_metrics
from testonce.split.record import Parts

_REFRESH = (
    "run `dvc repro evaluate && dvc repro -f -s test_once`, which reads no test row, "
    "and commit metrics/ and dvc.lock."
)
_RESTORE = "run `testonce ledger --restore` and commit metrics/receipts."


class Problem(NamedTuple):
    message: str
    hint: str
    fatal: bool = True


class Standing(NamedTuple):
    looks: int
    shown: Shown | None  # the recorded result for today's params and model
    problems: list[Problem]


def check(project: Path, params: Params) -> Standing:
    parts = files.read_json(project / paths.SPLIT, Parts)
    guard = Guard(project, params, parts, fingerprint.read(project))
    guard.ledger.read()
    pair = guard.pair()
    results = [each for each in guard.ledger.openings if each.pair == pair and each.result]
    shown = next(
        (guard.shown(each) for each in results if each.model.same_model(guard.model)), None
    )
    problems = [*_score(guard, shown, bool(results)), *_doubles(guard), *_files(guard)]
    return Standing(guard.ledger.looks(guard.target), shown, problems)


def _score(guard: Guard, shown: Shown | None, consumed: bool) -> Iterator[Problem]:
    found, name = read_metrics(guard.project), paths.TEST_METRICS
    looks = found.get("looks")
    if consumed and shown is None:
        yield Problem(
            "the test set was consumed for today's params by another model than today's.",
            f"go back to the tested model, or set version to {guard.params.version + 1} and run "
            "`dvc repro`.",
        )
    elif found.get("status") == "sealed" and set(found) <= {"status", "looks"}:
        if shown:
            yield Problem(
                f"{name} is sealed, but today's params were scored {shown.receipt.origin}.",
                "run `dvc repro`, which restores that score, and commit metrics/ and dvc.lock.",
            )
    elif shown is None:
        state = "shows a score that no receipt records" if found else "is missing or damaged"
        yield Problem(
            f"{name} {state} for today's params and model.",
            "commit metrics/receipts if you have the receipt; "
            "else `dvc exp run -f` seals the file, "
            "or `dvc repro -f` scores these params, which is a look.",
        )
    elif not isinstance(looks, int) or not shown._replace(looks=looks).is_in(found, guard.params):
        yield Problem(
            f"{name} does not show the score that was recorded {shown.receipt.origin}.", _REFRESH
        )
    elif looks < shown.looks:
        yield Problem(
            f"{name} says {counted(looks, 'look')}, but the ledger has {shown.looks}.", _REFRESH
        )
    elif looks > shown.looks:
        yield Problem(
            f"{name} says {counted(looks, 'look')}, but only {shown.looks} can be found.",
            "where they were taken, " + _RESTORE,
        )


def _doubles(guard: Guard) -> Iterator[Problem]:
    for first, second in combinations(guard.ledger.openings, 2):
        if first.pair != second.pair:
            continue
        both = f"one test set and params version was opened {first.origin} and {second.origin}"
        if first.model.same_model(second.model):
            yield Problem(
                f"{both}, with the same model; that is one look.", "test.remote prevents it.", False
            )
        else:
            version = first.params["version"]
            yield Problem(
                f"{both}, with different models; that is two looks.",
                f"keep both receipts, and set version above {version} to own up to it; "
                "test.remote prevents it.",
                guard.params.version <= version,
            )


def _files(guard: Guard) -> Iterator[Problem]:
    for path in guard.ledger.edited:
        yield Problem(f"{paths.RECEIPTS / path.name} was edited.", _RESTORE)
    for name in guard.ledger.missing:
        yield Problem(
            f"{paths.RECEIPTS / name} is known to git, but was deleted or never brought here.",
            _RESTORE,
        )
