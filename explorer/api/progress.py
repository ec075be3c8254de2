"""Says how a run is getting on, once it has gone on long enough to wonder about."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from explorer.evaluator import Machine

QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.25

_listener: ContextVar[Callable[[Machine], None] | None] = ContextVar("listener", default=None)


@contextlib.contextmanager
def reported_to(listener: Callable[[Machine], None]) -> Iterator[None]:
    """Runs in this thread report to `listener` in place of stderr. It may stop them by raising KeyboardInterrupt."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def whereabouts(machine: Machine) -> str:
    main = machine.frames[0]
    return (
        f"node {min(main.pc + 1, main.block.size):,} of {main.block.size:,}, step {machine.step:,}, {machine.position}"
    )


class Progress:
    """A status line for long runs, on a terminal or in a notebook. It is shown only inside a `with` block."""

    def __init__(self) -> None:
        self._depth = 0
        self._due = 0.0
        self._bar: Any = None

    def __enter__(self) -> Progress:
        self._depth += 1
        if self._depth == 1:
            self._due = time.monotonic() + QUIET_SECONDS
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._depth == 0 and self._bar is not None:
            self._bar.close()
            self._bar = None

    def __call__(self, machine: Machine) -> None:
        if listener := _listener.get():
            listener(machine)
        elif self._depth and time.monotonic() >= self._due and sys.stderr is not None:
            self._due = time.monotonic() + _REFRESH_SECONDS
            self._show("".join(filter(str.isprintable, f"Running {whereabouts(machine)}"))[:110])

    def _show(self, line: str) -> None:
        if self._bar is None:
            from tqdm.auto import tqdm  # a short run needs neither the import nor a notebook widget

            # With disable=None, nothing is written to a log or a pipe.
            self._bar = tqdm(desc=line, bar_format="{desc}", leave=False, disable=None)
        else:
            self._bar.set_description_str(line)
