"""What every stage does around its own work. Import it before anything heavy."""

import gc
import os
from collections.abc import Callable

# A stage on a small table is mostly start-up. Imports make no garbage to collect, and OpenBLAS's
# idle threads would spin through all of them unless told to sleep sooner (after 2^20 cycles).
gc.disable()
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")

from testonce.base import params, pin  # noqa: E402
from testonce.base.errors import reported  # noqa: E402


def run(main: Callable[[params.Params], None]) -> None:
    gc.freeze()
    gc.enable()
    with reported():
        pin.require()
        main(params.load())
    gc.freeze()  # nor is there any point in collecting at exit
