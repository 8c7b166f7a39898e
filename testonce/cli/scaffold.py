"""Puts a new project's files, data and first commit in place, each step with its way back."""

import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from testonce.base.dvc import dvc
from testonce.base.errors import UserError
from testonce.base.git import GitError, ask, git
from testonce.cli import template
from testonce.cli.survey import Survey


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

    def make(self, file: Path, source: Path, found: Survey, bundled: bool) -> list[str]:
        folder = self.folder
        if not (ask(folder, "rev-parse", "--git-dir") or (folder / ".git").exists()):
            self.undo.callback(shutil.rmtree, folder / ".git", ignore_errors=True)
            branch = ask(folder, "config", "init.defaultBranch") or "main"
            git(folder, "init", "--quiet", "--initial-branch", branch)
        git(folder, "rev-parse", "--git-dir")  # git says why, if it will not use this repository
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
        make_folder(path.parent, self.undo)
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
            require_free(self.folder, [source, pointer.relative_to(self.folder)])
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
        return [] if known else ["note: `dvc exp run` needs git's user.name and user.email."]
