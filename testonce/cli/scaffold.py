"""Puts a new project's files, data and first commit in place, each step with its way back."""

import shlex
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from testonce.base import dvc, paths
from testonce.base.errors import UserError
from testonce.base.git import GitError, ask, git
from testonce.cli import template

LARGE = 80 << 20  # bytes of CSV from which copies into DVC's cache cost real time

Survey = Callable[[], tuple[dict[str, Any], list[str]]]  # settings, and what to tell of them


def require_free(folder: Path, names: list[Path]) -> None:
    if taken := [
        str(name) for name in names if (folder / name).exists() or (folder / name).is_symlink()
    ]:
        raise UserError(
            f"{folder} already has {', '.join(taken[:4])}{' and more' * (len(taken) > 4)}, "
            "and init overwrites nothing.",
            "name another folder; a new one inside this repository will do.",
        )


def make_folder(folder: Path, undo: ExitStack) -> None:
    if not folder.exists():
        make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(shutil.rmtree, folder, ignore_errors=True)


class Scaffold:
    """Each step says how it is undone before it is taken."""

    def __init__(self, folder: Path, undo: ExitStack) -> None:
        self.folder, self.undo = folder, undo
        self.ours: list[Path] = []  # what the first commit holds
        self.notes: list[str] = []

    def make(self, file: Path, source: Path | None, survey: Survey) -> list[str]:
        """`source` is the place in the project for the user's `file`; None for the bundled one."""
        folder = self.folder
        self._start_git()
        for path, content in template.optional_files().items():
            self._write(folder / path, content)
        source = source and self._within_reach(source)
        with self._tracking(file, source) if source else nullcontext():
            settings, lines = survey()
            settings |= {"data.source": (source or paths.BUNDLED).as_posix()}
            made = template.project_files(settings, bundled=source is None)
            path, content = template.workflow(ask(folder, "rev-parse", "--show-prefix").rstrip("/"))
            made[ask(folder, "rev-parse", "--show-toplevel") / path] = content
        for path, content in made.items():  # only now, or DVC might read half a dvc.yaml
            self._write(folder / path, content)
        self._commit()
        return lines + self.notes

    def _start_git(self) -> None:
        folder = self.folder
        if not (ask(folder, "rev-parse", "--git-dir") or (folder / ".git").exists()):
            self.undo.callback(shutil.rmtree, folder / ".git", ignore_errors=True)
            branch = ask(folder, "config", "init.defaultBranch") or "main"
            git(folder, "init", "--quiet", "--initial-branch", branch)
        git(folder, "rev-parse", "--git-dir")  # git says why, if it will not use this repository

    def _write(self, path: Path, content: bytes) -> None:
        if not path.exists():
            self._claim(path)
            path.write_bytes(content)

    def _claim(self, path: Path, commit: bool = True) -> None:
        make_folder(path.parent, self.undo)
        if path.exists():
            self.undo.callback(path.write_bytes, path.read_bytes())
        else:
            self.undo.callback(path.unlink, missing_ok=True)
            self.ours += [path] * commit

    def _tracking(self, file: Path, source: Path) -> AbstractContextManager[None]:
        """The rows go to DVC, never to git. DVC hashes them while the block runs."""
        path = self.folder / source
        own = path.exists() and path.samefile(file)
        self.notes.append(
            f"{source} is the {'file' if own else 'copy'} to edit; "
            "`dvc repro` then reruns what it must."
        )
        if not own:
            require_free(self.folder, [source, pointer_of(source)])
            self._claim(path, commit=False)
        elif ask(self.folder, "--literal-pathspecs", "ls-files", "--", str(source)):
            self.notes.append(
                "note: git already tracks it; `git rm --cached` and `dvc add` hand it to DVC."
            )
            return nullcontext()
        self._link_if_large(file, source)
        self.notes.append("to share the rows: dvc remote add --default storage URL && dvc push")
        if pointer_of(path).exists():
            return nullcontext()
        self._claim(pointer_of(path))
        self._claim(ignore := path.with_name(".gitignore"))
        if ignore not in self.ours:
            name = ignore.relative_to(self.folder)
            self.notes.append(f"note: DVC lists it in your {name}; commit that change.")
        if own:  # to relink a file DVC deletes it for a moment, and this one is only ever read
            return dvc.running(self.folder, "add", "--no-relink", "--", str(source))
        copy = partial(shutil.copyfile, file, path)
        return dvc.running(self.folder, "add", "--", str(source), after=copy)

    def _within_reach(self, source: Path) -> Path:
        """DVC cannot track a file in a folder that git ignores; a copy then goes to the top."""
        ignored = ask(self.folder, "check-ignore", "--", f"./{pointer_of(source).as_posix()}")
        tracked = ask(self.folder, "--literal-pathspecs", "ls-files", "--", str(source))
        return Path(source.name) if ignored and not tracked else source

    def _link_if_large(self, file: Path, source: Path) -> None:
        config, size = self.folder / template.DVC_CONFIG, file.stat().st_size
        if config in self.ours and size >= LARGE // (1 if source.suffix.lower() == ".csv" else 4):
            config.write_bytes(config.read_bytes() + template.LINKED_CACHE)
            self.notes.append(
                "the table is large, so DVC links its files: "
                f"`dvc unprotect {shlex.quote(str(source))}` before you edit it."
            )

    def _commit(self) -> None:
        """Of our files alone, whatever else is staged."""
        names = ["--", *(str(path) for path in self.ours if path.exists())]
        known = all(ask(self.folder, "var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER"))
        options = ["--literal-pathspecs"]
        if not known:
            options += ["-c", "user.name=testonce init", "-c", "user.email=testonce@localhost"]
        unstage = ("rm", "--cached", "--quiet", "--force", "--ignore-unmatch")
        self.undo.callback(ask, self.folder, *options, *unstage, *names)
        try:
            git(self.folder, *options, "add", "--force", *names)
            git(self.folder, *options, "commit", "-qm", "Start a testonce project", *names)
        except GitError as error:
            raise UserError(f"the first commit failed, so nothing was made; {error}") from None
        if not known:
            self.notes.append("note: `dvc exp run` needs git's user.name and user.email.")


def pointer_of(table: Path) -> Path:
    return table.with_name(f"{table.name}.dvc")
