"""The exercises, read from one file for each lesson in `exercises/`."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.course.answer_kinds import Choice, Kind, Number, Shape, Size, Values
from explorer.course.graphs import Graph
from explorer.errors import UnknownNameError, suggestion

_KINDS = {"choice": Choice, "graph": Graph, "number": Number, "shape": Shape, "size": Size, "values": Values}


@dataclass(frozen=True)
class Exercise:
    kind: Kind
    answer: Any
    why: str
    hint: str
    mistakes: tuple[tuple[Any, str], ...]
    """Wrong answers that people are likely to give, each with the misunderstanding behind it."""

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Exercise:
        mistakes = tuple((_wrong_answer(mistake, entry["answer"]), mistake["why"]) for mistake in entry["mistakes"])
        settings = entry.get("settings", {})
        if entry["kind"] == "choice":
            settings = {"options": sorted([entry["answer"], *dict(mistakes)])}
        return cls(_KINDS[entry["kind"]](**settings), entry["answer"], entry["why"], entry["hint"], mistakes)

    def fault(self, given: Any) -> str | None:
        """What is wrong with an answer, or None if it is right."""
        kind = self.kind
        attempt = kind.read(given)
        difference = kind.difference(attempt, kind.read(self.answer))
        if difference is None:
            return None
        known = (why for mistake, why in self.mistakes if kind.difference(attempt, kind.read(mistake)) is None)
        explanation = next(known, "")
        return f"{difference}\n{explanation}".strip() if kind.shows_evidence else explanation or difference


def _wrong_answer(mistake: Mapping[str, Any], right: Any) -> Any:
    """A wrong graph is written as a `change` to the right one: old text, new text, old text, new text and so on."""
    if "answer" in mistake:
        return mistake["answer"]
    for old, new in zip(mistake["change"][::2], mistake["change"][1::2], strict=True):
        right = right.replace(old, new)
    return right


@functools.cache
def exercises() -> dict[str, Exercise]:
    files = sorted((Path(__file__).parent / "exercises").glob("*.toml"))
    entries = (entry for file in files for entry in tomllib.loads(file.read_text(encoding="utf-8")).items())
    return {name: Exercise.of(entry) for name, entry in entries}


def find(name: str) -> Exercise:
    if not isinstance(name, str) or name not in exercises():
        cure = (
            suggestion(str(name), exercises()) or " Keep the name that the lesson gives, and put your answer after it."
        )
        raise UnknownNameError(f"There is no exercise {name!r}.{cure}")
    return exercises()[name]
