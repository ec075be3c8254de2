"""Quantised products and convolutions, built around the float ops, since only floats have BLAS.

The sums are exact, because they are taken in a float type that is wide enough.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from explorer.formats.tflite.integer.fixed_point import round_half_away
from explorer.formats.tflite.integer.steps import as_codes, centring, plus, step
from explorer.formats.tflite.nodes import code_dtype
from explorer.formats.tflite.records import Tensor
from explorer.graph import Array, Encoding, Quantisation
from explorer.graph.dtypes import FLOAT32, FLOAT64, INT64, DType
from explorer.ops.base.composites import Fused
from explorer.ops.math import reductions
from explorer.ops.op import Op

_ADD_BIAS = step(lambda sums, bias: sums.astype(INT64) + bias, "{} + {}")
_LOWEST, _HIGHEST = reductions.reduce_min(keep=True), reductions.reduce_max(keep=True)


def accumulator(weights: Tensor, axis: int, input_bytes: int = 1) -> DType:
    """The narrowest float type that holds every sum for one output channel, which lies along `axis` of the weights."""
    if weights.weight is None or input_bytes > 1 or weights.weight.dtype.itemsize > 1 or not weights.weight.shape:
        return FLOAT64
    terms = math.prod(weights.weight.shape) // max(weights.weight.shape[axis], 1)
    return FLOAT32 if terms * 255**2 <= 2**24 else FLOAT64


def integer_layer(
    layer: Op,
    x: Quantisation,
    w: Quantisation,
    y: Quantisation,
    dtype: DType,
    factor: Array,
    rescale: Callable[..., Any],
) -> Op:
    """`layer(x, w, *others)` on codes. The op takes `x, w, bias, *others`, and multiplies the sums by `factor`."""
    centre_input, centre_weights = centring(x, dtype), centring(w, dtype)
    finish = step(
        lambda sums, factor: as_codes(rescale(sums.astype(INT64, copy=False), factor), y),
        f"saturate(round({{}}·{{}}){plus(int(y.zero_point))})",
        code_dtype(y),
    )

    def body(do: Any, codes: Any, weights: Any, bias: Any = None, *others: Any) -> Any:
        sums = do(layer, do(centre_input, codes), do(centre_weights, weights), None, *others)
        return do(finish, sums if bias is None else do(_ADD_BIAS, sums, bias), factor)

    return Fused.around(layer, body)


def _symmetric_scale(low: Array, high: Array) -> Array:
    peak = np.maximum(-low, high)
    return np.where(peak > 0, peak / 127, np.float32(1))


def _symmetric_steps(x: Array, low: Array, high: Array) -> Array:
    peak = np.maximum(-low, high)
    return round_half_away(x * (127 / np.where(peak > 0, peak, np.float32(1)))).clip(-127, 127)


def _asymmetric(low: Array, high: Array) -> tuple[Array, Array]:
    """The scale and the zero point with which int8 codes cover a range, and 0."""
    low, high = np.minimum(low, 0).astype(FLOAT64), np.maximum(high, 0).astype(FLOAT64)
    scale = np.where(high > low, (high - low) / 255, 1)
    zero = np.where(128 - low / scale < 127 + high / scale, -128 - low / scale, 127 - high / scale)
    return scale.astype(FLOAT32), np.where(high > low, round_half_away(zero.clip(-128, 127)), 0).astype(FLOAT32)


def _asymmetric_steps(x: Array, low: Array, high: Array) -> Array:
    scale, zero = _asymmetric(low, high)
    return (round_half_away(x * (1 / scale)) + zero).clip(-128, 127) - zero


class Hybrid(Fused):
    """A layer with int8 weights and a float input, which it quantises anew for each sample or row."""

    calibrate: Callable[[Array], Quantisation] | None = None

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        yield Encoding("", (), lambda: None, inputs[0], rounds=True, calibrate=self.calibrate)


def _calibrate(axes: tuple[int, ...], is_asymmetric: bool, x: Array) -> Quantisation:
    low, high = reductions.min_over(x, axes), reductions.max_over(x, axes)
    if is_asymmetric:
        return Quantisation(*_asymmetric(low, high), dtype=np.dtype(np.int8))
    return Quantisation(_symmetric_scale(low, high), dtype=np.dtype(np.int8), code_range=(-127, 127))


def hybrid_layer(
    layer: Op, w: Quantisation, dtype: DType, axes: tuple[int, ...], is_asymmetric: bool, scales_in_turn: bool
) -> Op:
    """`layer(x, w)` in dynamic-range quantisation. The elements of `x` along `axes` share a scale."""
    to_steps = step(_asymmetric_steps if is_asymmetric else _symmetric_steps, "quantise({}, from {} to {})", dtype)
    scale_of = step(
        (lambda *ends: _asymmetric(*ends)[0]) if is_asymmetric else _symmetric_scale, "scale({}, {})", FLOAT32
    )
    widen = centring(Quantisation(w.scale), dtype)

    def scaled(sums: Array, one: Array, other: Array) -> Array:
        return sums.astype(FLOAT32) * one * other if scales_in_turn else sums.astype(FLOAT32) * (one * other)

    restore = step(scaled, "{}·{}·{}", FLOAT32)
    add_bias, shared = step(np.add, "{} + {}", FLOAT32), np.array(axes)

    def body(do: Any, x: Any, weights: Any, bias: Any = None, *others: Any) -> Any:
        ends = do(_LOWEST, x, shared), do(_HIGHEST, x, shared)
        sums = do(layer, do(to_steps, x, *ends), do(widen, weights), None, *others)
        y = do(restore, sums, w.scale, do(scale_of, *ends))
        return y if bias is None else do(add_bias, y, bias)

    return Hybrid.around(layer, body, calibrate=functools.partial(_calibrate, axes, is_asymmetric))
