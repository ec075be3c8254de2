"""ONNX's own quantised ops."""

from __future__ import annotations

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.windows import conv
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph.dtypes import FLOAT32
from explorer.ops.quantised.layers import IntegerConv, IntegerMatMul, QuantisedConv, QuantisedMatMul
from explorer.ops.quantised.quantise import Dequantize, DynamicQuantize, Quantize


def quantize(node: OnnxNode) -> Quantize:
    return Quantize(
        node.get("axis", 1),
        node.get("block_size", 0),
        node.optional_dtype("output_dtype"),
        bool(node.get("saturate", 1)),
        node.optional_dtype("precision") if node.version >= 23 else FLOAT32,
    )


def dequantize(node: OnnxNode) -> Dequantize:
    return Dequantize(node.get("axis", 1), node.get("block_size", 0), node.optional_dtype("output_dtype"))


TABLE: Entries = {
    "ConvInteger": OpSchema("x_zero_point:(0-1!) w_zero_point:(0-1)", lambda node: IntegerConv(conv(node))),
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLinear": DynamicQuantize(),
    "MatMulInteger": IntegerMatMul(),
    "QLinearConv": OpSchema(
        "x_scale:(0-1!) x_zero_point:(0-1!) w_scale:(0-1) w_zero_point:(0-1) y_scale:(0-1!) y_zero_point:(0-1!)",
        lambda node: QuantisedConv(conv(node)),
    ),
    "QLinearMatMul": OpSchema("y_scale:(0-1!/0+) y_zero_point:(0-1!/0+)", QuantisedMatMul()),
    "QuantizeLinear": quantize,
}
