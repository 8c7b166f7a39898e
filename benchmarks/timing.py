"""Times commands and functions in turns, so that a busy moment hits both sides alike."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# A child inherits its parent's peak memory, so a small process stands between.
_MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1], shell=True, stdout=sys.stderr)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)
"""
ENV = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    **{
        f"GIT_{role}_{key}": "bench"
        for role in ("AUTHOR", "COMMITTER")
        for key in ("NAME", "EMAIL")
    },
}


class Cost(NamedTuple):
    seconds: float
    memory: float | None = None  # bytes, of the largest process

    def __str__(self) -> str:
        shown = f"{self.seconds:.3g} s" if self.seconds >= 0.1 else f"{self.seconds * 1e3:.3g} ms"
        return f"{shown}, {self.memory / 1e6:,.0f} MB" if self.memory else shown


def command(folder: Path, line: str) -> Cost:
    os.sync()  # so that no side waits for what the other wrote
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, line],
        cwd=folder,
        env=ENV,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"`{line}` failed in {folder}:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def call(work: Callable[[], object]) -> Cost:
    began = time.perf_counter()
    work()
    return Cost(time.perf_counter() - began)


def in_turns(rounds: int, *sides: Callable[[], Cost]) -> list[Cost]:
    """The median run of each side."""
    runs = [[side() for side in sides] for _ in range(rounds)]
    return [statistics.median_low(each) for each in zip(*runs, strict=True)]


def heading(title: str, *columns: str) -> None:
    columns = columns or ("work", "testonce", "peer", "ratio", "answers differ by")
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(work: str, ours: Cost, peer: Cost, differ: float | str = "") -> None:
    gap = f"{differ:.0e}".replace("0e+00", "0") if isinstance(differ, float) else differ
    ratio = peer.seconds / ours.seconds
    print(f"| {work} | {ours} | {peer} | {ratio:.{int(ratio < 20)}f}x | {gap} |", flush=True)


def agree(ours: float, peer: float, tolerance: float) -> float:
    """The relative difference of two answers, which must be the same one."""
    differ = abs(ours - peer) / abs(peer)
    if not differ <= tolerance:
        raise RuntimeError(f"the answers differ: {ours} against the peer's {peer}")
    return float(differ)
