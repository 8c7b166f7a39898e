"""A model's predictions on and between a few training rows, by which it is told from others."""

import numpy as np

from testonce.base.errors import UserError
from testonce.features.fitted import Features
from testonce.models.stored import Model
from testonce.table import Array
from testonce.table.batch import Batch, Values


def on(model: Model, rows: Batch) -> Array:
    """One number a row: the prediction, or a fixed mix of the classes' probabilities."""
    predicted = model.estimator.predict(rows)
    return np.linspace(1, 0, len(predicted)) @ predicted


def between(model: Model, rows: Batch) -> list[float]:
    """As many sums as there are rows; none if a custom model refuses what is unlike its own."""
    try:
        predicted = on(model, _blended(rows, model.features))
    except UserError:
        return []
    return np.where(np.isfinite(predicted), predicted, 0).reshape(-1, len(rows)).sum(0).tolist()


def _blended(rows: Batch, features: Features) -> Batch:
    """Rows that no model has learned. Receipts rest on how they are made: never change it.

    Each column comes from other rows, and a number lies between two, off any tree's threshold.
    """
    names, numbers = features.columns, {each.column for each in features.numbers}
    rounds = min(32, -(-2000 // len(names)))  # enough to meet a rare class
    step, picked = np.divmod(np.arange(len(rows), (rounds + 1) * len(rows)), len(rows))
    columns: dict[str, Values] = {}
    for name in names:
        own, picked = picked, (picked + step) % len(rows)
        if name in numbers:
            values = rows.numbers(name)
            columns[name] = values[own] + (values[picked] - values[own]) / np.pi
        else:
            columns |= Batch({name: rows.columns[name]}, len(rows)).take(own).columns
    return Batch(columns, len(step))
