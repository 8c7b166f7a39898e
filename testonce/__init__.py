"""A DVC pipeline that takes a table and gives back a model with a score that can be believed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from testonce.api import load_model, load_rows
    from testonce.base.errors import UserError

__version__ = "0.4.0"
__all__ = ["UserError", "load_model", "load_rows"]


def __getattr__(name: str) -> Any:
    """Import the Python API on first use, so that a stage does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'testonce' has no attribute {name!r}")
    from testonce import api

    return getattr(api, name)
