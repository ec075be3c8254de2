"""From any value of a run, or whatever a user has at hand, to the one tensor that is shown of it."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from explorer.graph import Handle
from explorer.views.tensors.cuts import as_tensor


def as_value(data: Any) -> Any:
    """A list of numbers is a tensor; a list of arrays or of maps is a sequence."""
    if isinstance(data, list | tuple) and not any(np.isscalar(item) or isinstance(item, list | tuple) for item in data):
        return [as_value(item) for item in data]
    return data if isinstance(data, dict | Handle | enum.Enum | None) else as_tensor(data)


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
