"""Changing a tensor's dtype."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import Dim, Ratio, bounds, is_equal
from explorer.graph import Array, Category
from explorer.graph.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType, integer_range, is_integer
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def convert(x: Array, dtype: DType) -> Array:
    return x.astype(dtype, copy=False)


class Cast(Op):
    """Converts each element to another dtype."""

    category = Category.CAST
    elementwise = True

    to: DType | None
    """None for the dtype of the second operand."""

    def run(self, x: Array, like: Any = None) -> Array:
        return convert(x, like.dtype if self.to is None else self.to)

    async def infer(self, s: Rules, x: Variable, like: Any = None) -> None:
        s.equals(s.output.dtype, like.dtype if self.to is None else self.to)
        s.same_shape(s.output, x)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        source, target = dtypes[0], dtypes[1] if self.to is None else self.to
        if source is None or target is None:
            return None
        return np.frompyfunc(lambda element: _cast_element(element, source, target), 1, 1)(values[0].astype(object))


def _cast_element(element: Any, source: DType, target: DType) -> Any:
    if source == target:
        return element
    if not isinstance(element, Dim | Ratio):
        return convert(np.array(element, source), target).item()
    if isinstance(element, Ratio):
        if target in (FLOAT32, FLOAT64):
            return element
        return element.truncate() if target in (INT32, INT64) else None
    if target == BOOL:
        return 1 - is_equal(element, 0)
    low, high = bounds(element)
    # A size is taken to fit in int32 and float32. An integer input, which has no lower bound, is not.
    is_size = low > -np.inf
    if target in (FLOAT32, FLOAT64):
        return Ratio(element) if is_size else None
    if target == INT64 or (target == INT32 and is_size):
        return element
    fits = is_integer(target) and integer_range(target)[0] <= low and high <= integer_range(target)[1]
    return element if fits else None
