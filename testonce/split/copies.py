"""Rows with the same features in training and in a held-out part. No label is looked at."""

import numpy as np

from testonce.base.params import Params
from testonce.base.words import counted
from testonce.split.identity import row_hashes, uniform
from testonce.split.methods import TRAIN
from testonce.split.record import Finding
from testonce.split.units import candidate_names
from testonce.table import Array, hashing
from testonce.table.batch import Batch
from testonce.table.rows import Rows

WATCHED = 500_000  # rows; of a larger table a share is watched, chosen so that copies go together


class Copies:
    def __init__(self, table: Rows, params: Params) -> None:
        self._names = candidate_names(table.schema, params)
        self._spread = params.split.method == "stable" and params.split.spread_copies
        self._share = min(1.0, WATCHED / table.count)
        self._hashes: list[Array] = []
        self._held: list[Array] = []

    def watched(self, batch: Batch, parts: Array) -> tuple[Array, Array]:
        """The hashes of the batch's watched rows, and whether each is held out."""
        hashes = row_hashes(batch, self._names)
        chosen = np.flatnonzero(uniform(hashes, "copies") < self._share)
        return hashes[chosen], parts[chosen] != TRAIN

    def add(self, hashes: Array, held: Array) -> None:
        self._hashes.append(hashes)
        self._held.append(held)

    def findings(self) -> list[Finding]:
        hashes, held = np.concatenate(self._hashes), np.concatenate(self._held)
        train = np.sort(hashes[~held])
        if self._spread or len(train) == 0:
            return []
        others = np.sort(hashes[held])  # a search in order stays in the processor's cache
        found = train[train.searchsorted(others).clip(max=len(train) - 1)] == others
        if mostly_copies(train):
            message = "Most rows share their features with others, and each such set has one part."
            fix = "set split.method to stable and split.spread_copies to true."
            return [] if found.any() else [Finding("lumps", message, fix)]
        if not found.any():
            return []
        count = counted(round(found.sum() / self._share), "held-out row")
        return [
            Finding(
                "copies",
                f"A training row has the same features as {'about ' * (self._share < 1)}{count}.",
                "set split.method to stable and split.key to the feature columns.",
            )
        ]


def mostly_copies(hashes: Array) -> bool:
    """So few different rows that copies are chance, and the same will turn up in use."""
    return 3 * hashing.distinct(hashes) < len(hashes)
