"""Products, convolutions, pooling and normalisation. The shared ops have their channels first."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tensorflow.gradients import BiasAddGrad, ConvBackpropInput
from explorer.formats.tensorflow.ops import FlatIndicesLast, SameBatch
from explorer.formats.tensorflow.tables.signals import CONJUGATE
from explorer.formats.tensorflow.tensors import TfNode
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, INT64
from explorer.ops.array.broadcasting import Unidirectional
from explorer.ops.array.creation import SizeOf
from explorer.ops.array.indexing import GatherElements
from explorer.ops.array.layout import Transpose, with_rank
from explorer.ops.array.reshaping import Identity, Reshape, Squeeze, Unsqueeze
from explorer.ops.array.scattering import ScatterElements
from explorer.ops.array.shuffling import DepthToSpace, SpaceToDepth
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import Checked
from explorer.ops.math import arithmetic
from explorer.ops.math.casting import Cast
from explorer.ops.math.einsum import Einsum
from explorer.ops.math.matrices import Gemm, MatMul
from explorer.ops.math.reductions import reduce_sum
from explorer.ops.nn.channels_last import ChannelsLast
from explorer.ops.nn.convolution import Conv
from explorer.ops.nn.normalisation import BatchNorm, LocalResponseNorm
from explorer.ops.nn.pooling import AveragePool, MaxPool
from explorer.ops.nn.softmax import LogSoftmax
from explorer.ops.nn.windows import ExtractPatches, SamePadding, Window
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


class _Layout:
    """A node's `data_format`, which orders the axes of its data and the entries of its attributes."""

    def __init__(self, node: TfNode, axes: str | None = None) -> None:
        axes = axes or ("DHW" if "3D" in node.op_type else "HW")
        if node.text("data_format", "") == "NCHW_VECT_C":
            raise Unsupported("the data format NCHW_VECT_C")
        self.node, self.rank = node, len(axes) + 2
        self.channels_last = node.choice("data_format", {f"N{axes}C": True, f"NC{axes}": False}, f"N{axes}C")
        self.filters = Transpose([self.rank - 1, self.rank - 2, *range(self.rank - 2)])

    def spatial(self, name: str, values: Sequence[Any], neutral: Any = 1) -> list[Any]:
        if len(values) != self.rank:
            raise OperandError(
                f"its attribute '{name}' has {len(values)} entries, but needs one for each of {self.rank} axes"
            )
        batch, *spatial = values
        channels = spatial.pop(-1 if self.channels_last else 0)
        if (batch, channels) != (neutral, neutral):
            raise Unsupported(f"'{name}' along the batch or the channels")
        return spatial

    def window(self, spacing: str = "dilations") -> Window:
        node = self.node
        padding: Any = node.choice("padding", {"SAME": SamePadding.UPPER, "VALID": (), "EXPLICIT": None})
        if padding is None:
            amounts = node["explicit_paddings"]
            padding = self.spatial("explicit_paddings", list(zip(amounts[::2], amounts[1::2], strict=True)), (0, 0))
        dilations = self.spatial(spacing, node.integers(spacing, [1] * self.rank))
        return Window(self.spatial("strides", node["strides"]), dilations, padding)

    def around(self, op: Op, data: int = 0) -> Op:
        """The op for this layout, given the one that has its channels first."""
        return ChannelsLast(op, data, self.rank) if self.channels_last else op


def _convolution(node: TfNode) -> Op:
    layout = _Layout(node)
    conv = layout.around(Conv(layout.window(), groups=None))
    return Fused.around(conv, lambda do, x, w: do(conv, x, do(layout.filters, w)))


def _depthwise(node: TfNode) -> Op:
    conv, one_each, axis = _convolution(node), np.array([0, 0, 1, -1]), -1 if _Layout(node).channels_last else 1

    def check(x: Array, w: Array) -> None:
        if x.shape[axis] != w.shape[2]:
            raise OperandError(f"its input has {x.shape[axis]} channels, but its weights are for {w.shape[2]}")

    def rule(s: Rules, x: Variable, w: Variable) -> None:
        s.equals(s.ranked(x, 4)[axis], s.ranked(w, 4)[2], why="its weights must be for the channels of its input")

    description = "Slides filters over each channel on its own."
    return Checked(Fused(lambda do, x, w: do(conv, x, do(Reshape(), w, one_each)), description), check, rule)


def _convolution_backwards(node: TfNode) -> Op:
    layout = _Layout(node)
    conv = layout.around(ConvBackpropInput(layout.window(), layout.channels_last), data=2)
    return Fused.around(conv, lambda do, sizes, w, x: do(conv, sizes, do(layout.filters, w), x))


def _pool(node: TfNode) -> Op:
    layout, kind = _Layout(node), MaxPool if node.op_type.startswith("Max") else AveragePool
    return layout.around(kind(layout.spatial("ksize", node["ksize"]), layout.window()))


def _pool_with_argmax(node: TfNode) -> Op:
    layout = _Layout(node)
    pool = layout.around(MaxPool(layout.spatial("ksize", node["ksize"]), layout.window(), with_indices=True))
    return FlatIndicesLast(pool, node.flag("include_batch_in_index", False), node.dtype("Targmax", INT64))


def _patches(node: TfNode) -> Op:
    layout = _Layout(node)
    return layout.around(ExtractPatches(layout.spatial("ksizes", node["ksizes"]), layout.window("rates")))


def _blocks(node: TfNode) -> Op:
    kind = DepthToSpace if node.op_type == "DepthToSpace" else SpaceToDepth
    return _Layout(node).around(kind(node["block_size"]))


def _response_norm(node: TfNode) -> Op:
    size = 2 * node.integer("depth_radius", 5) + 1
    norm = LocalResponseNorm(size, node.real("alpha", 1.0) * size, node.real("beta", 0.5), node.real("bias", 1.0))
    return _Layout(node).around(norm)


def _batch_norm(node: TfNode) -> Op:
    layout = _Layout(node, "DHW" if "D" in node.text("data_format", "") else "HW")
    trains, factor = node.flag("is_training", True), node.real("exponential_avg_factor", 1.0)
    norm = layout.around(BatchNorm(node.real("epsilon", 1e-4), 0.0 if trains else None))
    scratch = (np.zeros((), FLOAT32),) if node.op_type.endswith("V3") else ()
    one = np.ones((), FLOAT32)

    def blend(do: Any, old: Any, new: Any) -> Any:
        if factor == 1:  # the old statistics may then be empty
            return new
        parts = (
            do(arithmetic.MULTIPLY, each, np.array(share, FLOAT32))
            for each, share in ((old, 1 - factor), (new, factor))
        )
        return do(arithmetic.ADD, *parts)

    def body(do: Any, x: Any, scale: Any, offset: Any, mean: Any, variance: Any) -> Any:
        x, reserved = do(with_rank(layout.rank), x), (do(Identity(), each) for each in scratch)
        if not trains:
            return do(norm, x, scale, offset, mean, variance), mean, variance, mean, variance, *reserved
        y, _, _, own_mean, own_variance = do(norm, x, scale, offset, offset, scale, outputs=5)
        count = do(Cast(FLOAT32), do(arithmetic.DIVIDE, do(SizeOf(), x), do(SizeOf(), scale)))
        freedom = do(arithmetic.MAXIMUM, do(arithmetic.SUBTRACT, count, one), one)
        unbiased = do(arithmetic.MULTIPLY, own_variance, do(arithmetic.DIVIDE, count, freedom))
        running = blend(do, mean, own_mean), blend(do, variance, unbiased)
        return y, *running, own_mean, own_variance, *reserved

    return Fused(body, "Standardises each channel, then scales and shifts it.", norm.category, computes=BatchNorm)


def _matmul(node: TfNode) -> Op:
    return Gemm(transpose_a=node.flag("transpose_a", False), transpose_b=node.flag("transpose_b", False))


def _channel_axis(node: TfNode) -> int:
    return node.choice("data_format", {"NHWC": -1, "NCHW": 1}, "NHWC")


def _bias_add(node: TfNode) -> Op:
    add = dataclasses.replace(arithmetic.ADD, description="Adds one number for each channel.")
    return Unidirectional(add, axis=1 if _channel_axis(node) == 1 else None, exact=True)


def _batch_matmul(node: TfNode) -> Op:
    adjoint = node.flag("adj_x", False), node.flag("adj_y", False)
    cast = Cast(node.dtype("Tout")) if node.op_type.endswith("V3") else Identity()

    def operand(do: Any, x: Any, is_adjoint: bool) -> Any:
        x = do(cast, x)
        return do(CONJUGATE, x) if is_adjoint else x

    product = Fused.around(
        MatMul(), lambda do, a, b: do(MatMul(*adjoint), operand(do, a, adjoint[0]), operand(do, b, adjoint[1]))
    )
    return SameBatch(product) if node.op_type == "BatchMatMul" else product


def _cross_entropy(do: Any, logits: Any, labels: Any) -> Any:
    logs = do(LogSoftmax(), logits)
    loss = do(reduce_sum(keep=False), do(arithmetic.MULTIPLY, labels, do(arithmetic.NEGATE, logs)), _CLASSES)
    return loss, do(arithmetic.SUBTRACT, do(arithmetic.EXP, logs), labels)


def _sparse_cross_entropy(node: TfNode) -> Op:
    one = np.ones((), node.dtype("T"))

    def body(do: Any, logits: Any, labels: Any) -> Any:
        logs, places = do(LogSoftmax(), logits), do(Unsqueeze(), labels, _CLASSES)
        own = do(GatherElements(1), logs, places)
        missed = do(arithmetic.SUBTRACT, do(arithmetic.EXP, own), one)
        gradient = do(ScatterElements("none", 1), do(arithmetic.EXP, logs), places, missed)
        return do(arithmetic.NEGATE, do(Squeeze(), own, _CLASSES)), gradient

    def check(logits: Array, labels: Array) -> None:
        if labels.shape != logits.shape[:1] or (labels < 0).any():
            raise OperandError("it needs one label for each row, and none may be negative")

    def rule(s: Rules, logits: Variable, labels: Variable) -> None:
        s.shaped(labels, s.ranked(logits, 2)[:1], why="there must be one label for each row")

    return Checked(Fused(body, "Each row's cross-entropy against its class, and the gradient of that."), check, rule)


_CLASSES = np.array([1])
_STATISTICS = "y:T batch_mean:{0} batch_variance:{0} reserve_space_1:{0} reserve_space_2:{0}"

TABLE: Entries = {
    "AvgPool AvgPool3D MaxPool3D": OpSchema("T -> T where T:float", _pool),
    "MaxPool": OpSchema("T -> T where T:real", _pool),
    "MaxPoolWithArgmax": OpSchema("T -> output:T argmax:Targmax where T:real", _pool_with_argmax),
    "BatchMatMul": OpSchema("T(2+) T(2+) -> T where T:inexact|signed", _batch_matmul),
    "BatchMatMulV2": OpSchema("T(2+) T(2+) -> T where T:number", _batch_matmul),
    "BatchMatMulV3": OpSchema("Ta(2+) Tb(2+) -> Tout", _batch_matmul),
    "BiasAdd BiasAddV1": OpSchema("T(2+) T(1) -> T where T:number", _bias_add),
    "BiasAddGrad": OpSchema("T -> T where T:number", lambda node: BiasAddGrad(_channel_axis(node))),
    "Conv2D": OpSchema("T T -> T where T:float|signed", _convolution),
    "Conv3D": OpSchema("T T -> T where T:float", _convolution),
    "Conv2DBackpropInput": OpSchema("int32(1) T T -> T where T:float|signed", _convolution_backwards),
    "Conv3DBackpropInputV2": OpSchema("Tshape(1) T T -> T where T:float", _convolution_backwards),
    "DepthToSpace SpaceToDepth": OpSchema("T -> T", _blocks),
    "DepthwiseConv2dNative": OpSchema("T(4) T(4) -> T where T:float", _depthwise),
    "Einsum": OpSchema("T*N -> T", lambda node: Einsum(node["equation"])),
    "ExtractImagePatches": OpSchema("T -> T where T:number|bool", _patches),
    "FusedBatchNorm": OpSchema(f"T T T T T -> {_STATISTICS.format('T')} where T:float", _batch_norm),
    "FusedBatchNormV2": OpSchema(f"T U U U U -> {_STATISTICS.format('U')} where T:float", _batch_norm),
    "FusedBatchNormV3": OpSchema(
        f"T U U U U -> {_STATISTICS.format('U')} reserve_space_3:U where T:float", _batch_norm
    ),
    "LRN": OpSchema("T -> T where T:float", _response_norm),
    "MatMul": OpSchema("T T -> T where T:number", _matmul),
    "SoftmaxCrossEntropyWithLogits": OpSchema(
        "T(0-2) T(0-2) -> loss:T backprop:T where T:float",
        Fused(_cross_entropy, "Each row's cross-entropy against its labels, and the gradient of that."),
    ),
    "SparseSoftmaxCrossEntropyWithLogits": OpSchema(
        "T(2) Tlabels(1) -> loss:T backprop:T where T:float", _sparse_cross_entropy
    ),
}
