"""A recorded run. Any step can be reached again by replaying from the nearest checkpoint."""

from __future__ import annotations

import bisect
import contextvars
import math
import operator
import time
from collections.abc import Callable, Iterator, Mapping
from contextvars import Context
from typing import Any, NamedTuple

from explorer.debugger.memory_usage import MemoryUsage
from explorer.evaluator import Machine, Position, Stops
from explorer.evaluator.runner import run_in_batches
from explorer.ops.base import custom
from explorer.settings import Limits, limits, pinned_limits

_FIRST_SPACING_SECONDS = 0.005
_SPACING_PER_COST = 20  # keeps the time spent on checkpoints near a twentieth of the run


class Environment(NamedTuple):
    """The limits and the registered ops at one moment. A replay uses those that a step first ran with."""

    limits: tuple[tuple[str, int], ...]
    ops: custom.Registry

    @classmethod
    def current(cls) -> Environment:
        return cls(tuple([(name, getattr(limits, name)) for name in Limits.__slots__]), custom.registered_ops())

    def context(self) -> contextvars.Context:
        """A context whose `run` calls a function with these settings, whatever the user has changed since."""
        context = contextvars.copy_context()
        context.run(custom.pinned_ops.set, self.ops)
        context.run(pinned_limits.set, Limits.frozen_at(self.limits))
        return context


class Edit(NamedTuple):
    name: str
    iterations: tuple[int, ...]
    value: Any
    since: float
    """The edit affects the steps after this one. If it repairs a failed node, it is half a step earlier."""
    position: Position
    may_be_read: bool


class EditRecord(NamedTuple):
    """What users are told of an `Edit`."""

    name: str
    iterations: tuple[int, ...]
    """The iterations of the loops around the value."""
    position: Position
    """Where the debugger was when the value was set."""
    may_be_read: bool
    """False if no later node reads the value, so that the edit changes nothing else in the run."""

    def __str__(self) -> str:
        unread = "" if self.may_be_read else " No later node reads it, so nothing else in this run changes."
        return f"'{self.name}' was set {self.position}.{unread}"


Edits = Mapping[int, tuple[Edit, ...]]
"""For each step, the values that the user set there."""


class _Epoch(NamedTuple):
    """The steps that first ran with one set of limits and kernels: from the previous epoch up to `end`."""

    end: float
    environment: Environment


class Recording:
    """The checkpoints and edits of one run. An edit makes a new recording, which shares the earlier checkpoints."""

    def __init__(
        self, start: Machine, budget: int, edits: Edits | None = None, environment: Environment | None = None
    ) -> None:
        """`environment` is given for a run that repeats an earlier one, and is what that ran in."""
        self._environment = environment
        self.network = start.program.network
        self.budget = budget
        self.edits: Edits = edits or {}
        self._edits_of: dict[tuple[str, tuple[int, ...]], list[Edit]] = {}
        for edit in (edit for step in sorted(self.edits) for edit in self.edits[step]):
            self._edits_of.setdefault((edit.name, edit.iterations), []).append(edit)
        self._start = start
        self._edit_steps = sorted(self.edits)
        self._memory_usage: MemoryUsage | None = None
        self._epochs: list[_Epoch] = []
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
        """A recording with one more edit. Edits after `step` are dropped, since the run now goes differently."""
        edits = {at: made for at, made in self.edits.items() if at <= step}
        edits[step] = (*edits.get(step, ()), edit)
        fork = Recording(self._start, self.budget, edits)
        self.forget_from(step)
        fork._spacing = self._spacing
        fork.checkpoints += self.checkpoints[1:]
        unchanged = math.floor(edit.since)
        for epoch in self._epochs:
            fork._record_epoch(min(epoch.end, unchanged), epoch.environment)
        return fork

    def forget_from(self, step: int) -> None:
        self._memory_usage = None
        self.checkpoints = [self.checkpoints[0], *(each for each in self.checkpoints[1:] if each.step < step)]

    def _epoch_after(self, step: int) -> _Epoch:
        """The epoch of the step that follows `step`. A step that has not yet succeeded takes today's settings."""
        at = bisect.bisect_right(self._epochs, step, key=operator.itemgetter(0))
        if at < len(self._epochs):
            return self._epochs[at]
        return _Epoch(math.inf, self._environment or Environment.current())

    def _record_epoch(self, step: float, environment: Environment) -> None:
        """Records that the steps up to `step` succeeded in this environment, unless they already have one."""
        epochs = self._epochs
        if epochs and step <= epochs[-1].end:
            return
        if epochs and epochs[-1].environment == environment:
            epochs[-1] = _Epoch(step, environment)
        else:
            epochs.append(_Epoch(step, environment))

    def context_of(self, step: int) -> Context:
        """A context in which the kernel of that step computes what it did in the run."""
        return self._epoch_after(step - 1).environment.context()

    def checkpoint_before(self, target: Any, key: Callable[[Machine], Any]) -> Machine:
        """A copy of the last checkpoint whose key is at most `target`, or of the first."""
        return self._last_checkpoint(target, key).copy()

    def _last_checkpoint(self, target: Any, key: Callable[[Machine], Any]) -> Machine:
        return self.checkpoints[max(bisect.bisect_right(self.checkpoints, target, key=key) - 1, 0)]

    def at(self, step: int, near: Machine | None = None) -> Machine:
        """A machine at `step`, or at the end if that comes first. `near` itself is advanced if it is the best start."""
        checkpoint = self._last_checkpoint(step, operator.attrgetter("step"))
        machine = near if near is not None and checkpoint.step <= near.step <= step else checkpoint.copy()
        for _ in self.travel(machine, step, Stops()):
            pass
        return machine

    def travel(self, machine: Machine, until: int, stops: Stops) -> Iterator[bool]:
        """Runs the machine as `run_in_batches` does, while applying the edits and taking checkpoints."""
        epoch = self._epoch_after(machine.step)
        context = epoch.environment.context()

        def advance(machine: Machine, target: int, stops: Stops) -> bool:
            nonlocal epoch, context
            if machine.step >= epoch.end:
                epoch = self._epoch_after(machine.step)
                context = epoch.environment.context()
            if (later := bisect.bisect_right(self._edit_steps, machine.step)) < len(self._edit_steps):
                target = min(target, self._edit_steps[later])
            began = time.perf_counter()
            stopped = context.run(machine.advance, int(min(target, epoch.end)), stops)
            if machine.step in self.edits:
                context.run(self._apply_edits, machine)
                stopped = not machine.failure and machine.node in stops.nodes
            if epoch.end == math.inf:
                self._record_epoch(machine.step - bool(machine.failure), epoch.environment)
            if machine.step > self.checkpoints[-1].step:
                self._checkpoint_if_due(machine, time.perf_counter() - began)
            return stopped

        return run_in_batches(machine, until, stops, advance, self._spacing / 2)

    def _apply_edits(self, machine: Machine) -> None:
        supplied: dict[str, Any] = {}
        for name, _, value, *_ in self.edits.get(machine.step, ()):
            failed = machine.node if machine.failure else None
            machine.slots[self.network.values[name].index] = value
            if failed is not None and name not in failed.outputs:
                machine.retry()
            elif failed is not None:
                supplied[name] = value
                if all(output in supplied for output in failed.outputs if output):
                    machine.supply([supplied.get(output) for output in failed.outputs])

    def _checkpoint_if_due(self, machine: Machine, seconds: float) -> None:
        self.furthest = max(self.furthest, machine.step)
        self._unsaved_seconds += seconds
        if self._unsaved_seconds < self._spacing or machine.failure:  # a failed node may succeed with other settings
            return
        began = time.perf_counter()
        checkpoint = machine.copy()
        # `usage` is stored only once it is up to date, so an interrupt leaves None rather than a wrong count.
        usage, self._memory_usage = self._memory_usage or self._measure_checkpoints(), None
        usage.add(checkpoint)
        self.checkpoints.append(checkpoint)
        self._unsaved_seconds = 0
        self._spacing = max(self._spacing, min(self._spacing * 1.1, _SPACING_PER_COST * (time.perf_counter() - began)))
        while usage.bytes > self.budget and len(self.checkpoints) > 1:
            dropped = self.checkpoints[1::2]
            self.checkpoints = self.checkpoints[::2]
            self._spacing *= 2
            for old in dropped:
                usage.remove(old)
        self._memory_usage = usage

    def _measure_checkpoints(self) -> MemoryUsage:
        usage = MemoryUsage(self._start.slots)
        for checkpoint in self.checkpoints[1:]:
            usage.add(checkpoint)
        return usage
