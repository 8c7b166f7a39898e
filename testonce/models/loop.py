"""The one training loop: for the MLP, for the gradient solver and for users' own modules."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn
from torch.nn import functional

from testonce.base import machine
from testonce.base.errors import UserError
from testonce.base.progress import Progress
from testonce.features.fitted import Target
from testonce.models.feed import Encode, Feed, feed
from testonce.models.protocol import BATCHES_AVERAGED, History, Job
from testonce.models.stepper import Stepper
from testonce.table import Array
from testonce.table.batch import Batch

DIVERGED = 1000  # times the loss before the first step
EVALUATION_ROWS = 4096
# The share by which a loss must fall to count as progress: the watched one, and an exact objective.
WATCHED_GAIN, EXACT_GAIN = 1e-3, 1e-6
THREADED_STEP = 3e7  # weights times rows; a smaller step is quicker on one thread


class Schedule(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float
    patience: int

    def unless_set(self, job: Job) -> "Schedule":
        """These defaults, wherever the params say null."""
        return Schedule(
            *(getattr(job.params.train, name) or own for name, own in self._asdict().items())
        )


def usual_schedule(job: Job) -> Schedule:
    """About fifty steps an epoch, within what small and large tables allow."""
    batch = 2 ** round(math.log2(min(max(job.train.count / 50, 32), 1024)))
    rate = 0.01 * min(1, (job.params.train.batch_size or batch) / 256)
    return Schedule(300, batch, rate, 12 if job.train.count < 200_000 else 4).unless_set(job)


def encoded_target(target: Target, batch: Batch) -> Array:
    """A number is learned in units of its training spread."""
    if target.classes:
        return target.of(batch).astype(np.int64)
    return ((target.of(batch) - target.mean) / target.spread).astype(np.float32)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def train_all(
    job: Job, inputs: Encode, builds: Sequence[Callable[[], nn.Module]]
) -> list[tuple[nn.Module, History]]:
    """Build and train some modules on the same rows, each stopping early."""
    seed, schedule = job.params.seed, usual_schedule(job)

    def encode(batch: Batch) -> list[Array]:
        return [*inputs(batch), encoded_target(job.features.target, batch)]

    learn, watch = job.watched()
    with feed(learn, encode, seed) as rows, feed(watch, encode, seed) as watched, seeded(seed):
        return [Loop(job, schedule, rows, watched).train(build()) for build in builds]


class Loop(Struct, dict=True):
    """AdamW, with the rate halved whenever progress stalls.

    What is judged and kept is a running average of the weights, which sheds the noise of the last
    steps. Without a `penalty`, lambda is the weight decay and the watched rows decide when to stop.
    With one, the objective is that of an exact model, and it alone decides.
    """

    job: Job
    schedule: Schedule
    rows: Feed
    watch: Feed | None
    penalty: Callable[[nn.Module], Tensor] | None = None

    def __post_init__(self) -> None:
        self.device = torch.device(self.job.params.run.device)
        if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
            raise UserError(
                f"params.yaml: run.device is {self.device}, but torch finds no such GPU.",
                "set it to cpu, or install a CUDA build of torch.",
            )
        self.unit = self.job.features.target.spread**2  # of a loss, in the target's own terms

    def train(self, module: nn.Module) -> tuple[nn.Module, History]:
        """The best epoch's module, on the CPU and in eval mode."""
        size = sum(each.numel() for each in module.parameters()) * self.schedule.batch_size
        threads = torch.get_num_threads()
        torch.set_num_threads(machine.cores() if self.job.alone and size > THREADED_STEP else 1)
        torch.set_flush_denormal(True)  # a dead unit's moments decay into these slow numbers
        try:
            return self._train(module.to(self.device))
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)

    def _train(self, module: nn.Module) -> tuple[nn.Module, History]:
        epochs, batch_size, rate, patience = self.schedule
        decay = 0.0 if self.penalty else self.job.params.lambda_
        stepper = Stepper(module, decay, steps_per_epoch=math.ceil(self.rows.count / batch_size))
        progress, curves = Progress("train"), _Curves()
        start = self.loss(module, self.rows, most=EVALUATION_ROWS)
        best, best_epoch, kept = math.inf, 0, {}
        goal, stalled = math.inf, 0
        for epoch in range(1, epochs + 1):
            losses = self._epoch(module, stepper, rate)
            curves.add(losses, self.loss(stepper.average, self.watch) if self.watch else None)
            judged = self._objective(stepper.average) if self.penalty else curves.validation[-1]
            latest = losses[len(losses) // 2 :].mean()
            if not (math.isfinite(judged) and latest < DIVERGED * max(start, self.unit)):
                raise UserError(
                    f"training diverged in epoch {epoch}: "
                    f"the loss went from {start:.3g} to {curves.train[-1]:.3g}.",
                    f"lower train.learning_rate, which was {self.schedule.learning_rate:g}; "
                    "a features.scaler helps too.",
                )
            if judged < best:
                best, best_epoch, kept = judged, epoch, copy.deepcopy(stepper.average.state_dict())
            if judged < goal:
                goal, stalled = judged * (1 - (EXACT_GAIN if self.penalty else WATCHED_GAIN)), 0
            elif (stalled := stalled + 1) >= patience:
                break
            elif stalled % max(2, patience // 4) == 0:
                rate /= 2
            if self.job.alone:
                progress.show(f"epoch {epoch}, {curves}")
        stepper.average.load_state_dict(kept)
        history = History(curves.train, curves.validation, best_epoch, curves.batches)
        return stepper.average.cpu(), history

    def _objective(self, module: nn.Module) -> float:
        assert self.penalty is not None
        return self.loss(module, self.rows) + self.penalty(module).item() * self.unit

    def _epoch(self, module: nn.Module, stepper: Stepper, rate: float) -> Array:
        """The loss of each batch."""
        module.train()
        losses = []
        for pile in torch.randperm(len(self.rows.piles)).tolist():
            tensors = self._tensors(self.rows.piles[pile]())
            order = torch.randperm(len(tensors[0])).to(self.device)
            tensors = [each.index_select(0, order) for each in tensors]
            for rows in _batches(len(order), self.schedule.batch_size):
                *inputs, truth = (each[rows] for each in tensors)
                loss = _loss(module(*inputs), truth)
                stepper.step(loss + self.penalty(module) if self.penalty else loss, rate)
                losses.append(loss.detach())
        return torch.stack(losses).cpu().numpy().astype(float) * self.unit

    def loss(self, module: nn.Module, rows: Feed, most: float = math.inf) -> float:
        """The mean loss, always in eval mode and without gradients."""
        module.eval()
        total, count = 0.0, 0
        with torch.no_grad():
            for pile in rows.piles:
                for *inputs, truth in zip(
                    *(torch.split(each, EVALUATION_ROWS) for each in self._tensors(pile())),
                    strict=True,
                ):
                    total += _loss(module(*inputs), truth).item() * len(truth) if len(truth) else 0
                    if (count := count + len(truth)) >= most:
                        return total / count * self.unit
        return total / count * self.unit

    def _tensors(self, arrays: Sequence[Array]) -> list[Tensor]:
        return [torch.from_numpy(each).to(self.device) for each in arrays]


def _batches(rows: int, size: int) -> list[slice]:
    """A last batch of one row joins the one before it: batch norm needs two."""
    starts = range(0, max(rows - (size > 1), min(rows, 1)), size)
    return [slice(*ends) for ends in pairwise([*starts, rows])]


def _loss(outputs: Tensor, truth: Tensor) -> Tensor:
    if truth.is_floating_point():
        return functional.mse_loss(outputs.reshape(truth.shape), truth) / 2
    if outputs.numel() == len(truth):
        return functional.binary_cross_entropy_with_logits(
            outputs.reshape(-1), truth.to(outputs.dtype)
        )
    return functional.cross_entropy(outputs, truth)


class _Curves:
    def __init__(self) -> None:
        self.train: list[float] = []
        self.validation: list[float] = []
        self.batches: list[float] = []
        self._rest = np.empty(0)

    def add(self, batch_losses: Array, validation: float | None) -> None:
        self.train.append(float(batch_losses.mean()))
        self.validation += [] if validation is None else [validation]
        losses = np.concatenate([self._rest, batch_losses])
        full = len(losses) - len(losses) % BATCHES_AVERAGED
        self.batches += losses[:full].reshape(-1, BATCHES_AVERAGED).mean(axis=1).tolist()
        self._rest = losses[full:]

    def __str__(self) -> str:
        watched = f", validation loss {self.validation[-1]:.4g}" if self.validation else ""
        return f"train loss {self.train[-1]:.4g}{watched}"
