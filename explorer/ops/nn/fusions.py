"""Short chains of ops that graph optimisers fuse into one node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from explorer.graph import Category
from explorer.ops.array.layout import Transpose
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.composites import Fused, FusedInFloat32
from explorer.ops.base.op import Op
from explorer.ops.math.arithmetic import ADD
from explorer.ops.math.matrices import MatMul
from explorer.ops.nn.activations import affine
from explorer.ops.nn.convolution import Conv
from explorer.ops.nn.normalisation import LayerNorm, RmsNorm

Do = Callable[..., Any]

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
