"""Changing a tensor's dtype."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import Dim, Real, bounds, is_equal
from explorer.dims.floats import real
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import (
    BOOL,
    FLOAT64,
    INT64,
    STRING,
    DType,
    is_float,
    is_integer,
    parse_dtype,
)
from explorer.ops.base.float_sizes import stored_as
from explorer.ops.base.op import Op
from explorer.ops.math.conversion import Rounding, bit_width, convert
from explorer.solver import Rules, Variable

_FNUZ = frozenset(map(parse_dtype, ("float8_e4m3fnuz", "float8_e5m2fnuz")))


class Cast(Op):
    """Converts each element to another dtype."""

    category = Category.CAST
    elementwise = True

    to: DType | None
    """None for the dtype of the second operand."""
    saturate: bool = True
    rounding: Rounding = "up"
    infinity_overflows: bool = False
    """In the "fnuz" 8-bit floats, infinity becomes NaN even where finite numbers saturate."""

    def run(self, x: Array, like: Any = None) -> Array:
        dtype = like.dtype if self.to is None else self.to
        if self.infinity_overflows and dtype in _FNUZ:
            x = convert(x, FLOAT64)
            x = np.where(np.isinf(x), np.nan, x)
        return convert(x, dtype, self.saturate, self.rounding)

    async def infer(self, s: Rules, x: Variable, like: Any = None) -> None:
        s.equals(s.output.dtype, like.dtype if self.to is None else self.to)
        s.same_shape(s.output, x)
        if self.to is None and like.dtype.peek() is not None and x.value.peek() is not None:
            # The value can be known although the second operand's is not.
            s.equals(s.output.value, s.apply(dataclasses.replace(self, to=like.dtype.peek()), x).value)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        source, target = dtypes[0], self.to
        if source is None or target is None or target == STRING:
            return None

        def cast(element: Any) -> Any:
            if isinstance(element, Dim | Real):
                return _cast_size(element, source, target)
            return self.run(np.array(element, source)).item()

        return np.frompyfunc(cast, 1, 1)(values[0].astype(object))


class BitCast(Op):
    """Reads the bits of each element as another dtype of the same width."""

    category = Category.CAST
    elementwise = True

    to: DType

    def _check(self, dtype: DType) -> None:
        if bit_width(dtype) != bit_width(self.to):
            raise OperandError(f"{dtype} has {bit_width(dtype)} bits, but {self.to} has {bit_width(self.to)}")

    def run(self, x: Array) -> Array:
        self._check(x.dtype)
        return x.view(self.to)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, self.to)
        s.same_shape(s.output, x)
        self._check(await x.dtype)


def _cast_size(element: Dim | Real, source: DType, target: DType) -> Any:
    """Casts one symbolic element. The solver checks afterwards that an integer result fits its dtype."""
    if source == target:
        return element
    if isinstance(element, Real):
        return stored_as(element, target) if is_float(target) else element.truncate() if is_integer(target) else None
    if target == BOOL:
        return 1 - is_equal(element, 0)
    if target == INT64:
        return element
    if bounds(element)[0] == -np.inf:  # an integer input, such as a seed, may be far larger than any size
        return None
    return stored_as(real(element), target) if is_float(target) else element if is_integer(target) else None
