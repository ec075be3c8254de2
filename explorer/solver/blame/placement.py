"""Finds the node at which a run fails if it breaks a requirement."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.dims import AtMost, Broadcastable, Condition, Constraint, ConstraintStore
from explorer.graph import Node
from explorer.solver.engine.symbols import Symbols


def first_to_fail(symbols: Symbols, constraints: Sequence[Constraint], required: Constraint) -> tuple[Node, str]:
    """The first node that rules out all that the `required` constraint does, sizes of 0 and 1 aside, and its reason.

    A 5 x 5 mask lets a length of 1 pass by broadcasting, so only a later node requires exactly `seq == 5`. Every other
    length fails at the mask, and that is where the requirement belongs.
    """
    condition = required.condition.map(symbols.widen)
    for earlier in constraints:
        if earlier is required:
            break
        is_related = earlier.reason.node is not None and earlier.condition.symbols == condition.symbols
        if is_related and _implies_above_one(symbols, earlier.condition.map(symbols.widen), condition):
            return earlier.reason.node, earlier.reason.text
    return required.reason.node, required.reason.text


def _implies_above_one(symbols: Symbols, premise: Condition, conclusion: Condition) -> bool:
    store = ConstraintStore(symbols.precedence)
    sizes = [symbols.originals[name] for name in premise.symbols]
    if isinstance(premise, Broadcastable):
        sizes += [premise.left, premise.right]
    if not all(store.try_learn(AtMost(2, size)) for size in sizes) or store.decide(conclusion):
        return False
    return store.try_learn(premise) and bool(store.decide(conclusion))
