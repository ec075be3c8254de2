"""Pauses the garbage collector. Loading and solving make little garbage, yet it would take a fifth of their time."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    if was_enabled := gc.isenabled():  # otherwise another thread may enable it first, and it would stay off
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
