"""The Python interface: a project's model, and the rows that may be looked at."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from testonce.base import paths
from testonce.base.errors import UserError as UserError
from testonce.base.words import quote
from testonce.models.predictor import Predictor
from testonce.table import Array, newrows, reader, store
from testonce.table.batch import Batch, Column, Text


class Model:
    """A trained model with its features. Columns are chosen by name; others are ignored."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        target = predictor.features.target
        column = predictor.features.schema.by_name[target.column]
        self.classes: pd.Index | None = (
            _classes(target.classes.labels, column) if target.classes else None
        )

    def predict(self, frame: pd.DataFrame) -> pd.Series:
        """In the target's own labels or unit, with the frame's index."""
        predicted = self._predicted(frame)
        values = (
            predicted[0] if self.classes is None else self.classes.take(predicted.argmax(axis=0))
        )
        return pd.Series(values, frame.index, name="prediction", copy=False)

    def predict_proba(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A column for each class."""
        if self.classes is None:
            raise UserError("a regression model has no class probabilities.", "use predict.")
        return pd.DataFrame(self._predicted(frame).T, frame.index, self.classes, copy=False)

    def _predicted(self, frame: pd.DataFrame) -> Array:
        if not isinstance(frame, pd.DataFrame):
            raise UserError(f"the rows must be a pandas DataFrame, not a {type(frame).__name__}.")
        predictor, done = self._predictor, 0
        predicted = np.empty((predictor.features.target.outputs, len(frame)))
        with reader.reading("the frame"):
            source = newrows.frame_source(frame, predictor.features.schema, predictor.needed)
            for batch in predictor.batches(source, {}, "correct that cell, or make it None."):
                predicted[:, done : done + len(batch)] = predictor.predict(batch)
                done += len(batch)
        predictor.report_unknown()
        return predicted


def load_model(project: str | Path = ".") -> Model:
    """The model that the pipeline last trained in `project`."""
    return Model(Predictor(paths.find_project(project)))


def load_rows(part: str, project: str | Path = ".") -> pd.DataFrame:
    """The rows of "train" or "validation", with the source's columns."""
    allowed = {"train": paths.TRAIN, "validation": paths.VALIDATION}
    if part not in allowed:
        raise UserError(
            f"the rows of {quote(part)} are not handed out.",
            'ask for "train" or "validation"; only the test_once stage reads the test rows.',
        )
    rows = store.read(paths.find_project(project) / allowed[part]).loaded()
    return pd.DataFrame(
        {
            column.name: _series([_cells(batch, column) for batch in rows], column)
            for column in rows.schema.columns
        }
    )


def _classes(labels: list[str], column: Column) -> pd.Index:
    if column.kind == "number":
        return pd.Index(pd.to_numeric(labels))
    if sorted(map(str.lower, labels)) == ["false", "true"]:  # as pandas reads them
        return pd.Index([label.lower() == "true" for label in labels])
    return pd.Index(labels)


def _cells(batch: Batch, column: Column) -> Array:
    values = batch.columns[column.folded]
    if isinstance(values, Text):
        return np.array([label or None for label in values.labels.to_list()], object)[values.codes]
    return batch.numbers(column.folded)


def _series(pieces: list[Array], column: Column) -> Any:
    values = np.concatenate(pieces or [np.empty(0)])
    if column.kind == "date":
        return pd.to_datetime((values * 1e6).round(), unit="us")
    if column.kind == "number":
        return (
            values.astype(np.int64)
            if ((values % 1 == 0) & (np.abs(values) < 2**53)).all()
            else values
        )
    series = pd.Series(values)
    words = series.dropna().astype(str).str.lower()
    if len(words) and words.isin(["true", "false"]).all():
        return (words == "true").astype("boolean").reindex(series.index)
    return series
