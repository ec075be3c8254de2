"""Chooses between the float, the dynamic-range and the integer form of a layer that has weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from explorer.formats.op_schema import Unsupported
from explorer.formats.tflite.integer import fixed_point
from explorer.formats.tflite.integer.layers import accumulator, hybrid_layer, integer_layer
from explorer.formats.tflite.nodes import LiteNode, code_dtype, dtype_of, per_channel, per_tensor
from explorer.graph.dtypes import FLOAT32, FLOAT64, INT32, is_float
from explorer.ops.base.composites import Fused
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op


class Layer(NamedTuple):
    """A float op over `x, weights, bias, *others`, and what the other forms need to know of it."""

    op: Op
    channel_axis: int
    """The axis of the weights that becomes the last axis of the result."""
    shared_axes: tuple[int, ...]
    """The axes of the input whose elements share a scale in dynamic-range quantisation."""
    is_asymmetric: bool
    """Whether dynamic-range quantisation gives the input a zero point."""
    rescale: Callable[..., Any] | None = None
    """How integer sums are rescaled, if not in fixed point."""
    scales_in_turn: bool = False
    """Whether dynamic-range sums are multiplied by one scale after the other, rather than by their product."""


def typed_layer(node: LiteNode, layer: Layer, data: int = 0, weights: int = 1, bias: int = 2) -> Op:
    """The form of the layer that the dtypes of the node's inputs at these positions call for."""
    x, w = node.operand(data), node.operand(weights)
    if is_float(dtype_of(x)):
        return float_layer(node, layer, weights)
    if not node.holds_codes(data):
        return layer.op
    source, target, filters = per_tensor(x), per_tensor(node.result), per_channel(w, layer.channel_axis)
    width = code_dtype(source).itemsize
    is_wide = width > 1 and not (node.has_input(bias) and dtype_of(node.operand(bias)) == INT32)
    rescale = layer.rescale or (fixed_point.rescale_wide if is_wide else fixed_point.rescale)
    factor = np.asarray(float(source.scale) * filters.scale.astype(FLOAT64) / float(target.scale))
    return integer_layer(layer.op, source, filters, target, accumulator(w, layer.channel_axis, width), factor, rescale)


def float_layer(node: LiteNode, layer: Layer, weights: int) -> Op:
    """The layer for a float input."""
    w = node.operand(weights)
    if dtype_of(w) == np.uint8:
        raise Unsupported("dynamic-range quantisation with uint8 weights")
    if w.quantisation:
        filters, dtype = per_channel(w, layer.channel_axis), accumulator(w, layer.channel_axis)
        return hybrid_layer(layer.op, filters, dtype, layer.shared_axes, layer.is_asymmetric, layer.scales_in_turn)
    if dtype_of(w) == np.float16 and dtype_of(node.result) == FLOAT32:
        return Fused.around(layer.op, lambda do, x, w, *others: do(layer.op, x, do(Cast(FLOAT32), w), *others))
    return layer.op
