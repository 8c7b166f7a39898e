"""The trees of a fitted scikit-learn booster, which has no public way to them but Treelite."""

from typing import Any

import numpy as np
from treelite.sklearn import import_model

from testonce.models.trees import Nodes
from testonce.table import Array

CODES = 256


def nodes_of(fitted: Any, rounds: int, codes: Array) -> Nodes:
    """Of the first rounds. `codes` are the categories of the rows that it was fitted on."""
    model = import_model(fitted)
    base = model.get_header_accessor().get_field("base_scores")
    trees = [model.get_tree_accessor(at) for at in range(rounds * len(base))]

    def field(name: str) -> Array:
        return np.concatenate([tree.get_field(name) for tree in trees])

    sizes = field("num_nodes")
    roots = np.cumsum(sizes) - sizes
    children = np.column_stack([field("cleft"), field("cright")])
    leaf = children[:, 0] < 0
    feature = np.where(leaf, -1, field("split_index"))
    value = np.where(leaf, field("leaf_value"), field("threshold"))
    tree = np.repeat(np.arange(len(trees)), sizes)
    first_round = leaf & (tree < len(base))
    value[first_round] += base[tree[first_round]]
    missing_left = field("default_left").astype(bool)

    # A category that the fit never saw goes where a missing one would.
    numbers = fitted.n_features_in_ - codes.shape[1]
    seen = np.array([np.bincount(each, minlength=CODES) > 0 for each in codes.T], bool)
    own = np.flatnonzero(feature >= numbers)
    listed = np.zeros((len(own), CODES), bool)
    lengths = (field("category_list_end") - field("category_list_begin"))[own].astype(np.intp)
    listed[np.repeat(np.arange(len(own)), lengths), field("category_list")] = True
    listed ^= field("category_list_right_child")[own, None].astype(bool)
    left = np.where(
        seen.reshape(-1, CODES)[feature[own] - numbers], listed, missing_left[own, None]
    )
    return Nodes(
        roots.reshape(rounds, -1).astype(np.int32),
        feature.astype(np.int32),
        value,
        missing_left,
        np.where(leaf[:, None], -1, children + roots[tree, None]).astype(np.int32),
        np.packbits(left, axis=1),
    )
