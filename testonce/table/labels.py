"""Many strings in two arrays, laid out as Arrow lays them out."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from testonce.table import Array


class Labels(Struct, frozen=True):
    data: Array  # UTF-8
    edges: Array  # where each string starts, and where the last ends

    @staticmethod
    def of(data: Array, lengths: Array | Sequence[int]) -> Labels:
        edges = np.zeros(len(lengths) + 1, np.int32)
        np.cumsum(lengths, out=edges[1:])
        return Labels(data, edges)

    @staticmethod
    def joined(pieces: Sequence[Labels]) -> Labels:
        lengths = np.concatenate([each.lengths for each in pieces])
        return Labels.of(np.concatenate([each.data for each in pieces]), lengths)

    @property
    def lengths(self) -> Array:
        return self.edges[1:] - self.edges[:-1]

    def __getitem__(self, index: int) -> str:
        return self.data[self.edges[index] : self.edges[index + 1]].tobytes().decode()

    def to_list(self) -> list[str]:
        content = self.data.tobytes()
        return [content[start:end].decode() for start, end in pairwise(self.edges.tolist())]

    def where(self, kept: Array) -> Labels:
        lengths = self.lengths
        return Labels.of(self.data[np.repeat(kept, lengths)], lengths[kept])
