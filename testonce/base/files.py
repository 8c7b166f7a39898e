"""Files that are never seen half-written, and records that carry a format version."""

import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from testonce.base.errors import UserError

T = TypeVar("T")


def beside(path: Path) -> Path:
    """Where what is to become `path` is written. git and DVC ignore that name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.partial")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only when the block has ended well."""
    partial = beside(path)
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def named_by_user(path: Path) -> AbstractContextManager[BinaryIO]:
    """A pipe or a device is written to, and a link is followed, though not into DVC's cache."""
    if path.exists() and not path.is_file():
        return path.open("wb")
    writable = path.exists() and path.stat().st_mode & stat.S_IWUSR
    return replacing(path.resolve() if writable else path)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def to_json(value: object, indent: int = 2) -> bytes:
    """Strict JSON: what is not a finite number becomes null."""
    return msgspec.json.format(msgspec.json.encode(value), indent=indent) + b"\n"


def write_json(path: Path, value: object, indent: int = 2) -> None:
    write_bytes(path, to_json(value, indent))


def from_json(content: bytes, kind: type[T], name: object) -> T:
    """Decode a record. Its `format` field is a literal, so a later format is told from damage."""
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        if str(error).endswith(".format`"):
            raise UserError(
                f"{name} was written by a later release of testonce.", "upgrade testonce."
            ) from error
        raise UserError(
            f"{name} is damaged: {error}.", "`dvc repro` writes the pipeline's files again."
        ) from error


def built(path: Path) -> Path:
    """`path`, which the pipeline must have made."""
    if not path.exists():
        raise UserError(f"{path} is not there yet.", "run `dvc repro evaluate`, or `dvc pull`.")
    return path


def read_json(path: Path, kind: type[T]) -> T:
    return from_json(built(path).read_bytes(), kind, path)
