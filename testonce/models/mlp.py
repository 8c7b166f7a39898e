"""A multilayer perceptron. Only training needs torch: a stored net is a few tables and matrices."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise

import numpy as np
from msgspec import Struct

from testonce.base import machine
from testonce.base.errors import UserError
from testonce.features.fitted import Features
from testonce.models.outputs import from_scores
from testonce.models.protocol import Job, Trained
from testonce.table import Array
from testonce.table.batch import Batch

ROWS_PER_BIN = 100  # fewer, and an embedding learns the noise
MOST_BINS = 4096  # over all the numbers
QUANTILE_CELLS = 2_000_000
PIECE = 2048  # rows that go through the net at once
SOFT_LIMIT = 4.0


class Inputs(Struct, frozen=True, dict=True):
    features: Features
    edges: Array  # (numbers, bins + 1), on the scaled values, padded with NaN; no rows if unused

    @property
    def bins(self) -> int:
        return int(self.edges.shape[1]) - 1

    @property
    def plain_width(self) -> int:
        return self.features.dense_width(1) - 1

    @cached_property
    def _known_edges(self) -> list[Array]:
        return [row[~np.isnan(row)] for row in self.edges]

    def encode(self, batch: Batch) -> tuple[Array, Array, Array, Array]:
        """The scaled numbers; the edge below each, and how far it is to the next; the categories.

        Edges and categories are counted through all the columns, as rows of one table each.
        """
        design = self.features.design(batch)
        places = np.empty((len(self.edges), len(batch)), np.float32)
        for place, values, edges in zip(places, design.dense[1:], self._known_edges, strict=False):
            place[:] = np.interp(values, edges, np.arange(len(edges)))
        below = np.floor(places.T).clip(max=self.bins - 1)
        plain = design.dense[1:].clip(-1e15, 1e15).astype(np.float32)
        if len(self.edges):  # one wild value must not swamp the rest
            plain /= np.sqrt(1 + (plain / SOFT_LIMIT) ** 2)
        edge = below.astype(np.int64) + (self.bins + 1) * np.arange(len(self.edges))
        return plain.T, edge, places.T - below, design.codes.T + np.cumsum([0, *design.sizes])[:-1]


class Perceptron(Struct, frozen=True):
    inputs: Inputs
    members: list[dict[str, Array]]

    def predict(self, batch: Batch) -> Array:
        target, outputs = self.inputs.features.target, []
        for piece in batch.pieces(PIECE):
            encoded = self.inputs.encode(piece)
            each = [
                from_scores(forward(member, *encoded).T.astype(float), target)
                for member in self.members
            ]
            outputs.append(sum(each) / len(each))
        return np.hstack(outputs)

    def arrays(self) -> dict[str, Array]:
        own = {
            f"{at}.{name}": each
            for at, member in enumerate(self.members)
            for name, each in member.items()
        }
        return {"edges": self.inputs.edges, **own}


def forward(
    member: Mapping[str, Array], plain: Array, edges: Array, shares: Array, codes: Array
) -> Array:
    embedded = np.diff(member["knots"], axis=0).take(edges, axis=0)
    embedded *= shares[:, :, None]
    embedded += member["knots"].take(edges, axis=0)
    categories = member["tables"].take(codes, axis=0)
    values = np.hstack(
        [plain, embedded.reshape(len(plain), -1), categories.reshape(len(plain), -1)]
    )
    for layer in range(len(member) // 2 - 1):
        values = (np.maximum(values, 0, out=values) if layer else values) @ member[f"weight{layer}"]
        values += member[f"bias{layer}"]
    return values


def inputs_for(job: Job) -> Inputs:
    """Bin edges are quantiles of a column's different training values, so that no bin is empty."""
    features, most = job.features, job.params.model.bins
    count = len(features.numbers)
    if most == 0 or count == 0:
        return Inputs(features, np.empty((0, 2)))
    bins = max(1, min(most, job.train.count // ROWS_PER_BIN, MOST_BINS // count))
    sample = features.design(job.train.sample(QUANTILE_CELLS // len(features.schema.columns) + 100))
    edges = np.full((count, bins + 1), np.nan)
    for row, values in zip(edges, sample.dense[1:], strict=False):
        distinct = np.unique(values)
        size = min(len(distinct), bins + 1)
        row[:size] = distinct[np.linspace(0, len(distinct) - 1, size).round().astype(int)]
    return Inputs(features, edges)


def fit(job: Job) -> Trained:
    widths = (job.features.width(), *job.params.model.widths)
    weights = sum(before * after for before, after in pairwise(widths))
    machine.require_memory(
        # Training holds gradients, moments, an average and the best epoch beside the weights.
        weights * (32 + 8 * job.params.model.ensemble),
        f"a net of {weights:,} weights",
        "narrow model.widths.",
    )
    if job.params.model.batch_norm and (job.params.train.batch_size == 1 or job.train.count < 3):
        raise UserError(
            "model.batch_norm needs batches of two rows or more.", "raise train.batch_size."
        )
    from testonce.models.network import train_members

    inputs = inputs_for(job)
    members, histories = zip(*train_members(job, inputs), strict=True)
    return Trained(Perceptron(inputs, list(members)), histories[0])


def load(features: Features, arrays: Mapping[str, Array]) -> Perceptron:
    members: dict[int, dict[str, Array]] = {}
    for key, array in arrays.items():
        if "." in key:
            at, name = key.split(".")
            members.setdefault(int(at), {})[name] = array
    return Perceptron(Inputs(features, arrays["edges"]), [members[at] for at in sorted(members)])
