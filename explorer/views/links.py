"""How values flow between the items of an outline: into bodies, out of them, and round the back edges."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from explorer.graph import Branch, Call, Graph, Loop, Node
from explorer.views.outline import Item, Outline


class Flow(enum.StrEnum):
    DATA = "data"
    CAPTURED = "captured"  # read by a body straight from an enclosing graph
    BACK = "back"  # into the next iteration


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
            if flow is Flow.DATA and value.owner != getattr(target, "owner", None) and not _is_port(target, name):
                flow = Flow.CAPTURED
            found.append(Link(network.producer(name) or value, target, name, flow))
    return found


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
        handed_in: set[str] = set()
        for body in node.bodies:
            for inner, outer in entries(node, body).items():
                handed_in.add(outer)
                yield outer, values[inner], Flow.DATA
            results = list(body.outputs)
            if isinstance(node.op, Loop):
                for port in node.op.carried:
                    yield results[port.result], values[body.inputs[port.inner]], Flow.BACK
                read = [*(port.result for port in node.op.outputs), node.op.again]
                results = [results[at] for at in read if at is not None]
            yield from ((name, node, Flow.DATA) for name in results)
        yield from ((name, node, Flow.DATA) for name in node.inputs if name not in handed_in)
    yield from ((outlet.value.name, outlet, Flow.DATA) for outlet in outline.outlets)


def _is_port(target: Item, name: str) -> bool:
    """Whether the value crosses the edge of a body by the node's own inputs or results."""
    return not isinstance(target, Node) or any(name in body.outputs for body in target.bodies)
