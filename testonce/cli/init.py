"""`testonce init`."""

import re
import shlex
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from testonce.base import paths
from testonce.base.editing import assignments
from testonce.base.errors import UserError
from testonce.base.params import Params, changed
from testonce.cli import template
from testonce.cli.scaffold import Scaffold, make_folder, require_free
from testonce.cli.survey import Survey, survey
from testonce.table.fetch import local_copy

_UNSAFE = re.compile(r"[^\w. ()-]|^[-. ]")  # git's ignore files and DVC's templates read these


def run(options: Namespace) -> None:
    given = assignments(options.settings)
    flags = {"data.source": options.data, "data.target": options.target, "data.task": options.task}
    given |= {key: value for key, value in flags.items() if value}
    data = given.pop("data.source", None)
    if data and "data.target" not in given:
        raise UserError("--data needs --target.", "name the column to predict.")
    folder = options.folder.expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{options.folder} is a file.", "name a new or an existing folder.")
    needed = [path for path in template.project_files({}, False) if path not in template.OPTIONAL]
    # DVC deletes a stage's outputs before it runs, so those names must be free too.
    require_free(folder, needed + template.outputs())

    with ExitStack() as undo:
        make_folder(folder, undo)
        with TemporaryDirectory(".partial", dir=folder) as scratch:
            lines = _make(Scaffold(folder, undo), data and str(data), given, Path(scratch))
        undo.pop_all()
    print(*lines, f"next: cd {shlex.quote(str(options.folder))} && dvc repro", sep="\n")


def _make(scaffold: Scaffold, data: str | None, given: dict[str, Any], scratch: Path) -> list[str]:
    with local_copy(data or str(template.HOME / paths.BUNDLED), scratch) as named:
        file = named.expanduser()
        if "data.target" in given:
            found = survey(file, given, scratch / paths.TABLE.name)
        else:
            changed(Params(), given)
            told = "data: California Housing; the task is regression of MedHouseVal"
            found = Survey({"data.unit": "100,000 USD"} | given, [told], large=False)
        source, place = paths.BUNDLED.with_name(_UNSAFE.sub("_", file.name)), file.resolve()
        if data and place.is_relative_to(scaffold.folder) and not place.is_relative_to(scratch):
            source = place.relative_to(scaffold.folder)
        return found.lines + scaffold.make(file, source, found, bundled=not data)
