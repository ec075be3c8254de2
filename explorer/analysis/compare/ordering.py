"""Puts the other model's nodes in the order in which the model asks for their values.

Tools sort graphs in their own ways; onnxruntime's quantiser puts every constant first. To reach one such value, the
other model might have to run to its end, and all that it made on the way would have to be kept.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping

from explorer.analysis.compare.pairs import Pair
from explorer.graph import Category, Network, Node


def in_order_of(ours: Network, theirs: Network, pairs: Mapping[str, Pair]) -> Network:
    """Returns `theirs` reordered, or unchanged if state or dead values constrain its order."""
    has_state = any(node.op.stateful and node.op.category is not Category.RANDOM for node in theirs.nodes)
    if theirs.defects or theirs.has_dead_values or has_state:
        return theirs
    turns: dict[Node, float] = dict.fromkeys(theirs.graph.nodes, math.inf)
    for name, pair in pairs.items():
        if (asker := _outermost(ours, name)) and (node := _outermost(theirs, pair.other)):
            turns[node] = min(turns[node], asker.index)
    for node in reversed(theirs.graph.nodes):
        for earlier in _awaited(theirs, node):
            turns[earlier] = min(turns[earlier], turns[node])
    for node in theirs.graph.nodes:
        if turns[node] == math.inf:  # nothing asks for it, so it runs at once and lets its operands go
            turns[node] = max(map(turns.__getitem__, _awaited(theirs, node)), default=0)
    nodes = tuple(sorted(theirs.graph.nodes, key=turns.__getitem__))
    if nodes == theirs.graph.nodes:
        return theirs
    return dataclasses.replace(theirs, graph=dataclasses.replace(theirs.graph, nodes=nodes))


def _outermost(network: Network, name: str) -> Node | None:
    return next(iter(network.enclosing(network.values[name])), network.producer(name))


def _awaited(network: Network, node: Node) -> Iterator[Node]:
    yield from filter(None, map(network.producer, node.reads))
    yield from map(network.node, node.after)
