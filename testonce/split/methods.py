"""The ways in which rows go to parts. A new one is a function here and a line in METHODS."""

import math
from collections.abc import Callable

import numpy as np

from testonce.base.errors import UserError
from testonce.base.params import Params, Split
from testonce.base.words import fold, quote
from testonce.split.identity import row_hashes, uniform
from testonce.table import Array, hashing
from testonce.table.batch import Batch, Schema, Text
from testonce.table.rows import Rows

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
MAX_CLASSES = 500
QUANTILES = 10  # strata of a numeric target
_PART_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}

Assign = Callable[[Batch, slice], Array]  # the parts of a batch, given where it lies in the table


def key_names(schema: Schema, split: Split) -> list[str]:
    return sorted({schema.find(name, "split.key").folded for name in split.key})


def column_name(schema: Schema, split: Split) -> str:
    return schema.find(split.column or "", "split.column").folded


def stable(rows: Rows, params: Params) -> Assign:
    names = key_names(rows.schema, params.split)
    if not params.split.spread_copies:
        return lambda batch, _: _drawn(row_hashes(batch, names), params.split)
    # The n-th copy of a row is a row of its own. Copies agree in the target too, so it does not
    # matter which of them is the n-th.
    hashes = rows.gather(lambda batch: row_hashes(batch, {*names, fold(params.data.target)}))
    order = np.argsort(hashes)
    ranked = hashes[order]
    hashes[order] += hashing.mix(
        (np.arange(rows.count) - ranked.searchsorted(ranked)).view(np.uint64)
    )
    return _looked_up(_drawn(hashes, params.split))


def group(rows: Rows, params: Params) -> Assign:
    name = column_name(rows.schema, params.split)
    return lambda batch, span: _drawn(_filled(batch, name, span, params), params.split)


def _drawn(hashes: Array, split: Split) -> Array:
    """Two separate draws, so that the validation share has no say in who is tested."""
    parts = (uniform(hashes, f"validation {split.seed}") < split.validation).astype(np.int8)
    parts[uniform(hashes, f"test {split.seed}") < split.test] = TEST
    return parts


def stratified(rows: Rows, params: Params) -> Assign:
    strata = strata_of(rows, params)
    shuffled = np.argsort(
        rows.gather(lambda batch: uniform(row_hashes(batch, batch.columns), f"{params.split.seed}"))
    )
    strata = strata[shuffled]
    parts = np.full(rows.count, TRAIN, np.int8)
    for stratum in range(strata.max() + 1):
        members = shuffled[strata == stratum]
        # Every class keeps a row for training.
        test = min(round(len(members) * params.split.test), len(members) - 1)
        rest = len(members) - test
        validation = min(round(rest * params.split.validation), rest - 1)
        parts[members[:test]] = TEST
        parts[members[test : test + validation]] = VALIDATION
    return _looked_up(parts)


def strata_of(rows: Rows, params: Params) -> Array:
    """Each row's class, or quantile of the target, counted from 0."""
    target = fold(params.data.target)
    if params.data.task == "classification":
        values = rows.gather(lambda batch: batch.hashes(target))
        edges = np.unique(values)
        check_class_count(len(edges), params.data.target)
    else:
        values = rows.gather(lambda batch: batch.numbers(target))
        edges = np.quantile(values, np.linspace(0, 1, min(QUANTILES, rows.count // 20) + 1)[1:-1])
    return edges.searchsorted(values).astype(np.int16)


def check_class_count(count: int, target: str) -> None:
    if count > MAX_CLASSES:
        raise UserError(
            f"{quote(target)} has more than {MAX_CLASSES} different values, the limit for classes.",
            "if it is a quantity, set data.task to regression; else merge the rare classes.",
        )


def random(rows: Rows, params: Params) -> Assign:
    train, rest = _sizes(rows.count, params.split)
    order = torch_permutation(rows.count, params.split.seed)
    parts = np.full(rows.count, TRAIN, np.int8)
    parts[order[train:rest]] = VALIDATION
    parts[order[rest:]] = TEST
    return _looked_up(parts)


def torch_permutation(count: int, seed: int) -> Array:
    """What `torch.randperm` gives, without the second that importing torch takes.

    It is a Fisher-Yates shuffle on the 32-bit Mersenne Twister, which numpy seeds alike.
    """
    twister = np.random.RandomState(seed)
    order = np.arange(count, dtype=np.int32)
    slots = order.data
    for start in range(0, count, 1 << 16):
        places = np.arange(start, min(start + (1 << 16), count))
        others = places + twister.randint(0, 2**32, len(places), np.uint32) % (count - places)
        for place, other in enumerate(others.tolist(), start):
            slots[place], slots[other] = slots[other], slots[place]
    return order


def time(rows: Rows, params: Params) -> Assign:
    name = column_name(rows.schema, params.split)
    if rows.schema.by_name[name].kind == "text":
        raise UserError(
            f"params.yaml: split.column is {quote(params.split.column)}, "
            "which holds text, not dates or numbers.",
            "if they are dates, data.date_format says how they are spelled.",
        )
    times = rows.gather(lambda batch: batch.numbers(name))
    times.sort()
    _, rest = _sizes(rows.count, params.split)
    test_from = _cut(times, rest)
    earlier = times[: times.searchsorted(test_from)]
    cuts = np.array(
        [
            min(
                _cut(earlier, len(earlier) - _share(len(earlier), params.split.validation)),
                test_from,
            ),
            test_from,
        ]
    )

    def assign(batch: Batch, span: slice) -> Array:
        _filled(batch, name, span, params)
        return cuts.searchsorted(batch.numbers(name), "right")

    return assign


def _cut(times: Array, place: int) -> float:
    """The time at which the later part starts: the change of time that lies nearest to `place`."""
    if place >= len(times):
        return math.inf
    before, after = (times.searchsorted(times[place], side) for side in ("left", "right"))
    later = after < len(times) and (before == 0 or after - place < place - before)
    return float(times[after if later else before])


def column(rows: Rows, params: Params) -> Assign:
    name = column_name(rows.schema, params.split)

    def assign(batch: Batch, span: slice) -> Array:
        values = batch.columns[name]
        parts = np.full(len(batch), -1)
        if isinstance(values, Text):
            known = [_PART_WORDS.get(fold(word), -1) for word in values.labels.to_list()]
            parts = np.array(known)[values.codes]
        if parts.min() < 0:
            row = int(parts.argmin())
            raise UserError(
                f"row {span.start + row + 1} of the data has {quote(batch.label(name, row))} in "
                f"{quote(params.split.column)}, which must say train, validation or test."
            )
        return parts

    return assign


def _filled(batch: Batch, name: str, span: slice, params: Params) -> Array:
    hashes = batch.hashes(name)
    if (empty := hashes == hashing.MISSING).any():
        raise UserError(
            f"row {span.start + int(empty.argmax()) + 1} of the data has no value in "
            f"{quote(params.split.column)}, so it belongs to no part.",
            "fill that cell or delete the row.",
        )
    return hashes


def _share(count: int, share: float) -> int:
    return math.floor(round(count * share, 6))  # 100 * 0.29 is 28.999999999999996


def _sizes(count: int, split: Split) -> tuple[int, int]:
    """How many rows are for training, and how many are not for testing."""
    rest = count - _share(count, split.test)
    return rest - _share(rest, split.validation), rest


def _looked_up(parts: Array) -> Assign:
    return lambda _, span: parts[span]


METHODS: dict[str, Callable[[Rows, Params], Assign]] = {
    "stable": stable,
    "stratified": stratified,
    "random": random,
    "group": group,
    "time": time,
    "column": column,
}
