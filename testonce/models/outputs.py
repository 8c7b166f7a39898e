"""From a model's scores to its predictions."""

import numpy as np

from testonce.features.fitted import Target
from testonce.table import Array


def from_scores(scores: Array, target: Target) -> Array:
    """A net's outputs as predictions."""
    return probabilities(scores) if target.classes else scores * target.spread + target.mean


def probabilities(scores: Array) -> Array:
    """Softmax down the rows of `scores`. A single row is the log odds of the second class."""
    if len(scores) == 1:
        small = np.exp(-np.abs(scores[0]))
        likelier = 1 / (1 + small)
        rarer = small * likelier
        second = scores[0] > 0
        return np.stack([np.where(second, rarer, likelier), np.where(second, likelier, rarer)])
    powers = np.exp(scores - scores.max(axis=0))
    return powers / powers.sum(axis=0)
