"""The float ops that onnxruntime's optimiser writes. onnx has no schemas for them, so their checks are here."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any

from explorer.formats.onnx.nodes import Entry, OnnxNode, Table
from explorer.formats.onnx.tables.activations import choice
from explorer.formats.onnx.tables.attention import rotary
from explorer.formats.onnx.tables.matrices import gemm
from explorer.formats.onnx.tables.windows import conv
from explorer.graph import OperandError
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.composites import Fused
from explorer.ops.base.op import Op
from explorer.ops.base.unsupported import Unimplemented
from explorer.ops.nn import activations, fusions
from explorer.ops.nn.embedding import EmbedAndNormalise
from explorer.ops.nn.fused_attention import GroupQueryAttention, MultiHeadAttention, SelfAttention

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


def checked(
    make: Callable[[OnnxNode], Op],
    required: Sequence[int],
    inputs: int,
    outputs: int = 1,
    only: Collection[tuple[str, Any]] = (),
) -> Entry:
    """We implement so many `inputs` and `outputs`, and these attributes `only` with these values."""

    def read(node: OnnxNode) -> Op:
        for position in required:
            if not node.has_input(position):
                raise OperandError(f"its input {position} cannot be left out")
        beyond = [f"its input '{name}'" for name in node.inputs[inputs:] if name]
        beyond += [f"its output '{name}'" for name in node.outputs[outputs:] if name]
        beyond += [f"{name}={node[name]!r}" for name, value in only if node.get(name, value) != value]
        return Unimplemented(beyond[0]) if beyond else make(node)

    return read


def _fused_gemm(node: OnnxNode) -> Op:
    parameters = [node.get(f"activation_{name}") for name in ("alpha", "beta", "gamma")]
    activation = choice(node, "activation", _ACTIVATIONS, "")(*(value for value in parameters if value is not None))
    return fusions.activated(gemm(node), activation)


def _fused_conv(node: OnnxNode) -> Op:
    activation = choice(node, "activation", _ACTIVATIONS, "")(*node.get("activation_params", ()))
    return fusions.residual_conv(conv(node), activation)


def _fused_matmul(node: OnnxNode) -> Op:
    sides = (fusions.Orient(bool(node.get(f"trans{side}")), bool(node.get(f"transBatch{side}"))) for side in "AB")
    return fusions.scaled_matmul(node.get("alpha", 1.0), *sides)


def multi_head(node: OnnxNode) -> dict[str, Any]:
    return {
        "heads": node["num_heads"],
        "scale": node.get("scale") or None,
        "causal": bool(node.get("unidirectional")),
        "penalty": node.get("mask_filter_value", -10000.0),
    }


def _self_attention(node: OnnxNode) -> Op:
    return SelfAttention(**multi_head(node), widths=node.get("qkv_hidden_sizes"), gives_cache=node.has_output(1))


def _multi_head_attention(node: OnnxNode) -> Op:
    if not (node.has_input(1) and node.has_input(2)):
        return Unimplemented("packing the key or the value into another input")
    return MultiHeadAttention(**multi_head(node))


def _group_query_attention(node: OnnxNode) -> Op:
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
    )


def _rotary(node: OnnxNode) -> Op:
    op = dataclasses.replace(rotary(node), packed_rows=True)
    return Fused.around(op, lambda do, x, positions, cos, sin: do(op, x, cos, sin, positions))


def _with_epsilon(make: Callable[[float], Op]) -> Callable[[OnnxNode], Op]:
    return lambda node: make(node.get("epsilon", 1e-12))


_PLAIN_CACHE = (("k_quant_type", "NONE"), ("v_quant_type", "NONE"), ("sliding_window_cache", 0))

TABLES: dict[str, Table] = {
    "com.microsoft": {
        "Attention": checked(_self_attention, [0, 1], 6, 2, [("do_rotary", 0), ("past_present_share_buffer", 0)]),
        "BiasGelu": checked(lambda _: fusions.biased(activations.GELU), [0, 1], 2),
        "EmbedLayerNormalization": checked(_with_epsilon(EmbedAndNormalise), [0, 2, 3, 5, 6], 9, 3),
        "FastGelu": checked(lambda _: fusions.biased(activations.TANH_GELU), [0], 2),
        "FusedConv": checked(_fused_conv, [0, 1], 4),
        "FusedGemm": checked(_fused_gemm, [0, 1], 3),
        "FusedMatMul": checked(_fused_matmul, [0, 1], 2),
        "Gelu": checked(lambda _: activations.GELU, [0], 1),
        "GroupQueryAttention": checked(_group_query_attention, [0, 5, 6], 12, 3, _PLAIN_CACHE),
        "MultiHeadAttention": checked(_multi_head_attention, [0], 8, 3),
        "QuickGelu": checked(lambda node: activations.swish(node.get("alpha", 1.702)), [0], 1),
        "RotaryEmbedding": checked(_rotary, [0, 1, 2, 3], 4, only=[("is_packed_batching", 0), ("scale", 1.0)]),
        "SkipLayerNormalization": checked(_with_epsilon(fusions.residual_layer_norm), [0, 1, 2], 5, 4),
        "SkipSimplifiedLayerNormalization": checked(_with_epsilon(fusions.residual_rms_norm), [0, 1, 2], 4, 4),
    }
}
