"""What is known of the contents of a mutable resource: all that is ever put into it."""

from __future__ import annotations

from typing import NamedTuple

from explorer.dims import Size, symbols_of
from explorer.graph import Control, Network, Node, Operation
from explorer.solver.engine.scope import Scope
from explorer.solver.facts import Fact


class Access(NamedTuple):
    """A node that makes a resource, or is handed it."""

    op: Operation | Control
    operands: list[Fact]
    """As far as they hold for the whole of a run. Nothing is known of a node that is yet to be solved."""


def first_handle(network: Network, reader: Node) -> str:
    """The value of which the reader's first input is a copy."""
    handle = reader.inputs[0]
    while (maker := network.producer(handle)) and maker.name not in network.defects and maker.copied_input:
        handle = maker.inputs[0]
    return handle


def accesses(scope: Scope, reader: Node) -> list[Access]:
    """For the resource whose handle is the reader's first input: its maker, then all who use it."""
    network = scope.shared.network
    handle = first_handle(network, reader)
    maker = network.producer(handle)
    if maker is None:
        return []
    users, copies = [maker], [handle]
    for copy in copies:
        for node in network.consumers[copy]:
            if node.copied_input == copy and node.name not in network.defects:
                copies += node.outputs
            else:
                users.append(node)
    return [
        Access(node.op, [_lasting(scope, name, node.index < reader.index) for name in node.inputs]) for node in users
    ]


def _lasting(scope: Scope, name: str, is_solved: bool) -> Fact:
    symbols, variable = scope.shared.symbols, scope.shared.variables.get(name)

    def outside_loops(size: Size) -> Size | None:
        return None if any(symbols.origins[each].loop_depth for each in symbols_of(size)) else symbols.widen(size)

    return variable.fact().map(outside_loops) if variable and is_solved else Fact(container=None)
