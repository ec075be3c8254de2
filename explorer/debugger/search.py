"""Finds positions and values in a recording, without moving the debugger. A position is a node in given iterations."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

from explorer.debugger.recording import Recording
from explorer.errors import InputError
from explorer.evaluator import Machine, Stops
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.graph import GatedLoop, Network, Node, Origin, Value
from explorer.phrases import count

Iterations = tuple[int, ...]
_DEAD = "it is dead there, being on the side of a Switch that is not taken"


def defining_node(network: Network, value: Value) -> Node | None:
    """The node at which the debugger first sees the value. None if the value exists from the start."""
    if value.producer is not None:
        return network.node(value.producer)
    if value.owner is None or value.origin is Origin.WEIGHT:
        return None
    body = network.graph_of(value)
    if not body.nodes:
        raise InputError(f"'{value.name}' belongs to a body with no nodes, where the debugger never rests.")
    return body.nodes[0]


def is_made(machine: Machine, item: Node | Value) -> bool:
    """Whether the node has run, or the value been made, in the bodies and iterations now under way."""
    network = machine.program.network
    if isinstance(item, Value) and item.origin is Origin.WEIGHT:
        return True
    frame = next((f for f in machine.frames if (f.node and f.node.name) == item.owner), None)
    if frame is None:
        return False
    node = item if isinstance(item, Node) else network.producer(item.name)
    if node is None:
        return item.name in frame.block.graph.inputs
    if not machine.program.runs(node):
        return False
    return frame.pc > 0 and frame.block.nodes[0].index <= node.index <= frame.block.nodes[frame.pc - 1].index


def resolve_iterations(machine: Machine, item: Node | Value, iteration: Any) -> Iterations:
    """Completes the user's `iteration`. Outer loops that it leaves out take their current iteration, or 0."""
    loops = machine.program.network.enclosing_loops(item)
    try:
        parts = () if iteration is None else iteration if isinstance(iteration, tuple | list) else (iteration,)
        given = tuple(map(operator.index, parts))
    except TypeError:
        raise InputError(
            f"An iteration is a whole number, or a tuple of them for nested loops, not {iteration!r}."
        ) from None
    if len(given) > len(loops):
        inside = count(len(loops), "loop") if loops else "no loop"
        raise InputError(f"'{item.name}' is inside {inside}, so iteration={iteration!r} does not fit it.")
    if min(given, default=0) < 0:
        raise InputError(
            f"Iterations count from 0, so there is no iteration {iteration!r}. For the last, use history(name)[-1]."
        )
    current = {frame.node: frame.iteration or 0 for frame in machine.frames}
    return (*(current.get(loop, 0) for loop in loops[: len(loops) - len(given)]), *given)


def just_made(machine: Machine) -> list[str]:
    """The current node's outputs. At a body's first node, the body's inputs come before them."""
    node, frame = machine.node, machine.frames[-1]
    assert node is not None
    return list(filter(None, (*(frame.block.graph.inputs if frame.pc == 1 else ()), *node.outputs)))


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
