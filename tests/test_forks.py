"""Helper processes change how long a pass takes, and nothing else."""

import errno
import os
import signal
import sys

import psutil
import pytest

from testonce.base import forks, lockfile, machine, paths
from testonce.base.errors import UserError
from tests.support import table

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def many_cores_and_no_orphans(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 8)
    before = psutil.Process().children()
    yield
    assert set(psutil.Process().children()) <= set(before)


def signed(item):
    return item**2, os.getpid()


def results(work, count=20, jobs=None, busy=False):
    done = list(forks.mapped(work, lambda: range(count), jobs, busy))
    assert [(item, square) for item, (square, _) in done] == [(at, at**2) for at in range(count)]
    return {pid for _, (_, pid) in done}


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize(("jobs", "helpers"), [(1, 0), (2, 1), (None, 3), (100, 3)])
def test_results_come_in_order_from_as_many_processes_as_allowed(jobs, helpers, busy):
    workers = results(signed, jobs=jobs, busy=busy)
    assert len(workers - {os.getpid()}) == helpers
    assert (os.getpid() in workers) == (not busy or helpers == 0)
    assert len(results(signed, 1, jobs, busy)) == 1 and not results(signed, 0, jobs, busy)


def test_the_first_error_is_raised_here():
    def work(item):
        if item >= 5:
            raise UserError(f"item {item}")
        return signed(item)

    with pytest.raises(UserError, match="item 5"):
        results(work)


def test_the_work_of_a_killed_helper_is_done_here():
    here = os.getpid()

    def work(item):
        if item > 6 and os.getpid() != here:
            os.kill(os.getpid(), signal.SIGKILL)
        return signed(item)

    assert len(results(work, busy=True)) == 4


def test_so_is_that_of_one_that_cannot_start(monkeypatch):
    def full():
        raise OSError(errno.ENOMEM, "no memory")

    monkeypatch.setattr(os, "fork", full)
    assert results(signed, busy=True) == {os.getpid()}


def test_helpers_end_when_the_pass_is_given_up():
    done = forks.mapped(lambda _: bytes(3 * forks.PIPE), lambda: range(100), None)
    assert [len(next(done)[1]) for _ in range(3)] == [3 * forks.PIPE] * 3
    done.close()


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (0, {"split.method": "stable", "split.key": ["a", "b"]}),
        (0, {"split.method": "time", "split.column": "born", "features.degree": 2}),
        (3, {"split.method": "stratified", "model.kind": "boosting", "train.epochs": 3}),
    ],
)
def test_a_shared_run_writes_the_same_bytes(lab, monkeypatch, classes, settings):
    def run(jobs):
        project = lab(table(120_000, classes, messy=True), settings | {"run.jobs": jobs})
        project.run("git init -q")
        project.stages().stages("test_once")
        names = (paths.TRAIN, paths.TEST, paths.SPLIT, paths.MODEL, paths.PREDICTIONS)
        found = [project.metrics(part) for part in ("train", "validation", "test")]
        return found, [lockfile.md5(project / name) for name in names]

    with machine.one_thread():
        in_memory, forked, fork = run(None), [], os.fork
    monkeypatch.setattr("testonce.table.rows.IN_MEMORY", 0)
    monkeypatch.setattr(os, "fork", lambda: forked.append(1) or fork())
    assert run(1) == in_memory and not forked
    assert run(None) == in_memory and len(forked) >= 3 * 5
