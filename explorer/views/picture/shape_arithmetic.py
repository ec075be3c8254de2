"""Finds shape arithmetic: the nodes that only compute sizes. They can be half of a transformer's graph."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from explorer.graph import Node
from explorer.graph.dtypes import is_float
from explorer.solver import Fact
from explorer.views.picture.outline import Outline

_MAX_ELEMENTS = 16


def shape_arithmetic(outline: Outline, facts: Mapping[str, Fact], keep: Collection[str] = ()) -> frozenset[Node]:
    """The nodes that read a shape, or compute a few numbers from shapes and constants, except those in `keep`."""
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
    """Whether a value looks like sizes. A float does only if it is a scalar made from sizes, like attention's scale."""
    if fact.dtype is None or fact.shape is None or not all(isinstance(size, int) for size in fact.shape):
        return False
    elements = math.prod(size for size in fact.shape if isinstance(size, int))
    return is_from_sizes and elements == 1 if is_float(fact.dtype) else elements <= _MAX_ELEMENTS
