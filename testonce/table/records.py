"""A count, and then records, each behind its length: in one file, or cut into a folder of files.

DVC hashes the files of a folder on all cores, and after rows are appended it stores and pushes only
the pieces that changed. The pieces, end to end, are what the one file would be.
"""

from __future__ import annotations

import mmap
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from testonce.base import files

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

PIECE = 16 << 20  # bytes


class Spool:
    """Full pieces are written in the background."""

    def __init__(self, partial: Path, first: bytes, cleanup: ExitStack) -> None:
        self._partial, self._first, self._cleanup = partial, first, cleanup
        self._waiting: list[bytes] = []
        self._pieces = 0
        self._thread: ThreadPoolExecutor | None = None
        self._writing: Future[None] | None = None

    def add(self, record: bytes) -> None:
        if sum(map(len, self._waiting)) >= PIECE:
            self._cut()
        self._waiting += _framed(record)

    def _cut(self) -> None:
        if self._thread is None:
            from concurrent.futures import ThreadPoolExecutor  # 10 ms that a small table is spared

            self._partial.mkdir()
            self._thread = self._cleanup.enter_context(ThreadPoolExecutor(1))
        if self._writing:
            self._writing.result()
        self._pieces += 1
        self._writing = self._thread.submit(_write, self._piece(self._pieces), self._waiting)
        self._waiting = []

    def _piece(self, number: int) -> Path:
        return self._partial / f"{number:06}"

    def finish(self, count: int) -> None:
        head = [count.to_bytes(8, "little"), *_framed(self._first)]
        if self._writing is None:
            _write(self._partial, head + self._waiting)
        else:
            _write(self._piece(0), head)
            _write(self._piece(self._pieces + 1), self._waiting)
            self._writing.result()


@contextmanager
def writing(path: Path, first: bytes) -> Iterator[Spool]:
    """What lies at `path` stays until the block has ended well, with a call of `finish`."""
    partial = files.beside(path)
    _remove(partial)
    try:
        with ExitStack() as cleanup:
            yield Spool(partial, first, cleanup)
        if partial.is_dir() or path.is_dir():
            _remove(path)
        partial.replace(path)
    finally:
        _remove(partial)


def read(path: Path) -> Generator[memoryview]:
    """The count, and then each record. A piece stays open as long as one of its records is held."""
    for at, piece in enumerate(sorted(path.glob("[0-9]*")) if path.is_dir() else [path]):
        with piece.open("rb") as file:
            rest = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if at == 0:
            yield rest[:8]
            rest = rest[8:]
        while rest:
            end = 4 + int.from_bytes(rest[:4], "little")
            yield rest[4:end]
            rest = rest[end:]


def _framed(record: bytes) -> list[bytes]:
    return [len(record).to_bytes(4, "little"), record]


def _write(path: Path, contents: list[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(contents)


def _remove(path: Path) -> None:
    if path.is_dir():
        import shutil

        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
