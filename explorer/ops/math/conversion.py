"""Converting arrays between dtypes, including strings and the low-precision types that NumPy lacks."""

from __future__ import annotations

from typing import Any, Literal

import ml_dtypes
import numpy as np

from explorer.graph import Array, OperandError
from explorer.graph.dtypes import BOOL, FLOAT32, FLOAT64, INT64, STRING, DType, integer_range, is_float, is_integer

Rounding = Literal["up", "down", "nearest"]

_NATIVE_NUMBERS = frozenset(map(np.dtype, "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]))
_POWER_OF_TWO = np.dtype(ml_dtypes.float8_e8m0fnu)
_float_limits: Any = ml_dtypes.finfo  # it has no annotations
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
        limit = float(_float_limits(dtype).max)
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
    return int(_float_limits(dtype).bits)
