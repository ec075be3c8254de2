"""Symbolic arithmetic on floats that are computed from sizes. Each function gives None if there is no formula."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import ml_dtypes

from explorer.dims import Real, Size, floats, guaranteed_bounds
from explorer.graph.dtypes import FLOAT32, FLOAT64, DType

_MAX_WEIGHT = 48
_LARGEST = 2**floats.FLOAT64_BITS  # beyond it, float64 rounds integers that Python would keep exact


def stored_as(number: Real | None, dtype: DType) -> Real | None:
    """`number` rounded to a float type. Only float32 and float64 can show their rounding in an expression."""
    if number is None or number.weight > _MAX_WEIGHT:
        return None
    largest = max(map(abs, number.interval(guaranteed_bounds)))
    if not largest < _LARGEST:
        return None
    if dtype in (FLOAT32, FLOAT64):
        return floats.float32(number) if dtype == FLOAT32 else number
    if dtype.itemsize != 2 or not isinstance(number, floats.Exact):
        return None
    limits = ml_dtypes.finfo(dtype)
    is_normal = largest <= float(limits.max) and 1 / number.denominator >= float(limits.smallest_normal)
    return number if is_normal and number.fits(limits.nmant + 1) else None


def calculate(sign: str, left: Real | float | None, right: Real | float | None, dtype: DType) -> Real | None:
    """One of `+ - * /`, as a kernel of this float type computes it."""
    a, b = _finite(left), _finite(right)
    if a is None or b is None:
        return None
    low, high = b.interval()
    if sign == "/" and low <= 0 <= high:
        return None
    result = floats.calculate(sign, a, b)
    # NumPy would read `float32(x) * y` as float32 arithmetic, so the text would have two meanings.
    operands = (result.left, result.right) if isinstance(result, floats.Float64) else ()
    if dtype != FLOAT32 and any(isinstance(operand, floats.Float32) for operand in operands):
        return None
    return stored_as(result, dtype)


def arithmetic(sign: str) -> Callable[..., Real | None]:
    """The `on_floats` of an op that folds its operands with one of `+ - * /`."""
    return lambda dtype, *numbers: functools.reduce(lambda a, b: calculate(sign, a, b, dtype), numbers)


def on_reals(function: Callable[..., Any]) -> Callable[..., Any]:
    """The `on_floats` of an op that never rounds, from a function of `Real`s."""

    def on_floats(dtype: DType, *numbers: Real | float) -> Any:
        reals = list(map(_finite, numbers))
        return None if None in reals else function(*reals)

    return on_floats


def on_whole_floats(on_sizes: Callable[..., Size]) -> Callable[..., Real | None]:
    """The `on_floats` of an op that never rounds, from a function of sizes. It takes only whole numbers."""

    def on_whole(*numbers: Real) -> Real | None:
        is_whole = all(number.is_whole for number in numbers)
        return floats.real(on_sizes(*(number.floor() for number in numbers))) if is_whole else None

    return on_reals(on_whole)


def _finite(number: Real | float | None) -> Real | None:
    if number is None or isinstance(number, Real):
        return number
    return floats.real(float(number)) if math.isfinite(number) else None
