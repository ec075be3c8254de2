"""Quantised ops that reduce an axis: sums, means, softmax and the L2 norm."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np

from explorer.formats.tflite.integer import fixed_point
from explorer.formats.tflite.integer.fixed_point import WORD32, as_multiplier, bit_length, multiply, shift_right
from explorer.formats.tflite.integer.lookup_tables import INT16, interpolated, interpolation_table
from explorer.formats.tflite.integer.steps import as_codes, centred, centring, quantised, ratio, saturated, step
from explorer.formats.tflite.nodes import code_dtype
from explorer.graph import Array, Quantisation
from explorer.graph.dtypes import FLOAT64, INT64, integer_range
from explorer.ops.array.creation import SizeOf
from explorer.ops.base.composites import Fused
from explorer.ops.math import reductions
from explorer.ops.nn.softmax import LogSoftmax, Softmax
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

LAST_AXIS = np.array([-1])
_ROW_SUM, _ROW_MAX = reductions.reduce_sum(keep=True), reductions.reduce_max(keep=True)


def total(plain: Op, add: Op, x: Quantisation, y: Quantisation) -> Op:
    factor, centre = ratio(x, y), centring(x)
    finish = step(lambda sums: as_codes(fixed_point.rescale(sums, factor), y), "requantise({})", code_dtype(y))
    return Fused.around(plain, lambda do, codes, axes: do(finish, do(add, do(centre, codes), axes)))


def mean(plain: Op, add: Op, x: Quantisation, y: Quantisation) -> Op:
    """The division by the count is folded into the multiplier."""
    (multiplier, exponent), centre = as_multiplier(ratio(x, y)), centring(x)

    def divided(sums: Array, before: Array, after: Array) -> Array:
        if not before:
            return np.zeros_like(sums)
        count = int(before // after)
        shift = min(count.bit_length() - 1, 32, 31 + exponent)
        return as_codes(multiply(sums, (multiplier << shift) // count, exponent - shift), y)

    finish = step(divided, "requantise({} / ({} / {}))", code_dtype(y))

    def body(do: Any, codes: Any, axes: Any) -> Any:
        sums = do(add, do(centre, codes), axes)
        return do(finish, sums, do(SizeOf(), codes), do(SizeOf(), sums))

    return Fused.around(plain, body)


def product(plain: reductions.Reduce, x: Quantisation, y: Quantisation) -> Op:
    """Each multiplication is rescaled by an equal share of the whole factor, so that the product stays small."""

    def multiplied(codes: Array, axes: tuple[int, ...]) -> Array:
        shape = [1 if axis in axes else size for axis, size in enumerate(codes.shape)]
        if not codes.size:
            return np.broadcast_to(quantised(1, y), shape)
        factors = np.moveaxis(centred(codes, x), axes, range(len(axes))).reshape(-1, *shape)
        factor = float(x.scale) / float(y.scale) ** (1 / len(factors))
        result = functools.reduce(lambda so_far, each: fixed_point.rescale_wide(so_far * each, factor), factors)
        return as_codes(fixed_point.rescale_wide(result, factor), y)

    return dataclasses.replace(plain, function=multiplied, on_sizes=None, arithmetic=None)


def l2_normalised(plain: Op, x: Quantisation, y: Quantisation) -> Op:
    """The result has the scale 1 / 128, whatever the file says."""
    dtype = code_dtype(y)

    def divided(codes: Array, squares: Array) -> Array:
        multiplier, exponent = fixed_point.reciprocal_sqrt(squares)
        if dtype == np.uint8:
            return saturated(128 + multiply(128 * centred(codes, x), multiplier, exponent), dtype)
        return saturated(multiply(centred(codes, x), multiplier, exponent + 7), dtype)

    square, divide = (
        step(lambda codes: centred(codes, x) ** 2, "real({})²"),
        step(divided, "quantise(real({}) / sqrt({}))", dtype),
    )
    return Fused.around(plain, lambda do, codes: do(divide, codes, do(_ROW_SUM, do(square, codes), LAST_AXIS)))


class _FusedSoftmax(Fused):
    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        await super().infer(s, *operands)
        s.probabilities(s.output)


def softmax(beta: float, x: Quantisation, y: Quantisation) -> Op:
    exponential, summand, share = (_softmax16 if x.dtype == INT16 else _softmax8)(beta, x, y)
    exp = step(lambda codes, peak: exponential(codes.astype(INT64) - peak), "fixed_exp({} - {})")
    narrow, divide = step(summand, "narrow({})"), step(share, "quantise({} / {})", code_dtype(y))

    def body(do: Any, codes: Any) -> Any:
        terms = do(exp, codes, do(_ROW_MAX, codes, LAST_AXIS))
        return do(divide, terms, do(_ROW_SUM, do(narrow, terms), LAST_AXIS))

    return _FusedSoftmax.around(Softmax(), body)


def _gaps(beta: float, x: Quantisation) -> tuple[Array, Array]:
    """For each distance of an 8-bit code from the largest: the difference in Q5, and its exponential in Q0."""
    multiplier, exponent = as_multiplier(min(beta * float(x.scale) * 2**26, 2**31 - 1))
    gaps = np.arange(256)
    is_near = gaps <= np.floor(31 * 2.0 ** (26 - exponent))
    differences = np.where(is_near, multiply(-gaps * is_near, multiplier, exponent), -(2**31))
    return differences, np.where(is_near, WORD32.exp(differences, 5), 0)


def log_softmax(x: Quantisation) -> Op:
    """The result has the scale 1 / 16, and its highest code stands for 0."""
    (differences, exponentials), dtype = _gaps(1.0, x), code_dtype(x)
    exp = step(lambda codes, peak: shift_right(exponentials[peak.astype(INT64) - codes], 12), "fixed_exp({} - {})")

    def logarithm(codes: Array, peak: Array, sums: Array) -> Array:
        steps = shift_right(differences[peak.astype(INT64) - codes] - fixed_point.logarithm(sums), 22)
        return saturated(steps + integer_range(dtype)[1], dtype)

    finish = step(logarithm, "quantise({} - {} - log({}))", dtype)

    def body(do: Any, codes: Any) -> Any:
        peak = do(_ROW_MAX, codes, LAST_AXIS)
        return do(finish, codes, peak, do(_ROW_SUM, do(exp, codes, peak), LAST_AXIS))

    return Fused.around(LogSoftmax(), body)


def _softmax8(beta: float, x: Quantisation, y: Quantisation) -> tuple[Any, Any, Any]:
    """The sum of the exponentials is in Q12."""
    table, dtype = _gaps(beta, x)[1], code_dtype(y)

    def share(terms: Array, sums: Array) -> Array:
        inverse, shift = fixed_point.reciprocal(sums, 12)
        codes = shift_right(WORD32.times(inverse, terms), shift + 31 - 8 * dtype.itemsize)
        return saturated(codes + integer_range(dtype)[0], dtype)

    return lambda difference: table[-difference], lambda terms: shift_right(terms, 12), share


@functools.cache
def _softmax16_tables() -> tuple[Array, Array]:
    """exp(x) from -10 to 0, and 1 / (1 + x) from 0 to 1."""
    span = 2**16 - 1
    return (
        interpolation_table(np.exp, 10 / span, 2**15 - 1, 2 / span, FLOAT64),
        interpolation_table(lambda x: 1 / (1 + x), 1 / span, -(2**15), 2 / span, FLOAT64),
    )


def _softmax16(beta: float, x: Quantisation, y: Quantisation) -> tuple[Any, Any, Any]:
    exps, reciprocals = _softmax16_tables()
    factor, clip = float(x.scale) * beta / (10 / 65535), fixed_point.WORD16.saturated

    def share(terms: Array, sums: Array) -> Array:
        bits = bit_length(sums)
        inverse = interpolated(reciprocals, clip((((sums << (31 - bits)) + 2**13) >> 14) - 3 * 2**15))
        return np.clip((terms * inverse + (1 << (bits - 2))) >> (bits - 1), 0, 2**15 - 1)

    return lambda gap: interpolated(exps, clip(fixed_point.rescale(gap, factor) + 2**15 - 1)), np.asarray, share
