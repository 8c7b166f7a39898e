"""Carries out what the rule decides: claim, read, record, and only then show."""

import json
import math
import os
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from testonce.base import files, paths
from testonce.base.errors import UserError
from testonce.base.git import GitError, ask
from testonce.base.params import Params
from testonce.base.words import fold
from testonce.guard import rule
from testonce.guard.fingerprint import Fingerprint
from testonce.guard.ledger import Ledger
from testonce.guard.receipt import Pair, Receipt, Result, Target
from testonce.guard.team import Remote
from testonce.models import version
from testonce.scoring.intervals import LEVEL
from testonce.scoring.score import Flat
from testonce.split.record import Parts

# Does all that can fail without the test rows, and gives the function that reads and scores them.
Preparation = Callable[[], Callable[[], Result]]


def level(looks: int) -> float:
    """Bonferroni's: the intervals of all the looks hold together 95% of the time."""
    return 1 - (1 - LEVEL) / max(looks, 1)


class Shown(NamedTuple):
    """A recorded result as of today."""

    receipt: Receipt
    looks: int
    rebuilt: bool  # the model at hand is another build of the one that was scored
    restored: bool = True

    def flat(self, params: Params) -> Flat:
        assert self.receipt.result is not None
        score = self.receipt.result.score(params).flat(params.headline, level(self.looks))
        return {"status": "scored", "looks": self.looks, **score} | (
            {"build": "recorded"} if self.rebuilt else {}
        )

    def is_in(self, found: dict[str, Any], params: Params) -> bool:
        """Whether a metrics file says this. Another machine may round its interval otherwise."""
        expected = self.flat(params)
        return set(found) - {"build"} == set(expected) - {"build"} and all(
            math.isclose(found[key], value, rel_tol=1e-9)
            if isinstance(value, float) and isinstance(found[key], float)
            else found[key] == value
            for key, value in expected.items()
            if key != "build"
        )

    def lines(self, params: Params) -> str:
        assert self.receipt.result is not None
        score = self.receipt.result.score(params)
        lines = [f"test {score.line(params, level(self.looks))} on {score.rows:,} rows"]
        if self.restored:
            lines.append(f"restored, not read again: it was scored {self.receipt.origin}.")
        if self.rebuilt:
            lines.append(
                "this is the score of the recorded build; "
                "the model here has the same rows and code, but predicts a little differently."
            )
        if self.looks > 1:
            lines.append(
                f"{self.looks} looks at the test set so far widen the interval to the "
                f"{100 * level(self.looks):.4g}% level; tune with `dvc exp run`, which costs none."
            )
        return "\n".join(lines)


def read_metrics(project: Path) -> dict[str, Any]:
    """metrics/test.json, or nothing if it is not there or not sound."""
    try:
        return dict(json.loads((project / paths.TEST_METRICS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


class Guard:
    def __init__(self, project: Path, params: Params, parts: Parts, model: Fingerprint) -> None:
        self.project, self.params, self.model = project, params, model
        self._own = Pair(parts.digests["test"], version.digest(version.settings(params)))
        self.target = Target(fold(params.data.target), parts.labels)
        self.ledger = Ledger(project)
        self.remote = Remote(self.ledger, params.test.remote) if params.test.remote else None

    @property
    def pair(self) -> Pair:
        """Settings that a custom model ignores make no new version. Only its predictions tell."""
        alike = (
            each.pair
            for each in self.ledger.openings
            if each.test_hash == self._own.test_hash
            and each.model.predicts_like(self.model)
            and version.may_be_ignored(self.params, each.params, each.params_version)
        )
        return next(alike, self._own)

    def shown(self, receipt: Receipt) -> Shown:
        return Shown(
            receipt, self.ledger.looks(self.target), not receipt.model.predicts_like(self.model)
        )

    def run(self, prepare: Preparation, up_to_date: Callable[[], bool]) -> Shown:
        """`up_to_date` says that DVC had no reason to run this."""
        with self.ledger.locked():
            try:
                receipt, restored = self._settle(prepare, up_to_date)
            finally:
                self.ledger.write_files()
            shown = self.shown(receipt)._replace(restored=restored)
            files.write_json(self.project / paths.TEST_METRICS, shown.flat(self.params))
            if self.remote:
                try:
                    self.remote.publish()
                except GitError as error:
                    print(
                        "warning: the result is not on the remote yet; "
                        f"`testonce ledger --sync` sends it. {error}",
                        file=sys.stderr,
                    )
            return shown

    def _settle(self, prepare: Preparation, up_to_date: Callable[[], bool]) -> tuple[Receipt, bool]:
        unreachable = self._fetch()
        while True:
            self.ledger.write_refs()
            decision = rule.decide(self._situation(up_to_date))
            if isinstance(decision, rule.Refusal):
                raise decision
            if isinstance(decision, rule.Restore):
                return decision.receipt, True
            if unreachable:
                raise unreachable
            self._require_sound_files()
            score, claim = prepare(), decision.claim or self._new_claim()
            if self._place(claim):
                receipt = replace(claim, result=score())
                self.ledger.record(receipt)
                return receipt, False

    def _fetch(self) -> UserError | None:
        """Restoring a score needs no remote, so a failure counts only once rows are to be read."""
        if self.remote:
            try:
                self.remote.fetch()
            except GitError as error:
                failure, self.remote = self.remote.failure(error), None
                return failure
        return None

    def _situation(self, up_to_date: Callable[[], bool]) -> rule.Situation:
        return rule.Situation(
            self.pair,
            self.model,
            self.params.version,
            self.ledger.openings,
            self.ledger.looks(self.target),
            self.params.test.max_looks,
            lambda receipt: (
                self.shown(receipt).is_in(read_metrics(self.project), self.params) and up_to_date()
            ),
            lambda claim: self.params.test.remote is None or self.ledger.is_mine(claim),
        )

    def _require_sound_files(self) -> None:
        for path in self.ledger.edited:
            if self.ledger.is_lost(path.name):
                raise UserError(
                    f"{paths.RECEIPTS / path.name} was edited, "
                    "and this clone has no original of it.",
                    "`git fetch --unshallow` may bring it; then run `testonce ledger --restore`.",
                )

    def _new_claim(self) -> Receipt:
        author = ask(self.project, "var", "GIT_AUTHOR_IDENT").partition(" <")[0]
        return Receipt(
            1,
            os.urandom(5).hex(),
            datetime.now(UTC).isoformat(timespec="milliseconds"),
            author or os.environ.get("USER", "unknown"),
            ask(self.project, "rev-parse", "--verify", "HEAD"),
            self.ledger.clone,
            *self.target,
            *self._own,
            version.settings(self.params),
            self.model,
        )

    def _place(self, claim: Receipt) -> bool:
        if self.remote:
            try:
                if not self.remote.claim(claim):
                    return False
            except GitError as error:
                raise self.remote.failure(error) from None
        self.ledger.record(claim)
        return True
