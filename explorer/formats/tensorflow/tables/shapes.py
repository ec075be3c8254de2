"""Making tensors, measuring them, and rearranging their elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.formats.tensorflow.nodes import Form, Table, TfNode, Unsupported
from explorer.formats.tensorflow.tables.reductions import only
from explorer.graph import Array, Category, OperandError, Weight
from explorer.graph.dtypes import FLOAT32, INT32, INT64
from explorer.ops.array.creation import Constant, Fill, LinSpace, Range, ShapeOf, SizeOf
from explorer.ops.array.indexing import Gather
from explorer.ops.array.layout import Concat, Expand, Split, Tile, Transpose
from explorer.ops.array.padding import Pad, PadMode, blank
from explorer.ops.array.reshaping import Reshape, Squeeze, Unsqueeze
from explorer.ops.array.shuffling import ReverseSequence
from explorer.ops.array.slicing import Slice
from explorer.ops.array.space_to_batch import BatchToSpace, SpaceToBatch
from explorer.ops.base.checks import check_shape
from explorer.ops.base.composites import Fused, Rearranged
from explorer.ops.base.op import Op, ints
from explorer.ops.base.wrappers import BoundOperands, Checked, Configured
from explorer.ops.math import arithmetic, logic
from explorer.ops.math.alignment import BroadcastAxes
from explorer.ops.math.casting import Cast
from explorer.ops.math.random import Multinomial, RandomNormal, RandomUniform, TruncatedNormal
from explorer.ops.math.reductions import reduce_sum


def _constant(node: TfNode) -> Op:
    if isinstance(node["value"], str):
        raise Unsupported(f"a constant of the type {node['value']}")
    if not isinstance(node["value"], Weight):
        raise OperandError("its attribute 'value' must be a tensor")
    return Constant(node["value"])


def _filled_like(node: TfNode) -> Op:
    ones, dtype = node.op_type == "OnesLike", node.dtype("T")
    value, description = np.ones((), dtype) if ones else blank(dtype), "Ones" if ones else "Zeros"
    return Fused(
        lambda do, x: do(Fill(), do(ShapeOf(), x), value), f"{description} in the shape of its input.", Category.SHAPE
    )


def _shapes(node: TfNode) -> Op:
    shape = ShapeOf(dtype=node.dtype("out_type", INT32))
    return Fused(lambda do, *xs: tuple(do(shape, x) for x in xs), "The shape of each of its inputs.", Category.SHAPE)


def stacking(axis: int) -> Op:
    widen, join = BoundOperands(Unsqueeze(), (np.array([axis]),)), Concat(axis)
    return Rearranged(
        lambda do, *parts: do(join, *(do(widen, part) for part in parts)),
        "Joins tensors along a new axis.",
        copied=None,
    )


def _unstacking(node: TfNode) -> Op:
    axis, count = node.get("axis", 0), node["num"]
    split, narrow = Split(axis, count), BoundOperands(Squeeze(), (np.array([axis]),))

    def body(do: Any, x: Any) -> Any:
        parts = do(split, x, outputs=count) if count > 1 else (x,) * count
        return tuple(do(narrow, part) for part in parts)

    return Rearranged(body, "Cuts a tensor into its slices along one axis.")


def _split_by_sizes(node: TfNode) -> Op:
    def along(axes: list[int]) -> Op:
        split, axis, rest = Split(only(axes), node["num_split"]), np.array(axes), np.array(-1)

        def body(do: Any, x: Any, sizes: Any) -> Any:
            sizes = do(Cast(INT64), sizes)
            stated = do(arithmetic.SUBTRACT, do(reduce_sum(), sizes), rest)
            left = do(arithmetic.SUBTRACT, do(Gather(), do(ShapeOf(), x), axis), stated)
            return do(split, x, do(logic.WHERE, do(logic.EQUAL, sizes, rest), left, sizes), outputs=split.count)

        return Rearranged(body, "Cuts a tensor into parts of the given sizes, where -1 stands for the rest.")

    return Configured(along)


def _concat_offsets(do: Any, axis: Any, *shapes: Any) -> Any:
    rank = do(SizeOf(), shapes[0])
    is_joined = do(
        logic.EQUAL, do(Range(), np.array(0), rank, np.array(1)), do(arithmetic.MODULO, do(Cast(INT64), axis), rank)
    )
    offsets = [do(arithmetic.SUBTRACT, shapes[0], shapes[0])]
    for shape in shapes[:-1]:
        offsets.append(do(logic.WHERE, is_joined, do(arithmetic.ADD, offsets[-1], shape), offsets[0]))
    return tuple(offsets)


def _broadcast_shape(do: Any, one: Any, other: Any) -> Any:
    return do(Cast(None), do(ShapeOf(), do(Expand(), do(Expand(), np.array(False), one), other)), one)


def _reversal(axes: list[int]) -> Op:
    back = np.full(len(axes), -1)
    reverse = BoundOperands(Slice(), (back, np.full(len(axes), -(2**63) + 1), np.array(axes, INT64), back))
    return Rearranged(lambda do, x: do(reverse, x), "Reverses the order of the elements along some axes.")


def _padding(mode: PadMode) -> Op:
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


def _check_target(x: Array, shape: Array) -> None:
    if np.broadcast_shapes(x.shape, ints(shape)) != tuple(ints(shape)):
        raise OperandError(f"the shape {list(x.shape)} does not broadcast to {ints(shape)}")


def _seed(node: TfNode) -> int | None:
    seeds = node.get("seed", 0), node.get("seed2", 0)
    return seeds[0] * (2**32 + 1) + seeds[1] if any(seeds) else None


def _random(distribution: Callable[..., Op]) -> Form:
    return Form("T -> dtype", lambda node: distribution(_seed(node), node.dtype("dtype", FLOAT32), False))


_RANK = Fused(lambda do, x: do(SizeOf(INT32), do(ShapeOf(), x)), "The number of a tensor's axes.", Category.SHAPE)

TABLE: Table = {
    "BatchToSpaceND": Form("T Tblock_shape Tcrops -> T", BatchToSpace()),
    "BroadcastArgs": Form("T T -> T", Fused(_broadcast_shape, "The shape that two broadcast to.", Category.SHAPE)),
    "BroadcastGradientArgs": Form("T T -> r0:T r1:T", BroadcastAxes()),
    "BroadcastTo": Form("T Tidx -> T", Checked(Expand(), _check_target)),
    "Concat": Form("int32 T*N -> T", Configured(lambda axes: Concat(only(axes)), at=0)),
    "ConcatOffset": Form(
        "int32 shape_type*N -> shape_type*N",
        Fused(_concat_offsets, "Where each tensor of these shapes starts, once they are joined.", Category.SHAPE),
    ),
    "ConcatV2": Form("T*N Tidx -> T", Configured(lambda axes: Concat(only(axes)))),
    "Const HostConst": Form("-> dtype", _constant),
    "ExpandDims": Form("T Tdim -> T", Checked(Unsqueeze(), lambda x, axis: only(ints(axis)))),
    "Fill": Form("index_type T -> T", Fill()),
    "LinSpace": Form("T T Tidx -> T", LinSpace()),
    "MirrorPad": Form(
        "T Tpaddings -> T", lambda node: _padding(node.choice("mode", {"REFLECT": "reflect", "SYMMETRIC": "symmetric"}))
    ),
    "Multinomial": Form(
        "T int32 -> output_dtype", lambda node: Multinomial(_seed(node), node.dtype("output_dtype", INT64))
    ),
    "OnesLike ZerosLike": Form("T -> T", _filled_like),
    "Pack": Form("T*N -> T", lambda node: stacking(node.get("axis", 0))),
    "Pad": Form("T Tpaddings -> T", _padding("constant")),
    "PadV2": Form("T Tpaddings T -> T", _padding("constant")),
    "RandomStandardNormal": _random(RandomNormal),
    "RandomUniform": _random(RandomUniform),
    "Range": Form("Tidx Tidx Tidx -> Tidx", Checked(Range(precision=None), _check_range)),
    "Rank": Form("T -> int32", _RANK),
    "Reshape": Form("T Tshape -> T", Reshape(zero_copies=False)),
    "ReverseSequence": Form("T Tlen -> T", lambda node: ReverseSequence(node.get("batch_dim", 0), node["seq_dim"])),
    "ReverseV2": Form("T Tidx -> T", Configured(_reversal)),
    "Shape": Form("T -> out_type", lambda node: ShapeOf(dtype=node.dtype("out_type", INT32))),
    "ShapeN": Form("T*N -> out_type*N", _shapes),
    "Size": Form("T -> out_type", lambda node: SizeOf(node.dtype("out_type", INT32))),
    "SpaceToBatchND": Form("T Tblock_shape Tpaddings -> T", SpaceToBatch()),
    "Split": Form(
        "int32 T -> T*num_split", lambda node: Configured(lambda axes: Split(only(axes), node["num_split"]), at=0)
    ),
    "SplitV": Form("T Tlen int32 -> T*num_split", _split_by_sizes),
    "Squeeze": Form("T -> T", lambda node: BoundOperands(Squeeze(), (np.array(node.get("squeeze_dims", []), INT64),))),
    "Tile": Form("T Tmultiples -> T", Tile()),
    "Transpose": Form("T Tperm -> T", Configured(Transpose)),
    "TruncatedNormal": _random(TruncatedNormal),
    "Unpack": Form("T -> T*num", _unstacking),
}
