"""Matrix products and convolutions of quantised tensors.

The sums of integer products are taken in floats wide enough to hold them exactly, since only floats have BLAS.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, Encoding, OperandError
from explorer.graph.dtypes import FLOAT32, FLOAT64, INT32, INT64
from explorer.graph.prepared import prepared, prepared_if_kept
from explorer.ops.base.checks import broadcasts_to, check_broadcasts_to, check_shape, padded_to, per_channel
from explorer.ops.base.precision import widened
from explorer.ops.math.matrices import MatMul, matmul
from explorer.ops.nn.convolution import Conv
from explorer.ops.op import Op
from explorer.ops.quantised.encodings import integer_bias, linear, rounded, unscaled
from explorer.ops.quantised.quantise import UINT8, centred, encode
from explorer.solver import Rules, Variable

_EXACT_TERMS = 2**24 // 255**2
"""The most products of 8-bit differences that float32 can add up without rounding."""


def _as_int32(sums: Array) -> Array:
    return (sums if sums.dtype == FLOAT32 else sums.astype(INT64)).astype(INT32)  # wraps, as the runtimes' sums do


def _aligned(noun: str, parameter: Any, shape: tuple[int, ...], axis: int) -> Any:
    """A scale or a zero point, ready to broadcast to `shape`; a vector lies along the negative `axis`."""
    if parameter is None or parameter.size == 1:
        return None if parameter is None else parameter.reshape(())
    if parameter.ndim == 1:
        parameter = parameter.reshape(len(parameter), *[1] * (-axis - 1))
    check_broadcasts_to(noun, parameter, shape)
    return parameter


async def _aligns(s: Rules, noun: str, parameter: Variable | None, operand: Variable, axis: int) -> None:
    """A scale or a zero point is one number, or has one for each index along the negative `axis` of the operand."""
    if parameter is None or parameter.static_size is None or len(dims := list(operand.dims)) < -axis:
        return
    if parameter.static_size != 1:
        await broadcasts_to(s, noun, parameter, dims[: len(dims) + axis + 1] if len(parameter.dims) == 1 else dims)
    elif len(parameter.dims) > 1 and s.is_certain(dims[axis] >= 2):
        raise OperandError(f"its {noun} is a single number, so it must be a scalar or a vector")


def _centred_matrix(b: Array, zero: Array | None) -> Array:
    return centred(b, _aligned("second zero point", zero, b.shape, -1))


def _bounded_matrix(b: Array, zero: Array | None) -> tuple[Array, bool]:
    """The centred matrix, and whether float32 holds every partial sum of its product with any 8-bit differences."""
    right = _centred_matrix(b, zero)
    return right, right.ndim > 1 and 255 * float(np.abs(right).sum(-2).max(initial=0)) <= 2**24


def _centred_filters(w: Array, zero: Array | None) -> Array:
    """Centres the weights of a convolution, in a dtype that holds its sums exactly."""
    dtype = FLOAT32 if math.prod(w.shape[1:]) <= _EXACT_TERMS else FLOAT64
    return centred(w, _aligned("weights' zero point", zero, w.shape, -w.ndim), dtype)


def _product(a: Array, a_zero: Array | None, b: Array, b_zero: Array | None) -> Array:
    left = centred(a, _aligned("first zero point", a_zero, a.shape, -2))
    bounded = prepared_if_kept(_bounded_matrix, b, b_zero, nbytes=b.size * FLOAT32.itemsize)
    right, is_exact = bounded or (_centred_matrix(b, b_zero), False)
    if is_exact:
        return matmul(left, right)
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-2]:
        return np.asarray(matmul(left.astype(FLOAT64), right.astype(FLOAT64)))
    # Short float32 products, added up in float64, are faster than one long float64 product.
    sums = matmul(left[..., :_EXACT_TERMS], right[..., :_EXACT_TERMS, :])
    for start in range(_EXACT_TERMS, a.shape[-1], _EXACT_TERMS):
        part = slice(start, start + _EXACT_TERMS)
        sums = sums.astype(FLOAT64, copy=False)
        sums += matmul(left[..., part], right[..., part, :])
    return sums


def _requantise(sums: Array, unit: Array, scale: Array | None, zero: Array | None) -> Array:
    """Requantises integer sums whose scale is `unit`. With no new `scale`, it dequantises them."""
    sums = sums.astype(FLOAT32, copy=False)
    if scale is None:
        return sums * unit
    steps = sums * (unit / _aligned("result's scale", widened(scale), sums.shape, -1))
    return encode(steps, _aligned("result's zero point", zero, sums.shape, -1), UINT8 if zero is None else zero.dtype)


class _Layer(Op):
    category = Category.LAYER
    lost_axis = "contracted"


class IntegerMatMul(_Layer):
    """The exact matrix product of two tensors of 8-bit integers, after subtracting their zero points."""

    def run(self, a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Array:
        return _as_int32(_product(a, a_zero, b, b_zero))

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        a, b, a_zero, b_zero = padded_to(inputs, 4)
        yield from (unscaled(a, a_zero, -2), unscaled(b, b_zero, -1))

    async def infer(self, s: Rules, a: Variable, b: Variable, *zeros: Variable | None) -> None:
        await MatMul().infer_shape(s, a, b)
        a_zero, b_zero = padded_to(zeros, 2)
        await _aligns(s, "first zero point", a_zero, a, -2)
        await _aligns(s, "second zero point", b_zero, b, -1)


class QuantisedMatMul(_Layer):
    """The matrix product of two quantised tensors, quantised again if the result has a scale."""

    factor: float = 1.0

    def run(
        self,
        a: Array,
        a_scale: Array,
        a_zero: Array | None,
        b: Array,
        b_scale: Array,
        b_zero: Array | None,
        scale: Array | None = None,
        zero: Array | None = None,
        offset: Array | None = None,
    ) -> Array:
        """`offset` is added to the integer sums."""
        sums = _product(a, a_zero, b, b_zero)
        check_broadcasts_to("bias", offset, sums.shape)
        rows = _aligned("first scale", widened(a_scale), sums.shape, -2)
        unit = self.factor * rows * _aligned("second scale", widened(b_scale), sums.shape, -1)
        result = _requantise(sums if offset is None else sums + offset, unit, scale, zero)
        return result.astype(a_scale.dtype, copy=False) if scale is None else result

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = padded_to(inputs, 8)
        yield from (linear(a, a_scale, a_zero, -2), linear(b, b_scale, b_zero, -1))
        yield rounded(outputs[0], scale, zero, -1)

    async def infer(self, s: Rules, a: Variable, a_scale: Variable, a_zero: Any, b: Variable, *rest: Any) -> None:
        b_scale, b_zero, scale, zero = padded_to(rest, 4)
        s.equals(s.output.dtype, a_scale.dtype if scale is None else UINT8 if zero is None else zero.dtype)
        await MatMul().infer_shape(s, a, b)
        await _aligns(s, "first zero point", a_zero, a, -2)
        await _aligns(s, "second zero point", b_zero, b, -1)
        if scale is not None:  # onnxruntime's ops with a float result take any scales that broadcast
            await _aligns(s, "first scale", a_scale, s.output, -2)
            await _aligns(s, "second scale", b_scale, s.output, -1)


class _IntegerConvolution(_Layer):
    conv: Conv

    def _sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None) -> Array:
        filters = prepared(_centred_filters, w, w_zero)
        return self.conv.run(centred(x, _aligned("input's zero point", x_zero, (), -1), filters.dtype), filters)


class IntegerConv(_IntegerConvolution):
    """The exact convolution of two tensors of 8-bit integers, after subtracting their zero points."""

    def run(self, x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None) -> Array:
        return _as_int32(self._sums(x, x_zero, w, w_zero))

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        x, w, x_zero, w_zero = padded_to(inputs, 4)
        yield from (unscaled(x, x_zero), unscaled(w, w_zero, 0))

    async def infer(self, s: Rules, x: Variable, w: Variable, *zeros: Variable | None) -> None:
        await self.conv.infer_shape(s, x, w)
        await _aligns(s, "weights' zero point", padded_to(zeros, 2)[1], w, -len(w.dims))


class QuantisedConv(_IntegerConvolution):
    """The convolution of a quantised input with quantised weights, quantised again."""

    def run(
        self,
        x: Array,
        x_scale: Array,
        x_zero: Array,
        w: Array,
        w_scale: Array,
        w_zero: Array,
        scale: Array,
        zero: Array,
        bias: Array | None = None,
    ) -> Array:
        sums = self._sums(x, x_zero, w, w_zero)
        check_shape("bias", bias, sums.shape[1:2])
        unit = _aligned("input's scale", x_scale, (), -1) * _aligned("weights' scale", w_scale, sums.shape, 1 - x.ndim)
        return _requantise(sums if bias is None else sums + per_channel(bias, x.ndim), unit, scale, zero)

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, bias = padded_to(inputs, 9)
        yield from (linear(x, x_scale, x_zero), linear(w, w_scale, w_zero, 0), integer_bias(bias, x_scale, w_scale))
        yield rounded(outputs[0], scale, zero)

    async def infer(self, s: Rules, x: Variable, x_scale: Any, x_zero: Any, w: Variable, *rest: Any) -> None:
        w_scale, w_zero, _, _, bias = padded_to(rest, 5)
        await self.conv.infer_shape(s, x, w, bias)
        await _aligns(s, "weights' scale", w_scale, w, -len(w.dims))
        await _aligns(s, "weights' zero point", w_zero, w, -len(w.dims))
