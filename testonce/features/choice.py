"""Which columns become features, and what the audit has to say about them."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from testonce.base import stamps
from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.base.words import listed, quote
from testonce.features import fitting
from testonce.features.fitted import Features
from testonce.split import ids
from testonce.split.audit import audit
from testonce.split.record import Finding
from testonce.split.units import candidate_names
from testonce.table.batch import Batch
from testonce.table.rows import Rows

RARE = 5  # training rows of a class


class Choice(NamedTuple):
    names: list[str]
    ids: list[str]
    sample: Batch  # the rows that it went by


def choose(train: Rows, params: Params) -> Choice:
    """Whatever the settings allow, less the id-like columns. No label has a say."""
    schema = train.schema
    dropped, kept, categorical = (
        {schema.find(name, f"data.{setting}").folded for name in getattr(params.data, setting)}
        for setting in ("drop", "keep", "categorical")
    )
    if both := sorted(dropped & kept):
        raise UserError(
            f"params.yaml: data.drop and data.keep both name {listed(both)}.", "take it out of one."
        )
    kept |= categorical
    allowed, sample = candidate_names(schema, params), ids.sample_of(train)
    left_out = [name for name in ids.id_like(sample, schema, allowed) if name not in kept]
    return Choice([name for name in allowed if name not in left_out], left_out, sample)


def fit_and_audit(train: Rows, params: Params) -> tuple[Features, list[Finding]]:
    choice = choose(train, params)
    features = fitting.fit(train, choice.names, params, params.run)
    features = replace(features, stamp=stamps.of("fit_scaler", params))
    check_usable(features, params)
    found = audit(choice.sample, train.schema, features.columns, params)
    return features, [*found, *_left_out(features, choice), *_rare_classes(features)]


def check_usable(features: Features, params: Params) -> None:
    classes = features.target.classes
    if classes and len(classes.labels) < 2:
        raise UserError(
            f"every training row has {quote(classes.labels[0])} in {quote(params.data.target)}.",
            "a classifier needs two classes; split.method stratified keeps each in training.",
        )
    if not features.columns:
        raise UserError(
            "no column is left to predict from: each is dropped, id-like or constant.",
            "check data.drop and data.separator; data.keep overrules the id check.",
        )


def _left_out(features: Features, choice: Choice) -> Iterator[Finding]:
    if choice.ids:
        yield Finding(
            "id",
            f"Left out as id-like: {listed(features.schema.called(choice.ids))}.",
            "add to data.drop to agree, or to data.keep to use as a feature.",
        )
    if constant := sorted(set(choice.names) - set(features.columns)):
        names = listed(features.schema.called(constant))
        yield Finding(
            "constant",
            f"Left out as the same in every training row: {names}.",
            "add to data.drop.",
        )


def _rare_classes(features: Features) -> Iterator[Finding]:
    if classes := features.target.classes:
        counted = zip(classes.labels, classes.counts, strict=True)
        if rare := [label for label, count in counted if count < RARE]:
            yield Finding(
                "rare-class",
                f"Fewer than {RARE} training rows have the class {listed(rare)}.",
                "gather more or merge classes; split.method stratified shares them out evenly.",
            )
