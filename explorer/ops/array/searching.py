"""Ops that find or count elements by their values."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from explorer.dims import minimum, product
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64, STRING, DType
from explorer.graph.elements import Expression, Index, Link, Noted, Tensor, along, apply
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import check_shape
from explorer.ops.base.precision import widened
from explorer.ops.op import Op
from explorer.solver import Rules, Term, Variable, given


class TopK(Op):
    """The k largest, or smallest, elements along one axis, in order, and their indices."""

    category = Category.INDEX

    axis: int = -1
    largest: bool = True
    index_dtype: DType = INT64

    def run(self, x: Array, k: Array) -> tuple[Array, Array]:
        axis, count = axis_index(self.axis, x.ndim), k.item()
        if not 0 <= count <= x.shape[axis]:
            raise OperandError(f"k is {count}, but axis {axis} has {x.shape[axis]} elements")
        keys = np.moveaxis(widened(x), axis, -1)
        if self.largest:
            keys = -keys if keys.dtype.kind == "f" else ~keys  # negating the smallest integer would overflow
        order = _smallest(keys, count)
        if self.largest and keys.dtype.kind == "f" and np.isnan(keys.max(initial=0)):  # NaN counts as the largest
            order = np.lexsort((keys, ~np.isnan(keys)))[..., :count]
        indices = np.moveaxis(order, -1, axis)
        return np.take_along_axis(x, indices, axis), indices.astype(self.index_dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, k: Variable) -> None:
        values, indices = s.outputs_up_to(2)
        s.equals(values.dtype, x.dtype)
        s.equals(indices.dtype, self.index_dtype)
        s.equals(x.rank, values.rank, indices.rank)
        dims = await x.shape
        axis = axis_index(self.axis, len(dims))
        count = k.scalar if k.scalar.peek() is not None else s.data_dependent("k", at_most=dims[axis])
        s.require(dims[axis] >= count, "k cannot be more than the axis holds")
        for y in (values, indices):
            s.shaped(y, [*dims[:axis], count, *dims[axis + 1 :]])
            s.follows(y.dims[axis], dims[axis])

    def _kept(self, rank: int) -> list[int | None]:
        return [None if at == axis_index(self.axis, rank) else at for at in range(rank)]

    def dependence(self, y: Tensor, x: Tensor, k: Tensor) -> list[Link]:
        return [along(x, y, self._kept(x.ndim))]

    def formula(self, y: Tensor, index: Index, x: Tensor, k: Tensor) -> Expression:
        row, place = x.along(index, self._kept(x.ndim)), index[self.axis]
        position = int(TopK(0, self.largest).run(row.value, k.data)[1][place])
        picked = row.term(row.value.shape, (position,))
        note = f"It is number {place + 1} of {row.value.size:,}, from the {'largest' if self.largest else 'smallest'}."
        return Noted(apply("position of {}", lambda _: position, picked) if y.output else picked, note)


def _smallest(keys: Array, count: int) -> Array:
    """The indices of the smallest keys along the last axis, in order; of equal keys, the earlier comes first."""
    if keys.size and 0 < count < keys.shape[-1] // 4:
        chosen = ~(keys > np.partition(keys, count - 1)[..., count - 1 : count])
        if (chosen.sum(-1) == count).all():  # no tie at the cut, so only these need sorting
            indices = chosen.nonzero()[-1].reshape(*keys.shape[:-1], count)
            return np.take_along_axis(indices, np.take_along_axis(keys, indices, -1).argsort(stable=True), -1)
    return keys.argsort(stable=True)[..., :count]


class NonZero(Op):
    """The coordinates of the elements that are not zero, with one row for each axis."""

    category = Category.INDEX
    lost_axis = "searched"

    index_dtype: DType = INT64
    scalar_as_vector: bool = False
    """A scalar counts as a vector of one element, so the result has one row rather than none."""

    def run(self, x: Array) -> Array:
        x = np.atleast_1d(x) if self.scalar_as_vector else x
        return np.argwhere(x != "" if x.dtype == STRING else x).T.astype(self.index_dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, self.index_dtype)
        total = None if x.rank.peek() is None else product(x.dims)
        s.shaped(s.output, [given(max, x.rank, int(self.scalar_as_vector)), s.data_dependent(at_most=total)])


async def _searched_shape(s: Rules, x: Variable, axis: int | None) -> tuple[list[Any], int]:
    """The dims and the axis of a search; with no axis, those of the flattened tensor."""
    if axis is None:
        return [None if x.rank.peek() is None else product(x.dims)], 0
    s.equals(s.output.rank, x.rank)
    dims = await x.shape
    return dims, axis_index(axis, len(dims))


def _follows(s: Rules, axis: int, size: Any) -> None:
    if isinstance(size, Term):  # a flattened scalar, or a tensor of unknown rank, has no axis to follow
        s.follows(s.output.dims[axis], size)


class Compress(Op):
    """Keeps the slices along one axis, or the elements, for which the condition is true."""

    category = Category.INDEX
    moves = slice(1)

    axis: int | None

    def run(self, x: Array, condition: Array) -> Array:
        x, axis = (x.ravel(), 0) if self.axis is None else (x, axis_index(self.axis, x.ndim))
        return x.take(np.flatnonzero(condition.ravel()[: x.shape[axis]]), axis)

    async def infer(self, s: Rules, x: Variable, condition: Variable) -> None:
        dims, axis = await _searched_shape(s, x, self.axis)
        s.shaped(s.output, [*dims[:axis], s.data_dependent(at_most=dims[axis]), *dims[axis + 1 :]])
        _follows(s, axis, dims[axis])


class Unique(Op):
    """The distinct elements or slices, their first indices, the inverse indices, and how often each occurs."""

    category = Category.INDEX

    axis: int | None
    ascending: bool = True
    """Whether the results are sorted. Otherwise they come in the order in which they first appear."""
    index_dtype: DType = INT64
    count_dtype: DType = INT64

    def run(self, x: Array) -> tuple[Array, ...]:
        x, axis = (x.ravel(), 0) if self.axis is None else (x, axis_index(self.axis, x.ndim))
        keys = widened(x)
        if x.ndim > 1:  # NumPy cannot compare slices of strings, so replace each element by its sort position
            keys = np.unique(keys, return_inverse=True)[1].reshape(x.shape)
        _, firsts, inverse, counts = np.unique(keys, True, True, True, axis if x.ndim > 1 else None)
        if not self.ascending:
            order = firsts.argsort()
            firsts, inverse, counts = firsts[order], order.argsort()[inverse], counts[order]
        indices = (part.ravel().astype(self.index_dtype, copy=False) for part in (firsts, inverse))
        return x.take(firsts, axis), *indices, counts.astype(self.count_dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        y, firsts, inverse, counts = s.outputs_up_to(4)
        s.equals(y.dtype, x.dtype)
        for vector in (firsts, inverse, counts):
            s.equals(vector.dtype, self.count_dtype if vector is counts else self.index_dtype)
            s.ranked(vector, 1)
        dims, axis = await _searched_shape(s, x, self.axis)
        size = dims[axis]
        count = s.data_dependent(at_least=0 if size is None else given(minimum, size, 1), at_most=size)
        s.shaped(y, [*dims[:axis], count, *dims[axis + 1 :]])
        _follows(s, axis, size)
        for vector, length in ((firsts, count), (inverse, size), (counts, count)):
            s.shaped(vector, [length])


class SearchSorted(Op):
    """For each value, the index at which inserting it keeps its sorted row in order."""

    category = Category.INDEX
    lost_axis = "searched"

    side: Literal["left", "right"]
    dtype: DType

    def run(self, rows: Array, values: Array) -> Array:
        if (rows.ndim, values.ndim) != (2, 2) or len(rows) != len(values):
            raise OperandError("it needs two matrices with the same number of rows")
        places = [row.searchsorted(own, self.side) for row, own in zip(widened(rows), widened(values), strict=True)]
        return np.array(places, self.dtype).reshape(values.shape)

    async def infer(self, s: Rules, rows: Variable, values: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.equals(s.ranked(rows, 2)[0], s.ranked(values, 2)[0], why="they must have the same number of rows")
        s.same_shape(s.output, values)


class Bincount(Op):
    """How often each number below a limit occurs in each row, or the sum of its weights if there are any."""

    category = Category.REDUCTION

    binary: bool = False
    """The result is 1 for a number that occurs at all, rather than its count."""

    def run(self, x: Array, size: Array, weights: Array) -> Array:
        if x.ndim > 2 or size < 0 or (x < 0).any():
            raise OperandError("it needs at most two axes, and neither its numbers nor its size can be negative")
        if weights.size:
            check_shape("weights", weights, x.shape)
        rows = np.atleast_2d(x)
        check_allocation((len(rows), size.item()), weights.itemsize)
        counts, kept = np.zeros((len(rows), size.item()), weights.dtype), rows < size
        np.add.at(counts, (kept.nonzero()[0], rows[kept]), np.atleast_2d(weights)[kept] if weights.size else 1)
        if self.binary:
            counts[kept.nonzero()[0], rows[kept]] = 1
        return counts if x.ndim == 2 else counts[0]

    async def infer(self, s: Rules, x: Variable, size: Variable, weights: Variable) -> None:
        s.shaped(s.output, [*(await x.shape)[:-1], size.scalar])
