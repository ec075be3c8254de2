"""Finds the nodes that only work out sizes. In a transformer they are half the graph, and none of its meaning."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from explorer.graph import Node
from explorer.graph.dtypes import is_float
from explorer.solver import Fact
from explorer.views.picture.outline import Outline

_MOST_ELEMENTS = 16


def shape_arithmetic(outline: Outline, facts: Mapping[str, Fact], keep: Collection[str] = ()) -> frozenset[Node]:
    """Those that measure a tensor, or make a few numbers of such measures and constants; but none named in `keep`."""
    network = outline.network
    sizes: set[str] = set()
    found = []
    for node in network.nodes:
        if not node.is_pure or node.name in keep:
            continue
        made = [name for name in node.outputs if name]
        if not node.reads or outline.results.intersection(made) or not any(network.consumers[name] for name in made):
            continue
        if node.op.lost_axis == "measured" or (
            all(name in sizes or name in outline.constants for name in node.reads)
            and all(_is_size(facts[name], not sizes.isdisjoint(node.reads)) for name in made)
        ):
            sizes.update(made)
            found.append(node)
    return frozenset(found)


def _is_size(fact: Fact, is_from_sizes: bool) -> bool:
    """A float counts only as a scalar made of sizes, like attention's scale: any other may be a weight or a state."""
    if fact.dtype is None or fact.shape is None or not all(isinstance(size, int) for size in fact.shape):
        return False
    elements = math.prod(size for size in fact.shape if isinstance(size, int))
    return is_from_sizes and elements == 1 if is_float(fact.dtype) else elements <= _MOST_ELEMENTS
