"""Shares a pass over many items with copies of this process.

Threads would not do: the work is many short numpy calls, and they lose more time in handing over
the interpreter's lock than they gain.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import cycle, islice
from typing import BinaryIO, TypeVar

from testonce.base import machine

S = TypeVar("S")
T = TypeVar("T")

MOST = 4  # processes; each reads all the items, so more gain little
PIPE = 1 << 20  # bytes, so that a helper can work ahead


def mapped(
    work: Callable[[S], T], items: Callable[[], Iterable[S]], jobs: int | None, busy: bool = False
) -> Iterator[tuple[S, T]]:
    """Each item with its result, in order. Helpers take turns, and unless `busy` so does this one.

    `work` must change nothing and start no thread. Whatever a helper fails to deliver is done
    here, so an error is raised just as it would be without one.
    """
    fit_to_fork = sys.platform == "linux"  # elsewhere the system's libraries do not outlive it
    count = min(jobs or MOST, machine.cores(), MOST) - 1 if fit_to_fork else 0
    step = count + (not busy or count == 0)

    def share(start: int) -> Iterator[T]:
        return map(work, islice(items(), start, None, step))

    # With any number of helpers BLAS then sums alike, and waits for no thread that a fork lost.
    with machine.one_thread(), ExitStack() as stack:
        turns: list[Iterator[T]] = [iter(())] * step
        with suppress(OSError):  # there is no room for another process
            for start in range(count):
                turns[start] = _forked(partial(share, start), stack)
        for item, turn in zip(items(), cycle(turns), strict=False):
            delivered = list(islice(turn, 1))
            yield item, delivered[0] if delivered else work(item)


def _forked(results: Callable[[], Iterable[T]], stack: ExitStack) -> Iterator[T]:
    import fcntl

    ends = os.pipe()
    source = stack.enter_context(os.fdopen(ends[0], "rb"))
    with os.fdopen(ends[1], "wb") as sink:
        fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, PIPE)
        if (pid := os.fork()) == 0:
            try:
                source.close()  # so that it ends when nobody listens any more
                for each in results():
                    pickle.dump(each, sink, protocol=5)
                    sink.flush()
            finally:
                os._exit(0)
    stack.callback(_end, pid)
    return _received(source)


def _end(pid: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # the system may reap children itself
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _received(source: BinaryIO) -> Iterator[T]:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(source)
