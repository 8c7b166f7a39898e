"""The validation predictions on disk, as an Arrow stream."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from testonce.base import files
from testonce.scoring.predictions import Predictions
from testonce.table import Array
from testonce.table.arrow import from_numpy, to_numpy, whole

FORMAT = b"1"


class Traced(NamedTuple):
    """Predictions that say which row and which fold each is of. Under the bootstrap rows repeat."""

    predictions: Predictions
    row: Array  # a hash of the row's key and target
    fold: Array


def written(path: Path, chunks: Iterable[Traced], outputs: int) -> Iterator[Predictions]:
    """Pass the chunks on while they are written."""
    fields = _fields(outputs)
    layout = pa.schema(fields, metadata={"format": FORMAT})
    with files.replacing(path) as file, pa.ipc.new_stream(file, layout) as stream:
        for (truth, predicted, cluster), row, fold in chunks:
            columns = zip((row, fold, cluster, truth, *predicted), fields, strict=True)
            arrays = [from_numpy(values.astype(kind, copy=False)) for values, (_, kind) in columns]
            stream.write_batch(pa.RecordBatch.from_arrays(arrays, schema=layout))
            yield Predictions(truth, predicted, cluster)


def read(content: bytes, classes: bool) -> Traced:
    table = pa.ipc.open_stream(content).read_all()
    row, fold, cluster, truth, *predicted = (
        to_numpy(whole(column), kind)
        for column, (_, kind) in zip(table.columns, _fields(table.num_columns - 4), strict=True)
    )
    truth = truth.astype(np.intp) if classes else truth
    return Traced(Predictions(truth, np.array(predicted), cluster), row, fold)


def _fields(outputs: int) -> list[tuple[str, str]]:
    fields = [("row", "uint64"), ("fold", "int32"), ("cluster", "int16"), ("truth", "float64")]
    return fields + [(f"predicted_{at}", "float64") for at in range(outputs)]
