"""Receipts, kept twice: as git refs that outlast resets, and as files that travel with commits."""

import hashlib
import os
import platform
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from testonce.base import files, paths
from testonce.base.errors import UserError
from testonce.base.git import GitError, git
from testonce.guard.receipt import Receipt, Target, file_name, looks, openings

LOCK_SECONDS = 3600
SET_ASIDE = ".edited"
_NAME = re.compile(r"\d{4}-\d\d-\d\d-\w+-\w{12}\.json")
_ADDED = re.compile(rb"^:\d+ \d+ \w+ (\w+) [AM]\t.*?([^/\n]+\.json)\"?$", re.MULTILINE)


class Ledger:
    """Knows every receipt that the refs, the files or any commit holds, as of the last `read`.

    Taking its lock reads it too.
    """

    def __init__(self, project: Path) -> None:
        self.project = project
        self.folder = project / paths.RECEIPTS
        try:
            common, prefix = os.fsdecode(
                git(project, "rev-parse", "--git-common-dir", "--show-prefix")
            ).split("\n")[:2]
        except GitError as error:
            raise UserError(f"the ledger lives in git, but {error}", "run `git init`.") from None
        # Projects in different folders of one repository keep different ledgers.
        name = hashlib.sha256(os.fsencode(prefix)).hexdigest()[:12] if prefix else "root"
        self.refs = f"refs/testonce/{name}"
        self._common = (project / common).resolve()
        self._private = self._common / "testonce"

    def read(self) -> "Ledger":
        self.contents: dict[str, bytes] = {}
        self.commits: dict[str, str] = {}  # by ref, less the prefix that all have
        self.edited: list[Path] = []
        listing = git(
            self.project,
            "for-each-ref",
            "--format=%(refname) %(objectname) %(contents)%00",
            self.refs,
        )
        for entry in listing.split(b"\0\n")[:-1]:
            ref, commit, content = entry.split(b" ", 2)
            self.commits[ref.decode().removeprefix(f"{self.refs}/")] = commit.decode()
            self._know(content)
        for path in sorted(self.folder.glob("*.json")):
            if file_name(content := path.read_bytes()) == path.name:
                self._know(content)
            else:
                self.edited.append(path)
        history = git(
            self.project, "log", "--all", "--full-history", "-m", "--root", "--raw", "--no-abbrev",
            "--no-renames", "--no-follow", "--no-color", "--format=",
            "--", paths.RECEIPTS.as_posix(),
        )  # fmt: skip
        for blob, name in dict.fromkeys(_ADDED.findall(history)):
            if name.decode(errors="replace") not in self.contents:
                content = git(self.project, "cat-file", "blob", blob.decode())
                if file_name(content) == name.decode(errors="replace"):
                    self._know(content)
        self.receipts = {
            name: files.from_json(each, Receipt, f"receipt {name}")
            for name, each in self.contents.items()
        }
        return self

    def _know(self, content: bytes) -> None:
        if (name := file_name(content)) and _NAME.fullmatch(name):
            self.contents.setdefault(name, content.replace(b"\r\n", b"\n"))

    @property
    def openings(self) -> list[Receipt]:
        return openings(self.receipts.values())

    def looks(self, target: Target) -> int:
        """A file that was set aside, and whose original is nowhere, still was a look."""
        aside = {path.name.partition(SET_ASIDE)[0] for path in self.folder.glob(f"*{SET_ASIDE}*")}
        return len(looks(self.receipts.values(), target)) + sum(map(self.is_lost, aside))

    def is_lost(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and name not in self.contents

    @property
    def missing(self) -> list[str]:
        """The names of the files that ought to be there and are not."""
        current = {(each.id, bool(each.result)) for each in self.openings}
        names = (
            name for name, each in self.receipts.items() if (each.id, bool(each.result)) in current
        )
        return sorted(name for name in names if not (self.folder / name).exists())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One at a time among all worktrees, so a claim that is found here is of a run that died.

        SQLite's is the portable lock in the standard library that a killed process lets go of.
        """
        self._private.mkdir(exist_ok=True)
        with closing(sqlite3.connect(self._private / "lock", LOCK_SECONDS)) as lock:
            try:
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                raise UserError(
                    f"the ledger in {self._common} cannot be locked: {error}.",
                    "check that the disk has space and can be written, "
                    "and that no other run is stuck.",
                ) from error
            for stale in (self._common / self.refs).rglob("*.lock"):
                stale.unlink(missing_ok=True)
            self.read()
            yield

    def record(self, receipt: Receipt) -> None:
        content = files.to_json(receipt)
        self._know(content)
        self.receipts[str(file_name(content))] = receipt
        self.write_refs()

    def write_refs(self) -> None:
        for name, content in self.contents.items():
            if (ref := f"receipts/{name}") not in self.commits:
                commit = self.commit(content)
                git(
                    self.project,
                    "-c",
                    "core.fsync=reference",
                    "update-ref",
                    f"{self.refs}/{ref}",
                    commit,
                    "",
                )
                self.commits[ref] = commit

    def commit(self, content: bytes) -> str:
        """A parentless commit with the receipt as its message, the same in every clone.

        A ref to a blob would make DVC lose temp and queued experiments.
        """
        when = files.from_json(content, Receipt, "a receipt").when[:19] + "+0000"
        fields = {"NAME": "testonce", "EMAIL": "testonce@localhost", "DATE": when}
        env = {
            f"GIT_{role}_{key}": value
            for role in ("AUTHOR", "COMMITTER")
            for key, value in fields.items()
        }
        config = ("-c", "core.fsync=committed", "-c", "i18n.commitEncoding=UTF-8")
        commit = git(
            self.project,
            *config,
            "commit-tree",
            "--no-gpg-sign",
            self._empty_tree,
            stdin=content,
            env=env,
        )
        return commit.decode().strip()

    @cached_property
    def _empty_tree(self) -> str:
        return git(self.project, "mktree").decode().strip()

    def write_files(self) -> list[str]:
        written = self.missing
        for name in written:
            files.write_bytes(self.folder / name, self.contents[name])
        return written

    def set_aside(self, path: Path) -> Path:
        """Keep an edited file as evidence, under a name that is not a receipt's."""
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:6]
        return path.rename(path.with_name(f"{path.name}{SET_ASIDE}-{digest}"))

    @cached_property
    def clone(self) -> str:
        """Differs between clones, also when one is a copy of the other's folder."""
        token = self._private / "clone"
        if not token.exists():
            files.write_bytes(token, os.urandom(16).hex().encode())
        place = os.fsencode(f"{platform.node()} {self._common}")
        return hashlib.sha256(token.read_bytes() + place).hexdigest()[:12]

    def take_over(self, claim: Receipt) -> None:
        (self._private / f"taken-{claim.id}").touch()

    def is_mine(self, claim: Receipt) -> bool:
        return claim.clone == self.clone or (self._private / f"taken-{claim.id}").exists()
