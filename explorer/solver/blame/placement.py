"""Finds the node at which a run fails if it breaks a requirement."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.dims import AtMost, Broadcastable, Condition, Constraint, ConstraintStore
from explorer.solver.engine.scope import Reason
from explorer.solver.engine.symbols import Symbols


def first_to_fail(symbols: Symbols, constraints: Sequence[Constraint], required: Constraint) -> Reason:
    """The reason of the earliest node that rules out all that the `required` constraint does, sizes of 0 and 1 aside.

    A 5 x 5 mask lets a length of 1 pass by broadcasting, so only a later node requires exactly `seq == 5`. Every other
    length fails at the mask, and that is where the requirement belongs.
    """
    condition = required.condition.map(symbols.widen)
    for earlier in constraints:
        if earlier is required:
            break
        is_related = earlier.reason.node is not None and earlier.condition.symbols == condition.symbols
        if is_related and _implies_above_one(symbols, earlier.condition.map(symbols.widen), condition):
            return earlier.reason  # type: ignore[no-any-return]
    return required.reason  # type: ignore[no-any-return]


def _implies_above_one(symbols: Symbols, premise: Condition, conclusion: Condition) -> bool:
    store = ConstraintStore(symbols.precedence)
    sizes = [symbols.originals[name] for name in premise.symbols]
    if isinstance(premise, Broadcastable):
        sizes += [premise.left, premise.right]
    return all(map(store.try_learn, [*(AtMost(2, size) for size in sizes), premise])) and bool(store.decide(conclusion))
