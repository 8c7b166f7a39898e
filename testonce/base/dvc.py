"""Runs DVC: with this Python, also for the stages, whether or not its environment is activated."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testonce.base.errors import UserError

# `python -m dvc`, but between its imports and its work it waits for a line.
_ON_CUE = """
import dvc.repo, runpy, sys
if sys.stdin.readline():
    runpy.run_module("dvc", run_name="__main__")
"""


@contextmanager
def running(folder: Path, *arguments: str, after: Callable[[], object] = tuple) -> Iterator[None]:
    """DVC works while the block does. It is waited for at the end, or killed if the block fails.

    It loads during `after`, and starts once that has returned.
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    with subprocess.Popen(
        [sys.executable, "-c", _ON_CUE, *arguments],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            after()
            with suppress(BrokenPipeError):  # it has failed already, and says why below
                print(file=process.stdin, flush=True)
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
