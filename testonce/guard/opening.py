"""Carries out what the rule decides: claim, read, record, and only then show."""

import os
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from testonce.base import files, paths
from testonce.base.errors import UserError
from testonce.base.git import GitError, ask
from testonce.base.params import Params
from testonce.guard import rule
from testonce.guard.fingerprint import Fingerprint
from testonce.guard.ledger import Ledger
from testonce.guard.receipt import Pair, Receipt, Result, Target
from testonce.guard.shown import Shown, read_metrics
from testonce.guard.team import Remote
from testonce.models import version
from testonce.split.record import Parts

# Does all that can fail without the test rows, and gives the function that reads and scores them.
Preparation = Callable[[], Callable[[], Result]]


class Guard:
    def __init__(self, project: Path, params: Params, parts: Parts, model: Fingerprint) -> None:
        self.project, self.params, self.model = project, params, model
        self._own = Pair(parts.digests["test"], version.digest(version.settings(params)))
        self.target = Target.of(params, parts)
        self.ledger = Ledger(project)
        self.remote = Remote(self.ledger, params.test.remote) if params.test.remote else None

    def pair(self) -> Pair:
        return rule.pair_of(self._own, self.model, self.params, self.ledger.openings)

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
            self.pair(),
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
