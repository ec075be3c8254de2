"""Products, convolutions, pooling, normalisation and resizing. The shared ops have their channels first."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tf_family.images import resizing
from explorer.formats.tflite.fused_activations import activated
from explorer.formats.tflite.integer import fixed_point
from explorer.formats.tflite.integer import reductions as integer
from explorer.formats.tflite.integer.reductions import LAST_AXIS
from explorer.formats.tflite.integer.resizing import BilinearOnCodes
from explorer.formats.tflite.integer.steps import step
from explorer.formats.tflite.nodes import LiteNode, dtype_of, per_tensor
from explorer.formats.tflite.ordered_sums import OrderedConv, OrderedGemm, needs_order
from explorer.formats.tflite.products import Layer, typed_layer
from explorer.graph.dtypes import FLOAT64, is_float
from explorer.ops.array.creation import ShapeOf
from explorer.ops.array.layout import Concat, Transpose
from explorer.ops.array.reshaping import Reshape
from explorer.ops.array.shuffling import DepthToSpace, SpaceToDepth
from explorer.ops.base.composites import Fused
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.wrappers import Sized
from explorer.ops.math import arithmetic, special
from explorer.ops.math.casting import Cast
from explorer.ops.math.matrices import Gemm, MatMul
from explorer.ops.math.reductions import reduce_sum
from explorer.ops.nn import activations
from explorer.ops.nn.channels_last import ChannelsLast
from explorer.ops.nn.convolution import Conv, ConvTranspose
from explorer.ops.nn.normalisation import LocalResponseNorm, LpNorm
from explorer.ops.nn.pooling import AveragePool, MaxPool
from explorer.ops.nn.softmax import LogSoftmax, Softmax
from explorer.ops.nn.windows import SamePadding, Window
from explorer.ops.op import Op

_IMAGE_AXES = 1, 2, 3


def _window(node: LiteNode, axes: str = "hw") -> Window:
    padding: Any = node.choice("padding", {"SAME": SamePadding.UPPER, "VALID": ()})
    dilations = [node.integer(f"dilation_{axis}_factor", 1) for axis in axes]
    return Window([node.integer(f"stride_{axis}") for axis in axes], dilations, padding)


def _with_filters(conv: Op, order: list[int]) -> Op:
    """The convolution for weights whose axes must first be put in this order."""
    arrange = Transpose(order)
    return Fused.around(conv, lambda do, x, w, bias=None, *others: do(conv, x, do(arrange, w), bias, *others))


def _convolution(node: LiteNode) -> Op:
    is_depthwise, weights = node.op_type == "DEPTHWISE_CONV_2D", node.operand(1)
    kind = OrderedConv if needs_order(node) else Conv
    conv = _with_filters(
        ChannelsLast(kind(_window(node), groups=None), rank=4), [3, 0, 1, 2] if is_depthwise else [0, 3, 1, 2]
    )
    has_many_scales = weights.quantisation is not None and bool(np.ptp(weights.quantisation.scale))
    is_grouped = (node.operand(0).declared.shape or ())[3:] != (weights.declared.shape or ())[3:]
    layer = Layer(
        conv,
        3 if is_depthwise else 0,
        _IMAGE_AXES,
        is_asymmetric=is_depthwise or is_grouped or has_many_scales,
        scales_in_turn=not is_depthwise and (is_grouped or has_many_scales),
    )
    return activated(typed_layer(node, layer), node)


def _convolution_3d(node: LiteNode) -> Op:
    return activated(_with_filters(ChannelsLast(Conv(_window(node, "dhw")), rank=5), [4, 3, 0, 1, 2]), node)


def _transposed(node: LiteNode, axes: str, order: list[int]) -> Op:
    """A transposed convolution over `x, weights, bias, shape`."""
    window = _window(node, axes)
    sized = Sized(lambda shape: ChannelsLast(ConvTranspose(window, lengths=shape[1:-1]), rank=len(order)))
    return _with_filters(sized, order)


def _shape_first(op: Op) -> Op:
    return Fused.around(op, lambda do, shape, w, x, bias=None: do(op, x, w, bias, shape))


def _transposed_convolution(node: LiteNode) -> Op:
    layer = Layer(_transposed(node, "hw", [3, 0, 1, 2]), 0, _IMAGE_AXES, is_asymmetric=True)
    return activated(_shape_first(typed_layer(node, layer, data=2, bias=3)), node)


def _fully_connected(node: LiteNode) -> Op:
    if node.text("weights_format", "DEFAULT") != "DEFAULT":
        raise Unsupported("FULLY_CONNECTED with shuffled weights")
    is_asymmetric = node.flag("asymmetric_quantize_inputs", False)
    product = (OrderedGemm if needs_order(node) else Gemm)(transpose_b=True, batched=True)
    op = typed_layer(node, Layer(product, 0, (-1,), is_asymmetric, fixed_point.rescale_exactly))
    x, w = (node.operand(at).declared.shape or () for at in (0, 1))
    if node.flag("keep_num_dims", False) or (len(x) == 2 and x[1] is not None and x[1:] == w[1:]):
        return activated(op, node)

    def on_rows(do: Any, x: Any, w: Any, bias: Any = None) -> Any:
        shape = do(Concat(0), np.array([-1]), do(ShapeOf(start=1), w))
        return do(op, do(Reshape(zero_copies=False), x, shape), w, bias)

    return activated(
        dataclasses.replace(op, function=on_rows) if isinstance(op, Fused) else Fused.around(op, on_rows), node
    )


def _batch_matmul(node: LiteNode) -> Op:
    adjoint = node.flag("adj_x", False), node.flag("adj_y", False)
    product = MatMul(*adjoint)
    if not node.holds_codes(1):
        return product
    if not is_float(dtype_of(node.operand(0))) and not node.result.quantisation:
        node.refuse_codes()
    layer = Layer(
        Fused.around(product, lambda do, a, b, bias=None: do(product, a, b)),
        -2 if adjoint[1] else -1,
        (-2 if adjoint[0] else -1,),
        node.flag("asymmetric_quantize_inputs", False),
    )
    if adjoint[0] and not node.holds_codes(0):
        raise Unsupported("dynamic-range BATCH_MATMUL with a transposed input")
    return typed_layer(node, layer)


def _pool(node: LiteNode) -> Op:
    taps = node.integer("filter_height"), node.integer("filter_width")
    pool = ChannelsLast((MaxPool if node.op_type == "MAX_POOL_2D" else AveragePool)(taps, _window(node)), rank=4)
    op: Op = pool
    if node.op_type == "L2_POOL_2D":
        if node.holds_codes():
            node.refuse_codes()
        description = "The root mean square of each window."
        op = Fused(lambda do, x: do(arithmetic.SQRT, do(pool, do(special.SQUARE, x))), description, pool.category)
    elif node.op_type == "AVERAGE_POOL_2D" and not is_float(dtype := dtype_of(node.operand(0))):
        nearest = step(fixed_point.round_half_away, "round({})", dtype)
        op = Fused.around(pool, lambda do, x: do(nearest, do(pool, do(Cast(FLOAT64), x))))
    return activated(op, node)


def _softmax(node: LiteNode) -> Op:
    beta = node.real("beta", 0.0)
    if node.holds_codes():
        return integer.softmax(beta, per_tensor(node.operand(0)), per_tensor(node.result))
    scale = activations.affine(beta, 0)
    return Softmax() if beta == 1 else Fused.around(Softmax(), lambda do, x: do(Softmax(), do(scale, x)))


def _log_softmax(node: LiteNode) -> Op:
    if not node.holds_codes():
        return LogSoftmax()
    return (
        node.refuse_codes() if dtype_of(node.result).itemsize > 1 else integer.log_softmax(per_tensor(node.operand(0)))
    )


_NORM = Elementwise(lambda squares: np.maximum(np.sqrt(squares), 1e-6), "A norm.", written="max(sqrt({}), 1e-6)")


def _l2_normalisation(node: LiteNode) -> Op:
    if node.holds_codes():
        return integer.l2_normalised(LpNorm(-1, 2), per_tensor(node.operand(0)), per_tensor(node.result))

    def body(do: Any, x: Any) -> Any:
        return do(arithmetic.DIVIDE, x, do(_NORM, do(reduce_sum(keep=True), do(special.SQUARE, x), LAST_AXIS)))

    return Fused.around(LpNorm(-1, 2), body)


def _response_norm(node: LiteNode) -> Op:
    size = 2 * node.integer("radius") + 1
    return ChannelsLast(
        LocalResponseNorm(size, node.real("alpha") * size, node.real("beta"), node.real("bias")), rank=4
    )


def _bilinear(node: LiteNode) -> Op:
    plain = resizing("bilinear", node)
    if is_float(dtype_of(node.operand(0))):
        return plain
    return BilinearOnCodes(node.flag("align_corners", False), node.flag("half_pixel_centers", False))


_WEIGHTED = "input:real weights:real({}) bias:real? -> real"

TABLE: Entries = {
    "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D": OpSchema("T(4) -> T where T:real", _pool),
    "BATCH_MATMUL": OpSchema("real(2+) real(2+) -> real", _batch_matmul),
    "CONV_2D DEPTHWISE_CONV_2D": OpSchema(_WEIGHTED.format(4), _convolution),
    "CONV_3D": OpSchema("T(5) T(5) T? -> T where T:float", _convolution_3d),
    "CONV_3D_TRANSPOSE": OpSchema(
        "int32(1) T(5) T(5) T? -> T where T:float",
        lambda node: activated(_shape_first(_transposed(node, "dhw", [4, 3, 0, 1, 2])), node),
    ),
    "DEPTH_TO_SPACE": OpSchema("T(4) -> T", lambda node: ChannelsLast(DepthToSpace(node["block_size"]), rank=4)),
    "FULLY_CONNECTED": OpSchema(_WEIGHTED.format(2), _fully_connected),
    "L2_NORMALIZATION": OpSchema("T(1+) -> T where T:real", _l2_normalisation),
    "LOCAL_RESPONSE_NORMALIZATION": OpSchema("T(4) -> T where T:float", _response_norm),
    "LOG_SOFTMAX": OpSchema("T(1+) -> T where T:real", _log_softmax),
    "RESIZE_BILINEAR": OpSchema("T(4) int32(1) -> T where T:real", _bilinear),
    "RESIZE_NEAREST_NEIGHBOR": OpSchema("T(4) int32(1) -> T where T:real", lambda node: resizing("nearest", node)),
    "SOFTMAX": OpSchema("real(1+) -> real", _softmax),
    "SPACE_TO_DEPTH": OpSchema("T(4) -> T", lambda node: ChannelsLast(SpaceToDepth(node["block_size"]), rank=4)),
    "TRANSPOSE_CONV": OpSchema(
        "shape:int32(1) weights:real(4) input:real(4) bias:real? -> real", _transposed_convolution
    ),
}
