"""Compares versions of a sequence, without a Python call for each tensor that has not changed."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from explorer.evaluator import Machine
from explorer.graph import Array
from explorer.graph.dtypes import is_float


def changed_part(old: list[Any], new: list[Any]) -> tuple[slice, slice]:
    """The stretch of `old` that was replaced, and the stretch of `new` that replaced it.

    Tensors count as unchanged only if they are the same objects, as they are along one run.
    """
    shorter = min(len(old), len(new))
    head = _shared_length(old, new, shorter)
    tail = _shared_length(reversed(old), reversed(new), shorter - head)
    return slice(head, len(old) - tail), slice(head, len(new) - tail)


def added_items(old: Any, new: list[Any]) -> list[Any]:
    """The items of `new` that are not known to be in `old`, which may be any value."""
    if not isinstance(old, list):
        return new
    removed, added = changed_part(old, new)
    moved = set(map(id, old[removed]))
    return list(itertools.compress(new[added], map(operator.not_, map(moved.__contains__, map(id, new[added])))))


def _shared_length(one: Iterable[Any], other: Iterable[Any], most: int) -> int:
    return next(itertools.compress(range(most), map(operator.is_not, one, other)), most)


def float_tensors(values: Iterable[Any]) -> list[Array]:
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if isinstance(item, np.ndarray) and (is_float(item.dtype) or item.dtype.kind == "c")]


class NewTensors:
    """Reads the float tensors of values, leaving out those that a sequence already held when it was last read."""

    def __init__(self) -> None:
        self._sequences: dict[str, list[Any]] = {}

    def read(self, machine: Machine, name: str) -> list[Array]:
        data = machine.read(name)
        if not isinstance(data, list):
            return float_tensors([data])
        previous, self._sequences[name] = self._sequences.get(name), data
        return float_tensors(added_items(previous, data))
