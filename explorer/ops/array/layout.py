"""Ops that rearrange, repeat, join or part elements along axes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation, check_total
from explorer.ops.base.op import Op, axis_index, axis_indices, ints
from explorer.solver import Rules, Variable


class _Layout(Op):
    category = Category.SHAPE
    moves = slice(1)


class Transpose(_Layout):
    """Reorders the axes; by default it reverses them."""

    perm: Sequence[int] | None = None

    def run(self, x: Array) -> Array:
        return x.transpose(self.perm)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.equals(s.output.rank, x.rank)
        dims = await x.shape if self.perm is None else s.ranked(x, len(self.perm))
        s.shaped(s.output, dims[::-1] if self.perm is None else [dims[at] for at in axis_indices(self.perm, len(dims))])


class Expand(_Layout):
    """Broadcasts a tensor against a shape."""

    keeps_order = True

    def run(self, x: Array, shape: Array) -> Array:
        sizes = np.broadcast_shapes(x.shape, ints(shape))
        check_allocation(sizes, x.itemsize)  # the view takes none, but what is computed from it will
        return np.broadcast_to(x, sizes)

    async def infer(self, s: Rules, x: Variable, shape: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims, target = await x.shape, await shape.elements
        for size in target:
            s.require(size >= 0, "a size cannot be negative")
        s.shaped(s.output, s.broadcast(dims, target))


class Tile(_Layout):
    """Repeats a tensor along each axis."""

    def run(self, x: Array, repeats: Array) -> Array:
        if repeats.size != x.ndim:
            raise OperandError(f"it has {repeats.size} repeat counts for {x.ndim} axes")
        counts = ints(repeats)
        check_allocation([size * count for size, count in zip(x.shape, counts, strict=True)], x.itemsize)
        return np.tile(x, counts)

    async def infer(self, s: Rules, x: Variable, repeats: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.equals(s.output.rank, x.rank)
        counts = await repeats.elements
        s.shaped(s.output, [dim * count for dim, count in zip(s.ranked(x, len(counts)), counts, strict=True)])


class Concat(_Layout):
    """Joins tensors along one axis."""

    moves = slice(None)

    axis: int

    def run(self, *parts: Array) -> Array:
        check_total(sum([part.nbytes for part in parts]))
        return np.concatenate(parts, self.axis)

    async def infer(self, s: Rules, *parts: Variable) -> None:
        y = s.output
        s.equals(*(part.dtype for part in parts), y.dtype)
        s.equals(*(part.rank for part in parts), y.rank)
        dims = await y.shape
        shapes = [await part.shape for part in parts]
        if any(len(shape) != len(dims) for shape in shapes):
            return
        joined = axis_index(self.axis, len(dims))
        for axis, dim in enumerate(dims):
            sizes = [shape[axis] for shape in shapes]
            if axis == joined:
                s.equals(dim, s.total(sizes))
            else:
                s.equals(*sizes, why=f"its operands may differ only on axis {joined}")
                s.equals(dim, *sizes)


class Split(_Layout):
    """Cuts a tensor into parts along one axis: of the given sizes, or as equal as they can be."""

    axis: int
    count: int
    uneven: bool = False
    """The last part may be smaller, where the size is no multiple of `count`."""

    def _equal_parts(self, size: Any) -> list[Any]:
        part = ceil_div(size, self.count) if self.uneven else size // self.count
        return [part] * (self.count - 1) + [size - part * (self.count - 1) if self.uneven else part]

    def run(self, x: Array, sizes: Array | None = None) -> tuple[Array, ...]:
        axis = axis_index(self.axis, x.ndim)
        parts = self._equal_parts(x.shape[axis]) if sizes is None or sizes.size == 0 else ints(sizes)
        if len(parts) != self.count or sum(parts) != x.shape[axis] or min(parts) < 0:
            raise OperandError(
                f"axis {axis}, of size {x.shape[axis]}, cannot be cut into {self.count} parts of sizes {parts}"
            )
        edges = itertools.pairwise([0, *itertools.accumulate(parts)])
        return tuple(x[(slice(None),) * axis + (slice(start, end),)] for start, end in edges)

    async def infer(self, s: Rules, x: Variable, sizes: Variable | None = None) -> None:
        s.equals(x.dtype, *(y.dtype for y in s.outputs))
        s.equals(x.rank, *(y.rank for y in s.outputs))
        dims = await x.shape
        axis = axis_index(self.axis, len(dims))
        for y in s.outputs:
            s.shaped(y, [*dims[:axis], None, *dims[axis + 1 :]])
        parts = (sizes and await sizes.elements) or self._equal_parts(dims[axis])
        if len(parts) != self.count:
            raise OperandError(f"it has {len(parts)} sizes for {self.count} outputs")
        s.equals(dims[axis], s.total(parts), why="the parts must add up to the whole")
        for y, part in zip(s.outputs, parts, strict=True):
            s.equals(y.dims[axis], part)
            s.follows(y.dims[axis], dims[axis])
