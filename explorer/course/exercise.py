"""An exercise, and how it finds the fault in an answer."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from explorer.course.answer_kinds import Kind


@dataclass(frozen=True)
class Exercise:
    kind: Kind
    answer: Any
    why: str
    hint: str
    mistakes: tuple[tuple[Any, str], ...]
    """Wrong answers that people are likely to give, each with the misunderstanding behind it."""

    @functools.cached_property
    def expected(self) -> Any:
        """The right answer, in the form that its kind compares."""
        return self.kind.read(self.answer)

    @functools.cached_property
    def _known_mistakes(self) -> list[tuple[Any, str]]:
        return [(self.kind.read(mistake), why) for mistake, why in self.mistakes]

    def fault(self, given: Any) -> str | None:
        """What is wrong with an answer, or None if it is right."""
        kind = self.kind
        attempt = kind.read(given)
        difference = kind.difference(attempt, self.expected)
        if difference is None:
            return None
        known = (why for mistake, why in self._known_mistakes if kind.difference(attempt, mistake) is None)
        explanation = next(known, "")
        return f"{difference}\n{explanation}".strip() if kind.shows_evidence else explanation or difference
