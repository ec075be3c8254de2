"""What the graph needs of its inputs, each thing said once."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field

from explorer.dims import AtMost, Condition, Contradiction, Equal, Knowledge, Lesson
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
    lessons = [
        lesson
        for lesson in solution.scope.knowledge.lessons
        if all(map(solution.symbols.is_input, lesson.condition.symbols))
    ]

    def strength(numbered: tuple[int, Lesson]) -> tuple[int, int]:
        """Strong before weak, so that what follows from the rest drops out."""
        place, lesson = numbered
        condition = lesson.condition
        if lesson.reason.node is None:
            return 0, place
        if isinstance(condition, AtMost):
            return (2, -place) if len(condition.symbols) == 1 else (3, -place)
        return (1, place) if isinstance(condition, Equal) else (4, place)

    said = Knowledge(solution.symbols.seniority)
    found = []
    for _, lesson in sorted(enumerate(lessons), key=strength):
        node = lesson.reason.node
        condition = lesson.condition.map(solution.symbols.as_born).map(said.simplify)
        if node is not None and not said.decide(condition):
            found.append((node.index, Requirement(condition, node.name, lesson.reason.text)))
        with contextlib.suppress(Contradiction):
            said.learn(condition)
    return [requirement for _, requirement in sorted(found, key=lambda pair: pair[0])]
