"""One-hot encodings and identity matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.dims import Dim, Real, Size
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64, DType
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import share_dtype
from explorer.ops.base.op import Op
from explorer.solver import Rules, Variable, given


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
        dims = await indices.shape
        axis = axis_index(self.axis, len(dims) + 1)
        classes = given(_truncated, depth.scalar)
        s.shaped(
            s.output, [*dims[:axis], s.data_dependent("depth") if classes.peek() is None else classes, *dims[axis:]]
        )


def _truncated(number: Any) -> Size | None:
    return number if isinstance(number, Dim) else number.truncate() if isinstance(number, Real) else int(number)


class EyeLike(Op):
    """A matrix of its input's shape, with ones on one diagonal and zeros elsewhere."""

    category = Category.SHAPE

    dtype: DType | None
    """None for the input's dtype."""
    diagonal: int = 0

    def run(self, x: Array) -> Array:
        if x.ndim != 2:
            raise OperandError(f"it needs a matrix, but its input has rank {x.ndim}")
        return np.eye(x.shape[0], x.shape[1], self.diagonal, x.dtype if self.dtype is None else self.dtype)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype if self.dtype is None else self.dtype)
        s.shaped(s.output, s.ranked(x, 2))
