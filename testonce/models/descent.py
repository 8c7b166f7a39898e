"""The linear models' own objective, by gradient descent."""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from testonce.features.blocks import Blocks
from testonce.models import ridge
from testonce.models.feed import feed
from testonce.models.loop import Loop, Schedule, encoded_target, seeded, usual_schedule
from testonce.models.protocol import History, Job
from testonce.table import Array
from testonce.table.batch import Batch


def fit_linear(job: Job, blocks: Blocks) -> tuple[Array, History]:
    """In whitened coordinates, so that unscaled or correlated columns do not slow it."""
    features, params, target = job.features, job.params, job.features.target
    degree, l1 = params.features.degree, params.model.penalty == "l1"
    width = features.width(degree)
    found = ridge.moments(blocks, width)
    whitening = ridge.basis(found.xx, np.ones(width - 1), np.array([params.lambda_])).vectors
    to_weights = np.zeros((width, width))  # from the coordinates of the steps
    to_weights[0, 0], to_weights[1:, 1:], to_weights[0, 1:] = (
        1,
        whitening,
        -found.x_mean @ whitening,
    )
    penalised = torch.from_numpy(whitening.T.astype(np.float32))

    def encode(batch: Batch) -> tuple[Array, Array]:
        whitened = features.design(batch, degree).times(to_weights.T)
        return whitened.T.astype(np.float32), encoded_target(target, batch)

    def penalty(module: nn.Module) -> Tensor:
        steps = module.get_parameter("weight")
        weights = steps[:, 1:] @ penalised.to(steps.device)
        # The target is in units of its spread, which scales l2 with the loss, but not l1.
        return params.lambda_ * (
            weights.abs().sum() / target.spread if l1 else weights.square().sum() / 2
        )

    schedule = Schedule(1000, usual_schedule(job).batch_size, 0.05, 24).unless_set(job)
    with ExitStack() as stack, seeded(params.seed):
        rows = stack.enter_context(feed(job.train, encode, params.seed))
        known = job.known_watch()
        watch = stack.enter_context(feed(known, encode, params.seed)) if known else None
        layer = nn.Linear(width, target.scores, bias=False)
        nn.init.zeros_(layer.weight)
        module, history = Loop(job, schedule, rows, watch, penalty).train(layer)
    weights = module.get_parameter("weight").numpy().astype(float) @ to_weights.T * target.spread
    weights[:, 0] += target.mean
    return weights, history
