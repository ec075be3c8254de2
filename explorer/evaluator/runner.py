"""The loop that drives every machine. It pauses regularly to check for cancellation and to report progress."""

from __future__ import annotations

import contextlib
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias

from explorer.cancellation import check_cancelled
from explorer.evaluator.machine import Machine, Stops
from explorer.graph import Node
from explorer.graph.gc_pause import collector_paused

Observer: TypeAlias = Callable[[Machine], None]
"""Is called regularly with a machine that is running. It may read the machine, but must not change or keep it."""

_FIRST_BATCH, _LARGEST_BATCH = 8, 1 << 15
_MANY_NODES = 2000

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)
_line: ContextVar[Callable[[], ProgressLine | None]] = ContextVar("progress_line", default=lambda: None)
"""A weak reference to the outermost ProgressLine, since an interrupt can keep its `__exit__` from running."""
_stage: ContextVar[str] = ContextVar("progress_stage", default="")
QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.25


@contextlib.contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Every run inside the `with` block, on this thread, reports its progress to `observer`."""
    previous = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(previous)


@contextlib.contextmanager
def progress_stage(stage: str) -> Iterator[None]:
    """The progress of each run inside the `with` block starts with `stage`, such as "sample 3 of 100"."""
    previous = _stage.set(f"{stage}, ")
    try:
        yield
    finally:
        _stage.reset(previous)


def report_progress(machine: Machine) -> None:
    """Raises Cancelled if the work has been cancelled, and otherwise shows the machine to the observer."""
    check_cancelled()
    if observer := _observer.get():
        observer(machine)
    elif line := _line.get()():
        line.observe(machine)


def run_in_batches(
    machine: Machine,
    until: int,
    stops: Stops,
    advance: Callable[[Machine, int, Stops], bool] = Machine.advance,
    seconds: float = 0.05,
) -> Iterator[bool]:
    """Runs to step `until`, a failure or the end. Yields True at each of the `stops`, and False between batches.

    A batch of steps is sized to take about `seconds`, and progress is reported after it. A recording passes its own
    `advance`, which may return early.
    """
    size, began = _FIRST_BATCH, time.perf_counter()
    batch_end = machine.step + size
    while machine.step < until and not machine.finished and not machine.failure:
        stopped = advance(machine, min(until, batch_end), stops)
        if machine.step >= batch_end:
            now = time.perf_counter()
            if now - began < seconds / 2:
                size = min(size * 2, _LARGEST_BATCH)
            elif now - began > seconds * 2:
                size = max(size // 2, 1)
            batch_end, began = machine.step + size, now
            report_progress(machine)
        elif not stopped:
            check_cancelled()
        yield stopped


def _advance_without_collector(machine: Machine, until: int, stops: Stops) -> bool:
    """A first run makes lasting objects for each node, which would set off a full garbage collection."""
    with collector_paused():
        return machine.advance(until, stops)


def run(machine: Machine, until: int) -> None:
    """Runs to step `until`, a failure or the end."""
    advance = _advance_without_collector if len(machine.program.network.nodes) > _MANY_NODES else Machine.advance
    for _ in run_in_batches(machine, until, Stops(), advance):
        pass
    report_progress(machine)  # so that a series of short runs can be cancelled too


def run_node_by_node(machine: Machine) -> Iterator[Node]:
    """Runs to a failure or the end, and yields each node that has run while its operands can still be read."""
    for stopped in run_in_batches(machine, sys.maxsize, Stops(machine.program.network.nodes)):
        if stopped and machine.node is not None:
            yield machine.node
            report_progress(machine)


def describe_progress(machine: Machine) -> str:
    main = machine.frames[0]
    node = f"node {min(main.pc + 1, main.block.size):,} of {main.block.size:,}"
    return f"{_stage.get()}{node}, step {machine.step:,}, {machine.position}"


class ProgressLine:
    """A status line, on a terminal or in a notebook, for the runs in a `with` block that have no other observer."""

    def __enter__(self) -> None:
        self._due = time.monotonic() + QUIET_SECONDS
        self._bar: Any = None
        self._previous = _line.set(weakref.ref(_line.get()() or self))

    def __exit__(self, *exception: object) -> None:
        _line.reset(self._previous)
        if self._bar is not None:
            self._bar.close()

    def observe(self, machine: Machine) -> None:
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
