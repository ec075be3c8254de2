"""Which values a value is computed from."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable

from explorer.graph import Network, Node, Origin


def maker(network: Network, name: str) -> Node | None:
    """The node that makes a value, or hands it to its body. None for a weight or an input of the model."""
    value = network.values[name]
    if value.origin is Origin.INPUT and value.owner is not None:
        return network.node(value.owner)
    return network.producer(name)


def upstream(
    network: Network,
    names: Iterable[str],
    stops: Container[str] = (),
    through: Callable[[Node], bool] = lambda node: True,
) -> set[str]:
    """The `names` and all values that they are computed from.

    The walk leaves out the `stops`, and goes on to a node's operands only if `through` accepts the node.
    """
    reached, queue = set(), list(names)
    while queue:
        if (name := queue.pop()) in reached:
            continue
        reached.add(name)
        if (node := maker(network, name)) is not None and through(node):
            sources = (*node.reads, *(result for body in node.bodies for result in body.outputs if result))
            queue += [each for each in sources if each not in stops]
    return reached
