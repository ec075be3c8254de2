"""Tells the user what was done on their behalf."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable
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


def note(message: str) -> None:
    """A warning, laid at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "explorer":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
