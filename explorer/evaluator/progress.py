"""Shows how far a run has got, once it has lasted a while."""

from __future__ import annotations

import sys
import time
from typing import Any

from explorer.evaluator.machine import Machine
from explorer.evaluator.runner import current_observer

QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.25


def describe_progress(machine: Machine) -> str:
    main = machine.frames[0]
    return (
        f"node {min(main.pc + 1, main.block.size):,} of {main.block.size:,}, step {machine.step:,}, {machine.position}"
    )


class ProgressLine:
    """A status line, on a terminal or in a notebook, for the runs in a `with` block that have no other observer."""

    def __enter__(self) -> None:
        self._due = time.monotonic() + QUIET_SECONDS
        self._bar: Any = None
        self._previous = current_observer.set(current_observer.get() or self._observe)

    def __exit__(self, *exception: object) -> None:
        current_observer.reset(self._previous)
        if self._bar is not None:
            self._bar.close()

    def _observe(self, machine: Machine) -> None:
        if time.monotonic() >= self._due and sys.stderr is not None:
            self._due = time.monotonic() + _REFRESH_SECONDS
            self._show("".join(filter(str.isprintable, f"Running {describe_progress(machine)}"))[:110])

    def _show(self, line: str) -> None:
        if self._bar is None:
            from tqdm.auto import tqdm  # a short run needs neither the import nor a notebook widget

            # With disable=None, nothing is written to a log or a pipe.
            self._bar = tqdm(desc=line, bar_format="{desc}", leave=False, disable=None)
        else:
            self._bar.set_description_str(line)
