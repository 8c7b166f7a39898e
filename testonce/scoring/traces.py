"""The validation predictions on disk, as an Arrow stream."""

from collections.abc import Iterable, Iterator, Sequence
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
BATCH_CELLS = 1 << 20  # each batch is copied on its way to the file


class Traced(NamedTuple):
    """Predictions that say which row and which fold each is of. Under the bootstrap rows repeat."""

    predictions: Predictions
    row: Array  # a hash of the row's key and target
    fold: Array


def written(path: Path, chunks: Iterable[Traced], outputs: int) -> Iterator[Predictions]:
    """Pass the chunks on while they are written. nanoarrow starts sooner than pyarrow."""
    fields = _fields(outputs)
    types = {name: na.Type[kind.upper()] for name, kind in fields}
    layout = na.Schema(na.Type.STRUCT, fields=types, metadata={"format": FORMAT})
    # nanoarrow would turn a full disk or Ctrl-C inside `write` into an error of its own.
    pending = BytesIO()
    with files.replacing(path) as file:
        with StreamWriter.from_writable(pending) as stream:
            for (truth, predicted, cluster), row, fold in chunks:
                for arrays in _batches((row, fold, cluster, truth, *predicted), fields):
                    batch = na.c_array_from_buffers(layout, len(arrays[0]), [], children=arrays)
                    stream.write_array(batch)
                    file.write(pending.getvalue())
                    pending.truncate(pending.seek(0))
                yield Predictions(truth, predicted, cluster)
        file.write(pending.getvalue())


def _batches(columns: Sequence[Array], fields: list[tuple[str, str]]) -> Iterator[list[Array]]:
    length = BATCH_CELLS // len(columns)
    for start in range(0, len(columns[0]), length):
        yield [
            np.ascontiguousarray(values[start : start + length], kind)
            for values, (_, kind) in zip(columns, fields, strict=True)
        ]


def read(content: bytes, classes: bool) -> Traced:
    """With pyarrow: nanoarrow's views can outlive the memory that they point to."""
    import pyarrow as pa

    from testonce.table.arrow import to_numpy, whole

    table = pa.ipc.open_stream(content).read_all()
    row, fold, cluster, truth, *predicted = (
        to_numpy(whole(column), kind)
        for column, (_, kind) in zip(table.columns, _fields(table.num_columns - 4), strict=True)
    )
    truth = truth.astype(np.intp) if classes else truth
    return Traced(Predictions(truth, np.array(predicted), cluster), row, fold)


def _fields(outputs: int) -> list[tuple[str, str]]:
    fields = [("row", "uint64"), ("fold", "int32"), ("cluster", "int16"), ("truth", "double")]
    return fields + [(f"predicted_{at}", "double") for at in range(outputs)]
