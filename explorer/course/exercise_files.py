"""Reads and validates a TOML file of exercises. Nothing in such a file is run as Python."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from explorer.course.answer_kinds import Choice, Kind, Number, Shape, Size, Unreadable, Values
from explorer.course.exercise import Exercise
from explorer.course.graphs import Graph
from explorer.errors import ExplorerError, InputError, suggestion
from explorer.io.files import DiskFile
from explorer.io.texts import decode_unicode
from explorer.phrases import quoted

VERSION = 1

_KINDS: dict[str, type[Kind]] = {kind.__name__.lower(): kind for kind in (Choice, Graph, Number, Shape, Size, Values)}
_SETTINGS = {
    Graph: ("output", "trials", "symbols", "ranges", "stateful"),
    Number: ("tolerance", "too_low", "too_high"),
    Size: ("symbols",),
}

_Test = Callable[[Any], bool]


def _is(*types: type) -> _Test:
    return lambda value: type(value) in types


def _list_of(test: _Test) -> _Test:
    return lambda value: isinstance(value, list) and all(map(test, value))


def _table_of(test: _Test) -> _Test:
    return lambda value: isinstance(value, dict) and all(map(test, value.values()))


def _is_range(value: Any) -> bool:
    return _list_of(_is(int, float))(value) and len(value) == 2 and -1e18 < value[0] <= value[1] < 1e18


_FORMS: dict[str, tuple[_Test, str]] = {
    **dict.fromkeys(("kind", "why", "hint", "output", "too_low", "too_high"), (_is(str), "text in quotes")),
    **dict.fromkeys(("mistakes", "trials"), (_list_of(_is(dict)), "a list of tables")),
    "answer": (_is(str, int, float, list), "text, a number or a list"),
    "change": (lambda value: _list_of(_is(str))(value) and len(value) % 2 == 0, "a list of old and new texts in turn"),
    "ranges": (_table_of(_is_range), "a table such as { x = [0, 1] }"),
    "settings": (_is(dict), "a table"),
    "stateful": (_is(bool), "true or false"),
    "symbols": (_table_of(lambda value: value and _list_of(_is(int))(value)), "a table such as { n = [1, 2, 50] }"),
    "tolerance": (lambda value: _is(int, float)(value) and 0 <= value < 1, "a number from 0 to below 1"),
}
"""For each key, a test of its value, and what the value should be."""


def read_exercises(path: Path, *, verify: bool) -> dict[str, Exercise]:
    """The exercises by name. To `verify` them is to mark their own answers and mistakes, which runs their graphs."""
    exercises = {}
    for name, entry in _entries(DiskFile(path)).items():
        try:
            exercises[name] = _exercise(entry)
            if verify:
                _verify(exercises[name])
        except ExplorerError as error:
            raise InputError(f"The exercise '{name}' in '{path}' cannot be used. {error}") from None
    return exercises


def _entries(file: DiskFile) -> dict[str, Any]:
    if file.path.is_dir():
        raise InputError(f"{file} is a folder. Give the path of a TOML file of exercises.")
    if not file.exists():
        raise InputError(file.absence())
    try:
        entries = tomllib.loads(decode_unicode(file.read(), file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}. Correct it.") from None
    version = entries.pop("version", VERSION)
    if type(version) is not int or version != VERSION:
        raise InputError(
            f"{file} has version {version!r}, and this release reads exercises of version {VERSION}. "
            f"Upgrade tensor-graph-explorer, or write `version = {VERSION}`."
        )
    if not entries:
        raise InputError(f"{file} holds no exercises. Start each with its name in brackets, as in [my-shape].")
    return entries


def _exercise(entry: Any) -> Exercise:
    if not isinstance(entry, dict):
        raise InputError("It is not a table. Start each exercise with its name in brackets, as in [my-shape].")
    _check_keys(entry, "It", ("kind", "answer", "why", "hint", "settings", "mistakes"), ("kind", "answer", "why"))
    if (kind := _KINDS.get(entry["kind"])) is None:
        raise InputError(f"There is no kind {entry['kind']!r}. The kinds are {quoted(_KINDS, most=len(_KINDS))}.")
    answer, settings = entry["answer"], entry.get("settings", {})
    _check_keys(settings, "`settings`", _SETTINGS.get(kind, ()), ["symbols"] if kind is Size else [])
    mistakes = tuple(_mistake(mistake, answer) for mistake in entry.get("mistakes", ()))
    if kind in (Choice, Graph) and not all(isinstance(each, str) for each in (answer, *(m for m, _ in mistakes))):
        raise InputError(f"The answer and the mistakes of a {entry['kind']} must be text in quotes.")
    if kind is Choice:
        if not mistakes:
            raise InputError("A choice needs `mistakes`, since they are its other options.")
        settings = {"options": sorted([answer, *dict(mistakes)])}
    elif kind is Graph:
        settings = {"reference": answer, **settings}
    return Exercise(kind(**settings), answer, entry["why"], entry.get("hint", ""), mistakes)


def _mistake(entry: Mapping[str, Any], right: Any) -> tuple[Any, str]:
    """A wrong answer and its explanation. A wrong graph may be written as a `change` to the right one."""
    _check_keys(entry, "A mistake", ("answer", "change", "why"), ("why",))
    if ("answer" in entry) == ("change" in entry):
        raise InputError("Give each mistake either an `answer` or a `change`.")
    wrong = entry.get("answer", right)
    change = entry.get("change", ())
    for old, new in zip(change[::2], change[1::2], strict=True):
        if not isinstance(wrong, str) or old not in wrong:
            raise InputError(f"A mistake changes {old!r}, which is not in the text of the answer.")
        wrong = wrong.replace(old, new)
    return wrong, entry["why"]


def _check_keys(table: Mapping[str, Any], subject: str, allowed: Collection[str], required: Collection[str]) -> None:
    for key, value in table.items():
        if key not in allowed:
            advice = suggestion(key, allowed) or f" It takes {quoted(allowed, most=len(allowed)) or 'none'}."
            raise InputError(f"{subject} has the unknown key {key!r}.{advice}")
        fits, form = _FORMS[key]
        if not fits(value):
            raise InputError(f"`{key}` must be {form}.")
    if missing := [key for key in required if key not in table]:
        raise InputError(f"{subject} lacks {quoted(missing)}.")


def _verify(exercise: Exercise) -> None:
    subject = "The answer"
    try:
        exercise.kind.validate(exercise.expected)
        for number, (mistake, _) in enumerate(exercise.mistakes, 1):
            subject = f"Mistake {number}"
            if exercise.kind.difference(exercise.kind.read(mistake), exercise.expected) is None:
                raise InputError(f"{subject} would be marked right. Remove it, or add settings that show its fault.")
    except Unreadable:
        form = "the text of a graph" if isinstance(exercise.kind, Graph) else exercise.kind.form
        raise InputError(f"{subject} cannot be read. Give {form}.") from None
