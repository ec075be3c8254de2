"""ONNX's own quantised ops."""

from __future__ import annotations

from explorer.formats.onnx.nodes import OnnxNode, Table
from explorer.formats.onnx.tables.windows import conv
from explorer.graph.dtypes import FLOAT32
from explorer.ops.quantised.layers import IntegerConv, IntegerMatMul, QuantisedConv, QuantisedMatMul
from explorer.ops.quantised.quantise import Dequantize, DynamicQuantize, Quantize


def quantize(node: OnnxNode) -> Quantize:
    return Quantize(
        node.get("axis", 1),
        node.get("block_size", 0),
        node.dtype("output_dtype"),
        bool(node.get("saturate", 1)),
        node.dtype("precision") if node.version >= 23 else FLOAT32,
    )


def dequantize(node: OnnxNode) -> Dequantize:
    return Dequantize(node.get("axis", 1), node.get("block_size", 0), node.dtype("output_dtype"))


TABLES: dict[str, Table] = {
    "": {
        "ConvInteger": lambda node: IntegerConv(conv(node)),
        "DequantizeLinear": dequantize,
        "DynamicQuantizeLinear": DynamicQuantize(),
        "MatMulInteger": IntegerMatMul(),
        "QLinearConv": lambda node: QuantisedConv(conv(node)),
        "QLinearMatMul": QuantisedMatMul(),
        "QuantizeLinear": quantize,
    }
}
