"""What `init` works out from a table, so that nothing has to be decided afresh at run time."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from testonce.base.errors import UserError
from testonce.base.params import Params, changed
from testonce.base.words import fold, listed, quote
from testonce.features import fitting
from testonce.features.choice import check_usable, choose
from testonce.scoring.score import positive_of
from testonce.split import ids
from testonce.split.copies import mostly_copies
from testonce.split.identity import row_hashes
from testonce.split.parts import check_split
from testonce.table import Array, hashing, store
from testonce.table.batch import Batch
from testonce.table.fetch import convert
from testonce.table.rows import Rows

ENOUGH_CELLS = 2_000_000  # to go by; the pipeline checks the rest
LARGE = 80 << 20  # bytes of CSV from which copies into DVC's cache cost real time
MOST_RATINGS = 20  # whole numbers up to so many may be classes or a quantity
LONGEST_KEY = 30  # columns; DVC copies the key into dvc.lock several times a run


class Survey(NamedTuple):
    settings: dict[str, Any]
    lines: list[str]
    large: bool


def survey(file: Path, given: dict[str, Any], scratch: Path) -> Survey:
    """`given` are the user's settings, which always stand."""
    params = changed(
        Params(),
        {"data.task": "classification"}
        | {key: given[key] for key in given if key.startswith("data.")},
    )
    fetched = convert(file, params.data, scratch, ENOUGH_CELLS)
    rows = store.read(scratch)
    if not (fetched.whole or _is_quantity(rows, params)):  # the file may be sorted by class
        fetched = convert(file, params.data, scratch)
        rows = store.read(scratch)
    schema = rows.schema
    settings = {
        "data.task": given.get("data.task") or _task(rows, params),
        "data.unit": None,
    } | given
    settings["data.target"] = schema.by_name[fold(params.data.target)].name
    params = changed(Params(), settings)

    choice = choose(rows, params)
    features = fitting.fit(rows, choice.names, changed(params, {"features.scaler": "none"}))
    check_usable(features, params)
    sample = ids.sample_of(rows)
    key = _id_key(sample, choice.ids + list(map(fold, params.data.drop)), rows) or _feature_key(
        sample,
        [name for name in features.columns if "${" not in name],  # DVC would expand it
    )

    def called(names: list[str]) -> list[str]:
        return [schema.by_name[name].name for name in names]

    inferred: dict[str, Any] = {
        "split.key": called(key),
        "split.spread_copies": mostly_copies(row_hashes(sample, key)) and "split.key" not in given,
    }
    classes = features.target.classes
    if classes and (positive := positive_of(classes, params)) is not None:
        inferred["data.positive"] = classes.labels[positive]
    settings = inferred | settings | {"data.drop": [*params.data.drop, *called(choice.ids)]}
    params = changed(Params(), settings)
    if fetched.whole:
        check_split(rows, params)

    task = f"task: {params.data.task} of {quote(params.data.target)}"
    if classes:
        task += f", classes {listed(classes.labels)}"
        task += f"; positive class {quote(params.data.positive)}" if positive is not None else ""
    lines = [f"{file.name}: {fetched}", task]
    used = {each.column: "categories" for each in features.categories}
    used |= {each.column: f"{schema.by_name[each.column].kind}s" for each in features.numbers}
    for kind in ("numbers", "dates", "categories"):
        if names := [name for name in schema.by_name if used.get(name) == kind]:
            lines.append(f"{kind}: {listed(called(names))}")
    left_out = {
        "id-like": choice.ids,
        "constant": [name for name in choice.names if name not in used],
    }
    lines += [
        f"left out as {why}: {listed(called(names))}" for why, names in left_out.items() if names
    ]
    spread = (
        "; most rows are copies, so these are spread over the parts" * params.split.spread_copies
    )
    lines.append(f"key: {listed(params.split.key)}{spread}")
    return Survey(
        settings, lines, file.stat().st_size >= LARGE // (1 if file.suffix.lower() == ".csv" else 4)
    )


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
    ranked = sorted(names, key=lambda name: -len(np.unique(sample.hashes(name))))
    every, length = len(np.unique(row_hashes(sample, names))), LONGEST_KEY
    while len(np.unique(row_hashes(sample, ranked[:length]))) < every:
        length *= 2
    return sorted(ranked[:length])
