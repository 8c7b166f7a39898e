"""What this machine has to spare."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from testonce.base.errors import UserError

SURELY_FREE = 256 << 20  # bytes that are taken without asking the system
WIDE = 64  # columns from which BLAS puts all cores to use


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads_for(rows: int, width: int) -> AbstractContextManager[object]:
    """One BLAS thread for a pass over many narrow rows.

    Its products are so short that waking a second thread for each gains nothing, and on a busy
    machine doubles the time.
    """
    return nullcontext() if width >= WIDE or rows * width < 5_000_000 else one_thread()


def one_thread() -> AbstractContextManager[object]:
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def free_memory() -> int:
    """Bytes that this process can still take, within a container's or a shell's limit."""
    import psutil

    process = psutil.Process()
    limits = [
        Path("/sys/fs/cgroup/memory.max"),
        Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
    ]
    caps = [path.read_text().strip() for path in limits if path.exists()]
    if sys.platform == "linux":
        caps += [str(process.rlimit(kind)[0]) for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    left = [int(cap) - process.memory_info().rss for cap in caps if cap.isdigit()]
    return int(min([psutil.virtual_memory().available, *left]))


def has_room(size: int) -> bool:
    """Whether `size` bytes may be spent on speed alone."""
    return size < SURELY_FREE // 4 or size < min(SURELY_FREE, free_memory() // 4)


def require_memory(size: int, what: str, hint: str) -> None:
    if size > SURELY_FREE and size > (free := free_memory()):
        raise UserError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free.",
            hint,
        )
