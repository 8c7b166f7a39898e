"""Ways in which a table can fool its user, looked for in a sample of the training rows."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from testonce.base.params import Params
from testonce.base.words import fold, listed, quote, spelled
from testonce.split.record import Finding
from testonce.table import Array, hashing
from testonce.table.batch import Batch, Schema, Text

FEWEST = 50  # rows; among fewer, chance can look like anything
SENTINELS = {sign * (10.0**digits - 1) for sign in (-1, 1) for digits in range(2, 10)} | {-9.0}
_GROUP_NAME = re.compile(
    r"(?<![a-z])id$|^id(?![a-z])"
    r"|^(subject|patient|participant|user|customer|person|session|device)[ _]?(id|no|#)?$"
)
_TIME_NAME = re.compile(r"(?<![a-z])(time|timestamp|date|day|week|year|period)$")
_BIRTH_NAME = re.compile(r"birth|born|dob")


def audit(sample: Batch, schema: Schema, names: Sequence[str], params: Params) -> list[Finding]:
    """`names` are the feature columns. Leaks come first."""
    if len(sample) < FEWEST:
        return []
    checks = _Checks(sample, schema, names, params)
    return [
        *checks.leaks(),
        *checks.groups(),
        *checks.time_order(),
        *checks.sentinels(),
        *checks.spellings(),
    ]


class _Checks:
    def __init__(self, sample: Batch, schema: Schema, names: Sequence[str], params: Params) -> None:
        self.sample, self.names, self.params = sample, names, params
        self.schema, self.columns = schema, schema.by_name
        self.target = fold(params.data.target)
        self.numeric = [name for name in names if self.columns[name].kind == "number"]

    def _called(self, names: Sequence[str]) -> str:
        return listed(self.schema.called(names))

    def leaks(self) -> Iterator[Finding]:
        # Shuffled, or in a file sorted by its target every tie would look like a match.
        order = np.argsort(hashing.mix(np.arange(len(self.sample), dtype=np.uint64)))
        rows = self.sample.take(order[:4000])
        if self.params.data.task == "regression":
            truth = rows.numbers(self.target)[:, None]
        else:
            labels = rows.hashes(self.target)
            truth = (labels[:, None] == np.unique(labels)[:20]).astype(float)
        truth = truth - truth.mean(axis=0)
        if not (truth[1:] != truth[0]).any():
            return
        fix = "if that is not known when you predict, add it to data.drop."
        alone = [name for name in self.names if self._decides(rows, name, truth)]
        for name in alone:
            yield Finding("leak", f"{self._called([name])} all but gives the target away.", fix)
        if mix := self._linear_mix(
            rows, [name for name in self.numeric if name not in alone], truth
        ):
            yield Finding(
                "leak", f"A linear mix of {self._called(mix)} all but equals the target.", fix
            )

    def _decides(self, rows: Batch, name: str, truth: Array) -> bool:
        """Whether neighbours in this column are alike in the target, by any shape of relation.

        Half their mean squared difference estimates the variance that the column leaves.
        """
        text = self.columns[name].kind == "text"
        values = rows.hashes(name) if text else rows.numbers(name)
        order = np.argsort(values, kind="stable" if text else "quicksort")
        steps = np.diff(truth[order], axis=0)
        if text:  # only rows of one category are neighbours
            steps = steps[np.diff(values[order]) == 0]
        elif self.params.data.task == "classification":  # each class has to start somewhere
            return bool(steps.any(axis=1).sum() - truth.shape[1] + 1 < 0.01 * (truth**2).sum())
        return 2 * len(steps) > len(rows) and bool((steps**2).mean() / 2 < 0.01 * (truth**2).mean())

    def _linear_mix(self, rows: Batch, names: list[str], truth: Array) -> list[str]:
        if not names:
            return []
        table = np.stack([rows.numbers(name) for name in names])
        known = ~np.isnan(table)
        table = np.where(known, table - (np.nansum(table, 1) / known.sum(1).clip(1))[:, None], 0)
        table /= np.linalg.norm(table, axis=1, keepdims=True).clip(1e-300)
        best = np.argsort(-np.abs(table @ truth).max(axis=1))[: min(200, len(rows) // 5)]
        table = table[best]
        weights = np.linalg.solve(table @ table.T + 1e-9 * np.eye(len(best)), table @ truth)
        spread = np.linalg.norm(truth)
        if np.linalg.norm(truth - table.T @ weights) ** 2 > 1e-3 * spread**2:
            return []
        return sorted(names[at] for at in best[np.abs(weights).max(axis=1) > 0.02 * spread])

    def groups(self) -> Iterator[Finding]:
        if self.params.split.method in ("group", "time", "column"):
            return
        key = (
            set(map(fold, self.params.split.key)) if self.params.split.method == "stable" else set()
        )
        labelling = [
            name
            for name, column in self.columns.items()
            if name != self.target and {name} != key
            if column.kind == "text"
            or (column.kind == "number" and not (self.sample.numbers(name)[:FEWEST] % 1 > 0).any())
        ]
        for name in labelling[:50]:
            if count := self._group_count(name):
                yield Finding(
                    "group",
                    f"{self._called([name])} looks like a group "
                    f"({count:,} among the sampled rows), and the same groups are in every part.",
                    "to score on new ones, set split.method to group and split.column to "
                    f"{self._called([name])}.",
                )

    def _group_count(self, name: str) -> int:
        """A group repeats, and is either called one or fixes two other columns."""
        hashes = self.sample.hashes(name)
        order = np.argsort(hashes)
        order = order[hashes[order] != hashing.MISSING]
        same = np.diff(hashes[order]) == 0
        count = int(len(order) - same.sum())
        if count < 10 or len(order) < 1.3 * count:
            return 0
        if _GROUP_NAME.search(name):
            return count
        if count < 20 or len(order) < 3 * count:
            return 0
        fixed = 0
        for other in self.names[:200]:
            values = self.sample.hashes(other)[order]
            changes = values[1:] != values[:-1]
            fixed += other != name and not changes[same].any() and changes[~same].mean() > 0.2
        return count if fixed >= 2 else 0

    def time_order(self) -> Iterator[Finding]:
        if self.params.split.method in ("time", "column"):
            return
        for name, column in self.columns.items():
            called_time = column.kind == "number" and _TIME_NAME.search(name)
            if (
                name == self.target
                or _BIRTH_NAME.search(name)
                or not (column.kind == "date" or called_time)
            ):
                continue
            times = self.sample.numbers(name)
            in_order = column.kind == "date" or (np.diff(times) >= 0).all()
            if in_order and len(np.unique(times)) >= 10:
                yield Finding(
                    "time",
                    f"{self._called([name])} puts the rows in time order, and the model trains on "
                    "rows later than those it is scored on.",
                    "to score on the future, set split.method to time and split.column to "
                    f"{self._called([name])}.",
                )
                return

    def sentinels(self) -> Iterator[Finding]:
        for name in [*self.numeric, *[self.target] * (self.params.data.task == "regression")]:
            values = self.sample.numbers(name)
            for end in sorted({np.fmin.reduce(values), np.fmax.reduce(values)} & SENTINELS):
                rest = values[(values != end) & ~np.isnan(values)]
                if (
                    (values == end).sum() > 1
                    and len(rest)
                    and np.abs(rest - end).min() > np.ptp(rest) / 2
                ):
                    yield Finding(
                        "sentinel",
                        f"{self._called([name])} holds {spelled(end)}, far from its other values.",
                        f"if it means missing, add {spelled(end)} to data.missing.",
                    )

    def spellings(self) -> Iterator[Finding]:
        for name in [self.target, *self.names]:
            values = self.sample.columns[name]
            if not isinstance(values, Text):
                continue
            first: dict[int, str] = {}
            values = values.compact()
            for meaning, label in sorted(
                zip(values.hashes.tolist(), values.labels.to_list(), strict=True)
            ):
                if first.setdefault(meaning, label) != label:
                    yield Finding(
                        "spelling",
                        f"In {self._called([name])}, {quote(first[meaning])} and {quote(label)} "
                        "count as one value.",
                        "if they differ, set data.exact_text to true.",
                    )
                    break
