"""The conditions that a graph puts on its inputs, without redundant ones."""

from __future__ import annotations

from dataclasses import dataclass, field

from explorer.dims import AtMost, Condition, Constraint, ConstraintStore, Equal
from explorer.solver.engine.solution import Solution


@dataclass(frozen=True)
class Requirement:
    """A condition on the inputs without which the model fails. It prints as a Python expression."""

    condition: Condition = field(repr=False)
    node: str
    reason: str
    declared: bool = False
    """A run can succeed without it, but then an output has another shape than the file declares."""

    def __str__(self) -> str:
        return str(self.condition)

    def __repr__(self) -> str:
        return f"<Requirement: {self} at {self.node!r}>"


def requirements_of(solution: Solution) -> list[Requirement]:
    constraints = [
        constraint
        for constraint in solution.scope.store.constraints
        if all(map(solution.symbols.is_input, constraint.condition.symbols))
    ]

    def strength(numbered: tuple[int, Constraint]) -> tuple[int, int]:
        """Sorts strong constraints before weak ones, so that those that follow from the others drop out."""
        place, constraint = numbered
        condition = constraint.condition
        if constraint.reason.node is None:
            return 0, place
        if isinstance(condition, AtMost):
            return (2, -place) if len(condition.symbols) == 1 else (3, -place)
        return (1, place) if isinstance(condition, Equal) else (4, place)

    said = ConstraintStore(solution.symbols.precedence)
    found = []
    for _, constraint in sorted(enumerate(constraints), key=strength):
        node = constraint.reason.node
        condition = constraint.condition.map(solution.symbols.widen).map(said.simplify)
        if node is not None and not said.decide(condition):
            found.append((node.index, Requirement(condition, node.name, constraint.reason.text)))
        said.try_learn(condition)
    return [requirement for _, requirement in sorted(found, key=lambda pair: pair[0])]
