"""Ops that create, measure or rearrange tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT32, INT64, DType
from explorer.ops.array.broadcasting import Expand
from explorer.ops.array.creation import Fill, Range, ShapeOf, SizeOf
from explorer.ops.array.layout import Concat, Split, Transpose
from explorer.ops.array.padding import Pad, PadMode, zero_value
from explorer.ops.array.reshaping import Squeeze, Unsqueeze
from explorer.ops.array.slicing import Slice
from explorer.ops.base.checks import check_shape
from explorer.ops.base.composites import Fused, Rearranged
from explorer.ops.base.wrappers import BoundOperands, Checked, Configured
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op


def filled_like(dtype: DType, ones: bool) -> Op:
    value, description = np.ones((), dtype) if ones else zero_value(dtype), "Ones" if ones else "Zeros"
    return Fused(
        lambda do, x: do(Fill(), do(ShapeOf(), x), value), f"{description} in the shape of its input.", Category.SHAPE
    )


def stacking(axis: int) -> Op:
    widen, join = BoundOperands(Unsqueeze(), (np.array([axis]),)), Concat(axis)
    return Rearranged(
        lambda do, *parts: do(join, *(do(widen, part) for part in parts)),
        "Joins tensors along a new axis.",
        copied=None,
    )


def unstacking(axis: int, count: int) -> Op:
    split, narrow = Split(axis, count), BoundOperands(Squeeze(), (np.array([axis]),))

    def body(do: Any, x: Any) -> Any:
        parts = do(split, x, outputs=count) if count > 1 else (x,) * count
        return tuple(do(narrow, part) for part in parts)

    return Rearranged(body, "Cuts a tensor into its slices along one axis.")


def _broadcast_shape(do: Any, one: Any, other: Any) -> Any:
    return do(Cast(None), do(ShapeOf(), do(Expand(), do(Expand(), np.array(False), one), other)), one)


def _reversal(axes: list[int]) -> Op:
    back = np.full(len(axes), -1)
    reverse = BoundOperands(Slice(), (back, np.full(len(axes), -(2**63) + 1), np.array(axes, INT64), back))
    return Rearranged(lambda do, x: do(reverse, x), "Reverses the order of the elements along some axes.")


def padding(mode: PadMode) -> Op:
    pad, most = Pad(mode), {"reflect": -1, "symmetric": 0}.get(mode)

    def check(x: Array, pads: Array, *value: Array) -> None:
        check_shape("paddings", pads, [x.ndim, 2])
        if (pads < 0).any():
            raise OperandError("its paddings cannot be negative")
        if most is not None and (pads > np.maximum(np.array(x.shape)[:, None] + most, 0)).any():
            raise OperandError(f"its paddings {pads.tolist()} reach further than there is to mirror")

    padded = Rearranged(
        lambda do, x, pads, *value: do(pad, x, do(Transpose(), pads), *value),
        "Adds elements at both ends of each axis.",
        copied=(0, 2),
    )
    return Checked(padded, check)


def _check_range(start: Array, limit: Array, delta: Array) -> None:
    if (start > limit and delta > 0) or (start < limit and delta < 0):
        raise OperandError(f"steps of {delta} do not lead from {start} to {limit}")


RANK = Fused(lambda do, x: do(SizeOf(INT32), do(ShapeOf(), x)), "The number of a tensor's axes.", Category.SHAPE)


BROADCAST_SHAPE = Fused(_broadcast_shape, "The shape that two broadcast to.", Category.SHAPE)
RANGE = Checked(Range(precision=None), _check_range)
REVERSE = Configured(_reversal)
