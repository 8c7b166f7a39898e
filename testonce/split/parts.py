"""One pass over the table that writes its three parts."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from testonce.base import stamps
from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.progress import Progress
from testonce.base.words import counted, fold
from testonce.split.copies import Copies
from testonce.split.identity import Digest, row_hashes, uniform
from testonce.split.methods import METHODS, PARTS, TEST, TRAIN
from testonce.split.record import Parts
from testonce.table import Array, store
from testonce.table.batch import Batch, joined
from testonce.table.rows import Rows

PROBE_ROWS = 64


def write_parts(table: Rows, params: Params, paths: Sequence[Path], probe_path: Path) -> Parts:
    """`paths` are those of train, validation and test."""
    assign = METHODS[params.split.method](table, params)
    digests = {part: Digest() for part in PARTS}
    copies, probe, progress = Copies(table, params), _Probe(), Progress("split")
    labels, stamp = Digest(), stamps.of("split", params)

    def placed(batch: Batch, span: slice) -> tuple[Array, Array, tuple[Array, Array]]:
        parts = assign(batch, span)
        return parts, row_hashes(batch, batch.columns), copies.watched(batch, parts)

    with ExitStack() as stack:
        writers = [stack.enter_context(store.writing(path, table.schema, stamp)) for path in paths]
        for batch, span, (parts, hashes, watched) in table.mapped(placed, params.run, busy=True):
            copies.add(*watched)
            for part, (writer, digest) in enumerate(zip(writers, digests.values(), strict=True)):
                members = np.flatnonzero(parts == part)
                writer.add(piece := batch.take(members))
                digest.add(own := hashes.take(members))
                if part == TRAIN:
                    probe.add(piece, own)
                elif part == TEST:
                    labels.add(piece.hashes(fold(params.data.target)))
            progress.show(f"{span.stop:,} of {table.count:,} rows")
        counts = {part: writer.count for part, writer in zip(PARTS, writers, strict=True)}
        _check_sizes(counts, params)
    # The probe says which rows a model is built from, so train needs no word of the test part.
    built_from = f"{digests['train']} {digests['validation']}"
    with store.writing(probe_path, table.schema, stamp, built_from) as writer:
        writer.add(joined(probe.rows))
    return Parts(
        counts, {part: str(each) for part, each in digests.items()}, str(labels), copies.findings()
    )


def check_split(table: Rows, params: Params) -> None:
    """Fail as `write_parts` would, without writing anything."""
    assign = METHODS[params.split.method](table, params)
    counts = sum(
        np.bincount(assign(batch, span), minlength=len(PARTS)) for batch, span in table.with_spans()
    )
    _check_sizes(dict(zip(PARTS, np.asarray(counts).tolist(), strict=True)), params)


class _Probe:
    """A few training rows, the same in any order, on which two models can be compared."""

    def __init__(self) -> None:
        self.rows: list[Batch] = []
        self._draws = np.empty(0)

    def add(self, batch: Batch, hashes: Array) -> None:
        draws = uniform(hashes, "probe")
        full = len(self._draws) == PROBE_ROWS
        if len(low := np.flatnonzero(draws < (self._draws[-1] if full else 1))):
            low = low[np.argsort(draws[low])[:PROBE_ROWS]]
            draws = np.concatenate([self._draws, draws[low]])
            lowest = np.argsort(draws)[:PROBE_ROWS]
            self.rows, self._draws = (
                [joined([*self.rows, batch.take(low)]).take(lowest)],
                draws[lowest],
            )


def _check_sizes(counts: dict[str, int], params: Params) -> None:
    split = params.split
    wanted = [
        part
        for part in PARTS
        if part != "validation" or (split.validation and split.method != "column")
    ]
    hints = {
        "column": "split.column must say train on some rows and test on some.",
        "random": "add rows, or raise the share.",
        "stratified": "add rows, or raise the share.",
        "time": "there are too few different times for these shares.",
        "group": "there are too few groups for these shares; try another split.seed.",
    }
    for part in wanted:
        if counts[part] == 0:
            raise UserError(
                f"the {split.method} split of {counted(sum(counts.values()), 'row')} "
                f"leaves the {part} part empty.",
                hints.get(
                    split.method, "add rows, or set split.method to random and raise the share."
                ),
            )
