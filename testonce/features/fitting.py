"""Fits the features' statistics in one pass over the training rows."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from testonce.base import machine
from testonce.base.params import Params, Run
from testonce.base.progress import Progress
from testonce.base.words import fold, spelled
from testonce.features.fitted import (
    DATE_PARTS,
    DatePart,
    Features,
    Levels,
    Number,
    Target,
    level_hashes,
    number_values,
)
from testonce.split.methods import check_class_count
from testonce.table import Array
from testonce.table.batch import Batch, Text
from testonce.table.rows import IN_MEMORY, Rows


def fit(rows: Rows, names: Sequence[str], params: Params, run: Run | None = None) -> Features:
    """`names` are the feature columns. One that never varies in these rows is left out."""
    schema, target = rows.schema, fold(params.data.target)
    kinds = {name: schema.by_name[name].kind for name in names}
    kinds |= {name: "text" for name in map(fold, params.data.categorical) if name in kinds}
    numeric = [name for name in names if kinds[name] != "text"]
    counts = [_Counts(name, None) for name in names if kinds[name] == "text"]
    counts += [
        _Counts(name, part) for name in names if kinds[name] == "date" for part in DATE_PARTS
    ]
    classes = _Counts(target, None) if params.data.task == "classification" else None

    measured = numeric if classes else [*numeric, target]
    summary, progress = _Summary(len(measured)), Progress("fit_scaler")

    def summed(batch: Batch, _: slice) -> tuple[Array, ...]:
        return _summed([number_values(batch, schema, name) for name in measured], len(batch))

    with machine.threads_for(rows.count, len(measured)):
        for batch, span, sums in rows.mapped(summed, run):
            summary.add(*sums)
            for each in counts:
                each.add(batch)
            if classes:
                classes.add(batch)
                check_class_count(len(classes.by_meaning()), params.data.target)
            progress.show(f"{span.stop:,} of {rows.count:,} rows")

    numbers = list(_numbers(rows, numeric, summary, params.features.scaler))
    categories = [each.levels(params.features.max_categories) for each in counts]
    categories = [each for each in categories if each.capped or len(each.labels) > 1]
    if classes:
        fitted = Target(target, classes=classes.levels(len(classes.seen)))
    else:
        fitted = Target(
            target, float(summary.means()[-1]), float(summary.spreads(rows.count)[-1]) or 1.0
        )
    return Features(schema, fitted, numbers, categories)


def _summed(columns: Sequence[Array], size: int) -> tuple[Array, ...]:
    """What `_Summary.add` takes of a batch."""
    table = np.array(columns).reshape(len(columns), size)
    count, total = np.full(len(table), float(size)), table.sum(axis=1)
    low, high = table.min(axis=1), table.max(axis=1)
    for at in np.flatnonzero(np.isnan(total)):
        known = table[at][~np.isnan(table[at])]
        count[at], total[at] = len(known), known.sum()
        low[at], high[at] = (known.min(), known.max()) if len(known) else (np.nan, np.nan)
        table[at][np.isnan(table[at])] = total[at] / max(len(known), 1)
    mean = total / count.clip(1)
    table -= mean[:, None]
    return count, mean, np.vecdot(table, table), low, high


class _Summary:
    """Count, mean, squared deviations and range of columns, merged as Chan et al. (1979) do."""

    def __init__(self, width: int) -> None:
        self.count, self._mean, self._squares = np.zeros((3, width))
        self.low, self.high = np.full((2, width), np.nan)

    def add(self, count: Array, mean: Array, squares: Array, low: Array, high: Array) -> None:
        step, share = mean - self._mean, count / (self.count + count).clip(1)
        self._squares += squares + step**2 * self.count * share
        self._mean += step * share
        self.count += count
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)

    def means(self) -> Array:
        """Exact for a constant column, so that rounding is never scaled up into a feature."""
        return np.nan_to_num(np.where(self.low == self.high, self.low, self._mean))

    def spreads(self, rows: int) -> Array:
        """Standard deviations once the mean has filled what is missing."""
        return np.where(self.high > self.low, np.sqrt(self._squares / rows), 0.0)


def _numbers(rows: Rows, names: Sequence[str], summary: _Summary, scaler: str) -> Iterator[Number]:
    fills = summary.means()
    if scaler == "standard":
        centres, scales = fills, summary.spreads(rows.count)
    elif scaler == "minmax":
        centres, scales = summary.low, summary.high - summary.low
    elif scaler == "robust":
        first, centres, third = _quartiles(rows, names, fills)
        scales = third - first
    else:
        centres, scales = np.zeros_like(fills), np.ones_like(fills)
    for at, name in enumerate(names):
        flagged = bool(summary.count[at] < rows.count)
        if summary.count[at] and (flagged or summary.low[at] < summary.high[at]):
            yield Number(
                name, float(fills[at]), flagged, float(centres[at]), float(scales[at]) or 1.0
            )


def _quartiles(rows: Rows, names: Sequence[str], fills: Array) -> Array:
    """Exact, so a large table is read once for each few columns."""
    quartiles = np.empty((3, len(names)))
    step = max(1, IN_MEMORY // (8 * rows.count))
    for start in range(0, len(names), step):
        some = names[start : start + step]
        table = np.empty((len(some), rows.count))
        for batch, span in rows.with_spans():
            table[:, span] = [number_values(batch, rows.schema, name) for name in some]
        np.copyto(table, fills[start : start + len(some), None], where=np.isnan(table))
        quartiles[:, start : start + step] = np.quantile(
            table, [0.25, 0.5, 0.75], axis=1, overwrite_input=True
        )
    return quartiles


class _Counts:
    """How often each spelling of each value of a column occurs."""

    def __init__(self, column: str, part: DatePart | None) -> None:
        self.column, self.part = column, part
        self.seen: Counter[tuple[int, str]] = Counter()
        self._numeric = False

    def add(self, batch: Batch) -> None:
        values = batch.columns[self.column]
        if isinstance(values, Text):
            hashes, labels = values.hashes, values.labels.to_list()
            counts = np.bincount(values.codes, minlength=len(hashes))
        else:
            hashes, counts = np.unique(
                level_hashes(batch, self.column, self.part), return_counts=True
            )
            labels = [spelled(each) if each == each else "" for each in hashes.view(float).tolist()]
            self._numeric = True
        for meaning, label, count in zip(hashes.tolist(), labels, counts.tolist(), strict=True):
            if count:
                self.seen[meaning, label] += count

    def by_meaning(self) -> dict[int, tuple[str, int]]:
        """Each value's most common spelling, and its count."""
        found: dict[int, tuple[str, int]] = {}
        for (meaning, label), count in sorted(
            self.seen.items(), key=lambda item: (-item[1], item[0])
        ):
            usual, before = found.get(meaning, (label, 0))
            found[meaning] = usual, before + count
        return found

    def levels(self, most: int) -> Levels:
        found = self.by_meaning()
        kept = sorted(found, key=lambda meaning: (-found[meaning][1], meaning))[:most]
        if self._numeric:
            kept.sort(key=lambda meaning: float(found[meaning][0] or "inf"))
        else:
            kept.sort(key=lambda meaning: (fold(found[meaning][0]), meaning))
        labels, counts = zip(*(found[meaning] for meaning in kept), strict=True)
        return Levels(self.column, self.part, list(labels), kept, list(counts), len(found) > most)
