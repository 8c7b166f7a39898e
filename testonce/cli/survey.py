"""What `init` works out from a table, so that nothing has to be decided afresh at run time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from testonce.base.errors import UserError
from testonce.base.params import Params, changed
from testonce.base.words import fold, listed, quote
from testonce.features import fitting
from testonce.features.choice import Choice, check_usable, choose
from testonce.features.fitted import Features
from testonce.scoring.score import positive_of
from testonce.split import ids
from testonce.split.copies import mostly_copies
from testonce.split.identity import row_hashes
from testonce.split.parts import check_split
from testonce.table import Array, hashing, store
from testonce.table.batch import Batch
from testonce.table.fetch import convert, opened
from testonce.table.rows import Rows

ENOUGH_CELLS = 2_000_000  # to go by; the pipeline checks the rest
MOST_RATINGS = 20  # whole numbers up to so many may be classes or a quantity
LONGEST_KEY = 30  # columns; DVC rewrites the key in dvc.lock after every stage


def survey(file: Path, given: dict[str, Any], scratch: Path) -> tuple[dict[str, Any], list[str]]:
    """The settings, and what to tell of them. Those `given` by the user always stand."""
    params = _for_reading(given)
    source = opened(file, params.data)
    fetched, rows = convert(source, params.data, scratch, ENOUGH_CELLS), store.read(scratch)
    target, targets = rows.schema.by_name[fold(params.data.target)], rows
    if not (fetched.whole or _is_quantity(rows, params)):  # the file may be sorted by class
        alone = source._replace(source=source.source.only(rows.schema.columns.index(target)))
        mark = changed(params, {"data.decimal": target.decimal}).data
        convert(alone, mark, whole := scratch.with_suffix(".target"))
        targets = store.read(whole)
    settings = {"data.task": given.get("data.task") or _task(targets, params), "data.unit": None}
    settings |= given | {"data.target": target.name}
    params = changed(Params(), settings)

    choice, unscaled = choose(rows, params), changed(params, {"features.scaler": "none"})
    features = replace(
        fitting.fit(rows, choice.names, unscaled), target=fitting.fit(targets, [], unscaled).target
    )
    check_usable(features, params)
    sample = choice.sample
    varying = features.columns if fetched.whole else choice.names  # later rows may differ
    usable = [name for name in varying if "${" not in name]  # DVC would expand it
    left_out = choice.ids + list(map(fold, params.data.drop))
    key = _id_key(sample, left_out, rows) or _feature_key(sample, usable)

    inferred: dict[str, Any] = {
        "split.key": rows.schema.called(key),
        "split.spread_copies": mostly_copies(row_hashes(sample, key)) and "split.key" not in given,
    }
    classes = features.target.classes
    if classes and (positive := positive_of(classes, params)) is not None:
        inferred["data.positive"] = classes.labels[positive]
    dropped = [*params.data.drop, *rows.schema.called(choice.ids)]
    settings = inferred | settings | {"data.drop": dropped}
    params = changed(Params(), settings)
    if fetched.whole:
        check_split(rows, params)
    return settings, [f"{file.name}: {fetched}", *_lines(features, choice, params, fetched.whole)]


def check_header(file: Path, given: dict[str, Any]) -> None:
    opened(file, _for_reading(given).data)


def _for_reading(given: dict[str, Any]) -> Params:
    """Until the task is known, the target may hold anything."""
    on_data = {key: value for key, value in given.items() if key.startswith("data.")}
    return changed(Params(), {"data.task": "classification"} | on_data)


def _lines(features: Features, choice: Choice, params: Params, whole: bool) -> Iterator[str]:
    schema, task = features.schema, f"task: {params.data.task} of {quote(params.data.target)}"
    if classes := features.target.classes:
        task += f", classes {listed(classes.labels)}"
        task += f"; positive class {quote(params.data.positive)}" * (len(classes.labels) == 2)
    yield task
    used = {each.column: "categories" for each in features.categories}
    used |= {each.column: f"{schema.by_name[each.column].kind}s" for each in features.numbers}
    groups = {
        kind: [name for name in schema.by_name if used.get(name) == kind]
        for kind in ("numbers", "dates", "categories")
    }
    groups["left out as id-like"] = choice.ids
    constant = "left out as constant" if whole else "constant in these rows"
    groups[constant] = [name for name in choice.names if name not in used]
    yield from (
        f"{what}: {listed(schema.called(names))}" for what, names in groups.items() if names
    )
    spread = "; most rows are copies, so these are spread over the parts"
    yield f"key: {listed(params.split.key)}{spread * params.split.spread_copies}"


def _values(rows: Rows, name: str) -> Array:
    """A column's different numbers, or more of them than ratings have."""
    values = np.empty(0)
    for batch in rows:
        if len(values := np.union1d(values, batch.numbers(name))) > MOST_RATINGS:
            break
    return values


def _is_quantity(rows: Rows, params: Params) -> bool:
    target = rows.schema.by_name[fold(params.data.target)]
    return target.kind == "number" and len(_values(rows, target.folded)) > MOST_RATINGS


def _task(rows: Rows, params: Params) -> str:
    target = rows.schema.by_name[fold(params.data.target)]
    if target.kind == "text":
        return "classification"
    if target.kind == "date":
        raise UserError(
            f"{quote(target.name)} holds dates, which cannot be predicted.",
            "predict a number of days instead.",
        )
    if len(values := _values(rows, target.folded)) > MOST_RATINGS:
        return "regression"
    if len(values) <= 2:
        return "classification"
    if (values % 1).any():
        return "regression"
    raise UserError(
        f"{quote(target.name)} holds {len(values)} different whole numbers, "
        "which may be classes or a quantity.",
        "add --task classification or --task regression.",
    )


def _id_key(sample: Batch, names: list[str], rows: Rows) -> list[str]:
    """A column that names every row. One of text outlasts a new export better than a row number."""
    for name in sorted(names, key=lambda name: (rows.schema.by_name[name].kind != "text", name)):
        hashes = sample.hashes(name)
        if ids.is_id(sample, rows.schema.by_name[name]) and hashing.MISSING not in hashes:
            return [name]
    return []


def _feature_key(sample: Batch, names: list[str]) -> list[str]:
    """Of a wide table, the most varied few, if they tell as many rows apart as all do."""
    if len(names) <= LONGEST_KEY:
        return names
    ranked = sorted(names, key=lambda name: -hashing.distinct(sample.hashes(name)))
    every, length = hashing.distinct(row_hashes(sample, names)), LONGEST_KEY
    while hashing.distinct(row_hashes(sample, ranked[:length])) < every:
        length *= 2
    return sorted(ranked[:length])
