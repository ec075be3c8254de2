"""Says how a run is getting on, once it has gone on long enough to wonder about."""

from __future__ import annotations

import contextlib
import importlib
import os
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
    """One line, on a terminal or in a notebook. It shows only inside a `with` block, and is wiped at the end."""

    def __init__(self) -> None:
        self._depth = 0
        self._due = 0.0
        self._width = 0
        self._output: Any = None

    def __enter__(self) -> Progress:
        self._depth += 1
        if self._depth == 1:
            self._due = time.monotonic() + QUIET_SECONDS
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._depth == 0 and self._width:
            self._write("")
            self._width, self._output = 0, None

    def __call__(self, machine: Machine) -> None:
        if listener := _listener.get():
            listener(machine)
        elif self._depth and time.monotonic() >= self._due:
            self._due = time.monotonic() + _REFRESH_SECONDS
            self._write("".join(filter(str.isprintable, f"Running {whereabouts(machine)}"))[:110])

    def _write(self, line: str) -> None:
        self._width = max(self._width, len(line))
        if "ipykernel" not in type(sys.stderr).__module__:
            _draw_on_terminal(f"{line:{self._width}}", is_last=not line)
            return
        # In a notebook, stderr would leave an empty red box behind.
        is_new, self._output = (
            self._output is None,
            self._output or importlib.import_module("IPython.display").DisplayHandle(),
        )
        (self._output.display if is_new else self._output.update)({"text/plain": line}, raw=True)


def _draw_on_terminal(line: str, *, is_last: bool) -> None:
    """A log or a pipe gets nothing, and a terminal that has gone away does not stop the run."""
    with contextlib.suppress(OSError, ValueError):
        if sys.stderr is not None and sys.stderr.isatty():
            columns = _columns() - 1  # a line that wraps cannot be drawn over
            print(f"\r{line[:columns]}", end="\r" if is_last else "", file=sys.stderr, flush=True)


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, AttributeError):
        return 80
