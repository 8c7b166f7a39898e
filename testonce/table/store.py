"""The stages' tables on disk: a row count, then a header and batches, each behind its length."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from testonce.base import files
from testonce.base.errors import UserError
from testonce.table.batch import Batch, Schema, Text, joined
from testonce.table.packing import Packed, pack, unpack
from testonce.table.rows import Rows

_BATCH = msgspec.msgpack.Decoder(tuple[int, list[Packed]])


class Header(Struct):
    schema: Schema  # which carries the format's version
    note: str


class Writer:
    """Writes batches of one fixed length.

    Sums are taken batch by batch. With a fixed length their last bits depend neither on the
    source's format nor on the rows of another part.
    """

    def __init__(self, file: BinaryIO, schema: Schema) -> None:
        self.count = 0
        self._file, self._names = file, list(schema.by_name)
        self._length = (
            16_384 if len(self._names) <= 250 else 2048 if len(self._names) <= 4000 else 256
        )
        self._waiting: list[Batch] = []

    def add(self, batch: Batch) -> None:
        self.count += len(batch)
        while len(batch) >= (room := self._length - sum(map(len, self._waiting))):
            self._waiting.append(batch.take(slice(room)))
            self.flush()
            batch = batch.take(slice(room, None))
        if len(batch):
            self._waiting.append(batch)

    def flush(self) -> None:
        if self._waiting:
            batch, self._waiting = joined(self._waiting), []
            _write(
                self._file,
                msgspec.msgpack.encode(
                    (len(batch), [pack(batch.columns[name]) for name in self._names])
                ),
            )


@contextmanager
def writing(path: Path, schema: Schema, note: str = "") -> Iterator[Writer]:
    with files.replacing(path) as file:
        file.write(bytes(8))
        _write(file, msgspec.json.encode(Header(schema, note)))
        writer = Writer(file, schema)
        yield writer
        writer.flush()
        file.seek(0)
        file.write(writer.count.to_bytes(8, "little"))


def read(path: Path) -> Rows:
    """The table at `path`; a large one stays on disk."""
    with _opened(path) as (count, header, _):
        return Rows(header.schema, count, Stored(path.resolve())).loaded_if_small()


def note(path: Path) -> str:
    with _opened(path) as (_, header, _):
        return header.note


@dataclass(frozen=True)
class Stored:
    path: Path

    def __iter__(self) -> Iterator[Batch]:
        with _opened(self.path) as (count, header, file):
            while count > 0:
                size, packed = _BATCH.decode(_read(file))
                columns = dict(zip(header.schema.by_name, map(unpack, packed), strict=True))
                if any(
                    len(each.codes if isinstance(each, Text) else each) != size
                    for each in columns.values()
                ):
                    raise ValueError("its columns differ in length")
                count -= size
                yield Batch(columns, size)
            if count or file.read(1):
                raise ValueError("it has more rows than it says")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[int, Header, BinaryIO]]:
    with files.built(path).open("rb") as file:
        try:
            yield (
                int.from_bytes(file.read(8), "little"),
                files.from_json(_read(file), Header, path),
                file,
            )
        except (ValueError, TypeError, msgspec.DecodeError) as error:
            raise UserError(
                f"{path.name} is damaged: {error}.", "delete it and run `dvc repro`."
            ) from error


def _write(file: BinaryIO, content: bytes) -> None:
    file.write(len(content).to_bytes(4, "little"))
    file.write(content)


def _read(file: BinaryIO) -> bytes:
    return file.read(int.from_bytes(file.read(4), "little"))
