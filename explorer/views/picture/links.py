"""How values flow between the items of an outline: into bodies, out of them, and round the back edges."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from explorer.graph.edges import Edge, EdgeKind, edges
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
    found = [
        Link(network.producer(name) or network.values[name], target, name, flow)
        for name, target, flow in _readings(outline)
        if name and name not in outline.constants
    ]
    return [*found, *_control_edges(outline)]


def _control_edges(outline: Outline) -> Iterator[Link]:
    drawn = {node.name: node for node in outline.network.file_nodes if node in outline.parents}
    for node in drawn.values():
        yield from (Link(drawn[name], node, "", Flow.CONTROL) for name in node.after if name in drawn)


def _readings(outline: Outline) -> Iterator[tuple[str, Item, Flow]]:
    """Each value that is read, with the item that reads it: an input of a body, a node or an outlet."""
    values = outline.network.values
    for node in outline.network.nodes:
        crossing = [edge for edge in edges(node) if _crosses_a_boundary(edge)]
        for edge in crossing:
            target = values[edge.target] if edge.body and edge.target in edge.body.inputs else node
            if edge.kind is not EdgeKind.BACK:
                yield edge.source, target, Flow.DATA
            elif edge.body not in node.bodies[:-1]:  # the back edges to a While's condition would double those drawn
                yield edge.source, target, Flow.BACK
        drawn = {edge.source for edge in crossing if not edge.body or edge.target in edge.body.inputs}
        for name in node.inputs:
            if name and name not in drawn:
                yield name, node, Flow.DATA if values[name].owner == node.owner else Flow.CAPTURED
    yield from ((outlet.value.name, outlet, Flow.DATA) for outlet in outline.outlets)


def _crosses_a_boundary(edge: Edge) -> bool:
    """Whether the edge enters or leaves a body or a frame. Any other is drawn as an ordinary input of its node."""
    return edge.body is not None or edge.kind in (EdgeKind.INITIAL, EdgeKind.BACK, EdgeKind.RESULT)
