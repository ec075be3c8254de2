"""Cuts a tensor into boxes, so that a pass over it takes little memory whatever its size, dtype and strides."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from explorer.graph import Array

Box: TypeAlias = tuple[slice, ...]

BOX_ELEMENTS = 2**18
"""The maximum number of elements in a box, so that temporary arrays stay in the processor's cache."""


def boxes(array: Array, block: Sequence[int] | None = None) -> Iterator[tuple[Box, Array]]:
    """Each box with a view of its elements. Along each axis, a box is a run of whole blocks or lies within one."""
    cuts: dict[int, list[slice]] = {}
    budget = BOX_ELEMENTS
    for axis in sorted(range(array.ndim), key=lambda axis: abs(array.strides[axis])):
        cuts[axis] = _cut(array.shape[axis], budget, block[axis] if block else 1)
        budget //= max(min(array.shape[axis], budget), 1)
    for box in itertools.product(*(cuts[axis] for axis in range(array.ndim))):
        yield box, array[box] if box else array


def _cut(size: int, budget: int, block: int) -> list[slice]:
    if 0 < size <= budget:
        return [slice(0, size)]
    run = max(budget - budget % block, block)
    return [
        slice(at, min(at + budget, start + run, size))
        for start in range(0, size, run)
        for at in range(start, min(start + run, size), budget)
    ]
