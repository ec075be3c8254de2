"""Ops that create, measure or rearrange tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tensorflow.gradients import BroadcastGradientArgs
from explorer.formats.tensorflow.tensors import TfNode
from explorer.formats.tf_family.shapes import (
    BROADCAST_SHAPE,
    RANGE,
    RANK,
    REVERSE,
    filled_like,
    padding,
    stacking,
    unstacking,
)
from explorer.graph import Array, Category, OperandError, Weight
from explorer.graph.dtypes import FLOAT32, INT32, INT64
from explorer.ops.array.broadcasting import BroadcastTo
from explorer.ops.array.creation import Constant, Fill, LinSpace, Range, ShapeOf, SizeOf
from explorer.ops.array.layout import Concat, Split, Tile, Transpose
from explorer.ops.array.reshaping import Reshape, Squeeze, Unsqueeze
from explorer.ops.array.shuffling import BatchToSpace, ReverseSequence, SpaceToBatch
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import BoundOperands, Checked, Configured, with_axis
from explorer.ops.math import arithmetic, logic
from explorer.ops.math.casting import Cast
from explorer.ops.math.random import Multinomial, RandomNormal, RandomUniform, TruncatedNormal
from explorer.ops.op import Op, ints


def _constant(node: TfNode) -> Op:
    if isinstance(node["value"], str):
        raise Unsupported(f"a constant of the type {node['value']}")
    if not isinstance(node["value"], Weight):
        raise OperandError("its attribute 'value' must be a tensor")
    return Constant(node["value"])


def _shapes(node: TfNode) -> Op:
    shape = ShapeOf(dtype=node.dtype("out_type", INT32))
    return Fused(lambda do, *xs: tuple(do(shape, x) for x in xs), "The shape of each of its inputs.", Category.SHAPE)


def _split_by_sizes(node: TfNode) -> Op:
    return with_axis(lambda axis: Split(axis, node["num_split"], allows_rest=True), 2)


def _concat_offsets(do: Any, axis: Any, *shapes: Any) -> Any:
    rank = do(SizeOf(), shapes[0])
    is_joined = do(
        logic.EQUAL, do(Range(), np.array(0), rank, np.array(1)), do(arithmetic.MODULO, do(Cast(INT64), axis), rank)
    )
    offsets = [do(arithmetic.SUBTRACT, shapes[0], shapes[0])]
    for shape in shapes[:-1]:
        offsets.append(do(logic.WHERE, is_joined, do(arithmetic.ADD, offsets[-1], shape), offsets[0]))
    return tuple(offsets)


def _check_one_axis(x: Array, axis: Array) -> None:
    if axis.size != 1:
        raise OperandError(f"its axis must be one number, but is {ints(axis)}")


def _seed(node: TfNode) -> int | None:
    seeds = node.integer("seed", 0), node.integer("seed2", 0)
    return seeds[0] * (2**32 + 1) + seeds[1] if any(seeds) else None


def _random(distribution: Callable[..., Op]) -> OpSchema:
    return OpSchema(
        "T(1) -> dtype where T:signed", lambda node: distribution(_seed(node), node.dtype("dtype", FLOAT32), False)
    )


TABLE: Entries = {
    "BatchToSpaceND": OpSchema("T Tblock_shape(1) Tcrops(2) -> T", BatchToSpace()),
    "BroadcastArgs": OpSchema("T(1) T(1) -> T where T:signed", BROADCAST_SHAPE),
    "BroadcastGradientArgs": OpSchema("T(1) T(1) -> r0:T r1:T where T:signed", BroadcastGradientArgs()),
    "BroadcastTo": OpSchema("T Tidx(1) -> T", BroadcastTo()),
    "Concat": OpSchema("int32(0/0-1!) T*N -> T", with_axis(Concat, 0)),
    "ConcatOffset": OpSchema(
        "int32(0) shape_type(1)*N -> shape_type*N",
        Fused(_concat_offsets, "Where each tensor of these shapes starts, once they are joined.", Category.SHAPE),
    ),
    "ConcatV2": OpSchema("T*N Tidx(0/0-1!) -> T", with_axis(Concat, -1)),
    "Const HostConst": OpSchema("-> dtype", _constant),
    "ExpandDims": OpSchema("T Tdim -> T", Checked(Unsqueeze(), _check_one_axis)),
    "Fill": OpSchema("index_type(1/0-1) T(0/0-1!) -> T", Fill()),
    "LinSpace": OpSchema("T T Tidx -> T", LinSpace()),
    "MirrorPad": OpSchema(
        "T Tpaddings(2) -> T",
        lambda node: padding(node.choice("mode", {"REFLECT": "reflect", "SYMMETRIC": "symmetric"})),
    ),
    "Multinomial": OpSchema(
        "T(2) int32(0) -> output_dtype where T:real",
        lambda node: Multinomial(_seed(node), node.dtype("output_dtype", INT64)),
    ),
    "OnesLike": OpSchema("T -> T where T:number|bool", lambda node: filled_like(node.dtype("T"), ones=True)),
    "ZerosLike": OpSchema("T -> T", lambda node: filled_like(node.dtype("T"), ones=False)),
    "Pack": OpSchema("T*N -> T", lambda node: stacking(node.integer("axis", 0))),
    "Pad": OpSchema("T Tpaddings(2) -> T", padding("constant")),
    "PadV2": OpSchema("T Tpaddings(2) T(0) -> T", padding("constant")),
    "RandomStandardNormal": _random(RandomNormal),
    "RandomUniform": _random(RandomUniform),
    "Range": OpSchema("Tidx(0/0-1!) Tidx(0/0-1!) Tidx(0/0-1!) -> Tidx where Tidx:real", RANGE),
    "Rank": OpSchema("T -> int32", RANK),
    "Reshape": OpSchema("T Tshape(1/0-1) -> T", Reshape(zero_copies=False)),
    "ReverseSequence": OpSchema(
        "T Tlen -> T", lambda node: ReverseSequence(node.integer("batch_dim", 0), node["seq_dim"])
    ),
    "ReverseV2": OpSchema("T Tidx(1) -> T", REVERSE),
    "Shape": OpSchema("T -> out_type", lambda node: ShapeOf(dtype=node.dtype("out_type", INT32))),
    "ShapeN": OpSchema("T*N -> out_type*N", _shapes),
    "Size": OpSchema("T -> out_type", lambda node: SizeOf(node.dtype("out_type", INT32))),
    "SpaceToBatchND": OpSchema("T Tblock_shape(1) Tpaddings(2) -> T", SpaceToBatch()),
    "Split": OpSchema(
        "int32(0) T -> T*num_split", lambda node: with_axis(lambda axis: Split(axis, node["num_split"]), 0)
    ),
    "SplitV": OpSchema("T Tlen(1) int32(0+!) -> T*num_split", _split_by_sizes),
    "Squeeze": OpSchema(
        "T -> T", lambda node: BoundOperands(Squeeze(), (np.array(node.integers("squeeze_dims", []), INT64),))
    ),
    "Tile": OpSchema("T Tmultiples(1) -> T", Tile()),
    "Transpose": OpSchema("T Tperm(1) -> T", Configured(Transpose)),
    "TruncatedNormal": _random(TruncatedNormal),
    "Unpack": OpSchema("T -> T*num", lambda node: unstacking(node.integer("axis", 0), node["num"])),
}
