"""Finds positions and values in a recording, without moving the debugger."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from explorer.debugger.positions import Iterations, defining_node
from explorer.debugger.recording import Recording
from explorer.errors import InputError
from explorer.evaluator import Machine, Stops
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.graph import GatedLoop, Node, Value
from explorer.phrases import count

_DEAD = "it is dead there, being on the side of a Switch that is not taken"


class Search:
    def __init__(self, recording: Recording, max_steps: int) -> None:
        self.recording = recording
        self.network = recording.network
        self._order = recording.checkpoints[0].program.order
        self._max_steps = max_steps

    @property
    def horizon(self) -> int:
        """The last step that a query looks at, so that an endless loop cannot hang it."""
        return max(self._max_steps, self.recording.furthest)

    def visits(self, node: Node, machine: Machine, last: Iterations | None = None) -> Iterator[Machine]:
        """Moves `machine` to each run of the node, a failed one included, from where it is up to `last`."""
        target = None if last is None else self._order.key(node, last)
        if machine.node is node and machine.frames[-1].node is not node:
            yield machine
        for stopped in self.recording.travel(machine, self.horizon, Stops([node])):
            if stopped or (machine.failure and machine.node is node):
                yield machine
            elif target is not None and self._order.key_of_machine(machine) > target:
                return

    def start_for(self, node: Node, iterations: Iterations) -> Machine:
        return self.recording.checkpoint_before(self._order.key(node, iterations), self._order.key_of_machine)

    def find(self, node: Node, iterations: Iterations) -> Machine:
        """A machine that rests on the node in these iterations."""
        machine = self.start_for(node, iterations)
        for _ in self.visits(node, machine, iterations):
            if machine.iterations == iterations:
                return machine
            if machine.iterations > iterations:
                break
        when = in_iteration(iterations, " in")
        raise InputError(f"{node.title} does not run{when}: {self._why_not(node, iterations, machine)}.")

    def _why_not(self, node: Node, iterations: Iterations, machine: Machine) -> str:
        if not machine.program.runs(node):
            return "neither the model's outputs nor the `targets` of debug() need it"
        if self._order.key_of_machine(machine) < self._order.key(node, iterations):
            if machine.failure:
                return f"the run fails before that, {machine.position}"
            return f"it is not reached within max_steps={self._max_steps:,}"
        if node.owner is None:
            return _DEAD
        owner = self.network.node(node.owner)
        outer = self.find(owner, iterations[: len(self.network.enclosing_loops(owner))])
        ending = outer.ending(owner)
        if ending is ABSENT:
            return f"{owner.title} fails"
        is_gated = any(each.gate for body in owner.bodies for each in body.nodes)
        if is_gated and (iterations[-1] <= ending.trips if isinstance(owner.op, GatedLoop) else ending.trips is None):
            return _DEAD
        if ending.trips is None:
            return f"{owner.title} ran, but {ending.reason}"
        return f"{owner.title} makes {count(ending.trips, 'iteration')}, counted from 0 ({ending.reason})"

    def value(self, value: Value, iterations: Iterations, before: float = math.inf) -> Any:
        node = defining_node(self.network, value)
        machine = self.recording.checkpoints[0] if node is None else self.find(node, iterations)
        data = self.read(machine, value, before)
        if data is ABSENT:
            failure = (
                f"{node.title} fails there" if node and machine.failure else "nothing reads it, so it is not computed"
            )
            cause = failure if node else "no value was given for it"
            raise InputError(f"'{value.name}' has no value: {cause}.")
        return data

    def read(self, machine: Machine, value: Value, before: float = math.inf) -> Any:
        """The value, read from a machine at its defining node, or its last edit before the step `before`."""
        if self.recording.edits:
            iterations = machine.iterations[: len(self.network.enclosing_loops(value))]
            if edit := self.recording.edit_of(value.name, iterations, before):
                return edit.value
        if machine.failure and machine.node is not None and value.name in machine.node.outputs:
            return ABSENT
        data = machine.slots[value.index]
        return value.weight.array if data is ABSENT and value.weight is not None else data

    def last_before(self, step: int, stops: Stops, scan: Callable[[Iterator[Machine]], Iterator[Any]]) -> Any:
        """The last result of `scan` over the stops before `step`. It replays backwards, one checkpoint at a time."""
        end = step - 1
        while end > 0:
            machine = self.recording.checkpoint_before(end - 1, lambda checkpoint: checkpoint.step)
            start, found = machine.step, None
            for found in scan(machine for stopped in self.recording.travel(machine, end, stops) if stopped):  # noqa: B007
                pass
            if found is not None:
                return found
            end = start
        return None
