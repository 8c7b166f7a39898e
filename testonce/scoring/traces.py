"""The validation predictions on disk, as an Arrow stream. nanoarrow starts sooner than pyarrow."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import nanoarrow as na
import numpy as np
from nanoarrow.ipc import StreamWriter

from testonce.base import files
from testonce.scoring.predictions import Predictions
from testonce.table import Array

FORMAT = b"1"


class Traced(NamedTuple):
    """Predictions that say which row and which fold each is of. Under the bootstrap rows repeat."""

    predictions: Predictions
    row: Array  # a hash of the row's key and target
    fold: Array


def written(path: Path, chunks: Iterable[Traced], outputs: int) -> Iterator[Predictions]:
    """Pass the chunks on while they are written."""
    fields = _fields(outputs)
    types = {name: na.Type[kind.upper()] for name, kind in fields}
    layout = na.Schema(na.Type.STRUCT, fields=types, metadata={"format": FORMAT})
    # nanoarrow would turn a full disk or Ctrl-C inside `write` into an error of its own.
    pending = BytesIO()
    with files.replacing(path) as file:
        with StreamWriter.from_writable(pending) as stream:
            for (truth, predicted, cluster), row, fold in chunks:
                columns = zip((row, fold, cluster, truth, *predicted), fields, strict=True)
                arrays = [np.ascontiguousarray(values, kind) for values, (_, kind) in columns]
                stream.write_array(na.c_array_from_buffers(layout, len(row), [], children=arrays))
                file.write(pending.getvalue())
                pending.truncate(pending.seek(0))
                yield Predictions(truth, predicted, cluster)
        file.write(pending.getvalue())


def read(content: bytes, classes: bool) -> Traced:
    with na.ArrayStream.from_readable(content) as stream:
        columns = list(stream.read_all().iter_children())
    row, fold, cluster, truth, *predicted = (
        np.concatenate([np.frombuffer(chunk.buffer(1), kind) for chunk in column.iter_chunks()])
        for column, (_, kind) in zip(columns, _fields(len(columns) - 4), strict=True)
    )
    truth = truth.astype(np.intp) if classes else truth
    return Traced(Predictions(truth, np.array(predicted), cluster), row, fold)


def _fields(outputs: int) -> list[tuple[str, str]]:
    fields = [("row", "uint64"), ("fold", "int32"), ("cluster", "int16"), ("truth", "double")]
    return fields + [(f"predicted_{at}", "double") for at in range(outputs)]
