"""The MLP in torch, for training. What is stored and predicts is its frozen form in mlp.py."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from testonce.base.params import Model
from testonce.models.loop import train_all
from testonce.models.mlp import Inputs
from testonce.models.protocol import History, Job
from testonce.table import Array

EMBEDDING = 8  # numbers that a column is turned into; fewer in a wide table
WIDEST_INPUT = 768
GAIN = 3.0  # how much faster than the layers an embedding learns


class Network(nn.Module):
    """Each number can first go through a piecewise-linear embedding (Gorishniy et al. 2022)."""

    def __init__(self, inputs: Inputs, scores: int, settings: Model) -> None:
        super().__init__()
        numbers, bins, sizes = len(inputs.edges), inputs.bins, inputs.features.sizes
        size = max(1, min(EMBEDDING, WIDEST_INPUT // max(numbers + len(sizes), 1)))
        self.slopes = nn.Parameter(torch.zeros(numbers, bins, size))
        self.tables = nn.Parameter(torch.randn(sum(sizes), max(size, 4)) * 0.3)
        widths = [inputs.plain_width + numbers * size + len(sizes) * max(size, 4), *settings.widths]
        layers: list[nn.Module] = []
        for before, after in pairwise(widths):
            layers += [nn.Linear(before, after), *[nn.BatchNorm1d(after)] * settings.batch_norm]
            layers += [
                nn.ReLU(inplace=True),
                *[_Dropout(settings.dropout)] * (settings.dropout > 0),
            ]
        self.layers = nn.Sequential(*layers, nn.Linear(widths[-1], scores))

    def knots(self) -> Tensor:
        """From the rise over each bin to the value at each edge, with the two ends about 0."""
        risen = functional.pad(self.slopes.cumsum(1), (0, 0, 1, 0))
        scale = GAIN / self.slopes.shape[1] ** 0.5
        return (risen.sub(risen[:, -1:], alpha=0.5) * scale).flatten(0, 1)

    def forward(self, plain: Tensor, edges: Tensor, shares: Tensor, codes: Tensor) -> Tensor:
        parts = [plain]
        if edges.shape[1]:
            knots, below = self.knots(), edges.flatten()
            between = knots.index_select(0, below).lerp(
                knots[1:].index_select(0, below), shares.view(-1, 1)
            )
            parts.append(between.view(len(plain), -1))
        if codes.shape[1]:
            parts.append(self.tables.index_select(0, codes.flatten()).view(len(codes), -1))
        return self.layers(torch.cat(parts, dim=1))

    def frozen(self) -> dict[str, Array]:
        """As in eval mode: the embeddings as tables, and batch norm folded into its layer."""
        linear: list[nn.Linear] = []
        for layer in self.layers:
            if isinstance(layer, nn.BatchNorm1d):
                linear[-1] = nn.utils.fuse_linear_bn_eval(linear[-1], layer)
            elif isinstance(layer, nn.Linear):
                linear.append(layer)
        tensors = {"knots": self.knots(), "tables": self.tables}
        for at, layer in enumerate(linear):
            tensors |= {f"weight{at}": layer.weight.T, f"bias{at}": layer.bias}
        return {name: each.detach().contiguous().numpy() for name, each in tensors.items()}


class _Dropout(nn.Module):
    """Each mask is a random stretch of one long draw: new draws take a third of a step."""

    STARTS = 1 << 16

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share, self._masks = share, torch.empty(0)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        if len(self._masks) < (length := values.numel()) + self.STARTS:
            draws = torch.rand(length + self.STARTS)
            self._masks = ((draws >= self.share) / (1 - self.share)).to(values)
        start = int(torch.randint(self.STARTS, ()))
        return values * self._masks[start : start + length].view_as(values)


def train_members(job: Job, inputs: Inputs) -> Iterator[tuple[dict[str, Array], History]]:
    build = partial(Network, inputs, job.features.target.scores, job.params.model)
    for module, history in train_all(job, inputs.encode, [build] * job.params.model.ensemble):
        assert isinstance(module, Network)
        yield module.frozen(), history
