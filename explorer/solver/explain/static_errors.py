"""Mistakes for which a runtime refuses to load a model, even if no run would reach them."""

from __future__ import annotations

from collections.abc import Set

from explorer.graph import Node, Provider
from explorer.solver.engine.scope import Clash, Demand
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Aspect

_TYPE_ASPECTS = frozenset([Aspect.CONTAINER, Aspect.DTYPE])


def static_errors(solution: Solution, reported: Set[Node | None]) -> list[Clash]:
    """Malformed nodes and type errors that are not yet `reported`, such as those in a branch that is never taken."""
    network = solution.network
    scopes = dict.fromkeys(variable.scope for variable in solution.shared.variables.values())
    found = [clash for scope in scopes for clash in scope.clashes if _is_static(clash)]
    found += [Clash(Demand(network.node(name), why), "", solution.scope) for name, why in network.defects.items()]
    return [clash for clash in found if clash.demand.node not in reported and clash.demand.node not in network.pruned]


def _is_static(clash: Clash) -> bool:
    node, aspects = clash.demand.node, {source.cell.aspect for side in clash.demand.sides for source in side}
    if node is not None and getattr(node.op, "rule_provider", None) is Provider.NONE:
        return True  # only a malformed node clashes without a rule
    return bool(aspects) and aspects <= _TYPE_ASPECTS
