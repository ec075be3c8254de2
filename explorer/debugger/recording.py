"""One run, any step of which can be had again: checkpoints, and replay from the nearest."""

from __future__ import annotations

import bisect
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from explorer.debugger.ledger import Ledger
from explorer.evaluator import Machine, Stops
from explorer.evaluator.pacing import Pacer

_FIRST_SPACING_SECONDS = 0.005
_SPACING_PER_COST = 20  # keeps the time spent on checkpoints near a twentieth of the run


class Edit(NamedTuple):
    name: str
    iterations: tuple[int, ...]
    value: Any
    since: float
    """Steps after this one see it. Half a step early if it mends a failed node, which then runs again."""


Edits = Mapping[int, tuple[Edit, ...]]
"""For each step, the values that the user set there."""


class Recording:
    """It never changes its course: an edit makes a new recording that shares the checkpoints before it."""

    def __init__(
        self, start: Machine, budget: int, progress: Callable[[Machine], None], edits: Edits | None = None
    ) -> None:
        self.network = start.program.network
        self.budget = budget
        self.edits: Edits = edits or {}
        self._edits_of: dict[tuple[str, tuple[int, ...]], list[Edit]] = {}
        for edit in (edit for step in sorted(self.edits) for edit in self.edits[step]):
            self._edits_of.setdefault((edit.name, edit.iterations), []).append(edit)
        self._start = start
        self._progress = progress
        self._edit_steps = sorted(self.edits)
        self._no_stops = Stops()
        self._ledger = Ledger(start.slots)
        self._spacing = _FIRST_SPACING_SECONDS
        self._unsaved_seconds = 0.0
        first = start.copy()
        self._apply_edits(first)
        self.checkpoints = [first]
        self.furthest = 0
        """The highest step that has been reached."""

    def edit_of(self, name: str, iterations: tuple[int, ...], before: float) -> Edit | None:
        """The last edit of that value that the step `before` sees."""
        return next((edit for edit in self._edits_of.get((name, iterations), ())[::-1] if edit.since < before), None)

    def with_edit(self, step: int, edit: Edit) -> Recording:
        """Edits that were made later than `step` belong to a history that no longer happens, and are left behind."""
        edits = {at: made for at, made in self.edits.items() if at <= step}
        edits[step] = (*edits.get(step, ()), edit)
        fork = Recording(self._start, self.budget, self._progress, edits)
        self.forget_from(step)
        fork._spacing = self._spacing
        for checkpoint in self.checkpoints[1:]:
            fork._ledger.add(checkpoint)
            fork.checkpoints.append(checkpoint)
        return fork

    def forget_from(self, step: int) -> None:
        while len(self.checkpoints) > 1 and self.checkpoints[-1].step >= step:
            self._ledger.remove(self.checkpoints.pop())

    def checkpoint_before(self, target: Any, key: Callable[[Machine], Any]) -> Machine:
        """A copy of the last checkpoint whose key is at most `target`, or of the first."""
        return self.checkpoints[max(bisect.bisect_right(self.checkpoints, target, key=key) - 1, 0)].copy()

    def at(self, step: int, near: Machine | None = None) -> Machine:
        """A machine at `step`, or where the run ends before it. `near` is used up if it is the best start."""
        machine = self.checkpoint_before(step, lambda checkpoint: checkpoint.step)
        if near is not None and machine.step <= near.step <= step:
            machine = near
        for _ in self.travel(machine, step, self._no_stops):
            pass
        return machine

    def travel(self, machine: Machine, until: int, stops: Stops) -> Iterator[bool]:
        """Moves the machine on, pausing with True at each stop, and now and then with False."""
        pacer = Pacer(self._spacing / 2)
        stretch_end = machine.step + pacer.steps
        while machine.step < until and not machine.finished and not machine.failure:
            target = min(until, stretch_end)
            if self._edit_steps and (later := bisect.bisect_right(self._edit_steps, machine.step)) < len(
                self._edit_steps
            ):
                target = min(target, self._edit_steps[later])
            began = time.perf_counter()
            stopped = machine.advance(target, stops)
            if machine.step in self.edits:
                self._apply_edits(machine)
                stopped = not machine.failure and machine.node in stops.nodes
            if machine.step > self.checkpoints[-1].step:
                self._note_new_ground(machine, time.perf_counter() - began)
            if machine.step >= stretch_end:
                pacer.lap()
                stretch_end = machine.step + pacer.steps
                self._progress(machine)
            yield stopped

    def _apply_edits(self, machine: Machine) -> None:
        supplied: dict[str, Any] = {}
        for name, _, value, _ in self.edits.get(machine.step, ()):
            failed = machine.node if machine.failure else None
            machine.slots[self.network.values[name].index] = value
            if failed is not None and name not in failed.outputs:
                machine.retry()
            elif failed is not None:
                supplied[name] = value
                if all(output in supplied for output in failed.outputs if output):
                    machine.supply([supplied.get(output) for output in failed.outputs])

    def _note_new_ground(self, machine: Machine, seconds: float) -> None:
        self.furthest = max(self.furthest, machine.step)
        self._unsaved_seconds += seconds
        if self._unsaved_seconds < self._spacing:
            return
        began = time.perf_counter()
        checkpoint = machine.copy()
        self._ledger.add(checkpoint)
        self.checkpoints.append(checkpoint)
        self._unsaved_seconds = 0
        self._spacing = max(self._spacing, min(self._spacing * 1.1, _SPACING_PER_COST * (time.perf_counter() - began)))
        while self._ledger.bytes > self.budget and len(self.checkpoints) > 1:
            dropped = self.checkpoints[1::2]
            self.checkpoints = self.checkpoints[::2]
            self._spacing *= 2
            for old in dropped:
                self._ledger.remove(old)
