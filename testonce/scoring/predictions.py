"""Predictions beside the truth, a row per sample."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from testonce.base import files
from testonce.base.machine import Progress
from testonce.base.params import Params
from testonce.features.fitted import Target
from testonce.models.protocol import Estimator
from testonce.split.units import clusters
from testonce.table.arrow import Array, from_numpy, to_numpy, whole
from testonce.table.batch import Batch
from testonce.table.rows import Rows

FORMAT = b"1"


class Predictions(NamedTuple):
    truth: Array  # a number, or a class's code; a class that the model lacks has the code after the last
    predicted: Array  # (outputs, rows)
    cluster: Array

    def take(self, rows: Array | slice) -> "Predictions":
        return Predictions(self.truth[rows], self.predicted[:, rows], self.cluster[rows])


def predict(
    estimator: Estimator, target: Target, rows: Rows, params: Params
) -> Iterator[Predictions]:
    return (found for _, found in by_batch(estimator, target, rows, params))


def by_batch(
    estimator: Estimator, target: Target, rows: Rows, params: Params
) -> Iterator[tuple[Batch, Predictions]]:
    cluster_of, progress = clusters(rows, params), Progress("scoring")
    for batch, span in rows.with_spans():
        yield (
            batch,
            Predictions(target.of(batch), estimator.predict(batch), cluster_of(batch, span)),
        )
        progress.show(f"{span.stop:,} of {rows.count:,} rows")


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
