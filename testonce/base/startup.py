"""On a small table a command is mostly start-up. This keeps that short."""

import gc
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def before_imports() -> None:
    gc.disable()  # imports make no garbage
    # OpenBLAS's idle threads would spin through all the imports; they sleep after 2^20 cycles now.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Once glibc has freed a block this large it keeps smaller ones for reuse, rather than handing
    # each batch's memory back to the system and faulting it in again.
    bytes(30 << 20)


def after_imports() -> None:
    gc.freeze()
    gc.set_threshold(200_000)  # torch and scikit-learn come later, and make as many objects
    gc.enable()


class Later:
    """Stands in for a module, and imports it on first use. Unlike LazyLoader, it suits threads."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self._module), name)


@contextmanager
def without(*libraries: str) -> Iterator[None]:
    """For importing a package that loads these whenever it can, though it works without them."""

    class Absent:
        def find_spec(self, name: str, *_: object) -> None:
            if name in libraries:
                raise ModuleNotFoundError(name=name)

    finder: Any = Absent()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
