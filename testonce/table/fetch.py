"""The source table, checked and typed, into the file that the other stages read."""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from testonce.base import stamps
from testonce.base.download import local_copy
from testonce.base.errors import UserError
from testonce.base.params import Data, Params
from testonce.base.progress import Progress
from testonce.base.words import counted, fold, quote
from testonce.table import hashing, kinds, reader, store
from testonce.table.batch import Kind, Schema, no_such_column
from testonce.table.packing import shortened
from testonce.table.source import Source
from testonce.table.totals import Totals


class Opened(NamedTuple):
    name: str
    source: Source


class Fetched(NamedTuple):
    schema: Schema
    rows: int
    without_target: int
    whole: bool  # False if reading stopped at `most` cells

    def __str__(self) -> str:
        found = [column.kind for column in self.schema.columns]
        each = ", ".join(f"{found.count(kind):,} {kind}" for kind in dict.fromkeys(found))
        text = f"{counted(self.rows, 'row')}, {counted(len(found), 'column')} ({each})"
        text = text if self.whole else f"the first {text}"
        if self.without_target:
            text += f"; left out {counted(self.without_target, 'row')} without a target"
        return text


def fetch(data: Data, table: Path) -> Fetched:
    with local_copy(data.source, table.parent) as path:
        if data.sha256 and path.is_file() and (found := _sha256(path)) != data.sha256.lower():
            raise UserError(
                f"{data.source} has the SHA-256 {found}, but data.sha256 is {data.sha256}.",
                "if the table was meant to change, put the new value into params.yaml.",
            )
        return convert(opened(path, data), data, table)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def opened(path: Path, data: Data) -> Opened:
    """This much is quick, and finds most mistakes in the settings."""
    with reader.reading(path.name):
        source = reader.open_source(path, data, frozenset([fold(data.target)]))
    _check_names(source, data, path.name)
    return Opened(path.name, source)


def convert(file: Opened, data: Data, table: Path, most: float = math.inf) -> Fetched:
    """Reading stops after `most` cells."""
    target, source = fold(data.target), file.source
    # Where the settings or an empty start leave a column's kind open, one word makes it text.
    known: dict[str, Kind] = {target: "number"} if data.task == "regression" else {}
    either = set(map(fold, data.drop + data.categorical))
    # Without quotes, YAML does not tell the two apart.
    missing = data.missing + ("NULL",) * ("null" in data.missing and "NULL" not in data.missing)
    with reader.reading(file.name):
        while True:
            columns = kinds.infer(source, data, known, {})
            schema = Schema(tuple(columns), missing, data.exact_text, source.has_header)
            try:
                return _write(source, schema, data, table, most)
            except reader.CellError as error:
                if error.column is None:
                    raise
                cells = source.sample[list(schema.by_name).index(error.column)]
                if error.column == target and data.task == "regression":
                    error.hint = (
                        "correct that cell; or add the value to data.missing; "
                        "or, to predict classes, set data.task to classification."
                    )
                    raise
                if error.column == target and target not in either:
                    error.hint = "if that is a class, add the column to data.categorical."
                if error.column not in either and not kinds.is_blank(cells, data):
                    raise
                known[error.column] = "text"


def _check_names(source: Source, data: Data, file: str) -> None:
    present = set(map(fold, source.names))
    settings = {"target": (data.target,), "drop": data.drop, "categorical": data.categorical}
    for setting, names in settings.items():
        for name in names:
            if fold(name) not in present:
                error = no_such_column(name, f"data.{setting}", file, source.names)
                if not source.has_header and not data.header:
                    error.hint = (
                        f"it seems to have no header, so its columns are column_1 to "
                        f"column_{len(present)}; data.header can list their names."
                    )
                raise error


def _write(source: Source, schema: Schema, data: Data, table: Path, most: float) -> Fetched:
    target, progress = fold(data.target), Progress("fetch")
    columns, without_target = dict(enumerate(schema.columns)), 0
    stamp, totals = stamps.of("fetch", Params(data=data)), Totals(schema.by_name[target])
    with store.writing(table, schema, stamp) as writer:
        for batch in reader.batches(source, columns, schema, (), most == math.inf, shortened):
            if (lacking := batch.hashes(target) == hashing.MISSING).any():
                without_target += int(lacking.sum())
                batch = batch.take(np.flatnonzero(~lacking))
            if len(batch):
                writer.add(last := batch)
                totals.add(batch)
            if writer.count * len(schema.columns) > most:
                return Fetched(schema, writer.count, without_target, False)
            progress.show(f"{writer.count:,} rows read")
        if writer.count == 0:
            name = quote(schema.by_name[target].name)
            raise UserError(
                f"no row has a value in {name}." if without_target else "it has no rows."
            )
        totals.refuse(last)
    return Fetched(schema, writer.count, without_target, True)
