"""Between Arrow and numpy by their buffers: pyarrow's own conversions import pandas (0.25 s)."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from testonce.base.startup import Later
from testonce.table import Array
from testonce.table.labels import Labels

pc = Later("pyarrow.compute")  # 35 ms, which typed numbers do not need


def to_numpy(array: pa.Array, dtype: type | str, null: float = np.nan) -> Array:
    """The values of a fixed-width array, with `null` where it has none."""
    if len(array) == 0:
        return np.empty(0, dtype)
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, dtype, rows.stop)[rows]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows]
    return np.where(valid, values, null)


def from_numpy(values: Array) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_labels(labels: Labels) -> pa.Array:
    buffers = [None, pa.py_buffer(labels.edges), pa.py_buffer(labels.data)]
    return pa.Array.from_buffers(pa.string(), len(labels.edges) - 1, buffers)


def from_strings(strings: Sequence[str]) -> pa.Array:
    encoded = [string.encode() for string in strings]
    return from_labels(Labels.of(np.frombuffer(b"".join(encoded), np.uint8), [*map(len, encoded)]))


def to_labels(strings: pa.Array) -> Labels:
    _, offsets, data = strings.buffers()
    edges = np.frombuffer(offsets or bytes(4), np.int32)[strings.offset :][: len(strings) + 1]
    return Labels(np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]], edges - edges[0])


def null_where(mask: pa.Array, array: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.nulls(1, array.type)[0], array)


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
