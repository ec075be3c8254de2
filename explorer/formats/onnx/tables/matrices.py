"""Matrix products, attention and rotary embeddings."""

from __future__ import annotations

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph import OperandError
from explorer.ops.math.einsum import Einsum
from explorer.ops.math.matrices import Gemm, GroupedMatMul, MatMul
from explorer.ops.nn.attention import Attention
from explorer.ops.nn.attention_core import Stage
from explorer.ops.nn.rotary import Rotary

_STAGES = dict(enumerate((Stage.SCALED, Stage.CAPPED, Stage.MASKED, Stage.NORMALISED)))


def gemm(node: OnnxNode) -> Gemm:
    return Gemm(
        bool(node.get("transA")),
        bool(node.get("transB")),
        node.get("alpha", 1.0),
        node.get("beta", 1.0),
        batched=node.version >= 29,
    )


def _reach(node: OnnxNode, name: str) -> int | None:
    size = node.get(name, -1)
    if size < -1:
        raise OperandError(f"its attribute '{name}' must be -1 or more, not {size}")
    return None if size == -1 else size


def _attention(node: OnnxNode) -> Attention:
    if node.has_input(4) != node.has_input(5):
        raise OperandError("it needs both past_key and past_value, or neither")
    return Attention(
        node.get("q_num_heads"),
        node.get("kv_num_heads"),
        node.get("scale"),
        node["softcap"],
        behind=_reach(node, "left_window_size"),
        ahead=0 if node["is_causal"] else _reach(node, "right_window_size"),
        shown=_STAGES[node["qk_matmul_output_mode"]] if node.has_output(3) else None,
        precision=node.optional_dtype("softmax_precision"),
    )


def rotary(node: OnnxNode) -> Rotary:
    return Rotary(
        bool(node.get("interleaved")), node.get("num_heads") or None, node.get("rotary_embedding_dim") or None
    )


TABLE: Entries = {
    "Attention": _attention,
    "Einsum": lambda node: Einsum(node["equation"]),
    "Gemm": gemm,
    "GroupedMatMul": lambda node: GroupedMatMul(bool(node.get("transB"))),
    "MatMul": MatMul(),
    "RotaryEmbedding": OpSchema("X:(3-4) position_ids:(2)", rotary),
}
