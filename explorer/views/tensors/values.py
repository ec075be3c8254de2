"""From any value of a run, or whatever a user has at hand, to the one tensor that is shown of it."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph import Handle
from explorer.views.tensors.cuts import as_tensor
from explorer.views.tensors.summary import specials_in

MARKS = 100
"""The most places at which a slider is marked."""


def as_value(data: Any) -> Any:
    """A list of numbers is a tensor; a list of arrays, of maps or of lists of several lengths is a sequence."""
    if isinstance(data, list | tuple) and _is_sequence(data):
        return [as_value(item) for item in data]
    return data if isinstance(data, dict | Handle | enum.Enum | None) else as_tensor(data)


def _is_sequence(items: Sequence[Any]) -> bool:
    if any(isinstance(item, list | tuple) for item in items):
        return len({len(item) for item in items if isinstance(item, list | tuple)}) > 1
    return not any(map(np.isscalar, items))


def marks_along(data: Any) -> list[tuple[int, str]]:
    """The elements of a sequence that hold a NaN or an infinity, with the word for it; of close ones, the first."""
    items = data if isinstance(data, list) else []
    marks: dict[tuple[int, str], tuple[int, str]] = {}
    for at, item in enumerate(items):
        for name in specials_in(item)[:1]:
            marks.setdefault((at * MARKS // len(items), name), (at, name))
    return list(marks.values())


def first_remarkable(marks: Sequence[tuple[int, str]]) -> int:
    """The first element with a NaN, or else with an infinity, or else the first."""
    return min(marks, key=lambda mark: mark[1] != "NaN", default=(0, ""))[0]


def open_up(data: Any, element: int) -> tuple[Any, int | None]:
    """That element of a sequence, with the sequence's length. A map becomes a table of its keys and values."""
    length = len(data) if isinstance(data, list) else None
    if length:
        data = data[min(element, length - 1)]
    if isinstance(data, dict) and data:
        table = np.empty((len(data), 2), object)
        for row, (key, item) in zip(table, data.items(), strict=True):
            row[0], row[1] = key, item
        data = table
    return data, length


def is_same(one: Any, other: Any) -> bool:
    """Whether they are views of the same locked memory, as two reads of one value from the debugger are."""
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)) or one.dtype != other.dtype:
        return False
    owners = [each for each in (one, one.base, other, other.base) if each is not None]
    is_locked = all(isinstance(each, np.ndarray) and not each.flags.writeable for each in owners)
    return is_locked and one.__array_interface__ == other.__array_interface__
