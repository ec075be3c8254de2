"""The order in which a run reaches nodes and values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from explorer.graph import Graph, Loop, Network, Node, Value

if TYPE_CHECKING:
    from explorer.evaluator.machine import Machine

OrderKey: TypeAlias = list[tuple[int, float]]
"""The rank and iteration of each enclosing node, then the rank of the node itself. Keys compare in running order."""


class RunOrder:
    """Gives sort keys to the positions of a run. A node with bodies comes after everything in them."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._ranks = {node: rank for rank, node in enumerate(network.nodes)}  # a comparison reorders nodes
        self._paths: dict[Node | Value, tuple[list[tuple[int, bool]], tuple[int, float]]] = {}

    def key(self, item: Node | Value, iterations: Sequence[int]) -> OrderKey:
        """The position at which the node has run, or the value is made, in these iterations of its loops."""
        if (path := self._paths.get(item)) is None:
            around = [(self._ranks[node], isinstance(node.op, Loop)) for node in self._network.enclosing(item)]
            path = self._paths[item] = around, self._innermost(item)
        counts = iter(iterations)
        return [*[(rank, next(counts, 0) if is_loop else 0) for rank, is_loop in path[0]], path[1]]

    def key_of_machine(self, machine: Machine) -> OrderKey:
        frame = machine.frames[-1]
        done = frame.pc + bool(machine.failure)
        last = (self._ranks[frame.block.nodes[done - 1]], math.inf) if done else self._start_of(frame.block.graph)
        return [*[(self._ranks[each.node], each.iteration or 0) for each in machine.frames if each.node], last]

    def _innermost(self, item: Node | Value) -> tuple[int, float]:
        if isinstance(item, Node):
            return self._ranks[item], math.inf
        producer = self._network.producer(item.name)
        return self._innermost(producer) if producer else self._start_of(self._network.graph_of(item))

    def _start_of(self, body: Graph) -> tuple[int, float]:
        return self._ranks[body.nodes[0]] if body.nodes else -1, -1
