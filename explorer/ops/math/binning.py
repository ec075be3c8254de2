"""Searching sorted rows, and counting values in bins."""

from __future__ import annotations

from typing import Literal

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import DType
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape
from explorer.ops.base.op import Op
from explorer.ops.base.precision import widened
from explorer.solver import Rules, Variable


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
        s.equals(s.output.dtype, weights.dtype)
        s.shaped(s.output, [*(await x.shape)[:-1], size.scalar])
