"""Counts a node's multiply-accumulates, by running its rule again and collecting what `count_macs` is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from explorer.dims import Dim, Size, product, symbols_of
from explorer.dims.algebra import symbols_in
from explorer.graph import Category, Network, Node, Operation, Provider
from explorer.solver.engine.rules import Rules
from explorer.solver.engine.scope import Scope, Shared
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import How, Step, Variable, peek
from explorer.solver.engine.values import name_unknown_integers
from explorer.solver.facts import NOTHING_KNOWN, Fact, is_symbolic


def may_multiply(node: Node) -> bool:
    op = node.op
    return op.category is Category.LAYER or op.rule_provider is not Provider.OURS


def multiply_accumulates(
    network: Network, node: Node, operands: Sequence[Fact | None], results: Sequence[Fact | None]
) -> Size | None:
    """The count for one run of a node without bodies, in terms of these facts. None if it is unknown."""
    if not may_multiply(node):
        return 0
    if node.op.rule_provider is not Provider.OURS:
        return None
    scope = _Tally(Shared(network))
    inputs = [None if fact is None else scope.given(fact, None) for fact in operands]
    outputs = [scope.given(fact or NOTHING_KNOWN, node) for fact in results]
    known = set(scope.shared.symbols.origins)
    for variable in filter(None, inputs):
        name_unknown_integers(variable, Role.LOST)
    _Counting(scope, node, outputs).start(node.operation, inputs)
    factors = [[peek(factor) for factor in each] for each in scope.products]
    if scope.unfinished or scope.violations or any(None in each for each in factors):
        return None
    total = sum(map(product, factors))
    return total if symbols_of(total) <= known else None


class _Tally(Scope):
    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.products: list[Sequence[Any]] = []
        self.unfinished = 0
        """The number of rules that still wait for something, and so may not have stated their count."""

    def given(self, fact: Fact, maker: Node | None) -> Variable:
        elements = fact.value.flat if fact.value is not None and is_symbolic(fact.value) else ()
        for size in (*(fact.shape or ()), *elements):
            for each in symbols_in(size) if isinstance(size, Dim) else ():
                self.shared.symbols.register(str(each), each, Role.INPUT)
        variable = self.define("", maker)
        self.fill(variable, fact, Step(How.STATED))
        return variable


class _Counting(Rules):
    _scope: _Tally

    def count_macs(self, *factors: Any) -> None:
        self._scope.products.append(factors)

    def start(self, op: Operation, inputs: Sequence[Variable | None]) -> None:
        async def rule() -> None:
            await op.infer(self, *inputs)
            self._scope.unfinished -= 1

        self._scope.unfinished += 1
        self.guarded(lambda: self._advance(rule()))
        self._scope.drain()
