"""How the loops of a recorded run go: their iterations, their endings, and what each iteration reads and writes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from explorer.debugger.search import Iterations, Search, is_made
from explorer.errors import InputError
from explorer.evaluator import Machine
from explorer.evaluator.stack_frames import Ending
from explorer.graph import DEAD, Gate, Gathered, Loop, Node
from explorer.graph.slices import read_from
from explorer.graph.tf_frames import first_input, frame_of
from explorer.phrases import count


def ending_of(machine: Machine, node: Node) -> Ending | None:
    """How a node with bodies ended in the current iteration. None if it has not finished, or is dead."""
    ending = machine.ending(node) if is_made(machine, node) else None
    return ending if isinstance(ending, Ending) else None


def nearest_iteration(machine: Machine, loop: Node) -> int:
    """The current iteration of the loop, the last if the loop is over, or 0 if it has not started."""
    for frame in machine.frames:
        if frame.node is loop and frame.iteration is not None:
            return frame.iteration
    ending = ending_of(machine, loop)
    return ending.trips - 1 if ending and ending.trips else 0


def count_trips(search: Search, loop: Node, outer: Iterations) -> int:
    """How many iterations the loop starts in the `outer` iterations, up to a failure or the search's horizon."""
    machine = search.start_for(loop, outer)
    reached = any(visit.iterations >= outer for visit in search.visits(loop, machine, outer))
    if reached and machine.iterations == outer and not machine.failure:
        return getattr(machine.ending(loop), "trips", 0)
    if machine.failure and machine.node is loop:
        machine = search.recording.at(machine.step - 1)
    inside = [frame.iteration or 0 for frame in machine.frames if frame.node is loop]
    return inside[0] + 1 if inside and machine.iterations[: len(outer)] == outer else 0


class Slice(NamedTuple):
    """A slice of an outer tensor that one iteration reads or writes. It prints as an index, such as `x[:, 2:4]`."""

    outer: str
    inner: str
    """The body's input that it becomes, or the result that it comes from."""
    axis: int
    start: int
    stop: int
    length: int
    """The size of the whole axis."""
    keeps_axis: bool
    is_written: bool

    def __str__(self) -> str:
        return f"{self.outer}[{':, ' * self.axis}{self.start}{f':{self.stop}' if self.keeps_axis else ''}]"


def slices_in(search: Search, node: Node, loop: Loop, iterations: Iterations) -> list[Slice]:
    """The slices of one iteration. Written slices are known only when the loop ends, so a failed loop has none."""
    (*around, iteration), body, network = iterations, node.bodies[-1], search.network
    if loop.batched:
        raise InputError(f"{node.title} runs once for each member of a batch, and its slices are not followed.")
    found, ending = [], None
    with contextlib.suppress(InputError):
        machine = search.find(node, tuple(around))
        ending = None if machine.failure else machine.ending(node)
    if isinstance(ending, Ending) and iteration >= (ending.trips or 0):
        trips = count(ending.trips or 0, "iteration")
        raise InputError(f"{node.title} makes {trips}, counted from 0, so none is {iteration}.")

    def measure(whole: Any, axis: int) -> tuple[int, int]:
        return axis % whole.ndim, whole.shape[axis]

    for port in loop.sliced:
        outer = network.values[node.inputs[port.outer]]
        whole = search.value(outer, iterations[: len(network.enclosing_loops(outer))])
        if port.axis is not None and -whole.ndim <= port.axis < whole.ndim:
            axis, length = measure(whole, port.axis)
            start, stop = read_from(port, length, iteration)
            if 0 <= start <= stop <= length:
                keeps_axis = port.span is not None
                found.append(Slice(outer.name, body.inputs[port.inner], axis, start, stop, length, keeps_axis, False))
    for name, output in zip(node.outputs, loop.outputs, strict=True):
        if isinstance(ending, Ending) and name and isinstance(output, Gathered) and output.axis is not None:
            axis, length = measure(machine.read(name), output.axis)
            start, stop = ending.seams(output).written_by(iteration)
            found.append(Slice(name, body.outputs[output.result], axis, start, stop, length, output.joined, True))
    return found


def source_of(
    search: Search, node: Node, iterations: Iterations, read: Callable[[str], Any]
) -> tuple[str, Iterations] | None:
    """The name and iterations of the value that a Merge or an Exit forwards. `read` gives a value in `iterations`.

    None for an Exit that got its value before the last iteration.
    """
    network = search.network
    if node.gate is Gate.EXIT:
        frame = frame_of(network, node)
        last = (*iterations, search.find(frame, iterations).ending(frame).trips)
        try:
            is_live = search.value(network.values[node.inputs[0]], last) is not DEAD
        except InputError:
            is_live = False
        return (node.inputs[0], last) if is_live else None
    if node.back_edges and iterations[-1] == 0:
        return first_input(node), iterations
    name = node.inputs[int(read(node.outputs[1]))]
    return name, (*iterations[:-1], iterations[-1] - 1) if node.back_edges else iterations
