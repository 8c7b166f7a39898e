"""The record of one opening of a test set."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from testonce.base.params import Params
from testonce.base.words import fold
from testonce.guard.fingerprint import Fingerprint
from testonce.scoring.score import Score, class_called
from testonce.split.record import Parts


class Pair(NamedTuple):
    test_hash: str
    params_version: str


class Target(NamedTuple):
    name: str  # folded
    labels: str = ""  # a digest of its test values, which a new name does not change

    @staticmethod
    def of(params: Params, parts: Parts | None) -> "Target":
        return Target(fold(params.data.target), parts.labels if parts else "")


class Result(Struct, frozen=True):
    """Either of two classes may later be named positive: each has a score, the rarer first."""

    scores: list[Score]
    positives: list[str] = []

    def score(self, params: Params) -> Score:
        named = params.data.positive
        return self.scores[class_called(named, self.positives) if named and self.positives else 0]


class Receipt(Struct, frozen=True):
    """Without a result it is a claim: the rows are about to be read, or were when the run died."""

    format: Literal[1]
    id: str
    when: str  # ISO 8601, in UTC
    who: str
    commit: str  # HEAD at the time; the workspace may have been ahead of it
    clone: str
    target: str
    labels: str
    test_hash: str
    params_version: str
    params: dict[str, Any]
    model: Fingerprint
    result: Result | None = None

    @property
    def pair(self) -> Pair:
        return Pair(self.test_hash, self.params_version)

    @property
    def origin(self) -> str:
        return f"on {self.when[:10]} at {self.when[11:16]} UTC by {self.who} (receipt {self.id})"


def file_name(content: bytes) -> str | None:
    """By a digest of the receipt's values, so an edit shows and new line ends do not."""
    try:
        values = json.loads(content)
        digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
        return f"{values['when'][:10]}-{values['id']}-{digest[:12]}.json"
    except (ValueError, KeyError, TypeError):
        return None


def openings(receipts: Iterable[Receipt]) -> list[Receipt]:
    """The oldest first, without the claims that have since got their result."""
    latest = {each.id: each for each in sorted(receipts, key=lambda each: each.result is not None)}
    return sorted(latest.values(), key=lambda each: (each.when, each.id))


def looks(receipts: Iterable[Receipt], target: Target) -> list[Receipt]:
    """The openings for a target. Two clones that scored one model on one pair learned one thing."""
    found: dict[Pair, list[Receipt]] = {}
    every = openings(receipts)
    names = _names_of(target, every)
    for receipt in every:
        if receipt.target in names:
            alike = found.setdefault(receipt.pair, [])
            if not any(each.model.same_model(receipt.model) for each in alike):
                alike.append(receipt)
    return openings(receipt for alike in found.values() for receipt in alike)


def _names_of(target: Target, receipts: list[Receipt]) -> set[str]:
    """Those that it has gone by: names are linked where they had the very same test values."""
    known, count = set(target), 0
    while count != (count := len(known)):
        known |= {
            word
            for each in receipts
            if {each.target, each.labels} & known
            for word in (each.target, each.labels)
        }
    return known
