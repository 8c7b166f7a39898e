"""The stages' tables on disk: a row count, then a header and batches, each behind its length."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
from msgspec import Struct

from testonce.base import files
from testonce.base.errors import UserError
from testonce.table.batch import Batch, Schema, Text, joined_values
from testonce.table.packing import Packed, pack, pack_whole, unpack, whole_of
from testonce.table.rows import Rows

_BATCH = msgspec.msgpack.Decoder(tuple[int, list[Packed]])

Scales = dict[str, float]  # of the columns that hold their numbers times so much
Piece = tuple[Batch, Scales]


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
        self._waiting: list[Piece] = []

    def add(self, batch: Batch, scales: Scales | None = None) -> None:
        self.count += len(batch)
        while len(batch) >= (room := self._length - sum(len(each) for each, _ in self._waiting)):
            self._waiting.append((batch.take(slice(room)), scales or {}))
            self.flush()
            batch = batch.take(slice(room, None))
        if len(batch):
            self._waiting.append((batch, scales or {}))

    def flush(self) -> None:
        if self._waiting:
            size = sum(len(each) for each, _ in self._waiting)
            _write(self._file, msgspec.msgpack.encode((size, [*map(self._packed, self._names)])))
            self._waiting = []

    def _packed(self, name: str) -> Packed:
        pieces = [(batch.columns[name], scales.get(name)) for batch, scales in self._waiting]
        if (scale := pieces[0][1]) and all(each == scale for _, each in pieces):
            return pack_whole(np.concatenate([values for values, _ in pieces]), scale)
        plain = [np.asarray(values) / each if each else values for values, each in pieces]
        return pack(joined_values(plain))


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
        return (batch for batch, _ in self.with_packed())

    def with_packed(self) -> Iterator[tuple[Batch, dict[str, Packed]]]:
        with _opened(self.path) as (count, header, file):
            while count > 0:
                size, stored = _BATCH.decode(_read(file))
                packed = dict(zip(header.schema.by_name, stored, strict=True))
                columns = {name: unpack(each) for name, each in packed.items()}
                if any(
                    len(each.codes if isinstance(each, Text) else each) != size
                    for each in columns.values()
                ):
                    raise ValueError("its columns differ in length")
                count -= size
                yield Batch(columns, size), packed
            if count or file.read(1):
                raise ValueError("it has more rows than it says")


def for_copying(rows: Rows) -> Iterator[tuple[Batch, Batch, Scales]]:
    """Each batch, and a twin that a `Writer` takes far quicker: its numbers are still whole."""
    if not isinstance(rows.batches, Stored):
        yield from ((batch, batch, {}) for batch in rows)
        return
    for batch, packed in rows.batches.with_packed():
        whole = {name: at for name, each in packed.items() if (at := whole_of(each)) is not None}
        scales = {name: packed[name].scale for name in whole}
        yield batch, Batch(batch.columns | whole, len(batch)), scales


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
