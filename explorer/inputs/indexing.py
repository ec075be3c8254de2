"""Follows an input through the nodes that only copy it, to the tables that it indexes."""

from __future__ import annotations

from collections.abc import Iterator

from explorer.dims import Size
from explorer.graph import Network, Node
from explorer.graph.edges import edges
from explorer.graph.traversal import reachable
from explorer.solver.inference import Inference

_MAX_HOPS = 64


def copies_of(network: Network, name: str) -> list[str]:
    """The value, and the values that its elements are moved or cast into, the nearest first."""
    return reachable([name], lambda each: (copy for node in network.consumers[each] for copy in _copies(node, each)))


def _copies(node: Node, name: str) -> list[str]:
    if node.bodies:
        return [edge.target for edge in edges(node) if edge.source == name and edge.passes_value]
    moved = name in node.moved_inputs
    return [output for output in node.outputs if output] if moved or node.op.category == "cast" else []


def indexed_sizes(inference: Inference, name: str) -> Iterator[Size | None]:
    """The size of each axis that the value, or a copy of it, is used to index."""
    network = inference.network
    for copy in copies_of(network, name)[:_MAX_HOPS]:
        for node in network.consumers[copy]:
            table = inference.fact(node.inputs[0]).shape
            if table and node.op.lost_axis == "indexed" and copy in node.inputs[1:2]:
                yield table[getattr(node.op, "axis", 0) % len(table)]
