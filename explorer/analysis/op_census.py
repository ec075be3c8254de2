"""Counts the op types of a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from explorer.graph import Node


def qualified_op_type(node: Node) -> str:
    """The node's op type, after its domain if that is not the format's own: "com.microsoft.Gelu"."""
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type


def count_op_types(nodes: Iterable[Node]) -> dict[str, int]:
    """How many of the nodes have each op type, the most common first."""
    return dict(Counter(map(qualified_op_type, nodes)).most_common())
