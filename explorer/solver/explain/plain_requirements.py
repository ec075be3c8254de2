"""Prepares requirements for reading: which only say "not empty", which follow from another, and which sizes work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from explorer.dims.remainders import follows_from
from explorer.solver.engine.solution import Solution
from explorer.solver.explain.nonempty import NonEmptyInputs
from explorer.solver.explain.requirements import Requirement
from explorer.solver.explain.working_sizes import sizes_that_work


def in_plain_words(
    solution: Solution, found: Sequence[Requirement], others: Sequence[Requirement] = ()
) -> list[Requirement]:
    """The `found` requirements with their advice, which also respects the `others` and what the user assumed."""
    widen, nonempty = solution.symbols.widen, NonEmptyInputs(solution.inputs.values())
    kept: list[Requirement] = []
    for requirement in found:
        if not any(follows_from(requirement.condition.map(widen), each.condition.map(widen)) for each in kept):
            kept.append(requirement)
    assumed = [each for each in solution.scope.store.constraints if each.reason.node is None]
    known = [each.condition for each in assumed] + [each.condition for each in (*kept, *others)]
    notable = [condition for condition in (each.map(widen) for each in known) if not nonempty.implies(condition)]

    def described(requirement: Requirement) -> Requirement:
        condition = requirement.condition.map(widen)
        advice = sizes_that_work(condition, notable)
        return replace(requirement, says_not_empty=nonempty.implies(condition), advice=advice)

    return list(map(described, kept))
