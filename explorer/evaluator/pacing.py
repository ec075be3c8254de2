"""Cuts a run into stretches of about equal time, whether a step takes a microsecond or a second."""

from __future__ import annotations

import time

_STRETCH_SECONDS = 0.05


class Pacer:
    def __init__(self) -> None:
        self._steps = 16
        self._since = time.perf_counter()

    def next_stretch(self) -> int:
        """How many steps to make before looking up again."""
        now = time.perf_counter()
        elapsed, self._since = now - self._since, now
        if elapsed < _STRETCH_SECONDS / 2:
            self._steps = min(self._steps * 2, 1 << 15)
        elif elapsed > _STRETCH_SECONDS * 2:
            self._steps = max(self._steps // 4, 1)
        return self._steps
