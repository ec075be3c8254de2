"""The ops that onnxruntime's quantiser writes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from explorer.formats.onnx.nodes import Entry, OnnxNode, Table
from explorer.formats.onnx.tables.microsoft import checked, multi_head
from explorer.formats.onnx.tables.quantisation import dequantize, quantize
from explorer.formats.onnx.tables.recurrent import settings
from explorer.formats.onnx.tables.windows import window
from explorer.graph import OperandError
from explorer.ops.array.layout import Concat
from explorer.ops.base.op import Op
from explorer.ops.math import arithmetic
from explorer.ops.nn import activations, pooling
from explorer.ops.nn.embedding import EmbedAndNormalise
from explorer.ops.nn.fused_attention import MultiHeadAttention
from explorer.ops.nn.softmax import Softmax
from explorer.ops.quantised import fusions
from explorer.ops.quantised.layers import PackedMatMul


def _binary(op: Op) -> Entry:
    return checked(lambda _: fusions.on_codes(op, 2), [0, 1, 3, 4, 6], 8)


def _unary(make: Callable[[OnnxNode], Op]) -> Entry:
    def read(node: OnnxNode) -> Op:
        return fusions.on_codes(fusions.channels_last(make(node)) if node.get("channels_last") else make(node))

    return checked(read, [0, 1, 3], 5)


def _average_pool(node: OnnxNode) -> Op:
    whole = bool(node.get("count_include_pad"))
    return pooling.AveragePool(node["kernel_shape"], window(node), counts_padding=whole, counts_overhang=whole)


def _concat(node: OnnxNode) -> Op:
    if len(node.inputs) < 5 or len(node.inputs) % 3 != 2 or not all(node.inputs):
        raise OperandError(
            "it needs the result's scale and zero point, then codes, a scale and a zero point for each part"
        )
    return fusions.concat_codes(Concat(node["axis"]))


def _gemm(node: OnnxNode) -> Op:
    return fusions.quantised_gemm(node.get("alpha", 1.0), bool(node.get("transA")), bool(node.get("transB")))


def _packed_matmul(node: OnnxNode) -> Op:
    return PackedMatMul(node["K"], node["N"], node.get("bits", 4), node["block_size"])


def _attention(node: OnnxNode) -> Op:
    return fusions.quantised_attention(MultiHeadAttention(**multi_head(node)))


def _embedding(node: OnnxNode) -> Op:
    return fusions.quantised_embedding(EmbedAndNormalise(node.get("epsilon", 1e-12)))


def _lstm(node: OnnxNode) -> Op:
    node = dataclasses.replace(node, attributes={"direction": "forward", **node.attributes})
    return fusions.QuantisedLstm(**settings(node, "Sigmoid", "Tanh", "Tanh"), coupled=bool(node.get("input_forget")))


TABLES: dict[str, Table] = {
    "com.microsoft": {
        "DequantizeLinear": checked(dequantize, [0, 1], 3),
        "DynamicQuantizeLSTM": checked(_lstm, [0, 1, 2, 8, 9, 10, 11], 12, 3),
        "DynamicQuantizeMatMul": checked(lambda _: fusions.DYNAMIC_MATMUL, [0, 1, 2], 5),
        "MatMulIntegerToFloat": checked(lambda _: fusions.MATMUL_TO_FLOAT, [0, 1, 2, 3], 7),
        "MatMulNBits": checked(_packed_matmul, [0, 1, 2], 6, only=[("weight_prepacked", 0)]),
        "QAttention": checked(_attention, range(5), 9, 2, [("do_rotary", 0), ("past_present_share_buffer", 0)]),
        "QEmbedLayerNormalization": checked(_embedding, [0, 2, 3, 5, 6, 8, 9, 11, 12], 18, 2),
        "QGemm": checked(_gemm, [0, 1, 3, 4], 9),
        "QLinearAdd": _binary(arithmetic.ADD),
        "QLinearAveragePool": _unary(_average_pool),
        "QLinearConcat": _concat,
        "QLinearGlobalAveragePool": _unary(lambda _: pooling.GLOBAL_AVERAGE_POOL),
        "QLinearLeakyRelu": _unary(lambda node: activations.leaky_relu(node.get("alpha", 0.01))),
        "QLinearMul": _binary(arithmetic.MULTIPLY),
        "QLinearSigmoid": _unary(lambda _: activations.SIGMOID),
        "QLinearSoftmax": _unary(lambda node: Softmax(node.get("axis", -1), flatten=node["opset"] < 13)),
        "QLinearWhere": checked(lambda _: fusions.select_codes(), range(9), 9),
        "QuantizeLinear": checked(quantize, [0, 1], 3),
    }
}
