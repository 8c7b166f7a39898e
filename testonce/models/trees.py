"""Sums of decision trees, as plain arrays that need only numpy to predict.

Rows do not walk down a tree one by one. Each distinct test is put to all rows and kept as bits, 64
rows to a word, and a node's rows are then its parent's AND the parent's test.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from testonce.base.errors import UserError
from testonce.table import Array

WORDS = 1 << 19  # of the nodes' bits at one time, to stay in the processor's cache
TESTED = 1 << 23  # bytes of the tests' bits at one time
_BITS = (128 >> np.arange(8, dtype=np.uint8))[:, None, None]


class Nodes(NamedTuple):
    """Of all trees, one after another. Features count the numbers first, then the categories."""

    roots: Array  # (trees for each score, scores)
    feature: Array  # -1 for a leaf
    value: Array  # a leaf's, or the largest number that goes left
    missing_left: Array
    children: Array  # (nodes, 2)
    codes_left: Array  # (tests of categories, codes / 8), as bits


class _Test(NamedTuple):
    """The distinct tests of one feature."""

    feature: int
    limits: Array  # (tests, 1) of a number, or (codes, tests) of a category
    missing_left: Array  # positions among them


class Trees:
    def __init__(self, nodes: Nodes, numbers: int) -> None:
        self.nodes, self._numbers = nodes, numbers
        self._tests, test_of = _tests(nodes, numbers)
        self._test_count = int(test_of.max()) + 1

        # Nodes are put in order of depth; a level's left children come first, then its right ones.
        self._levels: list[tuple[Array, Array]] = []
        order, trees, start = [nodes.roots.ravel()], [np.arange(nodes.roots.size)], 0
        while len(inner := np.flatnonzero(nodes.feature[order[-1]] >= 0)):
            self._levels.append((start + inner, test_of[order[-1][inner]]))
            if (start := start + len(order[-1])) > len(nodes.feature):
                raise UserError("the model is damaged: its trees have a loop.", "train it again.")
            order.append(nodes.children[order[-1][inner]].T.ravel())
            trees.append(np.tile(trees[-1][inner], 2))
        node, tree = np.concatenate(order), np.concatenate(trees)
        self._size = len(node)

        # Each tree gets the same number of slots for leaves; a spare one is never reached.
        leaves = np.flatnonzero(nodes.feature[node] < 0)
        leaves = leaves[np.argsort(tree[leaves], kind="stable")]
        owner = tree[leaves]
        slot = np.arange(len(leaves)) - owner.searchsorted(owner)
        self._leaves = np.full((2 ** int(slot.max()).bit_length(), nodes.roots.size), self._size)
        self._leaves[slot, owner] = leaves
        self._values = np.zeros(self._leaves.T.shape)
        self._values[owner, slot] = nodes.value[node[leaves]]

    def scores(self, numbers: Array, codes: Array) -> Array:
        """Of shape (scores, rows), from arrays of shape (columns, rows)."""
        rows, step = numbers.shape[1], 64 * min(max(TESTED // 8 // (self._test_count + 1), 1), 64)
        words = min(max(WORDS // (self._size + 16 * len(self._values)), 1), 16)
        found = []
        for start in range(0, rows, step):
            passed = self._passed(numbers[:, start : start + step], codes[:, start : start + step])
            for at in range(0, passed.shape[1], words):
                slots = self._slots(np.ascontiguousarray(passed[:, at : at + words]))
                found.append(self._summed(slots[:, : max(rows - start - 64 * at, 2)]))
        return np.hstack(found)[:, :rows]

    def _passed(self, numbers: Array, codes: Array) -> Array:
        """For each test, the rows that go left."""
        rows = numbers.shape[1]
        bits = np.zeros((self._test_count, -(-rows // 64) * 8), np.uint8)
        start = 0
        for feature, limits, missing_left in self._tests:
            if feature < self._numbers:
                own = np.packbits(numbers[feature] <= limits, axis=1)
                if (missing := np.isnan(numbers[feature])).any():
                    own[missing_left] |= np.packbits(missing)
            else:
                own = _looked_up(limits, codes[feature - self._numbers])
            bits[start : (start := start + len(own)), : own.shape[1]] = own
        return bits.view(np.uint64)

    def _slots(self, passed: Array) -> Array:
        """For each tree and row, the slot of its leaf."""
        reached = np.empty((self._size + 1, passed.shape[1]), np.uint64)
        start = self.nodes.roots.size
        reached[:start], reached[-1] = ~np.uint64(0), 0
        for parents, tests in self._levels:
            above, count = reached.take(parents, axis=0), len(parents)
            left = np.bitwise_and(above, passed.take(tests, axis=0), reached[start : start + count])
            np.bitwise_xor(above, left, reached[start + count : (start := start + 2 * count)])
        leaves = reached.take(self._leaves, axis=0)
        kind = np.uint8 if len(leaves) <= 256 else np.uint16
        slots: Array = np.zeros((leaves.shape[1], 64 * passed.shape[1]), kind)
        while half := len(leaves) // 2:  # a slot's number, from its highest bit down
            slots += slots
            slots += np.unpackbits(np.bitwise_or.reduce(leaves[half:]).view(np.uint8), axis=1)
            leaves = np.bitwise_or(leaves[:half], leaves[half:], leaves[:half])
        return slots

    def _summed(self, slots: Array) -> Array:
        """Tree after tree; numpy would sum a single column in another order."""
        firsts = np.arange(0, self._values.size, len(self._leaves))
        values = self._values.take(slots + firsts[:, None])
        return values.reshape(*self.nodes.roots.shape, -1).sum(axis=0)


def _looked_up(table: Array, codes: Array) -> Array:
    """`np.packbits(table[codes].T, axis=1)`, ten times as fast."""
    eights = np.zeros((-(-len(codes) // 8), 8), np.intp)
    eights.flat[: len(codes)] = codes
    left = table.take(eights.T, axis=0)
    left *= _BITS
    return np.bitwise_or.reduce(left).T


def _tests(nodes: Nodes, numbers: int) -> tuple[list[_Test], Array]:
    """And for each node the position of its test among all of them."""
    tests, test_of, count = [], np.full(len(nodes.feature), -1), 0
    set_of = np.cumsum(nodes.feature >= numbers) - 1
    for feature, own in _by_feature(nodes.feature):
        if feature < numbers:
            keys = np.column_stack([nodes.value[own], nodes.missing_left[own]])
        else:
            keys = nodes.codes_left[set_of[own]]
        _, first, which = np.unique(keys.view(f"V{keys[0].nbytes}").ravel(), True, True)
        if feature < numbers:
            tests.append(_Test(feature, keys[first, :1], np.flatnonzero(keys[first, 1])))
        else:
            tests.append(_Test(feature, np.unpackbits(keys[first], axis=1).T.copy(), first[:0]))
        test_of[own] = count + which
        count += len(first)
    return tests, test_of


def _by_feature(features: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(features, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(features[order])) + 1):
        if (feature := int(features[own[0]])) >= 0:
            yield feature, own
