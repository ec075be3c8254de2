"""The shapes of a loop's gathered outputs when its body never runs, which only inference can tell."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from explorer.dims import evaluate
from explorer.graph import Network, Node, Weight, type_of
from explorer.solver import Fact
from explorer.solver.checking import bind_sizes, claims
from explorer.solver.engine.propagation import solve_node
from explorer.solver.engine.scope import Scope, Shared
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import How, Step
from explorer.solver.engine.values import fact_of_weight


class ZeroTrips:
    def __init__(self, network: Network) -> None:
        self._network = network

    @functools.cached_property
    def _general(self) -> Solution:
        return Solution(self._network)

    def __call__(self, loop: Node, operands: Mapping[str, Any]) -> list[Fact]:
        """The facts of the loop's outputs. The model's general facts take priority, so that they stay true."""
        known = {name: self._general.fact(name) for name in operands}
        sizes = bind_sizes(known, operands)
        seen = {size: actual for name, fact in known.items() for size, actual in claims(fact, operands[name])}
        facts = []
        for name, particular in zip(loop.outputs, self._solve_alone(loop, operands), strict=True):
            general = (
                self._general.fact(name).map(lambda size: seen.get(size, evaluate(size, sizes))) if name else particular
            )
            if general.shape is not None:
                others = particular.shape if len(particular.shape or ()) == len(general.shape) else None
                pairs = zip(general.shape, others or general.shape, strict=True)
                particular = dataclasses.replace(general, shape=tuple(b if a is None else a for a, b in pairs))
            facts.append(particular)
        return facts

    def _solve_alone(self, loop: Node, operands: Mapping[str, Any]) -> list[Fact]:
        scope = Scope(Shared(self._network))
        for name, data in operands.items():
            fact = fact_of_weight(Weight.of(data)) if hasattr(data, "dtype") else Fact.of(type_of(data))
            scope.fill(scope.define(name, None), fact, Step(How.STATED))
        outputs = [scope.define(name, loop) for name in loop.outputs]
        solve_node(scope, loop)
        return [output.fact() for output in outputs]
