"""Lines on standard error that say where long work stands. Quick work says nothing."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Progress:
    EVERY = 3.0  # seconds
    shown = 0  # lines so far, of any job

    def __init__(self, job: str) -> None:
        self.job = job
        self.due = time.monotonic() + self.EVERY

    def show(self, state: str) -> None:
        if time.monotonic() >= self.due:
            self.due = time.monotonic() + self.EVERY
            Progress.shown += 1
            print(f"{self.job}: {state}", file=sys.stderr, flush=True)


@contextmanager
def ticking(job: str, work: str) -> Iterator[None]:
    """For a call into another library: while nothing else is shown, the time that has passed."""
    progress, began, done = Progress(job), time.monotonic(), threading.Event()

    def tick() -> None:
        before = Progress.shown
        while not done.wait(max(2 * Progress.EVERY, 0.01)):
            if Progress.shown == before:
                progress.show(f"{work}, {time.monotonic() - began:,.0f} s so far")
            before = Progress.shown

    thread = threading.Thread(target=tick, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
