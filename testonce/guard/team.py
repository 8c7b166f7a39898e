"""Team mode: the ledger on a git remote, where a claim must land before anything is opened."""

from testonce.base import files
from testonce.base.errors import UserError
from testonce.base.git import GitError, git
from testonce.guard.ledger import Ledger
from testonce.guard.receipt import Receipt

TIMEOUT = 30.0


class Remote:
    """Claims take numbered turns. Whoever creates turn n has seen every claim before it."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        self.ledger, self.name = ledger, name

    def fetch(self) -> None:
        refs = self.ledger.refs
        options = (
            "--no-tags",
            "--prune",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-gc",
            "--refmap=",
        )
        self._git("fetch", *options, self.name, f"+{refs}/*:{refs}/remote/*")
        self.ledger.read()

    def claim(self, claim: Receipt) -> bool:
        """False if another clone was quicker; the ledger then holds that clone's claim."""
        taken = [
            ref.rpartition("/")[2] for ref in self.ledger.commits if ref.startswith("remote/turns/")
        ]
        turn = f"turns/{max(map(int, filter(str.isdigit, taken)), default=0) + 1}"
        commit = self.ledger.commit(files.to_json(claim))
        try:
            self._push({turn: commit})
        except GitError:
            self.fetch()
            if f"remote/{turn}" not in self.ledger.commits:
                raise
            # It may be ours after all, if only the answer was lost.
            return self.ledger.commits[f"remote/{turn}"] == commit
        return True

    def publish(self) -> None:
        """Push the receipts that the remote lacks."""
        commits = self.ledger.commits
        there = {commit for ref, commit in commits.items() if ref.startswith("remote/")}
        own = {ref: commit for ref, commit in commits.items() if ref.startswith("receipts/")}
        if new := {
            ref: commit
            for ref, commit in own.items()
            if commit not in there and f"remote/{ref}" not in commits
        }:
            self._push(new)

    def failure(self, error: GitError) -> UserError:
        return UserError(
            f"the claim could not be placed on the remote {self.name}, "
            f"so the test set stays closed; {error}",
            "you need to reach it and push to it without a prompt; `dvc exp run` needs no remote.",
        )

    def _push(self, commits: dict[str, str]) -> None:
        # The hook of `dvc install` would try to push data, and wait for the lock that DVC holds.
        specs = (f"{commit}:{self.ledger.refs}/{ref}" for ref, commit in commits.items())
        self._git(
            "push",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
            self.name,
            *specs,
        )

    def _git(self, *arguments: str) -> None:
        git(self.ledger.project, *arguments, timeout=TIMEOUT)
