"""Cumulative sums and products along an axis."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category
from explorer.graph.dtypes import INT32, INT64, DType
from explorer.graph.operation import axis_index
from explorer.ops.base.op import FunctionOp
from explorer.ops.base.precision import widened
from explorer.solver import Rules, Variable
from explorer.solver.facts import is_symbolic


class Cumulative(FunctionOp):
    """Combines each element with all before it along an axis."""

    category = Category.REDUCTION

    function: np.ufunc
    exclusive: bool = False
    """An element is left out of its own total."""
    reverse: bool = False

    def run(self, x: Array, axis: Array) -> Array:
        return self._accumulate(widened(x), axis).astype(x.dtype, copy=False)

    def _accumulate(self, x: Array, axis: Array) -> Array:
        along, step = axis_index(axis.item(), x.ndim), -1 if self.reverse else 1
        result = np.empty(x.shape, x.dtype)
        source, totals = (np.moveaxis(array, along, 0)[::step] for array in (x, result))
        if self.exclusive:
            totals[:1] = self.function.identity
            source, totals = source[:-1], totals[1:]
        self.function.accumulate(source, 0, x.dtype, totals)
        return result

    async def infer(self, s: Rules, x: Variable, axis: Variable) -> None:
        s.like(s.output, x)
        rank = await x.rank
        for along in await axis.ints:
            axis_index(along, rank)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        x, axis = values
        return self._accumulate(x, axis) if dtypes[0] in (INT32, INT64) and not is_symbolic(axis) else None


cumulative_sum = functools.partial(Cumulative, np.add, "The running sum along one axis.")
cumulative_product = functools.partial(Cumulative, np.multiply, "The running product along one axis.")
cumulative_log_sum_exp = functools.partial(
    Cumulative, np.logaddexp, "The logarithm of the running sum of exponentials along one axis."
)
