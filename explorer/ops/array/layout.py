"""Transposing, tiling, concatenating and splitting."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.dims import ceil_div, maximum
from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import Expression, Index, Link, Table, Tensor, along
from explorer.graph.memory_limit import check_allocation, check_total
from explorer.graph.operation import axis_index, axis_indices
from explorer.ops.array.slicing import size_or_rest
from explorer.ops.array.views import View
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable, given


class _Layout(Op):
    category = Category.SHAPE
    moves = slice(1)


class Transpose(_Layout):
    """Reorders the axes; by default it reverses them."""

    perm: Sequence[int] | Callable[[int], Sequence[int]] | None = None
    """The new order of the axes, or a function that gives it for the input's rank."""

    def run(self, x: Array) -> Array:
        return x.transpose(self.perm(x.ndim) if callable(self.perm) else self.perm)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.equals(s.output.rank, x.rank)
        perm = self.perm(await x.rank) if callable(self.perm) else self.perm
        dims = await x.shape if perm is None else s.ranked(x, len(perm))
        s.shaped(s.output, dims[::-1] if perm is None else [dims[at] for at in axis_indices(perm, len(dims))])

    def _result_axes(self, rank: int) -> list[int]:
        """For each axis of the input, the axis of the result that it becomes."""
        perm = self.perm(rank) if callable(self.perm) else self.perm
        return [*range(rank)][::-1] if perm is None else np.argsort(axis_indices(perm, rank)).tolist()

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, self._result_axes(x.ndim))]

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        return x.along(index, self._result_axes(x.ndim))


def with_rank(rank: int) -> Transpose:
    """A step for a fused op, which requires this rank of its input and passes the input on unchanged."""
    return Transpose(range(rank))


class Tile(_Layout):
    """Repeats a tensor along each axis."""

    any_rank: bool = False
    """As in OpenVINO, the shorter of the shape and the counts gains leading ones, and a negative count means 0."""

    def run(self, x: Array, repeats: Array) -> Array:
        counts = [max(count, 0) for count in ints(repeats)] if self.any_rank else ints(repeats)
        if len(counts) != x.ndim and not self.any_rank:
            raise OperandError(f"it has {len(counts)} repeat counts for {x.ndim} axes")
        check_allocation(_tiled(x.shape, counts), x.itemsize)
        return np.tile(x, counts)

    async def infer(self, s: Rules, x: Variable, repeats: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        if self.any_rank:
            dims, counts = await x.shape, [given(maximum, count, 0) for count in await repeats.elements]
        else:
            s.equals(s.output.rank, x.rank)
            counts = await repeats.elements
            dims = s.ranked(x, len(counts))
        s.shaped(s.output, _tiled(dims, counts))

    def dependence(self, y: Tensor, x: Tensor, repeats: Tensor) -> list[Link]:
        axes = enumerate(x.shape, y.ndim - x.ndim)
        return [along(x, y, [Table(axis, np.arange(y.shape[axis])[:, None] % size) for axis, size in axes])]

    def formula(self, y: Tensor, index: Index, x: Tensor, repeats: Tensor) -> Expression:
        return x[tuple(at % size for at, size in zip(index[y.ndim - x.ndim :], x.shape, strict=True))]


def _tiled(dims: Sequence[Any], counts: Sequence[Any]) -> list[Any]:
    return [dim * count for dim, count in itertools.zip_longest(dims[::-1], counts[::-1], fillvalue=1)][::-1]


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

    def _starts(self, parts: Sequence[Tensor]) -> list[int]:
        return [0, *itertools.accumulate(part.shape[self.axis] for part in parts[:-1])]

    def dependence(self, y: Tensor, *parts: Tensor) -> list[Link]:
        axis, positions = axis_index(self.axis, y.ndim), np.arange(y.shape[self.axis])[:, None]
        return [
            along(part, y, [Table(axis, positions - start) if at == axis else at for at in range(y.ndim)])
            for part, start in zip(parts, self._starts(parts), strict=True)
        ]

    def formula(self, y: Tensor, index: Index, *parts: Tensor) -> Expression:
        axis, starts = axis_index(self.axis, y.ndim), self._starts(parts)
        at = bisect.bisect_right(starts, index[axis]) - 1
        return parts[at][(*index[:axis], index[axis] - starts[at], *index[axis + 1 :])]


class Split(_Layout, View):
    """Cuts a tensor into parts along one axis: of the given sizes, or as equal as they can be."""

    axis: int
    count: int
    uneven: bool = False
    """The last part may be smaller, if the size is not a multiple of `count`."""
    allows_rest: bool = False
    """The sizes are required, and one of them may be -1, which stands for the rest of the axis."""

    def _equal_parts(self, size: Any) -> list[Any]:
        part = ceil_div(size, self.count) if self.uneven else size // self.count
        return [part] * (self.count - 1) + [size - part * (self.count - 1) if self.uneven else part]

    def run(self, x: Array, sizes: Array | None = None) -> tuple[Array, ...]:
        axis = axis_index(self.axis, x.ndim)
        parts = [] if sizes is None else ints(sizes)
        if not self.allows_rest:
            parts = parts or self._equal_parts(x.shape[axis])
        elif -1 in parts:
            parts[parts.index(-1)] = x.shape[axis] - sum(parts) - 1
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
            s.follows(y.dims[axis], dims[axis])
        parts = [] if sizes is None else await sizes.elements
        parts = await _with_rest(s, parts, dims[axis]) if self.allows_rest else parts or self._equal_parts(dims[axis])
        if len(parts) != self.count:
            raise OperandError(f"it has {len(parts)} sizes for {self.count} outputs")
        s.equals(dims[axis], s.total(parts), why="the parts must add up to the whole")
        for y, part in zip(s.outputs, parts, strict=True):
            s.equals(y.dims[axis], part)


async def _with_rest(s: Rules, parts: list[Any], whole: Any) -> list[Any]:
    """The terms for the sizes of a split, with the rest of the axis in place of a size that is, or may be, -1."""
    known, rest = [await part for part in parts], whole - s.total(parts) - 1
    if known.count(-1) > 1:
        raise OperandError(f"its sizes are {known}, but only one may be -1")
    if -1 in known:
        return [rest if size == -1 else part for size, part in zip(known, parts, strict=True)]
    return [part if s.is_certain(part >= 0) else given(size_or_rest, part, rest) for part in parts]
