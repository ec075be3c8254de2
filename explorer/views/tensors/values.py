"""Converts a value of a run, or a user's data, to the one tensor that the tensor view shows."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph import Handle
from explorer.graph.persistent_list import ListValue
from explorer.views.tensors.cuts import as_tensor
from explorer.views.tensors.summary import specials_in

MARKS = 100
"""The maximum number of marks on a slider."""


def as_value(data: Any) -> Any:
    """A list of numbers is a tensor; a list of arrays, of maps or of lists of several lengths is a sequence."""
    if isinstance(data, ListValue | tuple) and _is_sequence(data):
        return [as_value(item) for item in data]
    return data if isinstance(data, dict | Handle | enum.Enum | None) else as_tensor(data)


def _is_sequence(items: ListValue | tuple[Any, ...]) -> bool:
    if any(isinstance(item, ListValue | tuple) for item in items):
        return len({len(item) for item in items if isinstance(item, ListValue | tuple)}) > 1
    return not any(map(np.isscalar, items))


def marks_along(data: Any) -> list[tuple[int, str]]:
    """The positions in a sequence that hold "NaN" or "inf", with that word. Close neighbours share one mark."""
    items = data if isinstance(data, ListValue) else []
    marks: dict[tuple[int, str], tuple[int, str]] = {}
    for at, item in enumerate(items):
        for name in specials_in(item)[:1]:
            marks.setdefault((at * MARKS // len(items), name), (at, name))
    return list(marks.values())


def first_nonfinite(marks: Sequence[tuple[int, str]]) -> int:
    """The position of the first mark for a NaN, or else for an infinity, or else 0."""
    return min(marks, key=lambda mark: mark[1] != "NaN", default=(0, ""))[0]


def unwrap(data: Any, element: int) -> tuple[Any, int | None]:
    """The data to show and, for a sequence, its length. A map becomes a table of its keys and values."""
    length = len(data) if isinstance(data, ListValue) else None
    if length:
        data = data[min(element, length - 1)]
    if isinstance(data, dict) and data:
        table = np.empty((len(data), 2), object)
        for row, (key, item) in zip(table, data.items(), strict=True):
            row[0], row[1] = key, item
        data = table
    return data, length


def is_same_view(one: Any, other: Any) -> bool:
    """Whether two arrays view the same read-only memory, as two reads of one value from the debugger do."""
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)) or one.dtype != other.dtype:
        return False
    owners = [each for each in (one, one.base, other, other.base) if each is not None]
    is_locked = all(isinstance(each, np.ndarray) and not each.flags.writeable for each in owners)
    return is_locked and one.__array_interface__ == other.__array_interface__
