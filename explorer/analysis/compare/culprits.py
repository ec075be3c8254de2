"""Ranks nodes by the harm that their own errors do, from the statistics of one comparison.

A node's harm is its own error, with every channel and row weighing the same, reduced if the error dies out before the
outputs. That is an estimate, and needs no further run.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Mapping
from typing import Self

from explorer.analysis.compare.matching.pairs import Basis
from explorer.analysis.compare.matching.weights import is_clipping
from explorer.analysis.compare.value_comparison import ValueComparison, ValueStats
from explorer.graph import Category, Network, Node
from explorer.graph.traversal import direct_sources

_FUSABLE = (Category.ACTIVATION, Category.ELEMENTWISE, Category.NORMALISATION)


class Culprit(str):
    """The name of a node that adds an error of its own.

    Attributes:
        harm: From 0 to 1, where 1 means that the node destroys its result and the outputs show it.
        value: The comparison in which the error shows. For a layer with a fused activation, that of the activation.
    """

    harm: float
    value: ValueComparison

    def __new__(cls, name: str, harm: float = 0.0, value: ValueComparison | None = None) -> Self:
        self = super().__new__(cls, name)
        self.harm, self.value = harm, value or ValueComparison(name, None)
        return self

    @property
    def name(self) -> str:
        return str(self)


def rank_culprits(
    network: Network, stats: Mapping[str, ValueStats], root_cause: ValueComparison | None, constants: set[str]
) -> list[Culprit]:
    """The most harmful first. `root_cause` is where the first divergence comes from, even if its error is small."""
    suspects = {name: entry.worst_own for name, entry in stats.items() if entry.worst_own}
    culprits = []
    if root_cause and root_cause.name is None:  # a failure, or a loop that makes other trips
        culprits.append(Culprit(root_cause.node, 1.0, root_cause))
    elif root_cause and root_cause.name and root_cause.own != 0:
        suspects.setdefault(root_cause.name, root_cause)
    errors = {name: min(entry.worst.balanced or 0, 1) for name, entry in stats.items()}
    surviving = _surviving_errors(network, errors) if suspects else {}
    for name, found in suspects.items():
        own = errors[name] if found.own_balanced is None else min(found.own_balanced, 1)
        # An error may shrink and then grow again, so the square root takes only part of the loss for certain.
        survival = math.sqrt(surviving.get(name, 0) / errors[name]) if errors[name] else 1.0
        culprits.append(Culprit(_blamed_node(network, found, stats, constants).name, own * survival, found))
    culprits.sort(key=lambda each: (each.harm, each.value.own_balanced or 0), reverse=True)
    return list(dict.fromkeys(culprits))


def _surviving_errors(network: Network, errors: Mapping[str, float]) -> dict[str, float]:
    """For each value that reaches a result, the smallest error along its best way there: the widest path."""
    stored = (name for node in network.nodes if node.op.has_effect for name in node.reads)
    queue = [(-errors.get(name, 1), name) for name in (*network.graph.outputs, *stored)]
    heapq.heapify(queue)
    widths: dict[str, float] = {}
    while queue:
        negated, name = heapq.heappop(queue)
        if name not in widths:
            widths[name] = -negated
            for source in direct_sources(network, name):
                heapq.heappush(queue, (max(negated, -errors.get(source, 1)), source))
    return widths


def _blamed_node(
    network: Network, found: ValueComparison, stats: Mapping[str, ValueStats], constants: set[str]
) -> Node:
    """The layer that a bias, a normalisation or an activation is fused into, or else the value's own node."""
    blamed = network.node(found.node)
    if found.matched_by == Basis.OP:  # a trial has shown that the error is this node's
        return blamed
    for node in _fused_before(network, blamed, constants):
        if seen := stats.get(node.outputs[0]):
            # Where only the activation's result is rounded, a runtime fuses the two although the file does not.
            is_fused = found.clipped is not None and seen.worst.clipped is None
            if not (is_fused and blamed.op.category is Category.ACTIVATION):
                break
        if node.op.category is Category.LAYER:
            return node
        if not seen and len(set(node.reads) - constants) > 1:  # such as the sum at the end of a residual block
            return node
        if not seen and node.op.category in _FUSABLE and is_clipping(blamed) and found.clipped is not None:
            blamed = node  # a quantised bias or normalisation, unless a layer before it has absorbed that too
    return blamed


def _fused_before(network: Network, node: Node, constants: set[str]) -> Iterator[Node]:
    """Yields the nodes before `node`, nearest first, for as long as each one only post-processes the one before it."""
    while node.op.category in _FUSABLE and len(computed := set(node.reads) - constants) == 1:
        name = computed.pop()
        producer = network.producer(name)
        if producer is None or len(set(network.consumers[name])) > 1:
            return
        yield (node := producer)
