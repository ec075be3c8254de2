"""What the solver found that cannot hold."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from explorer.dims import AtMost, Equal
from explorer.phrases import listed
from explorer.solver.engine.scope import Clash
from explorer.solver.explain.explanation import Explanation, explain, lesson_text, lessons_about, show
from explorer.solver.explain.suspects import rank_suspects


class Conflict:
    """Two things that the graph implies and that cannot both be true."""

    def __init__(self, clash: Clash) -> None:
        self._clash = clash
        node = clash.demand.node
        self.node = node.name if node else None
        """Where it trips. None if no node is involved."""
        detail = clash.detail or _detail(clash)
        self.message: str = f"{f'{node.title}: ' if node else ''}{clash.demand.text}{detail and f', but {detail}'}."

    @functools.cached_property
    def chains(self) -> tuple[Explanation, ...]:
        """Where each side comes from."""
        return tuple(explain(self._clash.scope.shared, side) for side in self._clash.demand.sides if side)

    @functools.cached_property
    def suspects(self) -> tuple[str, ...]:
        """Node names, the likeliest cause first."""
        return rank_suspects(self._clash.demand.node, self._clash.demand.sides)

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


def _detail(clash: Clash) -> str:
    condition, sides = clash.condition, clash.demand.sides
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
    others = [lesson_text(lesson) for lesson in lessons_about(clash.scope, condition.symbols)]
    return f"{text}, and {listed(others)}" if others else text


def distinct_conflicts(clashes: Iterable[Clash]) -> list[Conflict]:
    """One for each node and kind of thing: a rule may trip twice over one mistake."""
    first: dict[object, Clash] = {}
    for clash in clashes:
        about = frozenset(source.cell.aspect for side in clash.demand.sides for source in side)
        first.setdefault((clash.demand.node or clash.demand.text, about), clash)
    return [Conflict(clash) for clash in first.values()]
