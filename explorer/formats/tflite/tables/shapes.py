"""Ops that create, measure or rearrange tensors. They move codes as they are."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tf_family import shapes
from explorer.formats.tflite.integer.elementwise import rescaled_for_joining
from explorer.formats.tflite.integer.steps import plus, saturated, step
from explorer.formats.tflite.nodes import LiteNode, dtype_of, per_tensor
from explorer.formats.tflite.ops import PlaneSpectrum
from explorer.graph import OperandError
from explorer.graph.dtypes import FLOAT32, INT32, INT64
from explorer.ops.array.broadcasting import BroadcastTo
from explorer.ops.array.creation import Fill, ShapeOf
from explorer.ops.array.layout import Concat, Split, Tile, Transpose
from explorer.ops.array.reshaping import Identity, Reshape, Squeeze, Unsqueeze
from explorer.ops.array.shuffling import BatchToSpace, ReverseSequence, SpaceToBatch
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import BoundOperands, Configured, Reordered, with_axis
from explorer.ops.math.random import Multinomial, RandomNormal, RandomUniform
from explorer.ops.op import Op


def _reshape(node: LiteNode) -> Op:
    """The shape is the second input if that is a vector of int32. Old files have it only among the options."""
    reshape = Reshape(zero_copies=False)
    if node.has_input(1):
        declared = node.operand(1).declared
        if declared.dtype == INT32 and (declared.shape is None or len(declared.shape) == 1):
            return reshape
    sizes = node.integers("new_shape", [])
    return Reordered(BoundOperands(reshape, (np.array([] if sizes == [0] else sizes, INT64),)), (0,))


def _concatenation(node: LiteNode) -> Op:
    if node.text("fused_activation_function", "NONE") != "NONE":
        raise Unsupported("CONCATENATION with a fused activation")
    join, target = Concat(node.integer("axis", 0)), node.result.quantisation
    sources = [node.operand(at) for at in range(len(node.inputs))]
    if target is None or dtype_of(node.result).itemsize > 2 or all(each.quantisation == target for each in sources):
        return join
    if target.dtype != np.uint8:
        raise OperandError("its inputs must have the scale and the zero point of its result")
    rescalings = [
        Identity()
        if each.quantisation == target
        else step(rescaled_for_joining(per_tensor(each), per_tensor(node.result)), "quantise(real({}))", dtype_of(each))
        for each in sources
    ]
    return Fused.around(join, lambda do, *parts: do(join, *map(do, rescalings, parts)))


def _zero_code(node: LiteNode) -> Any:
    """The code for the real number 0, or None if that is the number 0 itself."""
    found = node.result.quantisation if node.holds_codes() else None
    return saturated(per_tensor(node.result).zero_point, found.dtype) if found and found.zero_point.any() else None


def _pad(node: LiteNode) -> Op:
    pad, zero = shapes.padding("constant"), _zero_code(node)
    if node.has_input(2):
        return pad
    return Reordered(pad if zero is None else BoundOperands(pad, (zero,)), (0, 1))


def _space_to_batch(node: LiteNode) -> Op:
    """The padding holds the zero point, so the codes are centred before and restored after."""
    if (zero := _zero_code(node)) is None:
        return SpaceToBatch()
    centre = step(lambda codes: codes.astype(INT64) - zero, "{}" + plus(-int(zero)))
    restore = step(lambda steps: steps + zero, "{}" + plus(int(zero)), zero.dtype)
    return Fused.around(SpaceToBatch(), lambda do, x, *others: do(restore, do(SpaceToBatch(), do(centre, x), *others)))


def _seed(node: LiteNode) -> int | None:
    seeds = node.integer("seed", 0), node.integer("seed2", 0)
    return abs(seeds[0] * (2**32 + 1) + seeds[1]) if any(seeds) else None


TABLE: Entries = {
    "BATCH_TO_SPACE_ND": OpSchema("T int32(1) int32(2) -> T", BatchToSpace()),
    "BROADCAST_ARGS": OpSchema("I(1) I(1) -> I", shapes.BROADCAST_SHAPE),
    "BROADCAST_TO": OpSchema("T I(1) -> T", BroadcastTo()),
    "CONCATENATION": OpSchema("T* -> T", _concatenation),
    "EXPAND_DIMS": OpSchema("T I(0+!) -> T", Unsqueeze()),
    "FILL": OpSchema("I(1) T(0) -> T", Fill()),
    "MIRROR_PAD": OpSchema(
        "T I(2) -> T",
        lambda node: shapes.padding(node.choice("mode", {"REFLECT": "reflect", "SYMMETRIC": "symmetric"}, "REFLECT")),
    ),
    "MULTINOMIAL": OpSchema("float32(2) int32(0) -> I", lambda node: Multinomial(_seed(node), dtype_of(node.result))),
    "PACK": OpSchema("T* -> T", lambda node: shapes.stacking(node.integer("axis", 0))),
    "PAD PADV2": OpSchema("T I(2) T(0+!)? -> T", _pad),
    "RANDOM_STANDARD_NORMAL": OpSchema("I(1) -> float32", lambda node: RandomNormal(_seed(node), FLOAT32, False)),
    "RANDOM_UNIFORM": OpSchema("I(1) -> float32", lambda node: RandomUniform(_seed(node), FLOAT32, False)),
    "RANGE": OpSchema("T(0+!) T(0+!) T(0+!) -> T where T:real", shapes.RANGE),
    "RANK": OpSchema("any -> int32", shapes.RANK),
    "RESHAPE": OpSchema("T shape:any? -> T", _reshape),
    "REVERSE_SEQUENCE": OpSchema(
        "T I(1) -> T", lambda node: ReverseSequence(node.integer("batch_dim", 0), node.integer("seq_dim", 0))
    ),
    "REVERSE_V2": OpSchema("T int32(1) -> T", shapes.REVERSE),
    "RFFT2D": OpSchema("float32(2+) int32(1) -> complex64", PlaneSpectrum()),
    "SHAPE": OpSchema("any -> I", lambda node: ShapeOf(dtype=dtype_of(node.result))),
    "SPACE_TO_BATCH_ND": OpSchema("T int32(1) int32(2) -> T", _space_to_batch),
    "SPLIT": OpSchema("int32(0+!) T -> T*", lambda node: with_axis(lambda axis: Split(axis, len(node.outputs)), 0)),
    "SPLIT_V": OpSchema(
        "T I(1) int32(0+!) -> T*",
        lambda node: with_axis(lambda axis: Split(axis, len(node.outputs), allows_rest=True), 2),
    ),
    "SQUEEZE": OpSchema(
        "T -> T", lambda node: BoundOperands(Squeeze(), (np.array(node.integers("squeeze_dims", []), INT64),))
    ),
    "TILE": OpSchema("T I(1) -> T", Tile()),
    "TRANSPOSE": OpSchema(
        "T int32(1) -> T", Configured(lambda order: Transpose([at + len(order) * (at < 0) for at in order]))
    ),
    "UNPACK": OpSchema("T -> T*", lambda node: shapes.unstacking(node.integer("axis", 0), len(node.outputs))),
    "ZEROS_LIKE": OpSchema("T -> T", lambda node: shapes.filled_like(dtype_of(node.result), ones=False)),
}
