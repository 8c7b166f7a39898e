"""Boosted trees as plain arrays, against the scikit-learn estimator that they were read from."""

from itertools import islice

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from testonce.base.errors import UserError
from testonce.models import trees
from testonce.models.readout import nodes_of
from testonce.models.trees import Trees


def rows_of(random, count, numbers, categories, codes):
    """Numbers repeat, so that rows fall on thresholds, and some are missing."""
    x = random.normal(size=(count, numbers)).round(random.integers(4))
    x[random.random(x.shape) < random.choice([0, 0.2], numbers)] = np.nan
    return np.hstack([x, random.choice(codes, (count, categories))])


def fitted_on(random, numbers, categories, classes, leaves):
    x = rows_of(random, 1500, numbers, categories, random.choice(255, random.integers(2, 200)))
    y = np.sin(np.nan_to_num(x, nan=2) * 3).sum(axis=1) + random.normal(size=len(x)) / 3
    model = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        max_iter=8,
        max_leaf_nodes=leaves,
        min_samples_leaf=1,
        categorical_features=list(range(numbers, numbers + categories)) or None,
    )
    return model.fit(x, y.argsort().argsort() * classes // len(y) if classes else y), x


def scores(model, rounds, x, new, numbers):
    found = Trees(nodes_of(model, rounds, x[:, numbers:].astype(np.uint8)), numbers)
    return found.scores(new[:, :numbers].T, new[:, numbers:].T.astype(np.intp)).T


@pytest.mark.parametrize("seed", range(24))
def test_the_scores_are_scikit_learns_to_the_bit(seed, monkeypatch):
    random = np.random.default_rng(seed)
    numbers, categories = [(3, 0), (0, 2), (4, 3), (1, 1)][seed % 4]
    classes, leaves = [0, 2, 4][seed % 3], random.choice([2, 7, 64, 65, 600])
    model, x = fitted_on(random, numbers, categories, classes, leaves)
    if seed % 5 == 0:
        monkeypatch.setattr(trees, "WORDS", 1)
        monkeypatch.setattr(trees, "TESTED", 1)
    # Categories that the fit never saw, and gaps where it had none.
    new = np.vstack([x, rows_of(random, 3000, numbers, categories, np.arange(255))])
    rounds = random.integers(1, 9)
    staged = model.staged_decision_function if classes else model.staged_predict
    expected = next(islice(staged(new), rounds - 1, None)).reshape(len(new), -1)
    for count in (1, 2, 63, 64, 65, len(new)):
        found = scores(model, rounds, x, new[-count:], numbers)
        np.testing.assert_array_equal(found, expected[-count:])


def test_trees_without_a_split_give_the_mean():
    x, y = np.ones((30, 1)), np.arange(30.0)
    model = HistGradientBoostingRegressor(max_iter=3).fit(x, y)
    np.testing.assert_allclose(scores(model, 3, x, x, 1), y.mean())


def test_a_tree_with_a_loop_is_refused():
    model, _ = fitted_on(np.random.default_rng(0), 2, 0, 0, 8)
    nodes = nodes_of(model, 1, np.empty((1, 0), np.uint8))
    nodes.children[0] = 0
    with pytest.raises(UserError, match="damaged"):
        Trees(nodes, 2)
