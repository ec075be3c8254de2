"""Changing a tensor's dtype, also to and from strings and the low-precision types that NumPy lacks."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import ml_dtypes
import numpy as np

from explorer.dims import Dim, Real, bounds, is_equal
from explorer.dims.floats import real
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    STRING,
    DType,
    dtype_name,
    integer_range,
    is_float,
    is_integer,
    parse_dtype,
)
from explorer.graph.elements import Apply, Expression, Index, Link, Tensor, broadcast, unread
from explorer.ops.base.float_sizes import stored_as
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

Rounding = Literal["up", "down", "nearest"]

_NATIVE_NUMBERS = frozenset(map(np.dtype, "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]))
_POWER_OF_TWO = np.dtype(ml_dtypes.float8_e8m0fnu)
_SPECIAL_TEXTS = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}


def convert(x: Array, dtype: DType, saturate: bool = True, rounding: Rounding = "up") -> Array:
    """Casts `x`. `saturate` clips values to the range of an 8-bit float; `rounding` applies only to float8_e8m0fnu."""
    if x.dtype == dtype or (x.dtype in _NATIVE_NUMBERS and dtype in _NATIVE_NUMBERS):
        return x.astype(dtype, copy=False)
    if x.dtype == STRING:
        x = _parse(x, whole=not is_float(dtype))
    elif x.dtype not in _NATIVE_NUMBERS:  # the low-precision types convert only to and from NumPy's own
        x = x.astype(INT64 if is_integer(x.dtype) else FLOAT32)
    if dtype == STRING:
        return np.array([_format(number) for number in x.ravel().tolist()], STRING).reshape(x.shape)
    if dtype == _POWER_OF_TWO:
        return _to_power_of_two(x.astype(FLOAT64), saturate, rounding)
    if saturate and dtype.name.startswith("float8"):
        limit = float(ml_dtypes.finfo(dtype).max)
        x = np.clip(x.astype(FLOAT64 if x.itemsize > 4 else FLOAT32), -limit, limit)
    return np.asarray(x).astype(dtype)


def _parse(texts: Array, whole: bool) -> Array:
    def number(text: str) -> Any:
        try:
            if not whole:
                return float(text)
            # Digits go straight to an integer, because a float would lose the last digits.
            return (int(text) if text.strip().lstrip("+-").isdigit() else int(float(text))) % 2**64
        except (ValueError, OverflowError):
            raise OperandError(f"the string {text!r} is not {'an integer' if whole else 'a number'}") from None

    numbers = np.array([number(text) for text in texts.flat], np.uint64 if whole else FLOAT64).reshape(texts.shape)
    return numbers.view(INT64) if whole else numbers


def _format(number: Any) -> str:
    text = f"{number:.8g}" if isinstance(number, float) else str(int(number))
    return _SPECIAL_TEXTS.get(text, text)


def _to_power_of_two(x: Array, saturate: bool, rounding: Rounding) -> Array:
    low, high = 2.0**-127, 2.0**127
    size = np.abs(x)
    size = np.clip(size, low, high) if saturate else np.where((size < low) | (size > high), np.nan, size)
    fraction, exponent = np.frexp(size)  # the fraction lies in [0.5, 1)
    raised = {"up": fraction > 0.5, "down": np.zeros((), BOOL), "nearest": fraction >= 0.75}[rounding]
    return np.where(np.isnan(size), 255, exponent + 126 + raised).astype(np.uint8).view(_POWER_OF_TWO)


def bit_width(dtype: DType) -> int:
    """The number of bits that one element takes in a file. In memory, each takes at least a byte."""
    if dtype in _NATIVE_NUMBERS:
        return dtype.itemsize * 8
    if is_integer(dtype):
        low, high = integer_range(dtype)
        return (high - low).bit_length()
    return int(ml_dtypes.finfo(dtype).bits)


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

    def dependence(self, y: Tensor, x: Tensor, like: Tensor | None = None) -> list[Link]:
        return [broadcast(x, y), unread(like, y)] if like else [broadcast(x, y)]

    def formula(self, y: Tensor, index: Index, x: Tensor, like: Tensor | None = None) -> Expression:
        others = [like.data] if like else []
        return Apply(f"{dtype_name(y.data.dtype)}({{}})", lambda number: self.kernel()(number, *others), (x[index],))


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
