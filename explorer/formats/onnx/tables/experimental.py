"""The experimental ops of early opsets, which onnx no longer defines but onnxruntime still runs."""

from __future__ import annotations

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph import Array, OperandError
from explorer.ops.array.broadcasting import Unidirectional
from explorer.ops.array.slicing import Slice
from explorer.ops.base.composites import Fused
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import in_float32
from explorer.ops.base.wrappers import BoundOperands, Checked
from explorer.ops.math.arithmetic import ADD
from explorer.ops.math.casting import Cast
from explorer.ops.nn import activations
from explorer.ops.nn.normalisation import MeanVarianceNorm
from explorer.ops.op import Op, int64s
from explorer.solver import Rules, Variable

REMOVED_IN_OPSET = 10


def _affine(scale: float, shift: float | None = None) -> Elementwise:
    written = f"{{}} * {scale:g}" + (f" + {shift:g}" if shift else "")
    function = in_float32(lambda x: x * scale + shift if shift else x * scale)
    return Elementwise(function, f"Computes {written.format('x')}.", computes=(_affine, scale, shift), written=written)


def _image_scaler(node: OnnxNode) -> Op:
    scale, bias = _affine(node.real("scale", 1.0)), np.array(node["bias"], np.float32)
    add = Unidirectional(ADD, axis=1, exact=True)
    return Fused(
        lambda do, x: do(add, do(scale, x), do(Cast(None), bias, x)),
        "Multiplies an image by a number, and adds a bias to each channel.",
    )


def _crop(node: OnnxNode) -> Op:
    border, size = node.integers("border"), node.integers("scale", [])
    if len(border) != 4 or len(size) not in (0, 2) or min(border + size) < 0:
        raise OperandError("it needs a border of 4 sizes, and perhaps a scale of 2, none of them negative")
    left, top, right, bottom = border
    ends = [top + size[0], left + size[1]] if size else [-margin or 2**63 - 1 for margin in (bottom, right)]
    least = np.maximum([top + bottom, left + right], ends if size else 0).tolist()
    why = f"its image must be at least {least[0]} high and {least[1]} wide"

    def check(x: Array) -> None:
        if (np.array(x.shape[2:]) < least).any():
            raise OperandError(f"{why}, but has shape {list(x.shape)}")

    def rule(s: Rules, x: Variable) -> None:
        for length, needed in zip(s.ranked(x, 4)[2:], least, strict=True):
            s.require(length >= needed, why)

    return Checked(BoundOperands(Slice(), (int64s([top, left]), int64s(ends), int64s([2, 3]))), check, rule)


def _mean_variance(node: OnnxNode) -> Op:
    axes = slice(None) if node.get("across_channels") else [0, 2, 3]
    return MeanVarianceNorm(axes, 0.0, scales=bool(node.get("normalize_variance", 1)))


def _softplus(node: OnnxNode) -> Op:
    inner, outer = _affine(node.real("beta")), _affine(node.real("alpha"))
    return Fused.around(activations.SOFTPLUS, lambda do, x: do(outer, do(activations.SOFTPLUS, do(inner, x))))


_UNARY = "X:F -> Y:F"

TABLE: Entries = {
    "Affine": OpSchema(_UNARY, lambda node: _affine(node.real("alpha", 1.0), node.real("beta", 0.0))),
    "Crop": OpSchema("input:F(4) -> output:F", _crop),
    "DynamicSlice": OpSchema("data:T starts:int(1) ends:int(1) axes:int(1)? -> output:T", Slice()),
    "ImageScaler": OpSchema("input:F(4) -> output:F", _image_scaler),
    "MeanVarianceNormalization-1": OpSchema("input:F(4) -> output:F", _mean_variance),
    "ParametricSoftplus": OpSchema(_UNARY, _softplus),
    "Scale": OpSchema(_UNARY, lambda node: _affine(node.real("scale", 1.0))),
    "ScaledTanh": OpSchema(_UNARY, lambda node: activations.scaled_tanh(node.real("alpha"), node.real("beta"))),
    "ThresholdedRelu-1": OpSchema(_UNARY, lambda node: activations.thresholded_relu(node.real("alpha", 1.0))),
}
