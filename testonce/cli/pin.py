"""`testonce pin`."""

from argparse import Namespace

from testonce.base import files, paths, pin
from testonce.base.errors import UserError


def run(_: Namespace) -> None:
    path = paths.find_project() / paths.REQUIREMENTS
    text, count = pin.PIN.subn(
        lambda _: pin.line(), path.read_text("utf-8") if path.exists() else ""
    )
    if count == 0:
        raise UserError(
            f"{paths.REQUIREMENTS} pins no testonce; only projects made by `testonce init` do."
        )
    files.write_bytes(path, text.encode())
    print(f"{paths.REQUIREMENTS} now pins testonce {pin.installed_version()}; run `dvc repro`.")
