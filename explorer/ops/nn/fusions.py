"""Short chains of ops that graph optimisers fuse into one node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Category
from explorer.ops.array.broadcasting import Unidirectional
from explorer.ops.array.layout import Concat, Split, Transpose, with_rank
from explorer.ops.array.reshaping import Identity, Reshape, Squeeze, Unsqueeze
from explorer.ops.base.checks import padded_to
from explorer.ops.base.composites import Fused, FusedInFloat32
from explorer.ops.math.arithmetic import ADD
from explorer.ops.math.matrices import Gemm, MatMul
from explorer.ops.nn.activations import affine
from explorer.ops.nn.convolution import Conv
from explorer.ops.nn.fused_attention import MultiHeadAttention
from explorer.ops.nn.normalisation import LayerNorm, RmsNorm
from explorer.ops.op import Op, int64s

Do = Callable[..., Any]

_FIRST_AXIS = np.array([0])
_STATISTICS = (1, 2)  # the mean and 1 / the deviation, among the results of a normalisation


def _plus(do: Do, x: Any, addend: Any) -> Any:
    return x if addend is None else do(ADD, x, addend)


def _then(first: str, op: Op) -> str:
    return f"{first.rstrip('.')}. Then: {op.summary[0].lower()}{op.summary[1:]}"


def biased(activation: Op) -> Fused:
    return FusedInFloat32(
        lambda do, x, bias=None: do(activation, _plus(do, x, bias)),
        _then("Adds a bias", activation),
        Category.ACTIVATION,
    )


def activated(op: Op, activation: Op) -> Fused:
    return FusedInFloat32(
        lambda do, *operands: do(activation, do(op, *operands)),
        _then(op.summary, activation),
        computes=(op.identity, activation.identity),
    )


def residual_conv(conv: Conv, activation: Op) -> Fused:
    def body(do: Do, x: Any, w: Any, bias: Any = None, residual: Any = None) -> Any:
        return do(activation, _plus(do, do(conv, x, w, bias), residual))

    return FusedInFloat32(body, _then("Convolves, and adds another tensor if there is one", activation))


def residual_layer_norm(epsilon: float) -> Fused:
    def body(do: Do, x: Any, residual: Any, scale: Any, shift: Any = None, bias: Any = None) -> Any:
        total = _plus(do, do(ADD, x, residual), bias)
        return *do(LayerNorm(epsilon), total, scale, shift, outputs=3), total

    description = "Adds two tensors and a bias, then standardises over the last axis, scales and shifts."
    return FusedInFloat32(body, description, Category.NORMALISATION, _STATISTICS)


def residual_rms_norm(epsilon: float) -> Fused:
    def body(do: Do, x: Any, residual: Any, scale: Any, bias: Any = None) -> Any:
        total = _plus(do, do(ADD, x, residual), bias)
        y, factor = do(RmsNorm(epsilon), total, scale, outputs=2)
        return y, do(affine(0, 0), factor), factor, total  # the mean that it subtracts is 0

    description = "Adds two tensors and a bias, then divides by the root mean square over the last axis and scales."
    return FusedInFloat32(body, description, Category.NORMALISATION, _STATISTICS)


def _rows_after_batch(rank: int) -> list[int]:
    return [*range(1, rank - 1), 0, rank - 1] if rank > 2 else list(range(rank))


def scaled_matmul(alpha: float, product: MatMul, rows_first: Sequence[bool]) -> Fused:
    """`rows_first` says, for each operand, whether the rows of its matrices come before its batch axes."""
    left, right = (Transpose(_rows_after_batch) if is_first else Identity() for is_first in rows_first)
    scaling = affine(alpha, 0)
    return FusedInFloat32(
        lambda do, a, b: do(scaling, do(product, do(left, a), do(right, b))),
        "A matrix product times a constant, where either operand may be transposed first.",
    )


def attend_projected(
    do: Do,
    attention: MultiHeadAttention,
    parts: Any,
    padding: Any,
    past: Any,
    score_bias: Any,
    gives_cache: bool,
    filled: Any = None,
) -> Any:
    """Attends with the query, key and value in `parts`, and a cache that stacks the keys and the values on axis 0."""
    halves = () if past is None else do(Split(0, 2), past, outputs=2)
    cached = padded_to([do(Squeeze(), half, _FIRST_AXIS) for half in halves], 2)
    y, *cache = do(attention, *parts, None, padding, score_bias, *cached, filled, outputs=3)
    return (y, do(Concat(0), *(do(Unsqueeze(), half, _FIRST_AXIS) for half in cache))) if gives_cache else y


def self_attention(attention: MultiHeadAttention, widths: Sequence[int] | None, gives_cache: bool) -> Fused:
    """`widths` are the hidden sizes of the queries, keys and values. By default they are equal."""
    project, add_bias, sizes = Gemm(batched=True), Unidirectional(ADD, exact=True), int64s(widths)

    def body(do: Do, x: Any, weights: Any, *rest: Any) -> Any:
        bias, padding, past, score_bias, filled = padded_to(rest, 5)
        product = do(project, do(with_rank(3), x), weights)
        parts = do(Split(2, 3), product if bias is None else do(add_bias, product, bias), sizes, outputs=3)
        return attend_projected(do, attention, parts, padding, past, score_bias, gives_cache, filled)

    return FusedInFloat32(body, "Projects its input to queries, keys and values, and attends with several heads.")


def packed_attention(attention: MultiHeadAttention, count: int) -> Fused:
    """The last `count` of the query, the key and the value come as one tensor `[batch, tokens, heads, count, size]`."""
    merge_heads, first = int64s([0, 0, -1]), 3 - count

    def body(do: Do, *operands: Any) -> Any:
        parts = do(Split(3, count), do(with_rank(5), operands[first]), outputs=count)
        unpacked = [do(Reshape(), part, merge_heads) for part in parts]
        return do(attention, *operands[:first], *unpacked, *operands[3:], outputs=3 + attention.shows_scores)

    return FusedInFloat32.around(attention, body)
