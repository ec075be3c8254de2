"""Float outputs that hold ids, counts or labels. Rounding such a number makes it wrong, however small the error."""

from __future__ import annotations

from explorer.graph import Category, Network, Node
from explorer.graph.traversal import ancestors

_ROUNDING_OPS = ("Floor", "Ceil", "Ceiling", "Round", "Rint")


def may_hold_identifiers(network: Network, name: str) -> bool:
    """Whether whole numbers in a value are so by construction, rather than because the inputs happen to be round.

    They are if the value is only copied from inputs and weights, or if it comes from a cast or a rounding op.
    """
    sources = ancestors(network, [name], through=lambda node: _copies(node) or node.op.elementwise)
    nodes = list(filter(None, map(network.producer, sources)))
    return all(map(_copies, nodes)) or any(map(_makes_whole_numbers, nodes))


def _copies(node: Node) -> bool:
    return bool(node.bodies or node.moved_inputs) or node.op.category is Category.CONSTANT


def _makes_whole_numbers(node: Node) -> bool:
    return node.op.category is Category.CAST or node.op_type in _ROUNDING_OPS
