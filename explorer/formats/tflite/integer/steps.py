"""The elementwise steps from which the quantised kernels are built."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.formats.tflite.integer.fixed_point import round_half_away
from explorer.graph import Array, Category, Quantisation
from explorer.graph.dtypes import INT64, DType, integer_range
from explorer.graph.prepared import prepared
from explorer.ops.base.elementwise import Elementwise


def step(function: Callable[..., Any], written: str, dtype: DType = INT64) -> Elementwise:
    """A part of a kernel, which formulas show as `written`. Its operands may have different dtypes."""
    return Elementwise(
        lambda *operands: np.asarray(function(*operands), dtype),
        "A step of an integer kernel.",
        Category.QUANTISATION,
        dtype,
        typed=(0, 1),
        written=written,
    )


def ratio(x: Quantisation, y: Quantisation) -> float:
    """The factor that takes steps of one scale to steps of another."""
    return float(x.scale) / float(y.scale)


def product_factor(a: Quantisation, b: Quantisation, y: Quantisation) -> float:
    """The factor that takes the product of two tensors' steps to steps of the result."""
    return float(a.scale) * float(b.scale) / float(y.scale)


def centred(codes: Array, quantisation: Quantisation) -> Array:
    return codes.astype(INT64) - quantisation.zero_point


def plus(number: int) -> str:
    """How a formula writes the addition of a number."""
    return f" {'-' if number < 0 else '+'} {abs(number)}" if number else ""


def centring(quantisation: Quantisation, dtype: DType = INT64) -> Elementwise:
    """Subtracts the zero point. For weights, that is done once."""
    zero = int(quantisation.zero_point)

    def subtract(codes: Array) -> Array:
        return codes.astype(dtype) - zero

    return step(functools.partial(prepared, subtract), "{}" + plus(-zero), dtype)


def saturated(codes: Any, dtype: DType | None) -> Array:
    assert dtype is not None
    return np.asarray(np.clip(codes, *integer_range(dtype))).astype(dtype)


def as_codes(steps: Any, quantisation: Quantisation) -> Array:
    """Adds the zero point to whole numbers, and saturates."""
    return saturated(steps + quantisation.zero_point, quantisation.dtype)


def quantised(real: Any, quantisation: Quantisation) -> Array:
    """The nearest codes for a single scale. Unlike in ONNX, halves are rounded away from zero."""
    return as_codes(round_half_away(np.float32(real) / quantisation.scale), quantisation)
