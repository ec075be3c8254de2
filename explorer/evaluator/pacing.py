"""Cuts a run into stretches of about equal time, whether a step takes a microsecond or a second."""

from __future__ import annotations

import time

_LONGEST_STRETCH = 1 << 15


class Pacer:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.steps = 8
        """How many steps to make before looking up again."""
        self._since = time.perf_counter()

    def lap(self) -> None:
        """Call it after each stretch."""
        now = time.perf_counter()
        elapsed, self._since = now - self._since, now
        if elapsed < self.seconds / 2:
            self.steps = min(self.steps * 2, _LONGEST_STRETCH)
        elif elapsed > self.seconds * 2:
            self.steps = max(self.steps // 2, 1)
