"""What the solver found that cannot hold."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from explorer.dims import AtMost, Equal
from explorer.phrases import listed
from explorer.solver.engine.scope import Violation
from explorer.solver.explain.explanation import Explanation, constraint_text, constraints_about, explain, show
from explorer.solver.explain.suspects import rank_suspects


class Conflict:
    """Two things that the graph implies and that cannot both be true."""

    def __init__(self, violation: Violation) -> None:
        self._violation = violation
        node = violation.demand.node
        self.node = node.name if node else None
        """Where it trips. None if no node is involved."""
        detail = violation.detail or _detail(violation)
        self.message: str = f"{f'{node.title}: ' if node else ''}{violation.demand.text}{detail and f', but {detail}'}."

    @functools.cached_property
    def chains(self) -> tuple[Explanation, ...]:
        """Where each side comes from."""
        return tuple(explain(self._violation.scope.shared, side) for side in self._violation.demand.sides if side)

    @functools.cached_property
    def suspects(self) -> tuple[str, ...]:
        """Node names, the likeliest cause first."""
        return rank_suspects(self._violation.demand.node, self._violation.demand.sides)

    @property
    def _advice(self) -> str:
        return f"Look first at {', then '.join(map(repr, self.suspects[:3]))}." if self.suspects else ""

    def __str__(self) -> str:
        lines = [self.message]
        for chain in self.chains:
            lines += [f"  {'-' if at == 0 else ' '} {sentence}" for at, sentence in enumerate(chain.sentences)]
        if self._advice:
            lines.append(f"  {self._advice}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Conflict: {self.message}>"


def _detail(violation: Violation) -> str:
    condition, sides = violation.condition, violation.demand.sides
    if condition is None:
        return ""
    if sides and all(len(side) <= 1 for side in sides) and any(sides):
        text = listed([f"{side[0]} is {show(side[0].peek())}" for side in sides if side])
    elif isinstance(condition, AtMost):
        text = f"that needs {condition.left} <= {condition.right}"
    elif isinstance(condition, Equal) and not all(sides):
        text = f"that needs {condition.left} == {condition.right}"
    else:
        text = f"they are {condition.left} and {condition.right}"
    others = [constraint_text(constraint) for constraint in constraints_about(violation.scope, condition.symbols)]
    return f"{text}, and {listed(others)}" if others else text


def distinct_conflicts(violations: Iterable[Violation]) -> list[Conflict]:
    """One for each node and kind of thing: a rule may trip twice over one mistake."""
    first: dict[object, Violation] = {}
    for violation in violations:
        about = frozenset(source.cell.aspect for side in violation.demand.sides for source in side)
        first.setdefault((violation.demand.node or violation.demand.text, about), violation)
    return [Conflict(violation) for violation in first.values()]
