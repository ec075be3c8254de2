"""The float ops that onnxruntime's optimiser writes. onnx does not define them, so their operands are listed here."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.matrices import gemm, rotary
from explorer.formats.onnx.tables.windows import conv
from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.graph import OperandError
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.composites import Fused
from explorer.ops.math.matrices import MatMul
from explorer.ops.ml.tokens import Tokenise
from explorer.ops.nn import activations, fusions
from explorer.ops.nn.attention_core import Stage
from explorer.ops.nn.fused_attention import MultiHeadAttention
from explorer.ops.nn.group_query_attention import GroupQueryAttention
from explorer.ops.nn.rotary import EmbedAndNormalise
from explorer.ops.op import Op

_ACTIVATIONS: dict[str, Callable[..., Op]] = {
    "": Identity,
    "Clip": activations.clipped,
    "Elu": lambda alpha=1.0, *_: activations.elu(alpha),
    "HardSigmoid": lambda alpha=0.2, beta=0.5: activations.hard_sigmoid(alpha, beta),
    "HardSwish": lambda *_: activations.HARD_SWISH,
    "LeakyRelu": lambda alpha=0.01, *_: activations.leaky_relu(alpha),
    "Relu": lambda *_: activations.RELU,
    "ScaledTanh": activations.scaled_tanh,
    "Selu": activations.selu,
    "Sigmoid": lambda *_: activations.SIGMOID,
    "Softplus": lambda *_: activations.SOFTPLUS,
    "Softsign": lambda *_: activations.SOFTSIGN,
    "Tanh": lambda *_: activations.TANH,
    "ThresholdedRelu": lambda alpha=1.0, *_: activations.thresholded_relu(alpha),
}


def require_defaults(node: OnnxNode, **defaults: Any) -> None:
    """Raises Unsupported if one of the attributes has another value than its default."""
    for name, default in defaults.items():
        if node.get(name, default) != default:
            raise Unsupported(f"{name}={node[name]!r}")


def _fused_gemm(node: OnnxNode) -> Op:
    parameters = [node.get(f"activation_{name}") for name in ("alpha", "beta", "gamma")]
    activation = node.choice("activation", _ACTIVATIONS, "")(*(value for value in parameters if value is not None))
    return fusions.activated(gemm(node), activation)


def _fused_conv(node: OnnxNode) -> Op:
    activation = node.choice("activation", _ACTIVATIONS, "")(*node.get("activation_params", ()))
    return fusions.residual_conv(conv(node), activation)


def _fused_matmul(node: OnnxNode) -> Op:
    product = MatMul(bool(node.get("transA")), bool(node.get("transB")))
    return fusions.scaled_matmul(node.get("alpha", 1.0), product, [node.get(f"transBatch{side}") for side in "AB"])


def multi_head(node: OnnxNode) -> dict[str, Any]:
    return {
        "heads": node["num_heads"],
        "scale": node.get("scale") or None,
        "causal": bool(node.get("unidirectional")),
        "penalty": node.get("mask_filter_value", -10000.0),
        "rotated": node.get("rotary_embedding_dim", 0) if node.get("do_rotary") else None,
    }


def _self_attention(node: OnnxNode) -> Op:
    if node.has_input(4) and bool(node.get("past_present_share_buffer")) != node.has_input(6):
        raise OperandError("it needs both past_present_share_buffer and past_sequence_length, or neither")
    return fusions.self_attention(
        MultiHeadAttention(**multi_head(node)), node.get("qkv_hidden_sizes"), node.has_output(1)
    )


def _multi_head_attention(node: OnnxNode) -> Op:
    attention = MultiHeadAttention(**multi_head(node), shows_scores=node.has_output(3))
    if node.has_input(2) and not node.has_input(1):
        raise OperandError("it has a value, but no key")
    return attention if node.has_input(2) else fusions.packed_attention(attention, 2 if node.has_input(1) else 3)


def _cache_bits(node: OnnxNode) -> int | None:
    kinds = {node.one_of(f"{cache}_quant_type", "NONE", "PER_TENSOR", "PER_CHANNEL") for cache in "kv"}
    if kinds == {"NONE"}:
        return None
    if "NONE" in kinds or not all(map(node.has_input, (12, 13))):
        raise OperandError("quantised caches need k_quant_type, v_quant_type, k_scale and v_scale")
    if not node.has_input(3):
        raise Unsupported("a quantised cache without past_key")
    return 4 if node.get("kv_cache_bit_width") == 4 else 8


def _has_sliding_cache(node: OnnxNode) -> bool:
    if not node.get("sliding_window_cache"):
        return False
    if node.get("local_window_size", -1) < 1 or not node.has_input(3):
        raise OperandError("sliding_window_cache needs a local_window_size and past_key")
    if node.has_input(10) or node.has_output(3):
        raise Unsupported("a sliding cache together with attention_bias or output_qk")
    return True


def _group_query_attention(node: OnnxNode) -> Op:
    if node.has_input(14) != node.has_input(15):
        raise OperandError("it needs both q_norm_weight and k_norm_weight, or neither")
    if node.has_output(3) and node.get("qk_output") not in (1, 2):
        raise OperandError("its output output_qk needs the attribute qk_output to be 1 or 2")
    epsilon = node.get("qk_norm_epsilon", 1e-6)
    rotates, window = bool(node.get("do_rotary")), node.get("local_window_size", -1)
    if rotates and not (node.has_input(7) and node.has_input(8)):
        raise OperandError("do_rotary needs cos_cache and sin_cache")
    return GroupQueryAttention(
        node["num_heads"],
        node["kv_num_heads"],
        node.get("scale") or None,
        node.get("softcap", 0.0),
        behind=None if window < 0 else window - 1,  # the window includes the query's own token
        ahead=0 if node.get("causal", 1) else None,
        rotates=rotates,
        interleaved=bool(node.get("rotary_interleaved")),
        smooth=node.get("smooth_softmax") == 1,
        epsilons=(node.get("q_norm_epsilon", epsilon), node.get("k_norm_epsilon", epsilon)),
        cache_bits=_cache_bits(node),
        slides=_has_sliding_cache(node),
        shown={1: Stage.MASKED, 2: Stage.NORMALISED}[node["qk_output"]] if node.has_output(3) else None,
    )


def _rotary(node: OnnxNode) -> Op:
    """`scale` and `is_packed_batching` do not change what onnxruntime computes."""
    op = dataclasses.replace(rotary(node), packed_rows=True)
    return Fused.around(op, lambda do, x, positions, cos, sin: do(op, x, cos, sin, positions))


def _tokenizer(node: OnnxNode) -> Op:
    padding, marks = node.text("pad_value"), bool(node.integer("mark"))
    return Tokenise(node.get("tokenexp"), node.get("separators", []), node.integer("mincharnum"), padding, marks)


def _with_epsilon(make: Callable[[float], Op]) -> Callable[[OnnxNode], Op]:
    return lambda node: make(node.get("epsilon", 1e-12))


_NORMALISED = "output:F mean:float32? inv_std_var:float32? input_skip_bias_sum:F?"

DOMAIN = "com.microsoft"
TABLE: Entries = {
    "Attention": OpSchema(
        """input:F(3) weights:F bias:F(1)? mask_index:int32? past:F? attention_bias:F? past_sequence_length:int32(0-1!)?
        -> output:F present:F?""",
        _self_attention,
    ),
    "BiasGelu": OpSchema("A:F B:F -> C:F", fusions.biased(activations.GELU)),
    "EmbedLayerNormalization": OpSchema(
        """input_ids:int32 segment_ids:int32? word_embedding:F position_embedding:F segment_embedding:F? gamma:F beta:F
        mask:int32? position_ids:int32? -> output:F mask_index:int32? embedding_sum:F?""",
        _with_epsilon(EmbedAndNormalise),
    ),
    "FastGelu": OpSchema("X:F bias:F? -> Y:F", fusions.biased(activations.TANH_GELU)),
    "FusedConv": OpSchema("X:F W:F B:F? Z:F? -> Y:F", _fused_conv),
    "FusedGemm": OpSchema("A:T B:T C:T? -> Y:T where T:real", _fused_gemm),
    "FusedMatMul TransposeMatMul": OpSchema("A:F B:F -> Y:F", _fused_matmul),
    "Gelu": OpSchema("X:F -> Y:F", activations.GELU),
    "GroupQueryAttention": OpSchema(
        """query:F key:F? value:F? past_key:C? past_value:C? seqlens_k:int32 total_sequence_length:int32
        cos_cache:F? sin_cache:F? position_ids:int64? attention_bias:F? head_sink:F? k_scale:float32? v_scale:float32?
        q_norm_weight:F(1)? k_norm_weight:F(1)? query_seqlens:int32(1)? ...
        -> output:F present_key:C? present_value:C? output_qk:F?""",
        _group_query_attention,
    ),
    "MultiHeadAttention": OpSchema(
        """query:F key:F? value:F? bias:F? key_padding_mask:int32? attention_bias:F? past_key:F? past_value:F?
        past_sequence_length:int32(0-1!)? ... -> output:F present_key:F? present_value:F? qk:F?""",
        _multi_head_attention,
    ),
    "QuickGelu": OpSchema("X:F -> Y:F", lambda node: activations.swish(node.get("alpha", 1.702))),
    "RotaryEmbedding": OpSchema("input:F position_ids:int64 cos_cache:F sin_cache:F -> output:F", _rotary),
    "SkipLayerNormalization": OpSchema(
        f"input:F skip:F gamma:F beta:F? bias:F? -> {_NORMALISED}", _with_epsilon(fusions.residual_layer_norm)
    ),
    "SkipSimplifiedLayerNormalization": OpSchema(
        f"input:F skip:F gamma:F bias:F? -> {_NORMALISED}", _with_epsilon(fusions.residual_rms_norm)
    ),
    "Tokenizer": OpSchema("X:string(1-2) -> Y:string", _tokenizer),
}
