"""Random nodes. Two sides that draw different numbers can be compared only if one takes the other's."""

from __future__ import annotations

from explorer.evaluator import Memory
from explorer.graph import Category, Control, Node


def random_nodes(node: Node) -> list[Node]:
    """Itself, or those in its bodies."""
    if isinstance(node.op, Control):
        return [found for body in node.bodies for inner in body.nodes for found in random_nodes(inner)]
    return [node] if node.op.category is Category.RANDOM and node.op.stateful else []


def may_draw(node: Node) -> bool:
    return bool(random_nodes(node))


def has_drawn(node: Node, memory: Memory) -> bool:
    """A Dropout that is not in training is a random node that does not draw."""
    return bool(memory.draws) and any(each.name in memory.draws for each in random_nodes(node))
