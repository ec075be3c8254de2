"""The slices of outer tensors that one iteration of a loop reads and writes."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from explorer.debugger.positions import Iterations
from explorer.debugger.search import Search
from explorer.errors import InputError
from explorer.evaluator.stack_frames import Ending
from explorer.graph import Gathered, Loop, Node
from explorer.graph.slices import read_from
from explorer.phrases import count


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
    found, ending, slots = [], None, []
    with contextlib.suppress(InputError):
        machine = search.find(node, tuple(around))
        ending, slots = machine.slots[machine.program.ending_slot(node)], machine.slots
        ending = None if machine.failure else ending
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
            axis, length = measure(slots[network.values[name].index], output.axis)
            start, stop = ending.seams(output).written_by(iteration)
            found.append(Slice(name, body.outputs[output.result], axis, start, stop, length, output.joined, True))
    return found
