"""Runs DVC: with this Python, also for the stages, whether or not its environment is activated."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from testonce.base.errors import UserError


@contextmanager
def running(folder: Path, *arguments: str) -> Iterator[None]:
    """DVC works while the block does. It is waited for at the end, or killed if the block fails."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    with subprocess.Popen(
        [sys.executable, "-m", "dvc", *arguments],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            yield
            _, complaint = process.communicate()
        except BaseException:
            process.kill()
            process.wait()
            raise
    if process.returncode:
        raise UserError(f"`dvc {arguments[0]}` failed: {complaint.strip().removeprefix('error: ')}")


def dvc(folder: Path, *arguments: str) -> None:
    with running(folder, *arguments):
        pass
