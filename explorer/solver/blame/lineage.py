"""Walks back from a node that failed on its data, to the inputs and the state that decided its operands.

The walk tells a value's shape from its contents. A size is followed through the solver's cells, so only the input axes
that it was made from are reached. Contents are followed through the graph, and through whatever steers a loop.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from explorer.dims import symbols_of
from explorer.graph import Gate, Loop, Node
from explorer.graph.edges import EdgeKind, edges, edges_into
from explorer.solver.engine.scope import Shared
from explorer.solver.engine.terms import Aspect, Element, Source, Variable
from explorer.solver.engine.values import MAX_NAMED_SIZE
from explorer.solver.explain.explanation import causes_of, written

_STEERING = (EdgeKind.TRIP_COUNT, EdgeKind.START, EdgeKind.CONTINUE)


class Part(NamedTuple):
    """A value's contents, one element of them, or the size of one of its axes."""

    name: str
    axis: int | None = None
    element: int | None = None


class Root(NamedTuple):
    """An input or a piece of state that an operand depends on."""

    part: Part
    is_state: bool
    operand: Part
    path: tuple[Node, ...]
    """The nodes from the root to the operand."""
    loop: Node | None
    """The loop whose number of iterations the root decides, if the path goes that way."""


class _Iterations(NamedTuple):
    """How many times a loop's body runs."""

    loop: Node


_Item = Part | _Iterations


def roots(shared: Shared, operands: Iterable[Part]) -> list[Root]:
    """The inputs and the state that these operands depend on, nearest first. `shared` has the run's shapes."""
    network = shared.network
    leads_to: dict[_Item, _Item | None] = dict.fromkeys(operands)
    pending, found = list(leads_to), []
    for item in pending:
        if isinstance(item, Part):
            node = network.producer(item.name)
            if item.name in network.graph.inputs:
                found.append(_root(shared, Part(item.name, item.axis), False, item, leads_to))
                continue
            if node is not None and node.op.state_key:
                found.append(_root(shared, Part(node.op.state_key), True, item, leads_to))
                continue
        for cause in _causes(shared, item):
            if cause not in leads_to:
                leads_to[cause] = item
                pending.append(cause)
    return found


def _root(shared: Shared, part: Part, is_state: bool, item: _Item, leads_to: dict[_Item, _Item | None]) -> Root:
    items = [item]
    while (later := leads_to[items[-1]]) is not None:
        items.append(later)
    makers = (shared.network.producer(each.name) for each in items if isinstance(each, Part))
    path = dict.fromkeys(node for node in makers if node and node.gate is None and node.copied_input is None)
    loop = next((each.loop for each in items if isinstance(each, _Iterations)), None)
    assert isinstance(items[-1], Part)
    return Root(part, is_state, items[-1], tuple(path), loop)


def _causes(shared: Shared, item: _Item) -> Iterator[_Item]:
    if isinstance(item, _Iterations):
        yield from map(Part, filter(None, _steering(item.loop)))
        return
    variable = shared.variables.get(item.name)
    if variable is None:
        yield from _behind_contents(shared, item.name)
    elif item.axis is not None and item.axis < len(variable.dims):
        yield from _behind_cell(shared, variable.dims[item.axis])
    elif item.axis is None and (elements := _traced_elements(variable)):
        for element in elements if item.element is None else elements[item.element : item.element + 1]:
            yield from _behind_cell(shared, element)
    else:
        yield from _behind_contents(shared, item.name)


def _traced_elements(variable: Variable) -> list[Element]:
    """The elements of a short value such as a shape, if the solver knows where each comes from."""
    value = variable.value
    if value.content is None or value.content.size > MAX_NAMED_SIZE or value.step is None or value.step.trace is None:
        return []
    return [Element(value, at) for at in range(value.content.size)]


def _part(source: Source) -> Part:
    return Part(source.cell.owner.name, source.cell.axis, source.index if isinstance(source, Element) else None)


def _behind_cell(shared: Shared, source: Source) -> Iterator[_Item]:
    step, causes, name = source.cell.step, causes_of(source), source.cell.owner.name
    for cause in (each for each in causes if each.cell.aspect is not Aspect.RANK):
        if cause.cell.owner.name and _part(cause) != _part(source):
            yield _part(cause)
        else:  # a result inside a fused op, or a body's copy of an outer value
            yield from _behind_cell(shared, cause)
    namers = {shared.symbols.origins[symbol].node for symbol in symbols_of(written(source))}
    is_data_dependent = step is not None and step.node is not None and step.node in namers
    is_from_body_or_state = step and step.node and (step.node.bodies or step.node.op.stateful)
    if name and (is_data_dependent or is_from_body_or_state):
        yield from _behind_contents(shared, name)


def _behind_contents(shared: Shared, name: str) -> Iterator[_Item]:
    network = shared.network
    if (node := network.maker(name)) is None:
        return
    if node.computes:
        yield from map(Part, filter(None, node.inputs))
        return
    incoming = edges_into(network, name)
    yield from (Part(edge.source) for edge in incoming if edge.source and edge.kind is not EdgeKind.TRIP_COUNT)
    if isinstance(node.op, Loop):
        if any(edge.kind is not EdgeKind.ARGUMENT for edge in incoming):
            yield _Iterations(node)
    elif node.back_edges:
        yield from map(_Iterations, network.enclosing_loops(node)[-1:])
    elif node.gate is Gate.SWITCH and not _is_loop_switch(shared, node):
        yield Part(node.inputs[1])
    elif node.bodies and name in node.outputs:  # the operands that are not handed to a body choose the branch
        handed_in = {edge.source for edge in edges(node)}
        yield from (Part(operand) for operand in node.inputs if operand and operand not in handed_in)


def _is_loop_switch(shared: Shared, switch: Node) -> bool:
    merge = shared.network.producer(switch.inputs[0])
    return merge is not None and bool(merge.back_edges)


def _steering(loop: Node) -> list[str]:
    """The values that decide how many iterations a loop makes."""
    if not loop.is_frame:
        return [edge.source for edge in edges(loop) if edge.kind in _STEERING]
    nodes = loop.bodies[0].nodes
    merged = {node.outputs[0] for node in nodes if node.back_edges}
    return [node.inputs[1] for node in nodes if node.gate is Gate.SWITCH and node.inputs[0] in merged]
