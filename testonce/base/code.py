"""Digests of source code. An output that holds one stands for that code in dvc.yaml."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[1]


def sources(*names: str) -> list[Path]:
    """The files of these packages and modules of the library."""
    places = (LIBRARY / name for name in names)
    return [file for each in places for file in sorted(each.glob("*.py")) or [each]]


def digest(files: Iterable[Path]) -> str:
    """The same under either line ending."""
    found = hashlib.sha256()
    for file in files:
        if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith("."):
            found.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return found.hexdigest()[:32]
