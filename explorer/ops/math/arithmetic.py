"""Arithmetic, element by element."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dims import Size, clamp, maximum, minimum, product, truncating_div
from explorer.dims.floats import real
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT64, DType, finite_range, is_integer
from explorer.graph.elements import Apply, Expression, Fold, Index, Stack, Tensor
from explorer.ops.base.elementwise import Elementwise, folding
from explorer.ops.base.float_sizes import arithmetic, calculate, on_reals, on_whole_floats
from explorer.ops.base.precision import in_float32
from explorer.solver import Rules


def check_divisor(divisor: Array) -> None:
    if not divisor.all():
        raise OperandError("it divides an integer by zero")


class Division(Elementwise):
    """A quotient or a remainder. For integers, a divisor that is known to hold 0 is a conflict."""

    async def infer(self, s: Rules, *operands: Any) -> None:
        divisor = operands[1]

        def check() -> None:
            if is_integer(divisor.dtype.peek()) and (constant := divisor.constant.peek()) is not None:
                check_divisor(constant)

        s.when(lambda: s.guarded(check), divisor.dtype, divisor.value)
        await super().infer(s, *operands)


class _Extreme(Elementwise):
    def formula(self, y: Tensor, index: Index, *operands: Tensor) -> Expression:
        terms = Stack(tuple(operand.broadcast_at(index) for operand in operands))
        return Fold("max" if self.written == "max" else "min", terms)


class _Clip(Elementwise):
    def formula(self, y: Tensor, index: Index, x: Tensor, *limits: Tensor | None) -> Expression | None:
        formula = super().formula(y, index, x, *limits)
        if not isinstance(formula, Apply):
            return formula
        named = [f"{name}={{}}" for name, limit in zip(("min", "max"), limits, strict=False) if limit]
        return dataclasses.replace(formula, notation=f"clip({', '.join(['{}', *named])})")


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f" or not is_integer(a.dtype):
        return np.divide(a, b)
    check_divisor(b)
    return (a - np.fmod(a, b)) // b


def _remainder(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    def remainder(a: Array, b: Array) -> Array:
        if b.dtype.kind in "iu":
            check_divisor(b)
        return function(a, b)

    return remainder


def _truncated_remainder(a: Size, b: Size) -> Size | None:
    quotient = truncating_div(a, b)
    return None if quotient is None else a - b * quotient


@in_float32
def _cube(x: Array) -> Array:
    return x * x * x


def _power(base: Array, exponent: Array) -> Array:
    if exponent.size == 1 and exponent.ndim <= base.ndim and (power := exponent.item()) in (2, 3):
        return np.square(base) if power == 2 else _cube(base)  # many times faster than pow
    if is_integer(base.dtype) and (not is_integer(exponent.dtype) or (exponent < 0).any()):
        return np.power(base.astype(FLOAT64), exponent.astype(FLOAT64)).astype(base.dtype)
    if is_integer(base.dtype) or base.dtype == exponent.dtype:
        return np.power(base, exponent.astype(base.dtype, copy=False))
    return np.power(base.astype(FLOAT64), exponent.astype(FLOAT64)).astype(base.dtype)


def _power_of_size(base: Size, exponent: Any) -> Size | None:
    return product([base] * exponent) if isinstance(exponent, int) and 0 <= exponent <= 4 else None


def _sum_into(*operands: Array, out: Array) -> Array:
    return np.add(*operands, out=out) if len(operands) == 2 else folding(np.add)(*operands)


def _mean(*operands: Array) -> Array:
    total = folding(np.add)(*operands)
    return total / np.asarray(len(operands), total.dtype)


def _clip(x: Array, low: Array | None = None, high: Array | None = None, out: Array | None = None) -> Array:
    """An omitted limit is the dtype's extreme finite value, and a limit that is NaN is ignored."""
    lowest, highest = finite_range(x.dtype)
    low, high = _limit(low, lowest, -np.inf, x.dtype), _limit(high, highest, np.inf, x.dtype)
    return x.clip(low, high, out).astype(x.dtype, copy=False)


def _limit(given: Array | None, default: float, unlimited: float, dtype: DType) -> Array:
    if given is None:
        return np.array(default, dtype)
    if given.size != 1:
        raise OperandError(f"each of its limits must be a single number, but one has the shape {list(given.shape)}")
    return np.array(unlimited, dtype) if math.isnan(given.item()) else given.astype(dtype, copy=False)


def _clip_size(x: Size, low: Size, high: Size | None = None) -> Size:
    return maximum(x, low) if high is None else clamp(x, low, high)


ADD = Elementwise(np.add, "Adds two tensors.", on_sizes=operator.add, on_floats=arithmetic("+"), written=" + ")
SUBTRACT = Elementwise(
    np.subtract, "Subtracts one tensor from another.", on_sizes=operator.sub, on_floats=arithmetic("-"), written=" - "
)
MULTIPLY = Elementwise(
    np.multiply, "Multiplies two tensors.", on_sizes=operator.mul, on_floats=arithmetic("*"), written="·"
)
DIVIDE = Division(
    _divide,
    "Divides one tensor by another; integers round toward zero.",
    on_sizes=truncating_div,
    on_floats=arithmetic("/"),
    in_place=np.divide,
    written=" / ",
)
MODULO = Division(
    _remainder(np.mod), "The remainder of a division, with the divisor's sign.", on_sizes=operator.mod, written="mod"
)
TRUNCATED_MODULO = Division(
    _remainder(np.fmod),
    "The remainder of a division, with the dividend's sign.",
    on_sizes=_truncated_remainder,
    written="fmod",
)
POWER = Elementwise(
    _power, "Raises one tensor to the power of another.", typed=(0, 1), on_sizes=_power_of_size, written="^"
)
MINIMUM = _Extreme(
    folding(np.minimum),
    "The smallest of several tensors, element by element.",
    on_sizes=minimum,
    on_floats=on_whole_floats(minimum),
    written="min",
)
MAXIMUM = _Extreme(
    folding(np.maximum),
    "The largest of several tensors, element by element.",
    on_sizes=maximum,
    on_floats=on_whole_floats(maximum),
    written="max",
)
SUM = Elementwise(
    folding(np.add), "Adds several tensors.", on_sizes=folding(operator.add), in_place=_sum_into, written=" + "
)
MEAN = Elementwise(_mean, "The mean of several tensors, element by element.", written="mean")
CLIP = _Clip(
    _clip, "Limits each element to a range.", typed=(0, 1), on_sizes=_clip_size, in_place=_clip, written="clip"
)

NEGATE = Elementwise(
    np.negative,
    "Changes each element's sign.",
    on_sizes=operator.neg,
    on_floats=lambda dtype, x: calculate("*", x, -1, dtype),
    written="-{}",
)
ABSOLUTE = Elementwise(np.abs, "The absolute value of each element.", on_sizes=lambda x: maximum(x, -x), written="abs")
SIGN = Elementwise(
    np.sign, "-1, 0 or 1, as each element is negative, zero or positive.", on_sizes=lambda x: clamp(x, -1, 1)
)
FLOOR = Elementwise(np.floor, "Rounds down.", on_floats=on_reals(lambda x: real(x.floor())))
CEIL = Elementwise(np.ceil, "Rounds up.", on_floats=on_reals(lambda x: real(x.ceil())))
ROUND = Elementwise(
    np.rint,
    "Rounds to the nearest whole number, and halves to the even one.",
    on_floats=on_whole_floats(lambda x: x),
    written="round",
)
RECIPROCAL = Elementwise(np.reciprocal, "One divided by each element.", written="1 / {}")
SQRT = Elementwise(np.sqrt, "The square root of each element.")
EXP = Elementwise(np.exp, "e to the power of each element.")
EXPM1 = Elementwise(np.expm1, "exp(x) - 1, accurate near zero.")
LOG = Elementwise(np.log, "The natural logarithm of each element.")
LOG1P = Elementwise(np.log1p, "log(1 + x), accurate near zero.")
TRIGONOMETRIC = {
    "Sin": Elementwise(np.sin, "The sine of each element."),
    "Cos": Elementwise(np.cos, "The cosine of each element."),
    "Tan": Elementwise(np.tan, "The tangent of each element."),
    "Asin": Elementwise(np.arcsin, "The inverse sine of each element."),
    "Acos": Elementwise(np.arccos, "The inverse cosine of each element."),
    "Atan": Elementwise(np.arctan, "The inverse tangent of each element."),
    "Sinh": Elementwise(np.sinh, "The hyperbolic sine of each element."),
    "Cosh": Elementwise(np.cosh, "The hyperbolic cosine of each element."),
    "Asinh": Elementwise(np.arcsinh, "The inverse hyperbolic sine of each element."),
    "Acosh": Elementwise(np.arccosh, "The inverse hyperbolic cosine of each element."),
    "Atanh": Elementwise(np.arctanh, "The inverse hyperbolic tangent of each element."),
}
"""By the names that all formats use. Tanh is among the activations."""
