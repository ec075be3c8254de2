"""Reading a tensor in parts that keep their axis, and joining such parts."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from explorer.graph import Array, Gathered, OperandError, Sliced
from explorer.graph.operation import axis_index
from explorer.graph.slices import extent, read_from, slice_count


class Parts:
    """The slices of one tensor, by iteration."""

    def __init__(self, whole: Array, port: Sliced) -> None:
        self._whole, self._port = whole, port
        self._axis = axis_index(port.axis or 0, whole.ndim)
        self._length: int = whole.shape[self._axis]
        count = slice_count(port, self._length)
        assert isinstance(count, int)
        self._count = count
        if extent(port, self._length) < 0:  # type: ignore[operator]
            raise OperandError(f"on axis {self._axis}, of size {self._length}, its slices end before they start")

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, iteration: int) -> Array:
        if iteration >= self._count:
            raise OperandError(
                f"iteration {iteration} needs a slice of axis {self._axis}, which has only {self._count}"
            )
        start, stop = read_from(self._port, self._length, iteration)
        if start < 0 or stop > self._length:
            raise OperandError(
                f"iteration {iteration} reads {start}:{stop} of axis {self._axis}, of size {self._length}"
            )
        return self._whole[(slice(None),) * self._axis + (slice(start, stop),)]


def join(results: Sequence[Array], port: Gathered, name: str) -> tuple[Array, Sequence[int]]:
    """Concatenates the iterations' results. Also returns the offsets at which they meet."""
    parts = [np.atleast_1d(result) for result in results]
    axis, first = axis_index(port.axis or 0, parts[0].ndim), parts[0].shape
    for shape in dict.fromkeys(part.shape for part in parts):
        if len(shape) != len(first) or (shape[:axis], shape[axis + 1 :]) != (first[:axis], first[axis + 1 :]):
            raise OperandError(f"it joins '{name}' along axis {axis}, but another axis changes: {first} and {shape}")
        if port.size not in (None, shape[axis]):
            raise OperandError(f"its part size on axis {axis} is {port.size}, but '{name}' has the shape {shape}")
    whole, sizes = np.concatenate(parts, axis), [part.shape[axis] for part in parts]
    is_even = len(set(sizes)) == 1 and sizes[0] > 0
    return whole, range(0, sum(sizes) + 1, sizes[0]) if is_even else (0, *itertools.accumulate(sizes))
