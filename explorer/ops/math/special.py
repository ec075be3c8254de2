"""Elementwise functions that are made of several basic ones."""

from __future__ import annotations

import dataclasses
import math
import operator

import numpy as np

from explorer.graph import Array, Category
from explorer.graph.dtypes import BOOL, is_integer
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import widened
from explorer.ops.math import arithmetic
from explorer.ops.math.arithmetic import check_divisor
from explorer.ops.math.erf import erf


def _floor_divide(a: Array, b: Array) -> Array:
    if not is_integer(a.dtype):
        return np.floor(a / b)  # np.floor_divide would give 9 for 1 // 0.1, where runtimes give 10
    check_divisor(b)
    return a // b


def _erfc(x: Array) -> Array:
    wide = widened(x)
    y, tail = np.asarray(1 - erf(wide)), wide > 1  # in the tail, 1 - erf(x) loses precision
    y[tail] = list(map(math.erfc, wide[tail].tolist()))
    return y.astype(x.dtype, copy=False)


def _zero_unless(kept: Array, x: Array) -> Array:
    return np.where(kept, x, np.zeros((), x.dtype))


def _squared_difference(a: Array, b: Array) -> Array:
    gap = a - b
    return gap * np.conj(gap) if gap.dtype.kind == "c" else gap * gap


ATAN2 = Elementwise(np.arctan2, "The angle of the point whose y is the first operand and whose x is the second.")
DIVIDE_OR_ZERO = Elementwise(lambda a, b: _zero_unless(b != 0, a / b), "Divides, giving 0 where the divisor is 0.")
ERFC = Elementwise(_erfc, "1 - erf(x), accurate for large x.", Category.ACTIVATION)
FLOOR_DIVIDE = Elementwise(_floor_divide, "Divides one tensor by another, rounding down.", on_sizes=operator.floordiv)
IS_FINITE = Elementwise(np.isfinite, "Whether each element is neither NaN nor infinite.", Category.LOGIC, BOOL)
MULTIPLY_OR_ZERO = Elementwise(
    lambda a, b: _zero_unless(b != 0, a * b), "Multiplies, giving 0 wherever the second is 0."
)
RECIPROCAL_SQRT = Elementwise(lambda x: np.reciprocal(np.sqrt(x)), "One divided by each element's square root.")
ROUND = dataclasses.replace(arithmetic.ROUND, function=lambda x: x if is_integer(x.dtype) else np.rint(x))
SQUARE = Elementwise(np.square, "Each element times itself.", on_sizes=lambda x: x * x)
SQUARED_DIFFERENCE = Elementwise(_squared_difference, "The square of the difference of two tensors.")
TRUNCATED_QUOTIENT = Elementwise(lambda a, b: np.trunc(a / b), "Divides one tensor by another, rounding toward zero.")
