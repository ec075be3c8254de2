"""Tells the user what was done on their behalf."""

from __future__ import annotations

import inspect
import warnings


def note(message: str) -> None:
    """A warning, laid at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "explorer":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
