"""The exercises, read from one file for each lesson in `exercises/`, and the feedback on an answer."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.course.answer_kinds import Choice, Kind, Number, Shape, Size, Unreadable, Values
from explorer.course.graphs import Graph
from explorer.errors import ExplorerError, UnknownNameError, suggestion
from explorer.views import palette
from explorer.views.markup import Content, printable, tag

_KINDS = {"choice": Choice, "graph": Graph, "number": Number, "shape": Shape, "size": Size, "values": Values}

_COLOURS = {True: palette.GREEN, False: palette.ORANGE, None: palette.GREY}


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


def check(exercise: str, answer: Any = ...) -> Feedback:
    """Marks an answer, and returns feedback that displays in a notebook. A bad answer never raises an error.

    Args:
        exercise: The exercise's name, as the lesson gives it.
        answer: Your answer.

    >>> explorer.course.check("loop-growth", "0").correct
    False
    """
    found = find(exercise)
    if answer is ... or answer is None:
        return Feedback(None, "Not answered yet.", f"In place of `...`, give {found.kind.form}.", found.hint)
    try:
        fault = found.fault(answer)
    except Unreadable:
        return Feedback(False, "That cannot be read as an answer.", f"Give {found.kind.form}.", found.hint)
    except ExplorerError as error:
        fault = str(error)
    if fault is None:
        return Feedback(True, "Right.", found.why)
    return Feedback(False, "Not yet.", fault, f'{found.hint} If you are stuck, run `reveal("{exercise}")`.')


def reveal(exercise: str) -> Feedback:
    """Returns the answer to an exercise and the reasons for it, for display in a notebook.

    Args:
        exercise: The exercise's name, as the lesson gives it.

    >>> answer = explorer.course.reveal("loop-growth")
    """
    found = find(exercise)
    return Feedback(None, "The answer.", found.why, _listing=found.kind.written(found.answer))


@dataclass(frozen=True, repr=False)
class Feedback:
    """It displays in a notebook. In its prose, backticks mark code."""

    correct: bool | None
    """None if there was no answer to mark."""
    _verdict: str
    _message: str
    _hint: str = ""
    _listing: str = ""

    def __bool__(self) -> bool:
        return bool(self.correct)

    def __repr__(self) -> str:
        hint = self._hint and self.correct is False and f"Hint: {self._hint}"
        return printable("\n".join(filter(None, [f"{self._verdict} {self._message}", self._listing, hint or ""])))

    def _repr_html_(self) -> str:
        summary = tag("summary", "Hint", style="cursor:pointer;display:list-item")
        return tag(
            "div",
            tag("b", self._verdict),
            " ",
            tag("pre", self._listing, style="margin:6px 0;background:none") if self._listing else None,
            tag("span", _prose(self._message), style="white-space:pre-line"),
            tag("details", summary, _prose(self._hint), style="margin-top:4px") if self._hint else None,
            class_="tgx-feedback mathjax_ignore tex2jax_ignore",
            style=f"border-left:4px solid {_COLOURS[self.correct]};padding:4px 12px;max-width:54em;line-height:1.5",
        )


def _prose(text: str) -> Content:
    return [tag("code", part) if at % 2 else part for at, part in enumerate(text.split("`"))]
