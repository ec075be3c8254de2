"""Which nodes and values a graph's outputs need."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from explorer.evaluator.program import has_effect
from explorer.graph import Graph, Node


class Needed(NamedTuple):
    nodes: set[Node]
    values: set[str]


def needed_by(
    graph: Graph,
    constants: Container[str] = (),
    taken: Mapping[str, int] = MappingProxyType({}),
    also: Iterable[str] = (),
) -> Needed:
    """What the outputs, the effects and the values in `also` need, in bodies too.

    `constants` need no node, and a branching node in `taken` needs only that body.
    """
    needed = Needed(set(), {*graph.outputs, *also})

    def visit(inner: Graph) -> None:
        for node in reversed(inner.nodes):
            wanted = [at for at, name in enumerate(node.outputs) if name in needed.values and name not in constants]
            if not wanted and not has_effect(node):
                continue
            needed.nodes.add(node)
            if node.name in taken:
                body = node.bodies[taken[node.name]]
                needed.values.update(body.outputs[at] for at in wanted)
                visit(body)
                continue
            needed.values.update(filter(None, node.inputs))
            for body in node.bodies:
                needed.values.update(body.outputs)
                visit(body)

    visit(graph)
    return needed
