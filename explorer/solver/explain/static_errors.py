"""Mistakes for which a runtime refuses to load a model, even if no run would reach them."""

from __future__ import annotations

from collections.abc import Set

from explorer.graph import Node, Provider
from explorer.solver.engine.scope import Reason, Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Aspect

_TYPE_ASPECTS = frozenset([Aspect.CONTAINER, Aspect.DTYPE])


def static_errors(solution: Solution, reported: Set[Node | None]) -> list[Violation]:
    """Malformed nodes and type errors that are not yet `reported`, such as those in a branch that is never taken."""
    network = solution.network
    scopes = dict.fromkeys(variable.scope for variable in solution.shared.variables.values())
    found = [violation for scope in scopes for violation in scope.violations if _is_static(violation)]
    found += [Violation(Reason(network.node(name), why), "", solution.scope) for name, why in network.defects.items()]
    return [violation for violation in found if violation.node not in reported and violation.node not in network.pruned]


def _is_static(violation: Violation) -> bool:
    node, aspects = violation.node, {source.cell.aspect for side in violation.reason.sides for source in side}
    if node is not None and node.op.rule_provider is Provider.NONE:
        return True  # a node without a rule has a violation only if it is malformed
    return bool(aspects) and aspects <= _TYPE_ASPECTS
