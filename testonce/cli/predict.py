"""`testonce predict`."""

import csv
import io
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from pyarrow import csv as arrow_csv

from testonce.base import files, paths
from testonce.base.editing import assignments
from testonce.base.errors import UserError
from testonce.base.params import changed
from testonce.base.progress import Progress
from testonce.base.words import fold
from testonce.models.predictor import Predictor
from testonce.table import newrows, reader
from testonce.table.arrow import from_labels, from_numpy, from_strings, pc
from testonce.table.batch import Batch, Column, Text

# What a spreadsheet would run: it starts like a formula, and is neither a number nor a lone sign.
_FORMULA = r"(?s)^([=@\t\r].*|[+-].*[^0-9.,].*|[+-].+[+-].*)$"


def run(options: Namespace) -> None:
    output = options.output
    if output and output.exists() and options.file.exists() and output.samefile(options.file):
        raise UserError(
            f"{output} is the input, and would be overwritten.", "give -o another name."
        )
    suffix = output.suffix.lower() if output else ""
    if suffix in (".gz", ".tsv") or reader.FORMATS.get(suffix) == "sheets":
        raise UserError(
            f"predictions cannot be written as {suffix}.", "give -o a .csv or .parquet name."
        )
    given = assignments(options.settings)
    predictor = Predictor(paths.find_project(), given)
    predictor.params = changed(predictor.params, given)
    with (
        reader.reading(options.file.name),
        files.named_by_user(output) if output else nullcontext(sys.stdout.buffer) as file,
    ):
        tables = _predictions(predictor, options)
        if (first := next(tables, None)) is None:
            raise UserError("it has no rows.")
        parquet = reader.FORMATS.get(suffix) == "parquet"
        (_write_parquet if parquet else _write_csv)(file, first.schema, chain([first], tables))
    predictor.report_unknown()
    if predictor.params.data.unit and not predictor.features.target.classes:
        print(f"the predictions are in {predictor.params.data.unit}.", file=sys.stderr)


def _predictions(predictor: Predictor, options: Namespace) -> Iterator[pa.RecordBatch]:
    schema, params = predictor.features.schema, predictor.params
    # The parser is told no tokens, or a row that says NA throughout would pass for an empty one.
    source = reader.open_source(
        options.file, replace(predictor.layout.data, missing=()), frozenset(schema.by_name)
    )
    source = newrows.named_as_trained(source, schema, predictor.features.target.column)
    key = set(map(fold, params.split.key))
    shown = {
        at: Column(name, fold(name), "text")
        for at, name in enumerate(source.names)
        if fold(name) in key - {"prediction"} and key.isdisjoint(predictor.needed)
    }
    progress, count = Progress("predict"), 0
    hint = "correct that cell; or give data.missing, data.decimal or data.date_format with -S."
    for batch in predictor.batches(source, shown, hint):
        if len(batch):
            yield _table(predictor, batch, list(shown.values()))
            progress.show(f"{(count := count + len(batch)):,} rows")


def _table(predictor: Predictor, batch: Batch, key: list[Column]) -> pa.RecordBatch:
    predicted, target = predictor.predict(batch), predictor.features.target
    columns = {}
    for column in key:
        values = batch.columns[column.folded]
        assert isinstance(values, Text)
        columns[column.name] = from_labels(values.labels).take(from_numpy(values.codes))
    if target.classes is None:
        columns["prediction"] = from_numpy(predicted[0])
    else:
        labels = target.classes.labels
        numeric = predictor.features.schema.by_name[target.column].kind == "number"
        called = (
            from_numpy(np.array([json.loads(each) for each in labels]))
            if numeric
            else from_strings(labels)
        )
        columns["prediction"] = called.take(from_numpy(predicted.argmax(axis=0)))
        columns |= {
            f"probability_{label}": from_numpy(each)
            for label, each in zip(labels, predicted, strict=True)
        }
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _write_parquet(file: BinaryIO, layout: pa.Schema, tables: Iterator[pa.RecordBatch]) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, layout) as writer:
        for table in tables:
            writer.write_batch(table)


def _write_csv(file: BinaryIO, layout: pa.Schema, tables: Iterator[pa.RecordBatch]) -> None:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(
        _as_text(from_strings(layout.names)).to_pylist()
    )
    file.write(header.getvalue().encode())
    for table in tables:
        safe = pa.RecordBatch.from_arrays(list(map(_as_text, table.columns)), schema=layout)
        text = pa.BufferOutputStream()
        arrow_csv.write_csv(safe, text, arrow_csv.WriteOptions(include_header=False))
        file.write(text.getvalue())


def _as_text(cells: pa.Array) -> pa.Array:
    """An apostrophe tells a spreadsheet that a cell is text."""
    return (
        pc.replace_substring_regex(cells, _FORMULA, r"'\1") if cells.type == pa.string() else cells
    )
