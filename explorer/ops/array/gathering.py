"""Picking, writing and rotating whole slices along an axis."""

from __future__ import annotations

import contextlib

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.array.indexing import Gather, check_indices
from explorer.ops.base.checks import check_shape
from explorer.ops.base.op import Op, axis_index, ints
from explorer.solver import Rules, Variable

_BATCH = "its data and its indices must agree on the batch axes"


class BatchGather(Gather):
    """Picks slices along one axis by their indices; negative ones count from the end."""

    batch_axes: int = 0
    """So many leading axes are shared by the data and the indices. If negative, all but so many of the indices'."""
    fills: bool = False
    """An index outside the axis gives zeros."""

    def _axes(self, rank: int, index_rank: int) -> tuple[int, int]:
        axis, batch = axis_index(self.axis, rank), self.batch_axes + index_rank * (self.batch_axes < 0)
        if not 0 <= batch <= min(axis, index_rank):
            raise OperandError(f"{self.batch_axes} batch axes do not fit axis {axis} and indices of rank {index_rank}")
        return axis, batch

    def run(self, x: Array, indices: Array) -> Array:
        (axis, batch), indices = self._axes(x.ndim, indices.ndim), indices.astype(np.intp, copy=False)
        if not batch:
            with contextlib.suppress(OperandError):
                return super().run(x, indices)
        if x.shape[:batch] != indices.shape[:batch]:
            raise OperandError(f"{_BATCH}, but they have {list(x.shape[:batch])} and {list(indices.shape[:batch])}")
        size, before, after = x.shape[axis], x.shape[:axis], x.shape[axis + 1 :]
        if self.fills:
            x = np.concatenate([x, np.zeros((*before, 1, *after), x.dtype)], axis)
            indices = np.where((indices < -size) | (indices >= size), size, indices + size * (indices < 0))
        check_indices(indices, x.shape[axis], axis)
        check_allocation((*before, *indices.shape[batch:], *after), x.itemsize)
        result = np.empty((*before, *indices.shape[batch:], *after), x.dtype)
        for sample in np.ndindex(x.shape[:batch]):
            result[sample] = x[sample].take(indices[sample], axis - batch)
        return result

    async def infer(self, s: Rules, x: Variable, indices: Variable) -> None:
        if not self.batch_axes and not self.fills:
            return await super().infer(s, x, indices)
        s.equals(s.output.dtype, x.dtype)
        dims, picked = await x.shape, await indices.shape
        axis, batch = self._axes(len(dims), len(picked))
        for dim, count in zip(dims[:batch], picked, strict=False):
            s.equals(dim, count, why=_BATCH)
        return s.shaped(s.output, [*dims[:axis], *picked[batch:], *dims[axis + 1 :]])


class ScatterSlices(Op):
    """Replaces slices along one axis, chosen by their indices."""

    category = Category.INDEX
    moves = slice(0, 3, 2)
    lost_axis = "scattered"

    axis: int

    def run(self, x: Array, indices: Array, updates: Array) -> Array:
        axis = axis_index(self.axis, x.ndim)
        check_indices(indices, x.shape[axis], axis)
        check_shape("updates", updates, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))
        result = x.copy()
        result[(slice(None),) * axis + (indices, ...)] = updates
        return result

    async def infer(self, s: Rules, x: Variable, indices: Variable, updates: Variable) -> None:
        s.like(s.output, x)
        dims = await x.shape
        axis = axis_index(self.axis, len(dims))
        shape = [*dims[:axis], *await indices.shape, *dims[axis + 1 :]]
        s.shaped(updates, shape, why="each index needs one update of the size it picks")


class Roll(Op):
    """Shifts elements along axes; those that leave at one end come back at the other."""

    category = Category.INDEX
    moves = slice(1)

    def run(self, x: Array, shifts: Array, axes: Array) -> Array:
        if shifts.size not in (1, axes.size):
            raise OperandError(f"it has {shifts.size} shifts for {axes.size} axes")
        return np.roll(x, ints(shifts), [axis_index(axis, x.ndim) for axis in ints(axes)])

    async def infer(self, s: Rules, x: Variable, shifts: Variable, axes: Variable) -> None:
        s.like(s.output, x)


class ShuffleChannels(Op):
    """Cuts an axis into groups and interleaves them."""

    category = Category.SHAPE
    moves = slice(1)

    axis: int
    groups: int

    def __post_init__(self) -> None:
        if self.groups < 1:
            raise OperandError(f"it cannot have {self.groups} groups")

    def run(self, x: Array) -> Array:
        size = x.shape[axis_index(self.axis, x.ndim)]
        if size % self.groups:
            raise OperandError(f"{size} channels do not divide evenly among {self.groups} groups")
        return x.take(np.arange(size).reshape(self.groups, size // self.groups).T.ravel(), self.axis)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.like(s.output, x)
        dims = await x.shape
        size = dims[axis_index(self.axis, len(dims))]
        s.equals(size % self.groups, 0, why="the channels must divide evenly among the groups")
