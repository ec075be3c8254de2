"""Solving a model as if some operands were different. This gives the evidence for what causes a conflict."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.dims import Condition, Size
from explorer.graph import Node
from explorer.solver.engine.scope import Scope
from explorer.solver.engine.terms import How, Step, Variable
from explorer.solver.facts import Fact

SolveNode = Callable[[Scope, Node], None]


class Place(NamedTuple):
    """One number in one operand of a node: an element of its value, or the size of one of its axes."""

    node: Node
    operand: int
    element: int | None = None
    axis: int | None = None


@dataclass
class WhatIf:
    """The changes that one solve makes. Only the node of each place sees the change, so constants can be shared."""

    changes: dict[Node, dict[Place, Size]] = field(default_factory=dict)

    def change(self, sizes: Mapping[Place, Size]) -> None:
        for place, size in sizes.items():
            self.changes[place.node] = {**self.changes.get(place.node, {}), place: size}

    def operands(self, scope: Scope, node: Node, operands: list[Variable | None]) -> list[Variable | None]:
        """The operands as the node sees them."""
        operands = list(operands)
        for place, size in self.changes.get(node, {}).items():
            if original := operands[place.operand]:
                operands[place.operand] = changed = Variable(scope, original.name, original.maker)
                scope.fill(changed, _with_size(original.fact(), place, size), Step(How.COPIED), like=[original])
        return operands

    def refuses(self, condition: Condition) -> bool:
        """Whether a requirement that could hold is to be reported as a violation, rather than learned."""
        return False

    def solve(self, scope: Scope, node: Node, solve_node: SolveNode) -> None:
        """Solves one node. A subclass may do so several times, with other changes."""
        solve_node(scope, node)


def _with_size(fact: Fact, place: Place, size: Size) -> Fact:
    """The fact with one number changed. An early pass through a loop may not know that number yet."""
    if place.axis is not None and fact.shape is not None:
        shape = tuple(size if axis == place.axis else old for axis, old in enumerate(fact.shape))
        return dataclasses.replace(fact, shape=shape, value=None)
    if place.element is not None and fact.value is not None and place.element < fact.value.size:
        value = fact.value.astype(object)
        value.flat[place.element] = size
        return dataclasses.replace(fact, value=value)
    return fact
