"""The shapes of a loop's stacked outputs when its body never runs, which only inference can tell."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from explorer.graph import Network, Node, Weight, type_of
from explorer.solver import Fact
from explorer.solver.propagation import solve_node
from explorer.solver.scope import Scope, Shared
from explorer.solver.terms import How, Step
from explorer.solver.values import fact_of_weight


def zero_trip_types(network: Network, loop: Node, operands: Mapping[str, Any]) -> list[Fact]:
    scope = Scope(Shared(network))
    for name, data in operands.items():
        fact = fact_of_weight(Weight.of(data)) if hasattr(data, "dtype") else Fact.of(type_of(data))
        scope.fill(scope.define(name, None), fact, Step(How.STATED))
    outputs = [scope.define(name, loop) for name in loop.outputs]
    solve_node(scope, loop)
    return [output.fact() for output in outputs]
