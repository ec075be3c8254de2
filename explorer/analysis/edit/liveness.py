"""Liveness analysis: which nodes and values a model's outputs need."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from types import MappingProxyType

from explorer.graph import Graph, Network, Node
from explorer.graph.traversal import reachable


def needed_by(
    network: Network,
    constants: Container[str] = (),
    taken: Mapping[str, int] = MappingProxyType({}),
    also: Iterable[str] = (),
) -> set[Node | str]:
    """The nodes and value names that the outputs, the effects and the values in `also` need, in bodies too.

    `constants` need no node, and a branching node in `taken` needs only that body.
    """

    def needs(item: Node | str) -> Iterator[Node | str]:
        if isinstance(item, str):
            if item and item not in constants and (node := network.producer(item)):
                yield node
                if node.name in taken:
                    yield node.bodies[taken[node.name]].outputs[node.outputs.index(item)]
        elif item.name in taken:
            yield from _effects(item.bodies[taken[item.name]])
        else:
            yield from item.inputs
            for body in item.bodies:
                yield from (*body.outputs, *_effects(body))

    return set(reachable([*network.graph.outputs, *also, *_effects(network.graph)], needs))


def _effects(graph: Graph) -> list[Node | str]:
    return [node for node in graph.nodes if node.has_effect]
