"""The line of requirements.txt that says which testonce a project runs on."""

import json
import re
from typing import Any

from testonce import __version__
from testonce.base import paths
from testonce.base.code import LIBRARY
from testonce.base.errors import UserError

PIN = re.compile(r"^testonce\b.*# version (\S+)[ \t]*$", re.MULTILINE)
_HOME = LIBRARY.parent


def _origin() -> dict[str, Any]:
    """What pip recorded (PEP 610), or else the folder that this code runs from."""
    record = _HOME / f"testonce-{__version__}.dist-info" / "direct_url.json"
    return json.loads(record.read_bytes()) if record.exists() else {"url": _HOME.as_uri()}


def installed_version() -> str:
    commit = _origin().get("vcs_info", {}).get("commit_id")
    return f"{__version__}+{commit[:12]}" if commit else __version__


def line() -> str:
    """Never the bare name: a package called testonce on an index would be a stranger's."""
    origin = _origin()
    url, vcs = origin["url"], origin.get("vcs_info")
    url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
    return f"testonce @ {url}  # version {installed_version()}"


def require() -> None:
    pinned = paths.REQUIREMENTS.exists() and PIN.search(paths.REQUIREMENTS.read_text("utf-8"))
    if pinned and pinned[1] != installed_version():
        raise UserError(
            f"{paths.REQUIREMENTS} pins testonce {pinned[1]}, "
            f"but {installed_version()} is installed.",
            f"`pip install --force-reinstall -r {paths.REQUIREMENTS}` installs the pinned one; "
            "`testonce pin` moves the pin to this one.",
        )
