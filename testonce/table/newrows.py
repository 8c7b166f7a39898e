"""Rows to predict, read as the training table's columns were."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from testonce.base.errors import UserError, did_you_mean
from testonce.base.params import Data, Params, changed
from testonce.base.words import fold, listed
from testonce.table import kinds
from testonce.table.arrow import from_numpy, pc
from testonce.table.batch import Column, Kind, Schema
from testonce.table.moments import refuse_periods
from testonce.table.source import Block, Source, checked

BLOCK_ROWS = 32_768  # of a frame; each step on them stays in the processor's cache


class Layout(NamedTuple):
    """How new rows are written. `data` is what the user says of them, and what carries over."""

    data: Data
    point: bool  # whether the project, and not the user, says that the decimal mark is a point

    @staticmethod
    def of(params: Params, schema: Schema, given: Mapping[str, object]) -> "Layout":
        """Each file shows its own separator and header row; only a list of names carries over."""
        data = params.data
        own: dict[str, object] = {
            "data.separator": None,
            "data.sheet": None,
            "data.header": data.header if isinstance(data.header, tuple) else None,
            "data.decimal": "." if data.decimal == "." else None,  # 1.125 may be no thousands here
            "data.missing": [],
        }
        data = changed(params, {**own, **given}).data
        point = data.decimal == "." and "data.decimal" not in given
        return Layout(replace(data, missing=schema.missing + data.missing), point)

    def data_for(self, source: Source, known: Iterable[Kind]) -> Data:
        """Between semicolons, 1,125 may be no thousands either."""
        doubted = self.point and source.separator == ";"
        if doubted and any(
            kind == "number" and pc.any(pc.match_substring(cells, ",")).as_py()
            for cells, kind in zip(source.sample, known, strict=True)
        ):
            return replace(self.data, decimal=None)
        return self.data


def named_as_trained(source: Source, schema: Schema, target: str) -> Source:
    """With no header, like the training table: the same columns, perhaps less the target."""
    if source.has_header or schema.has_header:
        return source
    for columns in (schema.columns, [each for each in schema.columns if each.folded != target]):
        if len(columns) == len(source.names):
            return source._replace(names=[each.name for each in columns])
    raise UserError(
        f"it has no header and {len(source.names)} columns, "
        f"where the training table had {len(schema.columns)}."
    )


def columns_for(
    source: Source, schema: Schema, needed: Collection[str], layout: Layout
) -> dict[int, Column]:
    """By position. Their kinds are those of training; their spelling is that of these rows."""
    places = {fold(name): at for at, name in enumerate(source.names)}
    _require(needed, source.names, schema)
    chosen = [places[name] for name in needed]
    source = source._replace(
        names=[source.names[at] for at in chosen], sample=[source.sample[at] for at in chosen]
    )
    known = {name: schema.by_name[name].kind for name in needed}
    found = kinds.infer(source, layout.data_for(source, known.values()), known, schema.by_name)
    return {places[column.folded]: column for column in found}


def _require(needed: Collection[str], names: Sequence[str], schema: Schema) -> None:
    present = set(map(fold, names))
    if lacking := schema.called(name for name in needed if name not in present):
        others = [name for name in names if fold(name) not in schema.by_name]
        raise UserError(
            f"the model needs the column{'s' * (len(lacking) > 1)} {listed(lacking)}.",
            did_you_mean(lacking[0], others) or "add it; its cells may be empty.",
        )


def frame_source(frame: Any, schema: Schema, needed: Collection[str]) -> Source:
    """The needed columns of a pandas frame."""
    labels = [label for label in frame.columns if fold(str(label)) in needed]
    names = checked([str(label) for label in labels])
    arrays = [_array(frame[label]) for label in labels]
    for name, array in zip(names, arrays, strict=True):
        if schema.by_name[fold(name)].kind == "date":
            refuse_periods(pa.field(name, array.type))
    sample = [each.slice(0, kinds.DISTINCT) for each in arrays]

    def blocks(asked: Collection[int]) -> list[Block]:
        starts = range(0, len(frame), BLOCK_ROWS)
        return [
            partial(list, [arrays[at].slice(start, BLOCK_ROWS) for at in asked]) for start in starts
        ]

    return Source(names, True, 1, sample, blocks)


def _array(series: Any) -> pa.Array:
    if series.dtype in (np.float64, np.int64):
        return from_numpy(series.values)
    try:
        array = pa.array(series)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # cells of several types
        array = pa.array(series.astype("string"))
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
