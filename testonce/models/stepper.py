"""One step of AdamW, and a running average of the weights."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class Stepper:
    """torch's AdamW as a function: the class would import its compiler, which takes a second."""

    WARM_UP = 20  # steps

    def __init__(self, module: nn.Module, decay: float, steps_per_epoch: int) -> None:
        self.average = copy.deepcopy(module).requires_grad_(False).eval()
        self._decay, self._memory, self._count = decay, min(max(2 * steps_per_epoch, 20), 2000), 0
        # All the weights become views of one tensor, so that a step is one call.
        self._own = [each for each in module.parameters() if each.requires_grad]
        twins = [
            twin
            for twin, each in zip(self.average.parameters(), module.parameters(), strict=True)
            if each.requires_grad
        ]
        self._weights, self._averaged = _flattened(self._own), _flattened(twins)
        self._buffers = list(zip(self.average.buffers(), module.buffers(), strict=True))
        self._moments = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._steps = torch.zeros((), device=self._weights.device)

    def step(self, loss: Tensor, rate: float) -> None:
        gradients = torch.autograd.grad(loss, self._own, materialize_grads=True)
        self._count += 1
        rate *= min(1, self._count / self.WARM_UP)
        with torch.no_grad():
            adamw(
                [self._weights], [torch.cat([each.reshape(-1) for each in gradients])],
                [self._moments[0]], [self._moments[1]], [], [self._steps],
                fused=True, amsgrad=False, maximize=False,
                beta1=0.9, beta2=0.99, eps=1e-8, lr=rate, weight_decay=min(self._decay, 1 / rate),
            )  # fmt: skip
            share = max(1 / self._memory, 4 / (3 + self._count))
            self._averaged.lerp_(self._weights, share)
            for twin, own in self._buffers:
                twin.lerp_(own, share) if own.is_floating_point() else twin.copy_(own)


def _flattened(parameters: Sequence[nn.Parameter]) -> Tensor:
    flat = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(flat, parameters)
    return flat
