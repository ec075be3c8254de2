"""Gathering elements and slices by index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import AtMost, Equal, Size, bounds
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT32, INT64
from explorer.graph.elements import Expression, Index, Link, Noted, Read, Tensor, along, indexed
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index
from explorer.ops.array.creation import Range
from explorer.ops.math import arithmetic
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op
from explorer.solver import Rules, Variable, given

_BATCH = "its data and its indices must agree on the batch axes"
_DEPTH = 12
_WITHIN = "each index must lie within the axis"


def check_indices(indices: Array, size: int, axis: int) -> None:
    if indices.size and not (-size <= indices.min() and indices.max() < size):
        worst = indices.max() if indices.max() >= size else indices.min()
        raise OperandError(f"index {worst} is outside axis {axis}, which has size {size}")


def _require_within(s: Rules, indices: Array | None, dim: Any) -> None:
    if indices is not None and indices.size:
        s.require(given(AtMost, max(int(indices.max()) + 1, -int(indices.min())), dim), _WITHIN)


def _take(x: Array, indices: Array, axis: int) -> Array:
    if indices.size and not x.size:  # NumPy does not check the indices when there is nothing to copy
        check_indices(indices, x.shape[axis], axis)
    if not indices.size:
        return np.empty((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)
    if indices.size > 1:
        check_allocation((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.itemsize)
    try:
        return x.take(indices, axis)
    except IndexError:
        check_indices(indices, x.shape[axis], axis)
        raise


class _Gathering(Op):
    """The base of ops that pick elements of their first operand by the indices in their second."""

    def _sources(self, place: Sequence[Any], shape: Sequence[int], indices: Array) -> tuple[list[Any], list[Any]]:
        """For positions in the result, the positions in the data. Also, for each axis of the indices, the result's."""
        raise NotImplementedError

    def _positions(self, place: Sequence[Any], x: Tensor, indices: Tensor) -> tuple[list[Any], list[Any]]:
        positions, axes = self._sources(place, x.shape, indices.data.astype(np.intp, copy=False))
        return [at + size * (at < 0) for at, size in zip(positions, x.shape, strict=True)], axes

    def dependence(self, y: Tensor, x: Tensor, indices: Tensor) -> list[Link]:
        positions, axes = self._positions(np.indices(y.shape, sparse=True), x, indices)
        return [indexed(x, y, positions), along(indices, y, axes)]

    def formula(self, y: Tensor, index: Index, x: Tensor, indices: Tensor) -> Expression:
        positions, axes = self._positions(index, x, indices)
        picked, read = x.padded(positions).term((), ()), indices.along(index, axes)
        shape = np.shape(read.value)
        because = tuple(read.term(shape, at) for at in np.ndindex(shape))
        note = "This run's indices pick it." if isinstance(picked, Read) else "Its index lies outside the axis."
        return Noted(picked, note, because)


class Gather(_Gathering):
    """Picks slices along one axis by their indices; negative ones count from the end."""

    category = Category.INDEX
    moves = slice(1)
    lost_axis = "indexed"

    axis: int = 0
    batch_axes: int = 0
    """The number of leading axes that the data and the indices share. If negative, it counts from the indices' rank."""
    fills: bool = False
    """An index outside the axis gives zeros, rather than an error."""

    def _batch_rank(self, axis: int, index_rank: int) -> int:
        batch = self.batch_axes + index_rank if self.batch_axes < 0 else self.batch_axes
        if not 0 <= batch <= min(axis, index_rank):
            raise OperandError(f"{self.batch_axes} batch axes do not fit axis {axis} and indices of rank {index_rank}")
        return batch

    def _take_per_sample(self, x: Array, indices: Array, axis: int) -> Array:
        batch = self._batch_rank(axis, indices.ndim)
        if x.shape[:batch] != indices.shape[:batch]:
            raise OperandError(f"{_BATCH}, but they have {list(x.shape[:batch])} and {list(indices.shape[:batch])}")
        check_indices(indices, x.shape[axis], axis)
        shape = (*x.shape[:axis], *indices.shape[batch:], *x.shape[axis + 1 :])
        check_allocation(shape, x.itemsize)
        result = np.empty(shape, x.dtype)
        for sample in np.ndindex(x.shape[:batch]):
            result[sample] = x[sample].take(indices[sample], axis - batch)
        return result

    def run(self, x: Array, indices: Array) -> Array:
        take, axis = self._take_per_sample if self.batch_axes else _take, axis_index(self.axis, x.ndim)
        indices = indices.astype(np.intp, copy=False)
        try:
            return take(x, indices, axis)
        except OperandError:
            if not self.fills:
                raise
        size = x.shape[axis]
        padded = np.concatenate([x, np.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)], axis)
        return take(padded, np.where((indices < -size) | (indices >= size), size, indices + size * (indices < 0)), axis)

    async def infer(self, s: Rules, x: Variable, indices: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims, picked = await x.shape, await indices.shape
        axis = axis_index(self.axis, len(dims))
        batch = self._batch_rank(axis, len(picked))
        for dim, count in zip(dims[:batch], picked, strict=False):
            s.equals(dim, count, why=_BATCH)
        s.shaped(s.output, [*dims[:axis], *picked[batch:], *dims[axis + 1 :]])
        if self.fills:
            return
        if (chosen := indices.constant.peek()) is not None and chosen.size:
            _require_within(s, chosen, dims[axis])
        elif (largest := largest_element(indices)) is not None:
            fits = dims[axis] >= largest + 1
            # Empty indices have no largest element, so require the bound only if it holds in that case anyway.
            if all(s.is_certain(fits, supposing=Equal(count.peek(), 0)) for count in picked):
                s.require(fits, _WITHIN)

    def _sources(self, place: Sequence[Any], shape: Sequence[int], indices: Array) -> tuple[list[Any], list[Any]]:
        axis = axis_index(self.axis, len(shape))
        batch = self._batch_rank(axis, indices.ndim)
        end = axis + indices.ndim - batch
        axes = [*range(batch), *range(axis, end)]
        return [*place[:axis], indices[tuple(place[at] for at in axes)], *place[end:]], axes


def element_index(shape: Sequence[int], indices: Array, axis: int) -> tuple[Array, ...]:
    """A NumPy index that takes `indices` along one axis, and each element's own position along the others."""
    if indices.ndim != len(shape):
        raise OperandError(f"its indices have rank {indices.ndim}, but its data has rank {len(shape)}")
    check_indices(indices, shape[axis], axis)
    for other, (count, size) in enumerate(zip(indices.shape, shape, strict=True)):
        if other != axis and count > size:
            raise OperandError(f"on axis {other} its indices have size {count}, but its data has only {size}")
    places = np.indices(indices.shape, sparse=True)
    return (*places[:axis], indices, *places[axis + 1 :])


async def infer_element_index(s: Rules, x: Variable, indices: Variable, axis: int) -> None:
    s.equals(indices.rank, x.rank, why="its indices must have the rank of its data")
    dims, counts = await x.shape, await indices.shape
    axis = axis_index(axis, len(dims))
    _require_within(s, indices.constant.peek(), dims[axis])
    for other, (count, dim) in enumerate(zip(counts, dims, strict=False)):
        if other != axis:
            s.require(count <= dim, f"on axis {other} its indices cannot be larger than its data")


class GatherElements(_Gathering):
    """Picks one element for each index, which replaces that element's own position along one axis."""

    category = Category.INDEX
    moves = slice(1)
    lost_axis = "indexed"

    axis: int = 0

    def run(self, x: Array, indices: Array) -> Array:
        return x[element_index(x.shape, indices, axis_index(self.axis, x.ndim))]

    async def infer(self, s: Rules, x: Variable, indices: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.same_shape(s.output, indices)
        await infer_element_index(s, x, indices, self.axis)

    def _sources(self, place: Sequence[Any], shape: Sequence[int], indices: Array) -> tuple[list[Any], list[Any]]:
        axis = axis_index(self.axis, len(shape))
        return [*place[:axis], indices[tuple(place)], *place[axis + 1 :]], [*range(len(shape))]


def tuple_index(shape: Sequence[int], indices: Array, batch_axes: int = 0) -> tuple[Array, ...]:
    """A NumPy index, into the data with a new first axis, from the coordinates along the last axis of `indices`.

    The new axis lets a tuple of no coordinates stand for the whole of the data.
    """
    _check_depth(len(shape), indices.shape, batch_axes)
    if indices.shape[:batch_axes] != tuple(shape[:batch_axes]):
        raise OperandError(f"its data and its indices must agree on the first {batch_axes} axes")
    coordinates = [indices[..., at] for at in range(indices.shape[-1])]
    for axis, coordinate in enumerate(coordinates, batch_axes):
        check_indices(coordinate, shape[axis], axis)
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch_axes]
    return (np.broadcast_to(np.intp(0), indices.shape[:-1]), *batches, *coordinates)


def _check_depth(rank: int, index_shape: Sequence[int], batch_axes: int) -> None:
    if not 0 <= batch_axes < len(index_shape):
        raise OperandError(f"its indices have rank {len(index_shape)}, but need {batch_axes} batch axes and one more")
    if batch_axes + index_shape[-1] > rank:
        raise OperandError(
            f"each index has {index_shape[-1]} coordinates, but there are {rank - batch_axes} axes to index"
        )


async def tuple_indexed_shape(s: Rules, x: Variable, indices: Variable, batch_axes: int = 0) -> list[Any]:
    """The terms for the shape of what `tuple_index` picks."""
    dims, counts = await x.shape, await indices.shape
    depth = await given(lambda size: size if isinstance(size, int) else None, counts[-1]) if counts else 0
    _check_depth(len(dims), [depth] * len(counts), batch_axes)
    if (chosen := indices.constant.peek()) is not None:
        for at in range(depth):
            _require_within(s, chosen[..., at], dims[batch_axes + at])
    return [*counts[:-1], *dims[batch_axes + depth :]]


class GatherND(_Gathering):
    """Picks elements or slices by their coordinates, which lie along the last axis of the indices."""

    category = Category.INDEX
    moves = slice(1)
    lost_axis = "indexed"

    batch_axes: int = 0
    """The number of leading axes that the data and the indices share."""

    def run(self, x: Array, indices: Array) -> Array:
        index = tuple_index(x.shape, indices, self.batch_axes)
        check_allocation((*indices.shape[:-1], *x.shape[len(index) - 1 :]), x.itemsize)
        return x[None][index]

    async def infer(self, s: Rules, x: Variable, indices: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.shaped(s.output, await tuple_indexed_shape(s, x, indices, self.batch_axes))
        for dim, count in zip(x.dims[: self.batch_axes], indices.dims, strict=False):
            s.equals(dim, count, why=_BATCH)

    def _sources(self, place: Sequence[Any], shape: Sequence[int], indices: Array) -> tuple[list[Any], list[Any]]:
        end = indices.ndim - 1
        coordinates = [indices[(*place[:end], at)] for at in range(indices.shape[-1])]
        return [*place[: self.batch_axes], *coordinates, *place[end:]], [*range(end), None]


def largest_element(x: Variable, depth: int = _DEPTH) -> Size | None:
    """The maximum of a non-empty `x` as a size, or None. It sees through a Range that is too long to be tracked."""
    if x.dtype.peek() not in (INT32, INT64):
        return None
    if (only := x.scalar.peek()) is not None:
        return only
    node = x.maker
    if node is None or not x.name or depth == 0 or not all(node.inputs):
        return None
    op, operands = node.op, [x.scope.variable(name) for name in node.inputs]
    if op.keeps_order or isinstance(op, Cast):
        return largest_element(operands[0], depth - 1)
    if isinstance(op, Range):
        start, step, length = operands[0].scalar.peek(), operands[2].scalar.peek(), x.dims[0].peek()
        if start is None or step is None or length is None or bounds(step)[0] <= 0:
            return None
        return start + (length - 1) * step
    if op in (arithmetic.ADD, arithmetic.MULTIPLY) and _vary_independently(*operands):
        a, b = (largest_element(operand, depth - 1) for operand in operands)
        if a is None or b is None:
            return None
        factors = [operand.scalar.peek() for operand in operands]
        if op is arithmetic.ADD:
            return a + b
        return a * b if any(factor is not None and bounds(factor)[0] >= 0 for factor in factors) else None
    return None


def _vary_independently(a: Variable, b: Variable) -> bool:
    """Whether broadcasting pairs every element of one with every element of the other."""
    if a.rank.peek() is None or b.rank.peek() is None:
        return False
    return all(1 in (one.peek(), other.peek()) for one, other in zip(a.dims[::-1], b.dims[::-1], strict=False))
