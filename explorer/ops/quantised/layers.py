"""Matrix products and convolutions of quantised tensors.

The sums of integer products are taken in floats wide enough to hold them exactly, since only floats have BLAS.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array, Category, Encoding, OperandError
from explorer.graph.dtypes import FLOAT32, FLOAT64, INT32, INT64
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Named,
    Number,
    Read,
    Tensor,
    along,
    as_dtype,
)
from explorer.graph.prepared import prepared, prepared_if_kept
from explorer.ops.base.buffers import SCRATCH_SIZE, scratch
from explorer.ops.base.checks import broadcasts_to, check_broadcasts_to, check_shape, padded_to, per_channel
from explorer.ops.base.elements import (
    rounded_to,
)
from explorer.ops.base.precision import widened
from explorer.ops.math.matrices import MatMul, matmul
from explorer.ops.nn.convolution import Conv
from explorer.ops.op import Op
from explorer.ops.quantised.encodings import integer_bias, linear, rounded, unscaled
from explorer.ops.quantised.quantise import UINT8, centred, encode, encoding_of, shifts
from explorer.solver import Rules, Variable

_EXACT_TERMS = 2**24 // 255**2
"""The most products of 8-bit differences that float32 can add up without rounding."""
_MIN_BLOCK_ROWS = 16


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


def _suits_blocks(a: Array, b: Array, b_zero: Array | None) -> bool:
    """Whether one row is multiplied by a large matrix of integers, as for each token of a decoder."""
    if b.ndim != 2 or not a.ndim or not len(b) == a.shape[-1] == a.size or (b_zero is not None and b_zero.ndim > 1):
        return False
    fills_blocks = b.size > SCRATCH_SIZE and b.shape[1] * _MIN_BLOCK_ROWS <= SCRATCH_SIZE
    return fills_blocks and b.dtype.kind in "iu" and b.flags.c_contiguous


def _product_in_blocks(row: Array, b: Array, zero: Array | None) -> Array:
    """Widens a few rows of `b` at a time, in the cache. That is as fast as reading a widened copy from memory."""
    depth, width = b.shape
    step = min(SCRATCH_SIZE // width, _EXACT_TERMS)
    buffer, partial_sums = scratch((step, width)), np.empty((ceil_div(depth, step), width), FLOAT32)
    for at, start in enumerate(range(0, depth, step)):
        block = buffer[: depth - start]
        block[...] = b[start : start + step]
        row[start : start + step].dot(block, partial_sums[at])
    sums = np.add.reduce(partial_sums, 0, FLOAT64)
    return sums - row.sum(dtype=FLOAT64) * zero.astype(FLOAT64) if shifts(zero) else sums


def _product(a: Array, a_zero: Array | None, b: Array, b_zero: Array | None) -> Array:
    left = centred(a, _aligned("first zero point", a_zero, a.shape, -2))
    if _suits_blocks(a, b, b_zero):
        sums = _product_in_blocks(left.ravel(), b, _aligned("second zero point", b_zero, b.shape, -1))
        return sums.reshape(*a.shape[:-1], -1)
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


_Placed: TypeAlias = tuple[Tensor | None, Sequence[int | None]]
"""An operand, and for each of its axes the axis of the result that it lies along; None if it is contracted."""

_in_float32 = functools.partial(rounded_to, FLOAT32)


def _placed(parameter: Tensor | None, axes: Sequence[int | None] = (), axis: int = -1) -> _Placed:
    """Places a parameter as `_aligned` does, for a tensor whose axes become those `axes` of the result."""
    if parameter is None or parameter.data.size == 1:
        return parameter, [0] * (parameter.ndim if parameter else 0)
    return parameter, [axes[axis]] if parameter.ndim == 1 else axes[len(axes) - parameter.ndim :]


def _links(y: Tensor, operands: Sequence[_Placed]) -> list[Link]:
    return [along(operand, y, axes) for operand, axes in operands if operand]


def _reads(index: Index, operands: Sequence[_Placed]) -> list[Any]:
    return [operand and operand.along(index, axes) for operand, axes in operands]


def _sum_of_products(a: Read, a_zero: Read | None, b: Read, b_zero: Read | None) -> Expression:
    return Fold("sum", (a - a_zero if a_zero else a) * (b - b_zero if b_zero else b))


def _requantised(sums: Expression, unit: Expression, scale: Read | None, zero: Read | None) -> Expression:
    """The formula of `_requantise`."""
    sums, unit = _in_float32(Named("sum", sums)), _in_float32(unit)
    if scale is None:
        return sums * unit
    steps = _in_float32(sums * _in_float32(unit / scale))
    return encoding_of(steps, zero, zero.tensor.data.dtype if zero else UINT8)


def _placed_factors(a: Tensor, a_zero: Tensor | None, b: Tensor, b_zero: Tensor | None) -> list[_Placed]:
    left, right = MatMul().result_axes(a, b)
    return [(a, left), _placed(a_zero, left, -2), (b, right), _placed(b_zero, right)]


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

    def dependence(self, y: Tensor, a: Tensor, b: Tensor, a_zero: Any = None, b_zero: Any = None) -> list[Link]:
        return _links(y, _placed_factors(a, a_zero, b, b_zero))

    def formula(
        self, y: Tensor, index: Index, a: Tensor, b: Tensor, a_zero: Any = None, b_zero: Any = None
    ) -> Expression:
        return as_dtype(_sum_of_products(*_reads(index, _placed_factors(a, a_zero, b, b_zero))), INT32)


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

    def _placed_operands(self, y: Tensor, operands: Sequence[Any]) -> list[_Placed]:
        a, a_scale, a_zero, b, b_scale, b_zero, *others = padded_to(operands, 9)
        parameters = [_placed(each, range(y.ndim)) for each in (b_scale, *others)]
        return [*_placed_factors(a, a_zero, b, b_zero), _placed(a_scale, range(y.ndim), -2), *parameters]

    def dependence(self, y: Tensor, *operands: Any) -> list[Link]:
        return _links(y, self._placed_operands(y, operands))

    def formula(self, y: Tensor, index: Index, *operands: Any) -> Expression:
        *factors, a_scale, b_scale, scale, zero, offset = _reads(index, self._placed_operands(y, operands))
        sums = _sum_of_products(*factors)
        if self.factor != 1:
            a_scale = _in_float32(_in_float32(Number(self.factor, "alpha")) * a_scale)
        return _requantised(sums + offset if offset else sums, a_scale * b_scale, scale, zero)


class _IntegerConvolution(_Layer):
    conv: Conv

    def _sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None) -> Array:
        filters = prepared(_centred_filters, w, w_zero)
        return self.conv.run(centred(x, _aligned("input's zero point", x_zero, (), -1), filters.dtype), filters)

    @staticmethod
    def _placed_zeros(x_zero: Tensor | None, w: Tensor, w_zero: Tensor | None) -> list[_Placed]:
        return [_placed(x_zero), _placed(w_zero, [1, *[None] * (w.ndim - 1)], 0)]

    def _sum_links(self, y: Tensor, x: Tensor, x_zero: Any, w: Tensor, w_zero: Any) -> list[Link]:
        return [*self.conv.dependence(y, x, w), *_links(y, self._placed_zeros(x_zero, w, w_zero))]

    def _sum_formula(self, index: Index, x: Tensor, x_zero: Any, w: Tensor, w_zero: Any) -> Expression:
        x_zero, w_zero = _reads(index, self._placed_zeros(x_zero, w, w_zero))
        window, weights = self.conv.factors(index, x, w, padding=int(x_zero.value) if x_zero else 0)
        return _sum_of_products(window, x_zero, weights, w_zero)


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

    def dependence(self, y: Tensor, x: Tensor, w: Tensor, x_zero: Any = None, w_zero: Any = None) -> list[Link]:
        return self._sum_links(y, x, x_zero, w, w_zero)

    def formula(
        self, y: Tensor, index: Index, x: Tensor, w: Tensor, x_zero: Any = None, w_zero: Any = None
    ) -> Expression:
        return as_dtype(self._sum_formula(index, x, x_zero, w, w_zero), INT32)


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

    def _placed_parameters(self, y: Tensor, operands: Sequence[Any]) -> list[_Placed]:
        _, x_scale, _, _, w_scale, _, scale, zero, bias = padded_to(operands, 9)
        axes = range(y.ndim)
        return [_placed(x_scale), _placed(w_scale, axes, 1), _placed(scale, axes), _placed(zero, axes), (bias, [1])]

    def dependence(self, y: Tensor, *operands: Any) -> list[Link]:
        x, _, x_zero, w, _, w_zero, *_ = operands
        return [*self._sum_links(y, x, x_zero, w, w_zero), *_links(y, self._placed_parameters(y, operands))]

    def formula(self, y: Tensor, index: Index, *operands: Any) -> Expression:
        x, _, x_zero, w, _, w_zero, *_ = operands
        x_scale, w_scale, scale, zero, bias = _reads(index, self._placed_parameters(y, operands))
        sums = self._sum_formula(index, x, x_zero, w, w_zero)
        return _requantised(sums + bias if bias else sums, x_scale * w_scale, scale, zero)
