"""Slicing: by starts and ends as in ONNX, by subscripts as in Python, or by starts and sizes."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Literal

from explorer.dims import Size, bounds, ceil_div, is_equal, is_less, maximum, minimum, select, tidy
from explorer.graph import Array, Category, OperandError
from explorer.graph.operation import axis_indices
from explorer.ops.array.views import View
from explorer.ops.base.checks import check_shape
from explorer.ops.op import ints
from explorer.solver import Rules, Variable, given

_BEYOND_ANY_SIZE = 2**31 - 1  # exporters write this, or 2**63 - 1, for "to the end"
_BEYOND_ANY_TENSOR = 2**62


class Slice(View):
    """Takes a range of each of some axes. Negative positions count from the end; all are clamped to the axis."""

    category = Category.INDEX
    moves = slice(1)

    def run(self, x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
        index: list[Any] = [slice(None)] * x.ndim + [...]
        along = range(starts.size) if axes is None else ints(axes)
        strides = [1] * starts.size if steps is None else ints(steps)
        _check_counts(starts.size, ends.size, len(along), len(strides))
        for axis, start, end, step in zip(axis_indices(along, x.ndim), ints(starts), ints(ends), strides, strict=True):
            # Python would take nothing from before the first element; here that start is clamped to it.
            index[axis] = slice(0 if step < 0 and start < -x.shape[axis] else start, end, step)
        return x[tuple(index)]

    async def infer(
        self,
        s: Rules,
        x: Variable,
        starts: Variable,
        ends: Variable,
        axes: Variable | None = None,
        steps: Variable | None = None,
    ) -> None:
        y = s.output
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        dims = await x.shape
        along = axis_indices(range(len(await starts.elements)) if axes is None else await axes.ints, len(dims))
        s.shaped(y, [None if axis in along else dim for axis, dim in enumerate(dims)])
        firsts, limits = await starts.elements, await ends.elements
        strides = [1] * len(along) if steps is None else await steps.elements
        _check_counts(len(firsts), len(limits), len(along), len(strides))
        length = slice_length if s.assumes_small_sizes else functools.partial(slice_length, beyond=_BEYOND_ANY_TENSOR)
        for axis, start, end, step in zip(along, firsts, limits, strides, strict=True):
            s.equals(y.dims[axis], given(length, dims[axis], start, end, step))


def _check_counts(*counts: int) -> None:
    if len(set(counts)) > 1:
        raise OperandError("it has {} starts, {} ends, {} axes and {} steps, but needs as many of each".format(*counts))


@functools.lru_cache(maxsize=1024)
def slice_length(size: Size, start: Size, end: Size, step: Any, beyond: int = _BEYOND_ANY_SIZE) -> Size | None:
    """The length of an ONNX-style slice, or None if the sign of the step is unknown.

    A position of `beyond` or more is taken to lie past the end.
    """
    if step == 0:
        raise OperandError("a step cannot be 0")
    low, high = bounds(step)
    # A clamp that only matters when the range is empty anyway is left out, which keeps the expression short.
    if low >= 0:
        span = _position(end, size, beyond, high=size) - _position(start, size, beyond, low=0)
    elif high <= 0:
        span, step = _position(start, size, beyond, low=0, high=size - 1) - _position(end, size, beyond, low=-1), -step
    else:
        return None
    return tidy(ceil_div(maximum(tidy(span), 0), step))


def _position(index: Size, size: Size, beyond: int, low: Size | None = None, high: Size | None = None) -> Size:
    def clamped(position: Size) -> Size:
        position = position if low is None else maximum(position, low)
        return position if high is None else minimum(position, high)

    if isinstance(index, int) and abs(index) >= beyond and not isinstance(size, int):
        return clamped(size if index > 0 else -1)
    return select(is_less(index, 0), clamped(minimum(index, -1) + size), clamped(maximum(index, 0)))


_Kind = Literal["whole", "new", "index", "range"]


class StridedSlice(View):
    """Indexes a tensor as Python would: with ranges, single positions, new axes and an ellipsis.

    Bit k of each mask applies to entry k of the starts, ends and steps.
    """

    identity = Slice
    category = Category.INDEX
    moves = slice(1)

    open_starts: int = 0
    open_ends: int = 0
    ellipsis: int = 0
    new_axes: int = 0
    positions: int = 0
    clamps_start: bool = dataclasses.field(kw_only=True)
    """A backward range that starts before the first element takes that element, as Slice does. Python takes nothing."""

    def __post_init__(self) -> None:
        if self.ellipsis & (self.ellipsis - 1):
            raise OperandError("it can have only one ellipsis")
        object.__setattr__(self, "_entries", functools.cache(self._entries))

    def _entries(self, rank: int, *counts: int) -> list[tuple[_Kind, int]]:
        """For each axis in turn, the kind of subscript and the position of the entry that gives it."""
        if len(set(counts)) > 1:
            raise OperandError("it has {} starts, {} ends and {} steps, but needs as many of each".format(*counts))
        written = [at for at in range(counts[0]) if not self.ellipsis >> at & 1]
        entries: list[tuple[_Kind, int]] = [
            ("new" if self.new_axes >> at & 1 else "index" if self.positions >> at & 1 else "range", at)
            for at in written
        ]
        spare = rank - sum(kind != "new" for kind, _ in entries)
        if spare < 0:
            raise OperandError(f"it indexes {rank - spare} axes of a tensor that has {rank}")
        place = self.ellipsis.bit_length() - 1 if len(written) < counts[0] else len(entries)
        entries[place:place] = [("whole", 0)] * spare
        return entries

    def index(self, shape: Sequence[int], starts: Array, ends: Array, steps: Array) -> tuple[Any, ...]:
        firsts, limits, strides, sizes = ints(starts), ints(ends), ints(steps), iter(shape)
        index: list[Any] = []
        for kind, at in self._entries(len(shape), len(firsts), len(limits), len(strides)):
            size = 1 if kind == "new" else next(sizes)
            if kind == "range":
                start = max(firsts[at], -size) if self.clamps_start else firsts[at]
                first = None if self.open_starts >> at & 1 else start
                index.append(slice(first, None if self.open_ends >> at & 1 else limits[at], strides[at]))
            elif kind != "index":
                index.append(None if kind == "new" else slice(None))
            elif strides[at] <= 0:
                raise OperandError(f"a single position cannot have the step {strides[at]}")
            elif -size <= firsts[at] < size:
                index.append(firsts[at])
            else:
                raise OperandError(f"position {firsts[at]} is outside an axis of size {size}")
        return (*index, ...)

    def run(self, x: Array, starts: Array, ends: Array, steps: Array) -> Array:
        return x[self.index(x.shape, starts, ends, steps)]

    async def infer(self, s: Rules, x: Variable, starts: Variable, ends: Variable, steps: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims, firsts, limits, strides = await x.shape, await starts.elements, await ends.elements, await steps.elements
        sizes = iter(dims)
        result: list[Any] = []
        for kind, at in self._entries(len(dims), len(firsts), len(limits), len(strides)):
            size = 1 if kind == "new" else next(sizes)
            if kind == "range":
                result.append(given(functools.partial(self._length, at), size, firsts[at], limits[at], strides[at]))
            elif kind != "index":
                result.append(size)
            else:
                s.require(firsts[at] < size, "the position must lie within the axis")
                s.require(-firsts[at] <= size, "the position must lie within the axis")
        s.shaped(s.output, result)

    def _length(self, at: int, size: Size, start: Size, end: Size, step: Size) -> Size | None:
        backwards = bounds(step)[0] < 0
        if self.open_ends >> at & 1:
            end = -size - 1 if backwards else size
        if self.open_starts >> at & 1:
            return slice_length(size, -1 if backwards else 0, end, step)
        length = slice_length(size, start, end, step)
        if length is None or self.clamps_start or not backwards:
            return length
        return length * is_less(-size - 1, start)


class Crop(View):
    """Takes a block with the given first corner and sizes. A size of -1 stands for the rest of the axis."""

    identity = Slice
    category = Category.INDEX
    moves = slice(1)

    def run(self, x: Array, starts: Array, sizes: Array) -> Array:
        check_shape("starts", starts, [x.ndim])
        check_shape("sizes", sizes, [x.ndim])
        index: list[Any] = []
        for axis, (length, start, size) in enumerate(zip(x.shape, ints(starts), ints(sizes), strict=True)):
            end = length if size == -1 else start + size
            if not 0 <= start <= end <= length:
                raise OperandError(f"it takes {start} to {end} of axis {axis}, which has size {length}")
            index.append(slice(start, end))
        return x[(*index, ...)]

    async def infer(self, s: Rules, x: Variable, starts: Variable, sizes: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.equals(s.output.rank, x.rank)
        counts, firsts = await sizes.elements, await starts.elements
        s.shaped(starts, [len(counts)], why="it needs a start for each size")
        dims = s.ranked(x, len(counts))
        for result, dim, start, count in zip(s.ranked(s.output, len(dims)), dims, firsts, counts, strict=False):
            length = given(size_or_rest, count, dim - start)
            s.equals(result, length)
            s.require(start + length <= dim, "the block must lie within the tensor")


def size_or_rest(size: Size, rest: Size) -> Size:
    """A size for which -1 stands for the rest of an axis."""
    return select(is_equal(size, -1), rest, size)
