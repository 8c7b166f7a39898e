"""Where refits run: here, in other processes, or on a Dask cluster. Each uses one thread."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from testonce.base import machine
from testonce.base.errors import UserError
from testonce.base.params import Run
from testonce.selection.refit import Candidates, Held, Pool, refit

WORTH_PROCESSES = 1.0  # seconds of work; starting them takes about half of that
CONNECT_SECONDS = 5
WAIT_SECONDS = 20  # for a cluster that has no worker


class Task(Struct, frozen=True):
    group: int
    candidates: Candidates
    plan: int
    folds: Sequence[int]
    seconds: float  # a rough guess


Outcome = tuple[Task, Held | UserError]


class Workers(Protocol):
    count: int

    def run(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        """In any order."""


def _do(pool: Pool, task: Task) -> Outcome:
    from threadpoolctl import threadpool_limits

    try:
        with threadpool_limits(1):
            return task, refit(pool, task.candidates, task.plan, task.folds)
    except UserError as error:
        return task, error


class _Local:
    def __init__(self, pool: Pool, count: int) -> None:
        self.pool, self.count = pool, count

    def run(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        waiting, began = list(tasks), time.monotonic()
        while waiting and (
            min(self.count, len(waiting)) == 1
            or max(time.monotonic() - began, sum(task.seconds for task in waiting))
            < WORTH_PROCESSES
        ):
            yield _do(self.pool, waiting.pop(0))
        if waiting:
            from joblib import Parallel, delayed

            parallel = Parallel(
                min(self.count, len(waiting)), return_as="generator_unordered", batch_size=1
            )
            yield from parallel(delayed(_do)(self.pool, task) for task in waiting)


class _Cluster:
    def __init__(self, pool: Pool, client: Any) -> None:
        self.pool, self.client = pool, client
        self.count = max(1, sum(client.nthreads().values()))

    def run(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        from distributed import KilledWorker, as_completed
        from distributed.client import FutureCancelledError

        if not tasks:
            return
        try:
            self.client.wait_for_workers(1, timeout=WAIT_SECONDS)
            # The workers need not see our files, so the rows travel: once to each of them.
            [pool] = self.client.scatter(
                [replace(self.pool, rows=self.pool.rows.loaded())], broadcast=True, hash=False
            )
            futures = [
                self.client.submit(partial(_do, task=task), pool, pure=False) for task in tasks
            ]
            for future in as_completed(futures, loop=self.client.loop):
                yield future.result()
        except (KilledWorker, FutureCancelledError, OSError, ImportError) as error:
            raise UserError(
                f"the cluster could not finish the work: {error}",
                "it needs live workers with this version of testonce; "
                "or set run.scheduler to null.",
            ) from error


@contextmanager
def workers_for(pool: Pool, run: Run) -> Iterator[Workers]:
    if run.scheduler is None:
        yield _Local(pool, run.jobs or machine.cores())
        return
    try:
        from distributed import Client
    except ImportError:
        raise UserError("run.scheduler needs Dask.", "pip install 'dask[distributed]'") from None
    try:
        client = Client(run.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"no Dask scheduler answers at {run.scheduler}.",
            "start one with `dask scheduler`, or set run.scheduler to null to work here.",
        ) from error
    with client:
        yield _Cluster(pool, client)
