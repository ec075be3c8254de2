"""Elementwise functions of codes. Each takes the quantisation of the operands and of the result, and gives a kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from explorer.formats.tflite.integer import fixed_point, lookup_tables
from explorer.formats.tflite.integer.fixed_point import WORD16, as_multiplier, multiply, rescale, shift_right
from explorer.formats.tflite.integer.lookup_tables import INT16
from explorer.formats.tflite.integer.steps import as_codes, centred, product_factor, ratio, saturated
from explorer.graph import Array, OperandError, Quantisation
from explorer.graph.dtypes import FLOAT32, INT64

Kernel: TypeAlias = Callable[..., Any]


def _on_one_scale(a: Quantisation, b: Quantisation, headroom: int) -> tuple[Kernel, float]:
    """A function that rescales two operands to one fine scale, and that scale."""
    common = float(2 * max(a.scale, b.scale))

    def aligned(*operands: Array) -> list[Any]:
        return [
            rescale(centred(x, own) << headroom, float(own.scale) / common)
            for x, own in zip(operands, (a, b), strict=True)
        ]

    return aligned, common / 2**headroom


def additive(combine: np.ufunc, a: Quantisation, b: Quantisation, y: Quantisation) -> Kernel:
    aligned, scale = _on_one_scale(a, b, 15 if y.dtype == INT16 else 20)
    return lambda *operands: as_codes(rescale(combine(*aligned(*operands)), scale / float(y.scale)), y)


def additive_by_shifts(combine: np.ufunc, a: Quantisation, b: Quantisation, y: Quantisation) -> Kernel:
    """The kernel for int16 scales that are powers of two, if the node asks for it."""
    powers = np.log2([a.scale, b.scale, y.scale])
    if np.abs(powers - np.rint(powers)).max() >= 1e-3:
        return additive(combine, a, b, y)
    first, second = (np.rint(powers[2]) - np.rint(powers[:2])).astype(INT64)
    if min(first, second) != 0:
        raise OperandError("with scales that are powers of two, its result must have the larger scale of its inputs")
    return lambda p, q: as_codes(combine(shift_right(centred(p, a), first), shift_right(centred(q, b), second)), y)


def squared_difference(a: Quantisation, b: Quantisation, y: Quantisation) -> Kernel:
    aligned, scale = _on_one_scale(a, b, 7)
    return lambda *operands: as_codes(rescale(np.subtract(*aligned(*operands)) ** 2, scale**2 / float(y.scale)), y)


def product(a: Quantisation, b: Quantisation, y: Quantisation) -> Kernel:
    return lambda p, q: as_codes(rescale(centred(p, a) * centred(q, b), product_factor(a, b, y)), y)


def quotient(a: Quantisation, b: Quantisation, y: Quantisation) -> Kernel:
    multiplier, exponent = as_multiplier(float(a.scale) / (float(b.scale) * float(y.scale)))

    def kernel(p: Array, q: Array) -> Array:
        divisor = centred(q, b)
        if not divisor.all():
            raise OperandError("it divides by a code that stands for 0")
        dividend = centred(p, a) * np.sign(divisor)
        inverse, shift = fixed_point.reciprocal(np.abs(divisor), 31)
        headroom = 31 - fixed_point.bit_length(np.where(dividend < 0, ~dividend, dividend))
        return as_codes(multiply(multiply(dividend, inverse, headroom), multiplier, exponent - shift - headroom), y)

    return kernel


def comparison(compare: Kernel, a: Quantisation, b: Quantisation) -> Kernel:
    return lambda p, q: compare(rescale(centred(p, a) << 8, a.scale), rescale(centred(q, b) << 8, b.scale))


def requantise(x: Quantisation, y: Quantisation) -> Kernel:
    return lambda codes: as_codes(rescale(centred(codes, x), ratio(x, y)), y)


def clipped(limits: tuple[Any, Any], x: Quantisation, y: Quantisation) -> Kernel:
    """Requantises, and keeps the result between two codes."""
    return lambda codes: as_codes(rescale(centred(codes, x), ratio(x, y)), y).clip(*limits)


def absolute(x: Quantisation, y: Quantisation) -> Kernel:
    return lambda codes: as_codes(rescale(np.abs(centred(codes, x)), ratio(x, y)), y)


def leaky_relu(alpha: float, x: Quantisation, y: Quantisation) -> Kernel:
    slope = float(x.scale) * abs(alpha) / float(y.scale)

    def kernel(codes: Array) -> Array:
        steps = centred(codes, x)
        leaked = rescale(steps, slope) * int(np.sign(alpha))
        return as_codes(np.where(steps >= 0, rescale(steps, ratio(x, y)), leaked), y)

    return kernel


def prelu(x: Quantisation, alpha: Quantisation, y: Quantisation) -> Kernel:
    def kernel(codes: Array, slopes: Array) -> Array:
        steps = centred(codes, x)
        leaked = rescale(steps * centred(slopes, alpha), product_factor(x, alpha, y))
        return as_codes(np.where(steps >= 0, rescale(steps, ratio(x, y)), leaked), y)

    return kernel


def hard_swish(x: Quantisation, y: Quantisation) -> Kernel:
    """Works in 16 bits, with the input on a scale that is 128 times finer."""

    def narrowed(factor: Any) -> tuple[Any, int]:
        multiplier, exponent = as_multiplier(factor)
        return min((multiplier + 2**15) >> 16, WORD16.one), int(exponent)

    multiplier, exponent = narrowed(x.scale / 128 / y.scale)
    gate_multiplier, gate_exponent = narrowed(x.scale / 128 / np.float32(3 / 2**15))
    if exponent > 0:
        raise OperandError("the scale of its result is too small for that of its input")

    def kernel(codes: Array) -> Array:
        fine = centred(codes, x) << 7
        gate = WORD16.times(WORD16.saturated(fine << max(gate_exponent - 1, 0)), gate_multiplier)
        gate = WORD16.saturated(gate << 1) if gate_exponent > 0 else shift_right(gate, -gate_exponent)
        gated = ((gate + 2**15) >> 1) * WORD16.times(fine, multiplier)
        return as_codes(shift_right(np.sign(gated) * (np.abs(gated) >> 15), -exponent), y)

    return kernel


def _non_negative(kernel: Kernel, x: Quantisation) -> Kernel:
    def checked(codes: Array) -> Array:
        if (codes < x.zero_point).any():
            raise OperandError("its input has a code that stands for a negative number")
        return kernel(codes)

    return checked


def sqrt(x: Quantisation, y: Quantisation) -> Kernel:
    def kernel(codes: Array) -> Array:
        return as_codes(np.trunc(np.sqrt(x.scale * centred(codes, x).astype(FLOAT32)) / y.scale), y)

    return _non_negative(kernel, x)


def reciprocal_sqrt(x: Quantisation, y: Quantisation) -> Kernel:
    if x.dtype == INT16:
        highest = (2**15 - 1) * y.scale
        return _non_negative(lookup_tables.tabulated(lambda v: np.where(v > 0, 1 / np.sqrt(v), highest), x, y), x)
    multiplier, exponent = as_multiplier(1 / (np.sqrt(float(x.scale)) * float(y.scale)))

    def kernel(codes: Array) -> Array:
        steps = centred(codes, x)
        root, shift = fixed_point.reciprocal_sqrt(steps)
        result = multiply(multiply(np.int64(1), root, shift + 20), multiplier, exponent - 20)
        return as_codes(np.where(steps == 0, 2**31, result), y)

    return _non_negative(kernel, x)


def rescaled_for_joining(x: Quantisation, y: Quantisation) -> Kernel:
    """What CONCATENATION does to a uint8 input whose scale is not that of the result."""
    factor = x.scale * (1 / y.scale)
    offset = np.float32(-x.zero_point) * factor
    return lambda codes: saturated(fixed_point.round_half_away(codes * factor + offset) + y.zero_point, y.dtype)
