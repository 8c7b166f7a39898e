"""A commit's outputs: from the cache, from wherever else DVC finds them, or built again."""

import io
import tarfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from testonce.base import editing, files, lockfile, paths
from testonce.base.dvc import dvc
from testonce.base.errors import UserError
from testonce.base.git import git

_NOWHERE = "they are in no DVC cache or remote"

T = TypeVar("T")
Read = Callable[[Path], bytes]


def reader(folder: Path) -> Read:
    return lambda path: (folder / path).read_bytes()


def from_outputs(
    project: Path, commit: str, locked: Mapping[str, Any], source: str, use: Callable[[Read], T]
) -> T:
    """What `use` makes of them. `locked` and `source` are that commit's stages and data.source."""
    with suppress(FileNotFoundError):
        return use(partial(lockfile.cached, project, locked))

    from dvc.api import DVCFileSystem  # takes longer than all the rest of a report

    stored = DVCFileSystem(str(project), rev=commit)
    # A remote fails in the words of its own storage library, and the answer is always to rebuild.
    with suppress(Exception):
        return use(lambda path: stored.read_bytes(path.as_posix()))

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with tarfile.open(fileobj=io.BytesIO(git(project, "archive", commit))) as archive:
            archive.extractall(folder, filter="data")
        git(folder, "init", "--quiet")
        if "://" not in source and not (folder / source).exists():
            moved = {"data.source": str(_table(project, folder, locked, Path(source), stored))}
            text = editing.edited((folder / paths.PARAMS).read_text("utf-8"), moved)
            files.write_bytes(folder / paths.PARAMS, text.encode())
        try:
            dvc(folder, "repro", "evaluate")
        except UserError as error:
            raise UserError(f"{_NOWHERE}, and it could not be rebuilt: {error.message}") from None
        return use(reader(folder))


def _table(
    project: Path, folder: Path, locked: Mapping[str, Any], source: Path, stored: Any
) -> Path:
    """The commit's table: the file at hand if it is still the same, else DVC's copy."""
    used = locked["fetch"].get("deps", [])
    if any(Path(each["path"]) == source and lockfile.matches(project, each) for each in used):
        return (project / source).resolve()
    copy = folder / paths.TABLE.with_name(source.name)
    try:
        stored.get_file(source.as_posix(), str(copy))
    except Exception as error:
        raise UserError(f"{_NOWHERE}, and its data is not at hand") from error
    return copy
