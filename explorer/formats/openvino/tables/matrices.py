"""Matrix products and attention."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.openvino.layers import Layer
from explorer.ops.base.op import Op
from explorer.ops.math.einsum import Einsum
from explorer.ops.math.matrices import MatMul
from explorer.ops.nn.attention import ScaledDotProductAttention


def _matmul(layer: Layer) -> Op:
    return MatMul(layer.flag("transpose_a", False), layer.flag("transpose_b", False))


TABLE: Entries = {
    "Einsum-7": OpSchema("operand:T*", lambda layer: Einsum(layer.text("equation"))),
    "MatMul-1": OpSchema("a:T b:T", _matmul),
    "ScaledDotProductAttention-13": OpSchema(
        "query:F key:F value:F attention_mask:any? scale:F? sink:F?",
        lambda layer: ScaledDotProductAttention(layer.flag("causal")),
    ),
}
