"""The ops that onnxruntime's quantiser writes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.microsoft import multi_head, require_defaults
from explorer.formats.onnx.tables.quantisation import dequantize, quantize
from explorer.formats.onnx.tables.recurrent import settings
from explorer.formats.onnx.tables.windows import conv, window
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph import Encoding, OperandError
from explorer.ops.array.layout import Concat
from explorer.ops.math import arithmetic
from explorer.ops.nn import activations, pooling
from explorer.ops.nn.channels_last import ChannelsLast
from explorer.ops.nn.fused_attention import MultiHeadAttention
from explorer.ops.nn.rotary import EmbedAndNormalise
from explorer.ops.nn.softmax import Softmax
from explorer.ops.op import Op
from explorer.ops.quantised import fusions
from explorer.ops.quantised.layers import QuantisedConv
from explorer.ops.quantised.lookup import QuantisedGather
from explorer.ops.quantised.packed import PackedMatMul


class _QuantisedChannelsLast(ChannelsLast):
    """A layer whose input and result have one scale each, so that their layout does not change its encodings."""

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterable[Encoding]:
        return self.op.encodings(inputs, outputs)


def _binary(op: Op) -> OpSchema:
    operands = "A:Q A_scale:float32 A_zero_point:Q? B:Q B_scale:float32 B_zero_point:Q? C_scale:float32 C_zero_point:Q?"
    return OpSchema(f"{operands} -> C:Q", fusions.on_codes(op, 2))


def _unary(make: Callable[[OnnxNode], Op]) -> OpSchema:
    def read(node: OnnxNode) -> Op:
        return fusions.on_codes(ChannelsLast(make(node)) if node.get("channels_last") else make(node))

    return OpSchema("X:Q x_scale:float32 x_zero_point:Q? y_scale:float32 y_zero_point:Q? -> Y:Q", read)


def _average_pool(node: OnnxNode) -> Op:
    whole = bool(node.get("count_include_pad"))
    return pooling.AveragePool(node["kernel_shape"], window(node), counts_padding=whole, counts_overhang=whole)


def _concat(node: OnnxNode) -> Op:
    if len(node.inputs) % 3 != 2:
        raise OperandError(
            "it needs the result's scale and zero point, then codes, a scale and a zero point for each part"
        )
    return fusions.concat_codes(Concat(node["axis"]))


def _gemm(node: OnnxNode) -> Op:
    return fusions.quantised_gemm(node.get("alpha", 1.0), bool(node.get("transA")), bool(node.get("transB")))


def _packed_matmul(node: OnnxNode) -> Op:
    require_defaults(node, weight_prepacked=0)
    return PackedMatMul(node["K"], node["N"], node.get("bits", 4), node["block_size"])


def _gather(node: OnnxNode) -> Op:
    axes = node.get("gather_axis", 0), node.get("quantize_axis", 1)
    return QuantisedGather(*axes, node.get("block_size", 128), node.get("bits", 4))


def _conv(node: OnnxNode) -> Op:
    op = QuantisedConv(conv(node))
    return _QuantisedChannelsLast(op) if node.get("channels_last") else op


def _attention(node: OnnxNode) -> Op:
    require_defaults(node, past_present_share_buffer=0)
    return fusions.quantised_attention(MultiHeadAttention(**multi_head(node)))


def _embedding(node: OnnxNode) -> Op:
    return fusions.quantised_embedding(EmbedAndNormalise(node.get("epsilon", 1e-12)))


def _lstm(node: OnnxNode) -> Op:
    node = dataclasses.replace(node, attributes={"direction": "forward", **node.attributes})
    return fusions.QuantisedLstm(**settings(node, "Sigmoid", "Tanh", "Tanh"), coupled=bool(node.get("input_forget")))


DOMAIN = "com.microsoft"
TABLE: Entries = {
    "DequantizeLinear": OpSchema("x:T x_scale:F x_zero_point:T? -> y:F where T:int", dequantize),
    "DynamicQuantizeLSTM": OpSchema(
        """X:F W:Q R:Q B:F? sequence_lens:int32? initial_h:F? initial_c:F? P:F? W_scale:F W_zero_point:Q R_scale:F
        R_zero_point:Q -> Y:F? Y_h:F? Y_c:F?""",
        _lstm,
    ),
    "DynamicQuantizeMatMul": OpSchema("A:F B:Q b_scale:F b_zero_point:Q? bias:F? -> Y:F", fusions.DYNAMIC_MATMUL),
    "GatherBlockQuantized": OpSchema(
        """data:T(1+) indices:int32|int64 scales:F zero_points:T? -> output:F
        where T:int4|uint4|uint8|float8_e4m3fn|float8_e4m3fnuz|float8_e5m2|float8_e5m2fnuz|float4_e2m1fn""",
        _gather,
    ),
    "MatMulIntegerToFloat": OpSchema(
        "A:Q B:W a_scale:F b_scale:F a_zero_point:Q? b_zero_point:W? bias:F? -> Y:F", fusions.MATMUL_TO_FLOAT
    ),
    "MatMulNBits": OpSchema(
        "A:F B:uint8 scales:F zero_points:uint8|float? g_idx:int32? bias:F? -> Y:F", _packed_matmul
    ),
    "QAttention": OpSchema(
        """input:Q weight:W bias:F input_scale:F weight_scale:F mask_index:int32? input_zero_point:Q?
        weight_zero_point:W? past:F? -> output:F present:F?""",
        _attention,
    ),
    "QEmbedLayerNormalization": OpSchema(
        """input_ids:int32 segment_ids:int32? word_embedding:Q position_embedding:Q segment_embedding:Q? gamma:Q beta:Q
        mask:int32? word_scale:F position_scale:F segment_scale:F? gamma_scale:F beta_scale:F word_zero_point:Q?
        position_zero_point:Q? segment_zero_point:Q? gamma_zero_point:Q? beta_zero_point:Q?
        -> output:F mask_index:int32?""",
        _embedding,
    ),
    "QGemm": OpSchema(
        """A:Q a_scale:float32 a_zero_point:Q? B:W b_scale:float32 b_zero_point:W? C:int32? y_scale:float32?
        y_zero_point:int8|uint8?""",
        _gemm,
    ),
    "QLinearAdd": _binary(arithmetic.ADD),
    "QLinearAveragePool": _unary(_average_pool),
    "QLinearConv": OpSchema(
        """x:Q x_scale:float32(0-1!) x_zero_point:Q(0-1!) w:W w_scale:float32(0-1) w_zero_point:W(0-1)
        y_scale:float32(0-1!) y_zero_point:Q(0-1!) B:int32? -> y:Q""",
        _conv,
    ),
    "QLinearGlobalAveragePool": _unary(lambda _: pooling.GLOBAL_AVERAGE_POOL),
    "QLinearLeakyRelu": _unary(lambda node: activations.leaky_relu(node.get("alpha", 0.01))),
    "QLinearMul": _binary(arithmetic.MULTIPLY),
    "QLinearSigmoid": _unary(lambda _: activations.SIGMOID),
    "QLinearSoftmax": _unary(lambda node: Softmax(node.get("axis", -1), flatten=node["opset"] < 13)),
    "QLinearConcat": OpSchema("Y_scale:float32 Y_zero_point:Q inputs:any* -> Y:Q", _concat),
    "QLinearWhere": OpSchema(
        """condition:bool X:Q x_scale:float32 x_zero_point:Q Y:Q y_scale:float32 y_zero_point:Q z_scale:float32
        z_zero_point:Q -> Z:Q""",
        fusions.select_codes(),
    ),
    "QuantizeLinear": OpSchema("x:F y_scale:F y_zero_point:int?", quantize),
}
