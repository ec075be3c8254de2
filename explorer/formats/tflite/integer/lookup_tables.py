"""Functions of one quantised tensor that LiteRT computes with a table."""

from __future__ import annotations

import ctypes
import functools
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.formats.tflite.integer.fixed_point import round_half_away
from explorer.formats.tflite.integer.steps import as_codes, centred, saturated
from explorer.graph import Array, Quantisation
from explorer.graph.dtypes import FLOAT32, INT64

INT16 = np.dtype(np.int16)
Function = Callable[[Any], Any]

_ROUNDED_UP = (
    *(4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39),
    *(40, 41, 43, 44, 45, 46, 49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255),
)
_SIGMOID = np.rint(2**16 / (1 + np.exp(-np.arange(256) / 24))).astype(INT64) + np.isin(np.arange(256), _ROUNDED_UP)
"""The sigmoid of i / 24 in 16 bits. LiteRT raises some entries by one, which lessens the error of interpolation."""


@functools.cache
def _from_c(name: str) -> Function:
    """A float32 function of the C library, with which LiteRT fills its tables. NumPy's are often one bit off."""
    function = getattr(ctypes.CDLL("ucrtbase" if os.name == "nt" else None), name)
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    return np.vectorize(function, [FLOAT32])


def tabulated(function: Function, source: Quantisation, target: Quantisation) -> Function:
    """The kernel that applies a float32 function to codes: exactly for 8 bits, and by interpolation for 16."""
    if source.dtype == INT16:
        table = interpolation_table(function, source.scale, int(source.zero_point), target.scale, FLOAT32)
        return lambda x: interpolated(table, x.astype(INT64)).astype(INT16)
    real = source.scale * centred(np.arange(256).astype(source.dtype), source).astype(FLOAT32)
    table = as_codes(round_half_away(np.clip(function(real) * (1 / target.scale), -1e9, 1e9)), target)
    return lambda x: table[x.astype(np.uint8)]


def interpolation_table(function: Function, scale: Any, zero: int, result_scale: Any, dtype: Any) -> Array:
    """513 samples over the range of int16, each moved by half the error in the middle of its interval."""
    number = dtype.type
    low, high = (number(scale) * number(code - zero) for code in (-(2**15), 2**15 - 1))
    factor = 2**16 / (number(result_scale) * (2**15 - 1) - number(result_scale) * -(2**15))
    interval = (high - low) / 512
    points = low + np.arange(513, dtype=dtype) * interval
    exact, middles = function(points) * factor, round_half_away(function(points[:-1] + interval / 2) * factor)
    samples = round_half_away(exact[:-1])
    samples -= round_half_away((round_half_away((exact[1:] + samples) / 2) - middles) / 2)
    return saturated(np.append(samples, round_half_away(function(np.array([high])) * factor)), INT16).astype(INT64)


def interpolated(table: Array, x: Any) -> Any:
    at = 256 + (x >> 7)
    slope = (table[at + 1] - table[at]).astype(INT16)
    return table[at] + ((slope * (x & 127) + 64) >> 7)


def _sigmoid_between(x: Any, fraction_bits: int, largest: int) -> Any:
    at, fraction = np.abs(x) >> fraction_bits, np.abs(x) & (2**fraction_bits - 1)
    low, high = _SIGMOID[np.minimum(at, 255)], _SIGMOID[np.minimum(at + 1, 255)]
    return np.where(at < 255, (low << fraction_bits) + fraction * (high - low), largest)


def _in_table_units(scale: float, exact_shifts: tuple[int, ...]) -> Function:
    """Rescales int16 codes so that 3 * 4096 stands for 1. A scale near some powers of two counts as that power."""
    power = round(math.log2(scale))
    if abs(math.log2(scale) - power) < 1e-3 and power + 12 in exact_shifts:
        return lambda x: x.astype(INT64) * (3 << (power + 12))
    multiplier, shift = scale * 4096 * 3, 0
    while multiplier <= (2**15 - 1) / 2 and shift <= 30:
        multiplier, shift = 2 * multiplier, shift + 1
    return lambda x: (x.astype(INT64) * int(multiplier) + (1 << shift >> 1)) >> shift


def _logistic16(rescaled: Function, codes: Array) -> Array:
    x = rescaled(codes)
    y = _sigmoid_between(x, 9, 0x7FFF << 10)
    return (np.where(x >= 0, y + 2**9, 2**25 - y + 2**9 - 1) >> 10).astype(INT16)


def _tanh16(rescaled: Function, codes: Array) -> Array:
    x = rescaled(codes)
    y = _sigmoid_between(x, 8, 0xFFFF << 8) - 2**23
    return (np.where(x >= 0, y + 2**7, -y + 2**7 - 1) >> 8).astype(INT16)


def logistic(source: Quantisation, target: Quantisation) -> Function:
    if source.dtype == INT16:
        return functools.partial(_logistic16, _in_table_units(float(source.scale), (0,)))
    return tabulated(lambda x: 1 / (1 + _from_c("expf")(-x)), source, target)


def tanh(source: Quantisation, target: Quantisation) -> Function:
    if source.dtype == INT16:
        return functools.partial(_tanh16, _in_table_units(float(source.scale), (0, 1)))
    return tabulated(_from_c("tanhf"), source, target)


def exp(source: Quantisation, target: Quantisation) -> Function:
    return tabulated(_from_c("expf"), source, target)


def log(source: Quantisation, target: Quantisation) -> Function:
    lowest = np.float32(target.range[0])
    return tabulated(lambda x: np.where(x > 0, _from_c("logf")(x), lowest), source, target)


def elu(source: Quantisation, target: Quantisation) -> Function:
    return tabulated(lambda x: np.where(x < 0, _from_c("expm1f")(x), x), source, target)


def gelu(source: Quantisation, target: Quantisation) -> Function:
    return tabulated(lambda x: 0.5 * x * _from_c("erfcf")(x * -math.sqrt(0.5)), source, target)


def tanh_gelu(source: Quantisation, target: Quantisation) -> Function:
    def function(x: Array) -> Array:
        return 0.5 * x * (1 + _from_c("tanhf")(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))

    return tabulated(function, source, target)
