"""The calls that mark answers, and the exercises that they know: the course's, and any that a lecturer has loaded."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

from explorer.course.answer_kinds import Shape, Unreadable, Values
from explorer.course.exercise import Exercise
from explorer.course.exercise_files import read_exercises
from explorer.course.feedback import Feedback
from explorer.errors import ExplorerError, InputError, UnknownNameError, suggestion

_loaded: dict[Path, dict[str, Exercise]] = {}
"""The exercises of each file that `load_exercises` has read, the latest last."""


@functools.cache
def course_exercises() -> dict[str, Exercise]:
    """The exercises of all lessons, in order."""
    files = sorted(Path(__file__).parent.glob("exercises/*.toml"), key=lambda file: int(file.name.partition("-")[0]))
    return {name: exercise for file in files for name, exercise in read_exercises(file, verify=False).items()}


def load_exercises(path: str | os.PathLike[str]) -> list[str]:
    """Reads a TOML file of your own exercises, so that `check` and `reveal` know them. Returns their names.

    Each exercise is tested: its answer must be usable, and its known mistakes must be marked wrong. Loading a file
    again replaces its exercises. If two files use one name, the one that was loaded last counts.

    Args:
        path: The file. docs/course.md describes its format.

    >>> import pathlib
    >>> _ = pathlib.Path("quiz.toml").write_text('rank = { kind = "number", answer = 2, why = "Rows and columns." }')
    >>> explorer.course.load_exercises("quiz.toml")
    ['rank']
    """
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path) or "\n" in os.fsdecode(path):
        raise InputError("load_exercises takes the path of a TOML file.")
    file = Path(os.path.expanduser(os.fsdecode(path)))
    exercises = read_exercises(file, verify=True)
    _loaded.pop(file.resolve(), None)
    _loaded[file.resolve()] = exercises
    return list(exercises)


def check(exercise: str, answer: Any = ..., *extra: Any) -> Feedback:
    """Marks an answer, and returns feedback that displays in a notebook. A bad answer never raises an error.

    Args:
        exercise: The exercise's name, as the lesson gives it.
        answer: Your answer.
        extra: Further arguments are a slip. The feedback then says how to give one answer.

    >>> explorer.course.check("loop-growth", "0").correct
    False
    """
    found = _find(exercise)
    if extra:
        brackets = " Put the numbers in square brackets." if isinstance(found.kind, Shape | Values) else ""
        advice = f"`check` takes one answer, and was given {1 + len(extra)}.{brackets} Give {found.kind.form}."
        return Feedback(False, "That cannot be read as an answer.", advice, found.hint)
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
    return Feedback(False, "Not yet.", fault, f'{found.hint} If you are stuck, run `reveal("{exercise}")`.'.lstrip())


def reveal(exercise: str, *attempt: Any) -> Feedback:
    """Returns the answer to an exercise and the reasons for it, for display in a notebook.

    Args:
        exercise: The exercise's name, as the lesson gives it.
        attempt: It is ignored, so that you can change `check` to `reveal` in a cell.

    >>> answer = explorer.course.reveal("loop-growth")
    """
    found = _find(exercise)
    return Feedback(None, "The answer.", found.why, _listing=found.kind.written(found.answer))


def _find(name: str) -> Exercise:
    known = {name: each for exercises in (course_exercises(), *_loaded.values()) for name, each in exercises.items()}
    if not isinstance(name, str):
        raise UnknownNameError("The exercise's name comes first, in quotes. Keep it, and put your answer after it.")
    if name not in known:
        raise UnknownNameError(
            f"There is no exercise {name!r}.{suggestion(name, known)} "
            "If it is not from the course, run `load_exercises` on its file first."
        )
    return known[name]
