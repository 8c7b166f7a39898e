"""The stages' tables on disk: a row count, a header, and batches of packed columns."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from testonce.base import files, stamps
from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.stamps import Stamp
from testonce.table import records
from testonce.table.batch import Batch, Schema, joined
from testonce.table.packing import Packed, pack, unpack
from testonce.table.rows import Rows

_BATCH = msgspec.msgpack.Decoder(tuple[int, list[Packed]])


class Header(Struct):
    schema: Schema  # which carries the format's version
    note: str
    stamp: Stamp = stamps.NONE


class Writer:
    """Writes batches of one fixed length.

    Sums are taken batch by batch. With a fixed length their last bits depend neither on the
    source's format nor on the rows of another part.
    """

    def __init__(self, spool: records.Spool, schema: Schema) -> None:
        self.count = 0
        self._spool, self._names = spool, list(schema.by_name)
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
            columns = [pack(batch.columns[name]) for name in self._names]
            self._spool.add(msgspec.msgpack.encode((len(batch), columns)))


@contextmanager
def writing(path: Path, schema: Schema, stamp: Stamp, note: str = "") -> Iterator[Writer]:
    with records.writing(path, msgspec.json.encode(Header(schema, note, stamp))) as spool:
        writer = Writer(spool, schema)
        yield writer
        writer.flush()
        spool.finish(writer.count)


def read(path: Path, made_with: Params | None = None) -> Rows:
    """The table at `path`; a large one stays on disk."""
    with _opened(path) as (count, header, _):
        if made_with:
            header.stamp.require_current(path, made_with)
        return Rows(header.schema, count, Stored(path.resolve())).loaded_if_small()


def note(path: Path) -> str:
    with _opened(path) as (_, header, _):
        return header.note


class Stored(Struct, frozen=True):
    path: Path

    def __iter__(self) -> Iterator[Batch]:
        with _opened(self.path) as (count, header, rest):
            for size, stored in map(_BATCH.decode, rest):
                columns = dict(zip(header.schema.by_name, map(unpack, stored), strict=True))
                rows = (each[0] if isinstance(each, tuple) else each for each in columns.values())
                if any(len(each) != size for each in rows):
                    raise ValueError("its columns differ in length")
                if (count := count - size) < 0:
                    raise ValueError("it has more rows than it says")
                yield Batch(columns, size)
            if count:
                raise ValueError("rows are missing")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[int, Header, Iterator[memoryview]]]:
    with closing(records.read(files.built(path))) as found:
        try:
            count = int.from_bytes(next(found, b""), "little")
            yield count, files.from_json(bytes(next(found, b"")), Header, path), found
        except (ValueError, TypeError, msgspec.DecodeError) as error:
            raise UserError(
                f"{path.name} is damaged: {error}.", "delete it and run `dvc repro`."
            ) from error
