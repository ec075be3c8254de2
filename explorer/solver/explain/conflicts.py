"""What the solver found that cannot hold."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable

from explorer.dims import AtMost, Equal
from explorer.phrases import listed
from explorer.solver.engine.scope import Violation
from explorer.solver.explain.explanation import Explanation, constraint_text, constraints_about, explain, show
from explorer.solver.explain.suspects import rank_suspects


class Conflict:
    """Two things that the graph implies and that cannot both be true."""

    def __init__(self, violation: Violation) -> None:
        self._violation = violation
        node = violation.node
        self.node = node.name if node else None
        """The node at which the conflict shows. None if no node is involved."""
        self.key = _key(violation)
        """Equal for conflicts that report the same mistake."""
        detail = violation.detail or _detail(violation)
        self.message: str = f"{f'{node.title}: ' if node else ''}{violation.reason.text}{detail and f', but {detail}'}."

    @functools.cached_property
    def chains(self) -> tuple[Explanation, ...]:
        """Where each side comes from."""
        return tuple(explain(self._violation.scope.shared, side) for side in self._violation.reason.sides if side)

    @functools.cached_property
    def suspects(self) -> tuple[str, ...]:
        """Node names, the likeliest cause first."""
        return rank_suspects(self._violation.node, self._violation.reason.sides)

    @property
    def advice(self) -> str:
        """A sentence that names the three likeliest suspects, or ""."""
        return f"Look first at {', then '.join(map(repr, self.suspects[:3]))}." if self.suspects else ""

    @property
    def reasons(self) -> list[str]:
        """The sentences of all the chains."""
        return [sentence for chain in self.chains for sentence in chain.sentences]

    @property
    def outline(self) -> list[str]:
        """The chains as the lines of a list, with one bullet for each chain."""
        return [f"  {' ' if at else '-'} {text}" for chain in self.chains for at, text in enumerate(chain.sentences)]

    def __str__(self) -> str:
        return "\n".join([self.message, *self.outline, *([f"  {self.advice}"] if self.advice else [])])

    def __repr__(self) -> str:
        return f"<Conflict: {self.message}>"


def _detail(violation: Violation) -> str:
    condition, sides = violation.condition, violation.reason.sides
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


def _key(violation: Violation) -> Hashable:
    aspects = frozenset(source.cell.aspect for side in violation.reason.sides for source in side)
    return violation.node or violation.reason.text, aspects


def distinct_conflicts(violations: Iterable[Violation]) -> list[Conflict]:
    """One conflict for each node and aspect, since a rule may report one mistake twice."""
    first: dict[Hashable, Violation] = {}
    for violation in violations:
        first.setdefault(_key(violation), violation)
    return [Conflict(violation) for violation in first.values()]
