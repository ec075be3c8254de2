"""Positions in a run: a node or a value, in given iterations of the loops around it."""

from __future__ import annotations

import operator
from typing import Any

from explorer.errors import InputError
from explorer.evaluator import Machine
from explorer.graph import Network, Node, Origin, Value
from explorer.phrases import count

Iterations = tuple[int, ...]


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
