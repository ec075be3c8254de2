"""Ops that create tensors: constants, ranges, one-hot encodings, and the shape or size of another tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import Dim, Real, Size, bounds, ceil_div, maximum, product
from explorer.graph import Array, Category, OperandError, Weight
from explorer.graph.dtypes import FLOAT64, INT64, DType, is_integer
from explorer.graph.elements import Expression, Index, Link, Noted, Tensor, along, copies, everywhere
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import check_rank, share_dtype
from explorer.ops.base.float_sizes import calculate
from explorer.ops.base.measures import Measure
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable, given


class Constant(Op):
    """A tensor stored in the file."""

    category = Category.CONSTANT

    weight: Weight

    def run(self) -> Array:
        return self.weight.array

    async def infer(self, s: Rules) -> None:
        s.stored(s.output, self.weight)


class Fill(Op):
    """A tensor of the given shape with one value everywhere."""

    category = Category.SHAPE

    def run(self, shape: Array, value: Array) -> Array:
        sizes = ints(shape)
        check_allocation(sizes, value.itemsize)
        return np.full(sizes, value.reshape(()), value.dtype)

    async def infer(self, s: Rules, shape: Variable, value: Variable) -> None:
        s.equals(s.output.dtype, value.dtype)
        s.shaped(s.output, await shape.elements)

    def dependence(self, y: Tensor, shape: Tensor, value: Tensor) -> list[Link]:
        return [everywhere(value, y)]

    def formula(self, y: Tensor, index: Index, shape: Tensor, value: Tensor) -> Expression:
        return value.flat(0)


class Range(Op):
    """The numbers from a start up to, but not including, a limit, in equal steps."""

    category = Category.SHAPE

    precision: DType | None = FLOAT64
    """The float type in which the length and the steps are computed; None for that of the operands.

    Integers are always exact. For floats, rounding can change the length: (0.6 - 0) / 0.2 is 3 in float32, and a
    little more if divided in float64.
    """

    def run(self, start: Array, limit: Array, delta: Array) -> Array:
        count: Any = self._length(start.dtype, start.item(), limit.item(), delta.item())
        check_allocation([count], start.itemsize)
        working = start.dtype if is_integer(start.dtype) else self.precision or start.dtype
        first, step = (number.reshape(()).astype(working) for number in (start, delta))
        return (first + np.arange(count).astype(working, copy=False) * step).astype(start.dtype, copy=False)

    async def infer(self, s: Rules, start: Variable, limit: Variable, delta: Variable) -> None:
        s.equals(start.dtype, limit.dtype, delta.dtype, s.output.dtype)
        (length,) = s.ranked(s.output, 1)
        count = given(self._length, start.dtype, start.scalar, limit.scalar, delta.scalar)
        s.equals(length, s.data_dependent("length") if count.peek() is None else count)

    def _length(self, dtype: DType, start: Any, limit: Any, delta: Any) -> Size | None:
        if delta == 0:
            raise OperandError("its step is 0")
        numbers = (start, limit, delta)
        if any(isinstance(number, Real) for number in numbers):
            precision = self.precision or dtype
            steps = calculate("/", calculate("-", limit, start, precision), delta, precision)
            return maximum(steps.ceil(), 0) if steps else None
        if not all(isinstance(number, int | Dim) for number in numbers):
            return _float_range_length(numbers, self.precision or dtype)
        low, high = bounds(delta)
        if low < 0 < high:
            return None
        return maximum(ceil_div(limit - start, delta) if low >= 0 else ceil_div(start - limit, -delta), 0)

    def dependence(self, y: Tensor, *operands: Tensor) -> list[Link]:
        return []  # all three decide the length

    def formula(self, y: Tensor, index: Index, start: Tensor, limit: Tensor, delta: Tensor) -> Expression:
        return start.flat(0) + index[0] * delta.flat(0)


def _float_range_length(numbers: Sequence[float], precision: DType) -> int:
    with np.errstate(all="ignore"):
        start, limit, delta = np.array(numbers, precision)
        steps = float((limit - start) / delta)
    if not steps < math.inf:
        raise OperandError(f"the number of steps of {delta} from {start} to {limit} is not finite in {precision}")
    return math.ceil(max(steps, 0))


class LinSpace(Op):
    """A given number of evenly spaced numbers, from a start up to and including a stop."""

    category = Category.SHAPE

    def run(self, start: Array, stop: Array, count: Array) -> Array:
        if start.ndim or stop.ndim or count.ndim:
            raise OperandError("its start, stop and count must be scalars")
        length = int(count)
        if length < 1:
            raise OperandError(f"its count must be at least 1, not {length}")
        if length == 1:
            return start.reshape(1)
        check_allocation([length], start.itemsize)
        step = (stop - start) / start.dtype.type(length - 1)
        return np.append(start + np.arange(length - 1).astype(start.dtype) * step, stop)

    async def infer(self, s: Rules, start: Variable, stop: Variable, count: Variable) -> None:
        for scalar in (start, stop, count):
            s.ranked(scalar, 0)
        (length,) = s.ranked(s.output, 1)
        s.equals(length, s.data_dependent("length") if count.scalar.peek() is None else count.scalar)
        s.require(length >= 1, "the count must be at least 1")


class ShapeOf(Measure):
    """The sizes of a tensor's axes, from `start` up to `end`."""

    category = Category.SHAPE
    lost_axis = "measured"

    start: int = 0
    end: int | None = None
    dtype: DType = INT64

    def run(self, x: Array) -> Array:
        return np.array(x.shape[self.start : self.end], self.dtype)

    async def infer(self, s: Rules, x: Variable) -> None:
        y = s.output
        s.equals(y.dtype, self.dtype)
        (length,) = s.ranked(y, 1)
        if (self.start, self.end) == (0, None):
            s.when(
                lambda: s.equals(x.rank, given(lambda size: size if isinstance(size, int) else None, length)), length
            )
        dims = (await x.shape)[self.start : self.end]
        s.equals(length, len(dims))
        s.lists(y, dims)


class SizeOf(Measure):
    """The number of elements in a tensor."""

    category = Category.SHAPE
    lost_axis = "measured"

    dtype: DType = INT64

    def run(self, x: Array) -> Array:
        return np.array(x.size, self.dtype)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.ranked(s.output, 0)
        s.lists(s.output, [product(await x.shape)])


class OneHot(Op):
    """Adds an axis of classes, with an "on" value at each index and an "off" value elsewhere.

    The values come last, "off" before "on", as one operand or as two.
    """

    category = Category.INDEX

    axis: int = -1
    wraps: bool = True
    """A negative index counts from the end; otherwise it sets no element, like any index out of range."""

    def run(self, indices: Array, depth: Array, *off_and_on: Array) -> Array:
        classes, values = int(depth.item()), np.concatenate(off_and_on, axis=None)
        if classes < 0 or values.size != 2:
            raise OperandError(f"it needs a depth of at least 0 and two values, but has {classes} and {values.size}")
        check_allocation((*indices.shape, classes), values.itemsize)
        places = indices.astype(INT64)
        if self.wraps:
            places = np.where(places < 0, places + classes, places)
        marks = np.moveaxis(places[..., None] == np.arange(classes), -1, axis_index(self.axis, indices.ndim + 1))
        return values.take(marks.view(np.uint8))

    async def infer(self, s: Rules, indices: Variable, depth: Variable, *off_and_on: Variable) -> None:
        share_dtype(s, s.output, *off_and_on)
        if len(off_and_on) == 1:
            s.shaped(off_and_on[0], [2], why="its values must be one for off and one for on")
        dims = await indices.shape
        axis = axis_index(self.axis, len(dims) + 1)
        classes = given(_truncated, depth.scalar)
        s.shaped(
            s.output, [*dims[:axis], s.data_dependent("depth") if classes.peek() is None else classes, *dims[axis:]]
        )

    def _index_axes(self, rank: int) -> list[int]:
        return [at for at in range(rank) if at != axis_index(self.axis, rank)]

    def dependence(self, y: Tensor, indices: Tensor, depth: Tensor, *off_and_on: Tensor) -> list[Link]:
        choice = self.run(indices.data, depth.data, np.arange(2))
        values = [copies(x, y, choice - at) for at, x in enumerate(off_and_on)]
        return [along(indices, y, self._index_axes(y.ndim)), *values]

    def formula(self, y: Tensor, index: Index, indices: Tensor, depth: Tensor, *off_and_on: Tensor) -> Expression:
        chosen = indices.along(index, self._index_axes(y.ndim))
        is_on = int(OneHot(0, self.wraps).run(chosen.value, depth.data, np.arange(2))[index[self.axis]])
        value = off_and_on[0].flat(is_on) if len(off_and_on) == 1 else off_and_on[is_on].flat(0)
        return Noted(value, f"The index {'picks' if is_on else 'does not pick'} class {index[self.axis]}.", (chosen,))


def _truncated(number: Any) -> Size | None:
    return number if isinstance(number, Dim) else number.truncate() if isinstance(number, Real) else int(number)


class EyeLike(Measure):
    """A matrix of its input's shape, with ones on one diagonal and zeros elsewhere."""

    category = Category.SHAPE

    dtype: DType | None
    """None for the input's dtype."""
    diagonal: int = 0

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 2, at_most=2)
        return np.eye(x.shape[0], x.shape[1], self.diagonal, x.dtype if self.dtype is None else self.dtype)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype if self.dtype is None else self.dtype)
        s.shaped(s.output, s.ranked(x, 2))


class Eye(Op):
    """Matrices of a given size, with ones on one diagonal and zeros elsewhere."""

    category = Category.SHAPE

    dtype: DType

    def run(self, rows: Array, columns: Array, diagonal: Array, batch: Array | None = None) -> Array:
        shape = (*(() if batch is None else ints(batch)), rows.item(), columns.item())
        check_allocation(shape, self.dtype.itemsize)
        return np.broadcast_to(np.eye(shape[-2], shape[-1], diagonal.item(), self.dtype), shape)

    async def infer(
        self, s: Rules, rows: Variable, columns: Variable, diagonal: Variable, batch: Variable | None = None
    ) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.shaped(s.output, [*(() if batch is None else await batch.elements), rows.scalar, columns.scalar])
