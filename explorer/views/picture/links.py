"""How values flow between the items of an outline: into bodies, out of them, and round the back edges."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from explorer.graph import Branch, Call, Gate, GatedLoop, Graph, Loop, Node
from explorer.graph.tf_frames import back_edges
from explorer.views.picture.outline import Item, Outline


class Flow(enum.StrEnum):
    DATA = "data"
    CAPTURED = "captured"  # read by a body straight from an enclosing graph
    BACK = "back"  # into the next iteration
    CONTROL = "control"  # no value: one node waits for another


class Link(NamedTuple):
    source: Item
    target: Item
    value: str
    flow: Flow


def links(outline: Outline) -> list[Link]:
    network = outline.network
    found = []
    for name, target, flow in _readings(outline):
        if name and name not in outline.constants:
            value = network.values[name]
            if isinstance(target, Node) and name in back_edges(network, target):
                flow = Flow.BACK
            elif flow is Flow.DATA and value.owner != getattr(target, "owner", None) and not _is_port(target, name):
                flow = Flow.CAPTURED
            found.append(Link(network.producer(name) or value, target, name, flow))
    return [*found, *_control_edges(outline)]


def _control_edges(outline: Outline) -> Iterator[Link]:
    drawn = {node.name: node for node in outline.network.file_nodes if node in outline.parents}
    for node in drawn.values():
        yield from (Link(drawn[name], node, "", Flow.CONTROL) for name in node.after if name in drawn)


def entries(node: Node, body: Graph) -> dict[str, str]:
    """For each input of the body that starts as one of the node's inputs, that outer value."""
    pairs: list[tuple[int | None, int | None]]
    match node.op:
        case Loop() as loop:
            pairs = [(loop.counter, loop.trip_count), *((port.inner, port.outer) for port in loop.inputs)]
        case Branch() as branch:
            pairs = [(port.inner, port.outer) for port in branch.inputs[node.bodies.index(body)]]
        case Call():  # a function's body has no input for one that the call leaves out
            return dict(zip(body.inputs, filter(None, node.inputs), strict=False))
        case _:
            pairs = []
    return {body.inputs[inner]: node.inputs[outer] for inner, outer in pairs if inner is not None and outer is not None}


def _readings(outline: Outline) -> Iterator[tuple[str, Item, Flow]]:
    values = outline.network.values
    for node in outline.network.nodes:
        if node.gate is Gate.INPUT or isinstance(node.op, GatedLoop):  # neither has a box of its own
            continue
        handed_in: set[str] = set()
        for body in node.bodies:
            for inner, outer in entries(node, body).items():
                handed_in.add(outer)
                yield outer, values[inner], Flow.DATA
            results = list(body.outputs)
            if isinstance(node.op, Loop) and body is node.bodies[-1]:  # a While has its condition before it
                for port in node.op.carried:
                    yield results[port.result], values[body.inputs[port.inner]], Flow.BACK
                read = [*(port.result for port in node.op.outputs), node.op.again]
                results = [results[at] for at in read if at is not None]
            yield from ((name, node, Flow.DATA) for name in results)
        yield from ((name, node, Flow.DATA) for name in node.inputs if name not in handed_in)
    yield from ((outlet.value.name, outlet, Flow.DATA) for outlet in outline.outlets)


def _is_port(target: Item, name: str) -> bool:
    """Whether the value crosses the edge of a body by the node's own inputs or results."""
    if not isinstance(target, Node) or target.gate in (Gate.MERGE, Gate.EXIT):
        return True
    return any(name in body.outputs for body in target.bodies)
