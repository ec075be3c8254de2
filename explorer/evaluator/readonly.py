"""Values as users get them, so that nothing they do to one can reach a weight, a state or a recording."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.graph import Array
from explorer.graph.memory_limit import is_adopted
from explorer.graph.persistent_list import ListValue


def _each(data: Any, change: Callable[[Array], Array]) -> Any:
    if isinstance(data, np.ndarray):
        return change(data)
    if isinstance(data, ListValue):
        return [_each(item, change) for item in data]
    return {key: _each(item, change) for key, item in data.items()} if isinstance(data, dict) else data


def _locked(array: Array) -> Array:
    for each in (array, array.base):
        if isinstance(each, np.ndarray):
            each.flags.writeable = False
    return array


def read_only(data: Any) -> Any:
    """A view that refuses writes, and cannot be unlocked since what it views is locked too."""
    return _each(data, lambda array: _locked(array).view())


def private_copy(data: Any) -> Any:
    """A copy that refuses writes."""
    return _each(data, lambda array: _locked(array.copy()))


def independent(data: Any) -> Any:
    """A run's results as writable arrays that share memory with nothing else, nor with each other.

    Whatever the machine must keep is read-only, so a writable array is copied only if an earlier one has its buffer.
    """
    buffers: set[int] = set()

    def unshared(array: Array) -> Array:
        owner = array.base if isinstance(array.base, np.ndarray) else array
        if not (array.flags.writeable and (owner.flags.owndata or is_adopted(owner))) or id(owner) in buffers:
            return array.copy()
        buffers.add(id(owner))
        return array

    return _each(data, unshared)
