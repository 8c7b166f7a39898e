"""Runs git, in a way that can neither ask a question nor wait for ever."""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from testonce.base.errors import UserError

_NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


class GitError(UserError):
    pass


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> bytes:
    """A session of its own leaves ssh no terminal to ask on."""
    with subprocess.Popen(
        ["git", *arguments],
        cwd=folder,
        env={**os.environ, **_NO_QUESTIONS, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            output, complaint = process.communicate(stdin, timeout)
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as error:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM) if hasattr(os, "killpg") else process.kill()
            if isinstance(error, KeyboardInterrupt):
                raise
            raise GitError(f"git got no answer within {timeout:g} seconds") from None
    if process.returncode:
        raise GitError("git said: " + " ".join(complaint.decode(errors="replace").split()))
    return output


def ask(folder: Path, *arguments: str) -> str:
    """A short answer, or an empty one where git has none."""
    try:
        return os.fsdecode(git(folder, *arguments)).strip()
    except GitError:
        return ""
