"""Slicing as Python and TensorFlow write it, where the other slicing op follows ONNX."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from explorer.dims import Size, bounds, is_equal, is_less, select
from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.array.slicing import slice_length
from explorer.ops.base.checks import check_shape
from explorer.ops.base.op import Op, ints
from explorer.solver import Rules, Variable, given

_Kind = Literal["whole", "new", "index", "range"]


class Subscript(Op):
    """Indexes a tensor as Python would: with ranges, single positions, new axes and an ellipsis.

    Bit k of each mask speaks of entry k of the starts, ends and steps.
    """

    category = Category.INDEX
    moves = slice(1)

    open_starts: int = 0
    open_ends: int = 0
    ellipsis: int = 0
    new_axes: int = 0
    positions: int = 0

    def __post_init__(self) -> None:
        if self.ellipsis & (self.ellipsis - 1):
            raise OperandError("it can have only one ellipsis")
        object.__setattr__(self, "_entries", functools.cache(self._entries))

    def _entries(self, rank: int, *counts: int) -> list[tuple[_Kind, int]]:
        """What happens at each axis in turn, and which entry says so."""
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
                first = None if self.open_starts >> at & 1 else firsts[at]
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
        # Going backwards from before the first element takes nothing here, where ONNX would take that element.
        return length * is_less(-size - 1, start) if backwards and length is not None else length


class Unsubscript(Op):
    """Zeros of the given shape, with a tensor in the part that a subscript picks."""

    category = Category.INDEX
    moves = slice(4, 5)

    subscript: Subscript

    def run(self, shape: Array, starts: Array, ends: Array, steps: Array, part: Array) -> Array:
        check_allocation(ints(shape), part.itemsize)
        whole = np.zeros(ints(shape), part.dtype)
        target = whole[self.subscript.index(whole.shape, starts, ends, steps)]
        check_shape("last input", part, target.shape)
        target[...] = part
        return whole

    async def infer(self, s: Rules, shape: Variable, *others: Variable) -> None:
        s.equals(s.output.dtype, others[-1].dtype)
        s.shaped(s.output, await shape.elements)


class Crop(Op):
    """Takes a block with the given first corner and sizes. A size of -1 stands for the rest of the axis."""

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
            length = given(lambda size, rest: select(is_equal(size, -1), rest, size), count, dim - start)
            s.equals(result, length)
            s.require(start + length <= dim, "the block must lie within the tensor")
