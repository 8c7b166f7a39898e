"""Process settings for our own commands, which on a small table are mostly start-up."""

import gc
import os


def before_imports() -> None:
    gc.disable()  # imports make no garbage
    # OpenBLAS's idle threads would spin through all the imports; they sleep after 2^20 cycles now.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Once glibc has freed a block this large it keeps smaller ones for reuse, rather than handing
    # each batch's memory back to the system and faulting it in again.
    bytes(30 << 20)


def after_imports() -> None:
    gc.freeze()
    gc.enable()
