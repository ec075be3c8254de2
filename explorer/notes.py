"""Tells the user what was done on their behalf."""

from __future__ import annotations

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Self


class Note(str):
    """A remark on a result. It is the sentence itself; programs should test `kind` and `names`, which do not change.

    Attributes:
        kind: An identifier such as "false_declaration".
        names: The nodes or values that the remark is about.
    """

    kind: str
    names: tuple[str, ...]

    def __new__(cls, sentence: str, kind: str = "", names: Iterable[str | None] = ()) -> Self:
        self = super().__new__(cls, sentence)
        self.kind, self.names = kind, tuple(filter(None, names))
        return self


_collector: ContextVar[Callable[[str], None] | None] = ContextVar("note_collector", default=None)


@contextlib.contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Notes made inside the `with` block, on this thread, go into the list and do not become warnings."""
    notes: list[str] = []
    previous = _collector.set(notes.append)
    try:
        yield notes
    finally:
        _collector.reset(previous)


def note(message: str) -> None:
    """Tells the user with a warning that points at their own line of code, unless notes are being collected."""
    if collect := _collector.get():
        collect(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "explorer":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
