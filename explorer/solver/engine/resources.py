"""Finds the accesses to a mutable resource, from which rules infer its contents."""

from __future__ import annotations

from typing import NamedTuple

from explorer.dims import Size, symbols_of
from explorer.graph import Control, Node, Operation
from explorer.graph.traversal import copy_chain, users
from explorer.solver.engine.scope import Scope
from explorer.solver.facts import NOTHING_KNOWN, Fact


class Access(NamedTuple):
    """A node that makes a resource, or is handed it."""

    op: Operation | Control
    operands: list[Fact]
    """Their facts, without symbols that change in a loop. They are unknown for a node that is not yet solved."""


def accesses(scope: Scope, reader: Node) -> list[Access]:
    """The node that makes the resource in the reader's first input, followed by all nodes that use it."""
    network = scope.shared.network
    handle = copy_chain(network, reader.inputs[0])[-1]
    maker = network.producer(handle)
    if maker is None:
        return []
    nodes = [maker, *users(network, handle)]
    return [
        Access(node.op, [_loop_invariant_fact(scope, name, node.index < reader.index) for name in node.inputs])
        for node in nodes
    ]


def _loop_invariant_fact(scope: Scope, name: str, is_solved: bool) -> Fact:
    symbols, variable = scope.shared.symbols, scope.shared.variables.get(name)

    def outside_loops(size: Size) -> Size | None:
        return None if any(symbols.origins[each].loop_depth for each in symbols_of(size)) else symbols.widen(size)

    return variable.fact().map(outside_loops) if variable and is_solved else NOTHING_KNOWN
