"""`testonce init`."""

import shlex
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from testonce.base import paths
from testonce.base.dvc import dvc
from testonce.base.editing import assignments
from testonce.base.errors import UserError
from testonce.base.git import GitError, ask, git
from testonce.base.params import Params, changed
from testonce.cli import template
from testonce.cli.survey import Survey, survey
from testonce.table.fetch import local_copy


def run(options: Namespace) -> None:
    given = assignments(options.settings)
    given |= {
        key: value
        for key, value in (("data.target", options.target), ("data.task", options.task))
        if value
    }
    data = options.data or given.pop("data.source", None)
    if data and "data.target" not in given:
        raise UserError("--data needs --target.", "name the column to predict.")
    folder = options.folder.expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{options.folder} is a file.", "name a new or an existing folder.")
    # DVC deletes a stage's outputs before it runs, so those names must be free too.
    _require_free(folder, [*_needed(template.project_files({}, False)), *template.outputs()])

    with _undone_on_failure() as undo, ExitStack() as scratches:
        _make_folder(folder, undo)
        scratch = Path(scratches.enter_context(TemporaryDirectory(".partial", dir=folder)))
        file = (
            scratches.enter_context(local_copy(data, scratch)).expanduser()
            if data
            else template.HOME / paths.BUNDLED
        )
        if data or "data.target" in given:
            found = survey(file, given, scratch / paths.TABLE.name)
        else:
            changed(Params(), given)
            found = Survey(
                given, ["data: California Housing; the task is regression of MedHouseVal"], False
            )
        in_place = (
            bool(data)
            and file.resolve().is_relative_to(folder)
            and not file.resolve().is_relative_to(scratch)
        )
        source = (
            file.resolve().relative_to(folder)
            if in_place
            else paths.BUNDLED.with_name(_safe(file.name))
        )
        notes = _Project(folder, undo).make(file, source, found, bundled=not data)
    print(
        *found.lines, *notes, f"next: cd {shlex.quote(str(options.folder))} && dvc repro", sep="\n"
    )


def _needed(files: dict[Path, bytes]) -> list[Path]:
    return [path for path in files if path not in template.OPTIONAL]


def _safe(name: str) -> str:
    """Without what git's ignore files and DVC's templates give a meaning to."""
    return "".join(each if each.isalnum() or each in "._- ()" else "_" for each in name).lstrip(
        "-. "
    )


def _require_free(folder: Path, names: list[Path]) -> None:
    if taken := [
        str(name) for name in names if (folder / name).exists() or (folder / name).is_symlink()
    ]:
        raise UserError(
            f"{folder} already has {', '.join(taken[:4])}{' and more' * (len(taken) > 4)}, "
            "and init overwrites nothing.",
            "name another folder; a new one inside this repository will do.",
        )


@contextmanager
def _undone_on_failure() -> Iterator[ExitStack]:
    with ExitStack() as undo:
        yield undo
        undo.pop_all()


def _make_folder(folder: Path, undo: ExitStack) -> None:
    if not folder.exists():
        _make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(shutil.rmtree, folder, ignore_errors=True)


class _Project:
    """Each step says how it is undone before it is taken."""

    def __init__(self, folder: Path, undo: ExitStack) -> None:
        self.folder, self.undo = folder, undo
        self.ours: list[Path] = []  # what the first commit holds

    def make(self, file: Path, source: Path, found: Survey, bundled: bool) -> list[str]:
        folder = self.folder
        if not ask(folder, "rev-parse", "--git-dir"):
            self.undo.callback(shutil.rmtree, folder / ".git", ignore_errors=True)
            git(
                folder,
                "init",
                "--quiet",
                "--initial-branch",
                ask(folder, "config", "init.defaultBranch") or "main",
            )
        settings: dict[str, Any] = found.settings | {"data.source": source.as_posix()}
        for path, content in template.project_files(settings, bundled).items():
            self._write(folder / path, content)
        path, content = template.workflow(ask(folder, "rev-parse", "--show-prefix").rstrip("/"))
        self._write(Path(ask(folder, "rev-parse", "--show-toplevel")) / path, content)
        notes = [] if bundled else self._track(file, source, found.large)
        return notes + self._commit()

    def _write(self, path: Path, content: bytes) -> None:
        if not path.exists():
            self._claim(path)
            path.write_bytes(content)

    def _claim(self, path: Path, commit: bool = True) -> None:
        _make_folder(path.parent, self.undo)
        if path.exists():
            self.undo.callback(path.write_bytes, path.read_bytes())
        else:
            self.undo.callback(path.unlink, missing_ok=True)
            self.ours += [path] * commit

    def _track(self, file: Path, source: Path, large: bool) -> list[str]:
        """The rows go to DVC, never to git."""
        path, config = self.folder / source, self.folder / template.DVC_CONFIG
        pointer, copied = path.with_name(f"{path.name}.dvc"), path != file.resolve()
        notes = [
            f"{source} is the {'copy' if copied else 'file'} to edit; "
            "`dvc repro` then reruns what it must."
        ]
        if copied:
            _require_free(self.folder, [source, pointer.relative_to(self.folder)])
            self._claim(path, commit=False)
            shutil.copyfile(file, path)
        elif ask(self.folder, "--literal-pathspecs", "ls-files", "--", str(source)):
            return [
                *notes,
                "note: git already tracks it; `git rm --cached` and `dvc add` hand it to DVC.",
            ]

        link = large and config in self.ours
        if link and copied:
            config.write_bytes(config.read_bytes() + template.LINKED_CACHE)
        if not pointer.exists():
            self._claim(pointer)
            self._claim(ignore := path.with_name(".gitignore"))
            if ignore not in self.ours:
                notes.append(
                    f"note: DVC lists it in your {ignore.relative_to(self.folder)}; "
                    "commit that change."
                )
            dvc(self.folder, "add", "--", str(source))
        if link and not copied:  # only now, so that the user's own file does not become a link
            config.write_bytes(config.read_bytes() + template.LINKED_CACHE)
        if link:
            notes.append(
                "the table is large, so DVC links its files: "
                f"`dvc unprotect {shlex.quote(str(source))}` before you edit it."
            )
        return [*notes, "to share the rows: dvc remote add --default storage URL && dvc push"]

    def _commit(self) -> list[str]:
        """Of our files alone, whatever else is staged."""
        names = [str(path) for path in self.ours if path.exists()]
        known = ask(self.folder, "var", "GIT_COMMITTER_IDENT") and ask(
            self.folder, "var", "GIT_AUTHOR_IDENT"
        )
        identity = (
            ()
            if known
            else ("-c", "user.name=testonce init", "-c", "user.email=testonce@localhost")
        )
        self.undo.callback(
            ask,
            self.folder,
            "--literal-pathspecs",
            "rm",
            "--cached",
            "--quiet",
            "--force",
            "--ignore-unmatch",
            "--",
            *names,
        )
        try:
            git(self.folder, "--literal-pathspecs", "add", "--force", "--", *names)
            git(
                self.folder,
                *identity,
                "--literal-pathspecs",
                "commit",
                "--quiet",
                "--message",
                "Start a testonce project",
                "--",
                *names,
            )
        except GitError as error:
            raise UserError(f"the first commit failed, so nothing was made; {error}") from None
        return (
            [] if known else ["note: set git's user.name and user.email; `dvc exp run` needs them."]
        )
