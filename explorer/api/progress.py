"""One line on stderr, once a run has gone on long enough to wonder about."""

from __future__ import annotations

import sys
import time

from explorer.evaluator import Machine

QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.25


class Progress:
    """Shows only inside a `with` block, and wipes its line at the end."""

    def __init__(self) -> None:
        self._depth = 0
        self._due = 0.0
        self._width = 0

    def __enter__(self) -> Progress:
        self._depth += 1
        if self._depth == 1:
            self._due = time.monotonic() + QUIET_SECONDS
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._depth == 0 and self._width:
            self._write("")
            self._width = 0

    def __call__(self, machine: Machine) -> None:
        if self._depth and time.monotonic() >= self._due:
            self._due = time.monotonic() + _REFRESH_SECONDS
            main = machine.frames[0]
            line = f"Running node {main.pc + 1:,} of {main.block.size:,}, step {machine.step:,}, {machine.position}"
            self._write("".join(filter(str.isprintable, line))[:110])

    def _write(self, line: str) -> None:
        self._width = max(self._width, len(line))
        print(f"\r{line:{self._width}}", end="" if line else "\r", file=sys.stderr, flush=True)
