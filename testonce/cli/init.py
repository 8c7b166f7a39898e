"""`testonce init`."""

import re
import shlex
import signal
from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from testonce.base import paths
from testonce.base.download import local_copy
from testonce.base.editing import assignments
from testonce.base.errors import UserError
from testonce.base.params import Params, changed
from testonce.cli import template
from testonce.cli.scaffold import Scaffold, make_folder, pointer_of, require_free

SLOW_TO_COPY = 500 << 20  # bytes from which a mistake is looked for before the table is copied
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
    reserved = template.reserved_names()
    require_free(folder, reserved)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it is undone too
    with ExitStack() as undo:
        make_folder(folder, undo)
        with (
            TemporaryDirectory(".partial", dir=folder) as scratch,
            local_copy(str(data or template.HOME / paths.BUNDLED), Path(scratch)) as named,
        ):
            file = named.expanduser()
            source = _place_for(file, folder, Path(scratch)) if data else None
            if source in reserved:
                raise UserError(f"the pipeline has a {source} of its own.", "rename your file.")
            if not file.is_file() or file.stat().st_size > SLOW_TO_COPY:
                from testonce.cli.survey import check_header

                check_header(file, given)
            survey = partial(_survey, file, given, Path(scratch, paths.TABLE.name))
            lines = Scaffold(folder, undo).make(file, source, survey)
        undo.pop_all()
    print(*lines, f"next: cd {shlex.quote(str(options.folder))} && dvc repro", sep="\n")


def _survey(file: Path, given: dict[str, Any], scratch: Path) -> tuple[dict[str, Any], list[str]]:
    if "data.target" in given:
        from testonce.cli.survey import survey  # numpy and pyarrow load while DVC starts

        return survey(file, given, scratch)
    changed(Params(), given)
    told = "data: California Housing; the task is regression of MedHouseVal"
    return {"data.unit": "100,000 USD"} | given, [told]


def _place_for(file: Path, folder: Path, scratch: Path) -> Path:
    """A file of the user's that already lies in the project stays where it is."""
    place = file.parent.resolve() / file.name
    if not pointer_of(place).exists():  # else it may be a link into DVC's cache
        place = place.resolve()
    if place.is_relative_to(folder) and not place.is_relative_to(scratch):
        return place.relative_to(folder)
    return paths.BUNDLED.with_name(_UNSAFE.sub("_", file.name))
