"""Elementwise functions that NumPy lacks, such as the error function."""

from __future__ import annotations

import dataclasses
import math
import operator

import numpy as np

from explorer.graph import Array, Category
from explorer.graph.dtypes import BOOL, FLOAT32, is_integer
from explorer.graph.memory_limit import check_total
from explorer.ops.base.buffers import aligned_empty
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import widened
from explorer.ops.math import arithmetic
from explorer.ops.math.arithmetic import Division, check_divisor

# erf(x) = tanh(x * P(x²)). P is a minimax fit to atanh(erf(x)) / x, highest power first, which in float32 is within
# 1.6e-7 of erf everywhere. It grows without bound, so tanh saturates and the tails need no special case.
_P = [
    np.array(coefficient, FLOAT32)  # a ufunc is faster with a 0-d array than with a scalar
    for coefficient in (1.5116974e-7, -5.8371306e-6, 8.869969e-5, -6.2263943e-4, -1.8862927e-4, 0.102767855, 1.1283793)
]
_BLOCK = 1 << 15  # elements; all fifteen passes over a block stay in the cache


def erf(x: Array, out: Array | None = None) -> Array:
    """The error function of float32 or float64. `out` is a contiguous float32 buffer for the result, and may be `x`."""
    flat = x.ravel()
    if x.dtype != FLOAT32:
        return np.fromiter(map(math.erf, flat.tolist()), x.dtype, x.size).reshape(x.shape)
    result, size = np.empty_like(flat) if out is None else out.ravel(), min(x.size, _BLOCK)
    scratch = aligned_empty((2, size), FLOAT32)
    for start in range(0, x.size, _BLOCK):
        block = flat[start : start + _BLOCK]
        square, y = scratch[:, : len(block)]
        np.square(block, out=square)
        np.multiply(square, _P[0], out=y)
        for coefficient in _P[1:-1]:
            y += coefficient
            y *= square
        y += _P[-1]
        y *= block
        np.tanh(y, out=result[start : start + _BLOCK])
    return result.reshape(x.shape)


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
FLOOR_DIVIDE = Division(_floor_divide, "Divides one tensor by another, rounding down.", on_sizes=operator.floordiv)
IS_FINITE = Elementwise(np.isfinite, "Whether each element is neither NaN nor infinite.", Category.LOGIC, BOOL)
MULTIPLY_OR_ZERO = Elementwise(
    lambda a, b: _zero_unless(b != 0, a * b), "Multiplies, giving 0 wherever the second is 0."
)
RECIPROCAL_SQRT = Elementwise(lambda x: np.reciprocal(np.sqrt(x)), "One divided by each element's square root.")
ROUND = dataclasses.replace(arithmetic.ROUND, function=lambda x: x if is_integer(x.dtype) else np.rint(x))
SQUARE = Elementwise(np.square, "Each element times itself.", on_sizes=lambda x: x * x)
SQUARED_DIFFERENCE = Elementwise(_squared_difference, "The square of the difference of two tensors.")
TRUNCATED_QUOTIENT = Elementwise(lambda a, b: np.trunc(a / b), "Divides one tensor by another, rounding toward zero.")


def _join_strings(a: Array, b: Array) -> Array:
    """Checks the memory limit against the lengths of the strings, because an object array holds only pointers."""
    count = np.broadcast(a, b).size
    check_total(sum(sum(map(len, x.flat)) * count // max(x.size, 1) for x in (a, b)))
    return np.add(a, b)


JOIN_STRINGS = Elementwise(_join_strings, "Joins strings, element by element.")
