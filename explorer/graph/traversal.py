"""Searches through a graph. `Node.walk`, `Graph.walk` and `Network.enclosing` go into and out of bodies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TypeVar

from explorer.graph.network import Network, Node

_Item = TypeVar("_Item", bound=Hashable)


def reachable(starts: Iterable[_Item], neighbours: Callable[[_Item], Iterable[_Item]]) -> list[_Item]:
    """Breadth-first search: the `starts` and all that `neighbours` leads to, each once, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for item in found:
        for neighbour in neighbours(item):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found


def _any_node(node: Node) -> bool:
    return True


def direct_sources(network: Network, name: str) -> list[str]:
    """The values that the maker of `name` reads, and the results of its bodies."""
    if (node := network.maker(name)) is None:
        return []
    return [*node.reads, *(result for body in node.bodies for result in body.outputs if result)]


def ancestors(
    network: Network, names: Iterable[str], stops: Container[str] = (), through: Callable[[Node], bool] = _any_node
) -> set[str]:
    """The values `names` and all values that they are computed from, inside bodies too.

    The search leaves out the `stops`, and goes on to a node's operands only if `through` accepts the node.
    """

    def sources(name: str) -> list[str]:
        if (node := network.maker(name)) is None or not through(node):
            return []
        return [source for source in direct_sources(network, name) if source not in stops]

    return set(reachable(names, sources))


def descendants(network: Network, names: Iterable[str], through: Callable[[Node], bool] = _any_node) -> list[Node]:
    """The nodes that read the values `names`, directly or by way of other nodes. `through` must accept each one."""
    readers: dict[str, list[Node]] = defaultdict(list)
    for node in filter(through, network.nodes):
        for name in node.reads:
            readers[name].append(node)

    def readers_of(values: Iterable[str]) -> list[Node]:
        return [node for name in values for node in readers[name]]

    return reachable(readers_of(names), lambda node: readers_of(node.outputs))


def copy_chain(network: Network, name: str, through: Callable[[Node], bool] = _any_node) -> list[str]:
    """The value `name`, then the value that it is a plain copy of, and so on. The last one is the original."""
    chain = [name]
    while (node := network.producer(chain[-1])) and node.name not in network.defects and through(node):
        if not (source := node.copied_input):
            break
        chain.append(source)
    return chain


def users(network: Network, name: str) -> Iterator[Node]:
    """The nodes that read the value `name` or a plain copy of it, apart from the nodes that make those copies."""
    names = [name]
    for each in names:
        for node in network.consumers[each]:
            if node.copied_input == each and node.name not in network.defects:
                names += node.outputs
            else:
                yield node
