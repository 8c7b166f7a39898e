"""Out-of-fold predictions for groups of candidates: by a shortcut, or else by refits."""

from collections.abc import Iterator, Sequence

from testonce.base import machine
from testonce.base.errors import UserError
from testonce.base.progress import Progress
from testonce.base.words import counted
from testonce.features import fitting
from testonce.models.protocol import KINDS
from testonce.selection.plans import Bootstrap
from testonce.selection.refit import Candidates, Held, Pool, joined
from testonce.selection.shortcut import shortcut_for
from testonce.selection.workers import Task, workers_for

MANY_FITS = 200
HOURS_FOR_MANY = 1.0  # more than MANY_FITS fits may take this long; fewer are never refused
TASK_SECONDS = 0.3  # quick folds are handed out in bundles of about this much work


def resample(
    pool: Pool, groups: Sequence[Candidates]
) -> Iterator[tuple[int, list[Held] | UserError]]:
    """Each group's position and its predictions under each plan, as soon as they are complete."""
    with workers_for(pool, groups[0].params.run) as workers:
        pieces: list[list[list[Held]]] = [[[] for _ in pool.plans] for _ in groups]
        tasks: list[Task] = []
        for group, candidates in enumerate(groups):
            try:
                own = _start(pool, group, candidates, pieces[group], workers.count)
            except UserError as error:
                yield group, error
                continue
            tasks += own
            if not own:
                yield group, [joined(each) for each in pieces[group]]
                pieces[group].clear()

        waiting = [0] * len(groups)
        for task in tasks:
            waiting[task.group] += 1
        progress, fits, done = Progress("folds"), sum(len(task.folds) for task in tasks), 0
        for task, outcome in workers.run(tasks):
            done += len(task.folds)
            progress.show(f"{done:,} of {fits:,} fitted")
            if not waiting[task.group]:  # it has failed already
                continue
            if isinstance(outcome, UserError):
                waiting[task.group] = 0
                yield task.group, outcome
                continue
            pieces[task.group][task.plan].append(outcome)
            waiting[task.group] -= 1
            if not waiting[task.group]:
                yield task.group, [joined(each) for each in pieces[task.group]]
                pieces[task.group].clear()


def scored_rows(pool: Pool) -> int:
    """About how many predictions one candidate makes."""
    return sum(
        pool.rows.count * (len(plan) * 3 // 8 + 1 if isinstance(plan, Bootstrap) else 1)
        for plan in pool.plans
    )


def _start(
    pool: Pool, group: int, candidates: Candidates, pieces: list[list[Held]], workers: int
) -> list[Task]:
    """Put what the shortcut gives into `pieces`, and return the tasks for the rest."""
    machine.require_memory(
        scored_rows(pool) * (48 + 16 * pool.target.outputs * len(candidates.lambdas)),
        f"keeping {scored_rows(pool):,} out-of-fold predictions",
        "lower evaluate.resamples, or set evaluate.method to holdout.",
    )
    shortcut, tasks, seconds = shortcut_for(pool, candidates), [], 0.0
    for index, plan in enumerate(pool.plans):
        left: Sequence[int] = range(len(plan))
        if shortcut:
            pieces[index], left = shortcut.run(plan)
        if left:
            seconds = seconds or _seconds(pool, candidates)
            _refuse_endless(len(left), seconds * len(left) / workers / 3600)
            step = max(1, int(TASK_SECONDS / seconds))
            bundles = (left[start : start + step] for start in range(0, len(left), step))
            tasks += [Task(group, candidates, index, each, seconds * len(each)) for each in bundles]
    return tasks


def _seconds(pool: Pool, candidates: Candidates) -> float:
    params = candidates.params
    features = fitting.fit(pool.rows, candidates.names, params)
    width = features.width(params.features.degree if params.model.kind == "linear" else 1)
    return len(candidates.lambdas) * KINDS[params.model.kind].seconds(
        params, pool.rows.count, width
    )


def _refuse_endless(fits: int, hours: float) -> None:
    if fits > MANY_FITS and hours > HOURS_FOR_MANY:
        raise UserError(
            f"this takes {counted(fits, 'fit')} of the model, "
            f"roughly {counted(round(hours), 'hour')}.",
            "set evaluate.method to kfold: 10 fits give about the same estimate.",
        )
