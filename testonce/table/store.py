"""The stages' tables on disk, as Arrow IPC streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from testonce.base import files
from testonce.base.errors import UserError
from testonce.table.arrow import from_numpy, to_numpy
from testonce.table.batch import Batch, Schema, Text, Values, joined
from testonce.table.rows import Rows

_LABELS = pa.struct([("label", pa.string()), ("hash", pa.uint64())])
_TEXT = pa.dictionary(pa.int32(), _LABELS)


class Writer:
    """Writes batches of one fixed length.

    Sums are taken batch by batch. With a fixed length their last bits depend neither on the
    source's format nor on the rows of another part.
    """

    def __init__(self, stream: pa.RecordBatchStreamWriter, layout: pa.Schema) -> None:
        self.count = 0
        self._stream = stream
        self._layout = layout
        self._names = layout.names
        self._length = 16_384 if len(layout) <= 250 else 2048 if len(layout) <= 4000 else 256
        self._waiting: list[Batch] = []

    def add(self, batch: Batch) -> None:
        start = 0
        while start < len(batch):
            piece = batch.take(slice(start, start + self._length - self.count % self._length))
            self._waiting.append(piece)
            self.count += len(piece)
            start += len(piece)
            if self.count % self._length == 0:
                self.flush()

    def flush(self) -> None:
        if self._waiting:
            batch, self._waiting = joined(self._waiting), []
            arrays = [_to_arrow(batch.columns[name]) for name in self._names]
            self._stream.write_batch(pa.RecordBatch.from_arrays(arrays, schema=self._layout))


@contextmanager
def writing(path: Path, schema: Schema, note: str = "") -> Iterator[Writer]:
    layout = pa.schema(
        [(each.folded, _TEXT if each.kind == "text" else pa.float64()) for each in schema.columns],
        metadata={"testonce": msgspec.json.encode(schema), "note": note},
    )
    with files.replacing(path) as file, pa.ipc.new_stream(file, layout) as stream:
        writer = Writer(stream, layout)
        yield writer
        writer.flush()


def read(path: Path) -> Rows:
    """The table at `path`; a large one stays on disk."""
    with _opened(path, mapped=True) as stream:  # mapped, so that counting touches no values
        schema = files.from_json(stream.schema.metadata[b"testonce"], Schema, path)
        count = sum(batch.num_rows for batch in stream)
    return Rows(schema, count, Stored(path.resolve())).loaded_if_small()


def note(path: Path) -> str:
    with _opened(path) as stream:
        return str(stream.schema.metadata[b"note"].decode())


@dataclass(frozen=True)
class Stored:
    path: Path

    def __iter__(self) -> Iterator[Batch]:
        with _opened(self.path) as stream:
            names = stream.schema.names
            for batch in stream:
                values = map(_from_arrow, batch.columns)
                yield Batch(dict(zip(names, values, strict=True)), batch.num_rows)


@contextmanager
def _opened(path: Path, mapped: bool = False) -> Iterator[pa.RecordBatchStreamReader]:
    with (pa.memory_map if mapped else pa.OSFile)(str(files.built(path))) as file:
        try:
            yield pa.ipc.open_stream(file)
        except (pa.ArrowInvalid, OSError) as error:
            raise UserError(
                f"{path} is damaged: {error}.", "delete it and run `dvc repro`."
            ) from error


def _to_arrow(values: Values) -> pa.Array:
    if not isinstance(values, Text):
        return from_numpy(values)
    codes, labels, hashes = values.compact()
    dictionary = pa.StructArray.from_arrays([labels, from_numpy(hashes)], fields=list(_LABELS))
    return pa.DictionaryArray.from_arrays(from_numpy(codes), dictionary, safe=False)


def _from_arrow(array: pa.Array) -> Values:
    if not isinstance(array, pa.DictionaryArray):
        return to_numpy(array, np.float64)
    labels, hashes = array.dictionary.field(0), array.dictionary.field(1)
    return Text(to_numpy(array.indices, np.int32), labels, to_numpy(hashes, np.uint64))
