"""Random histories on the guard and a real ledger, without DVC."""

import shutil
import tempfile
from collections import Counter
from contextlib import chdir, suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from testonce.base import files, paths
from testonce.base.params import Params, changed
from testonce.guard import seal
from testonce.guard.fingerprint import Fingerprint
from testonce.guard.ledger import Ledger
from testonce.guard.opening import Guard
from testonce.guard.receipt import Result, Target
from testonce.guard.rule import Refusal
from testonce.guard.shown import read_metrics
from testonce.scoring.intervals import Estimate
from testonce.scoring.score import Score
from testonce.split.record import Parts
from tests.support import Project


class Crash(Exception):
    pass


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()))
        files.write_bytes(self.project / paths.EVALUATION, b"{}")
        self.project.run("git init -q")
        self.project.commit()
        self.state, self.looks, self.completed, self.shown = (0.1, "rows", "code"), 0, Counter(), {}

    def teardown(self):
        shutil.rmtree(self.project.path)

    @rule(
        state=st.tuples(
            st.sampled_from([0.1, 0.2]),
            st.sampled_from(["rows", "other rows"]),
            st.sampled_from(["code", "new code"]),
        )
    )
    def edit(self, state):
        self.state = state

    @rule()
    def experiment(self):
        with chdir(self.project.path):
            seal.seal()

    @rule(forced=st.booleans(), crash=st.booleans())
    def repro(self, forced, crash):
        strength, test_hash, code = self.state
        model = Fingerprint([strength + len(code)], 1e-6, "train", code, "")
        guard = Guard(
            self.project.path,
            changed(Params(), {"lambda": strength}),
            Parts({}, {"test": test_hash}, test_hash, []),
            model,
        )

        def score():
            if crash:
                raise Crash
            self.completed[strength, test_hash] += 1
            return Result(
                [Score(10, {"rmse": Estimate(1.0 + self.completed.total(), "error", 0.1, 9)})]
            )

        with suppress(Crash, Refusal):
            guard.run(lambda: score, lambda: forced)
            found = read_metrics(self.project.path)
            assert self.shown.setdefault((strength, test_hash), (code, found["rmse"])) == (
                code,
                found["rmse"],
            )
            assert found["looks"] >= len(self.completed)

    @rule(
        line=st.sampled_from(
            [
                "git add -A && git commit -q --allow-empty -m step",
                "git reset -q --hard $(git rev-list --max-parents=0 HEAD) && git clean -fdxq",
                "git stash -uq",
                "rm -rf metrics",
            ]
        )
    )
    def git(self, line):
        self.project.run(line)

    @invariant()
    def each_pair_is_scored_once_and_looks_never_fall(self):
        ledger = Ledger(self.project.path).read()
        results = Counter(each.pair for each in ledger.openings if each.result)
        assert set(results.values()) | set(self.completed.values()) <= {1}
        assert len(results) == len(self.completed)
        assert ledger.looks(Target("medhouseval")) >= self.looks
        self.looks = ledger.looks(Target("medhouseval"))


TestHistories = Histories.TestCase
TestHistories.settings = settings(max_examples=25, stateful_step_count=25)
