"""Matrix products."""

from __future__ import annotations

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries
from explorer.ops.math.einsum import Einsum
from explorer.ops.math.matrices import Gemm, GroupedMatMul, MatMul


def gemm(node: OnnxNode) -> Gemm:
    return Gemm(
        bool(node.get("transA")),
        bool(node.get("transB")),
        node.get("alpha", 1.0),
        node.get("beta", 1.0),
        batched=node.version >= 29,
    )


TABLE: Entries = {
    "Einsum": lambda node: Einsum(node["equation"]),
    "Gemm": gemm,
    "GroupedMatMul": lambda node: GroupedMatMul(bool(node.get("transB"))),
    "MatMul": MatMul(),
}
