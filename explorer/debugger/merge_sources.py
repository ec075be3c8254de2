"""Finds the value that a Merge or an Exit forwards, which may be from another iteration."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from explorer.debugger.positions import Iterations
from explorer.debugger.search import Search
from explorer.errors import InputError
from explorer.graph import DEAD, Gate, Node
from explorer.graph.tf_frames import first_input, frame_of


def source_of(
    search: Search, node: Node, iterations: Iterations, read: Callable[[str], Any] | None = None
) -> tuple[str, Iterations] | None:
    """The name and iterations of the forwarded value. None for an Exit that got it before the last iteration.

    `read` returns a value in these iterations by name. A caller passes it if that spares a replay.
    """
    network = search.network
    if node.gate is Gate.EXIT:
        frame = frame_of(network, node)
        machine = search.find(frame, iterations)
        last = (*iterations, machine.slots[machine.program.ending_slot(frame)].trips)
        try:
            is_live = search.value(network.values[node.inputs[0]], last) is not DEAD
        except InputError:
            is_live = False
        return (node.inputs[0], last) if is_live else None
    if node.back_edges and iterations[-1] == 0:
        return first_input(node), iterations
    which = read(node.outputs[1]) if read else search.value(network.values[node.outputs[1]], iterations)
    name = node.inputs[int(which)]
    return name, (*iterations[:-1], iterations[-1] - 1) if node.back_edges else iterations
