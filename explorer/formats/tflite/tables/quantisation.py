"""Conversions between real numbers and codes, whose scales the file states on the tensors."""

from __future__ import annotations

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tflite.integer.elementwise import requantise
from explorer.formats.tflite.integer.fixed_point import round_half_away
from explorer.formats.tflite.integer.steps import saturated, step
from explorer.formats.tflite.nodes import LiteNode, dtype_of, per_tensor
from explorer.formats.tflite.records import Tensor
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, INT32, is_float
from explorer.ops.base.composites import Fused
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op
from explorer.ops.quantised.quantise import Dequantize, Quantize

DECODE = step(lambda codes, zero, scale: (codes.astype(INT32) - zero).astype(FLOAT32) * scale, "({} - {})·{}", FLOAT32)


def zero_and_scale(tensor: Tensor) -> tuple[Array, Array]:
    """The zero points and the scales of a tensor, in shapes that broadcast to it."""
    if (found := tensor.quantisation) is None:
        raise OperandError(f"'{tensor.name}' has no scale")
    later_axes = len(tensor.declared.shape or ()) - 1 - (found.axis or 0)
    zero, scale = (
        each.reshape(-1, *[1] * later_axes) if each.ndim else each for each in (found.zero_point, found.scale)
    )
    return zero, scale


def dequantisation(tensor: Tensor) -> Op:
    """The op that turns a tensor into float32."""
    if is_float(dtype_of(tensor)):
        return Cast(FLOAT32)
    parameters = zero_and_scale(tensor)
    return Fused.around(Dequantize(), lambda do, codes: do(DECODE, codes, *parameters))


def _quantisation(node: LiteNode) -> Op:
    dtype = dtype_of(node.result)
    if not is_float(dtype_of(node.operand(0))):
        kernel = requantise(per_tensor(node.operand(0)), per_tensor(node.result))
        description = "Turns codes into the nearest codes of another scale."
        return Elementwise(
            kernel, description, Category.QUANTISATION, dtype, written="quantise(real({}))", computes=requantise
        )

    def nearest(x: Array, scale: Array, zero: Array) -> Array:
        return saturated(round_half_away(np.clip(x / scale, -(2.0**31), 2.0**31)) + zero, dtype)

    (zero, scale), encode = zero_and_scale(node.result), step(nearest, "saturate(round({} / {}) + {})", dtype)
    return Fused.around(Quantize(), lambda do, x: do(encode, x, scale, zero))


TABLE: Entries = {
    "DEQUANTIZE": OpSchema("real -> float32", lambda node: dequantisation(node.operand(0))),
    "QUANTIZE": OpSchema("real -> int", _quantisation),
}
