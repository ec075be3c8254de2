"""Layers that create, measure, join, split or rearrange tensors."""

from __future__ import annotations

from typing import Any, get_args

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.openvino.layers import Layer
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, FLOAT64, INT64, is_integer
from explorer.ops.array.broadcasting import BroadcastTo, Expand
from explorer.ops.array.creation import Eye, Range, ShapeOf
from explorer.ops.array.layout import Concat, Split, Tile, Transpose
from explorer.ops.array.padding import Pad, PadMode
from explorer.ops.array.reshaping import Identity, Reshape, Squeeze, Unsqueeze
from explorer.ops.array.shuffling import BatchToSpace, DepthToSpace, ShuffleChannels, SpaceToBatch, SpaceToDepth
from explorer.ops.array.slicing import Slice
from explorer.ops.base.composites import Fused, Rearranged
from explorer.ops.base.wrappers import BoundOperands, Checked, Configured, Reordered, with_axis
from explorer.ops.math import arithmetic
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op, int64s

_PAD_MODES: dict[str, PadMode] = {mode: mode for mode in get_args(PadMode) if mode != "wrap"}


def _reshape(layer: Layer) -> Op:
    zero_copies = layer.flag("special_zero")
    return Reshape(zero_copies, skips_copies=zero_copies and layer.is_constant(1))


def _part_count(layer: Layer) -> int:
    if layer.integer("num_splits") != len(layer.outputs):
        raise OperandError(
            f"it has {len(layer.outputs)} outputs, but its 'num_splits' is {layer.integer('num_splits')}"
        )
    return len(layer.outputs)


def _squeeze(layer: Layer) -> Op:
    """Squeeze keeps an axis whose declared size is not 1. An axis of unknown size must be 1."""
    if layer.flag("allow_axis_skip", False):
        return Squeeze(skips_others=True)
    dims = layer.inputs[0].dims
    kept = {axis for at, size in enumerate(dims) if size not in (None, 1) for axis in (at, at - len(dims))}
    if len(layer.inputs) == 1 or not kept:
        return Squeeze()

    def along(axes: list[int]) -> Op:
        removed = [axis for axis in axes if axis not in kept]
        return Identity() if axes and not removed else BoundOperands(Squeeze(), (int64s(removed),))

    return Configured(along, 1)


def _broadcast(layer: Layer) -> Op:
    modes: dict[str, Op] = {
        "numpy": Reordered(BroadcastTo(), (0, 1)),  # the first version has a third input in every mode
        "bidirectional": Reordered(Expand(), (0, 1)),
        "explicit": BroadcastTo(),
        "none": BroadcastTo(),
    }
    if layer.text("mode", "").lower() == "pdpd":
        raise Unsupported("broadcasting to a shape in the mode 'pdpd'")
    return layer.choice("mode", modes, "numpy")


def _range(layer: Layer) -> Range:
    """OpenVINO computes the length in float64 if it can do so on loading, and otherwise in float32."""
    has_static_length = any(port.dims and None not in port.dims for port in layer.outputs)
    is_folded = has_static_length or all(map(layer.is_constant, range(len(layer.inputs))))
    return Range(FLOAT64 if is_folded else FLOAT32)


def _range_to_type(layer: Layer) -> Op:
    op, dtype = _range(layer), layer.dtype("output_type")
    working = Cast(dtype if is_integer(dtype) else op.precision)

    def body(do: Any, *numbers: Any) -> Any:
        return do(Cast(dtype), do(op, *(do(working, number) for number in numbers)))

    return Fused.around(op, body)


def _pad(layer: Layer) -> Op:
    op = Pad(layer.choice("pad_mode", _PAD_MODES))

    def body(do: Any, x: Any, before: Any, after: Any, value: Any = None) -> Any:
        amounts = do(Concat(0), do(Cast(INT64), before), do(Cast(INT64), after))
        if op.mode == "constant":
            return do(op, x, amounts, value)
        # Pad before cropping, because the padding may copy elements that the other end crops.
        added, removed = (do(extreme, amounts, int64s(0)) for extreme in (arithmetic.MAXIMUM, arithmetic.MINIMUM))
        return do(op, do(op, x, added), removed)

    return Rearranged.around(op, body, copied=(0, 3))


def _blocks(kind: type[DepthToSpace | SpaceToDepth]) -> OpSchema:
    def make(layer: Layer) -> Op:
        if len(layer.inputs[0].dims) not in (0, 4):
            raise Unsupported(f"{layer.op_type} over other than two spatial axes")
        return kind(layer.integer("block_size", 1), layer.choice("mode", {"blocks_first": False, "depth_first": True}))

    return OpSchema("data:any", make)


def _batching(op: Op, margins: str) -> OpSchema:
    """BatchToSpace or SpaceToBatch. Unlike the shared op, it has entries for the batch axis, and separate margins."""
    spatial = BoundOperands(Slice(), (int64s([1]), int64s([2**63 - 1])))

    def body(do: Any, x: Any, blocks: Any, *ends: Any) -> Any:
        columns = (do(Unsqueeze(), do(spatial, do(Cast(INT64), end)), int64s([1])) for end in ends)
        return do(op, x, do(spatial, blocks), do(Concat(1), *columns))

    def check(x: Array, *settings: Array) -> None:
        if any(each.shape != (x.ndim,) for each in settings) or [each[0] for each in settings] != [1, 0, 0]:
            raise OperandError("its blocks and margins need an entry for each axis, which for the batch is 1 and 0")

    fused = Checked(Rearranged.around(op, body), check)
    return OpSchema(f"data:any block_shape:int {margins}_begin:int {margins}_end:int", fused)


TABLE: Entries = {
    "BatchToSpace-2": _batching(BatchToSpace(), "crops"),
    "Broadcast-1": OpSchema("data:any target_shape:int(1) axes_mapping:any?", _broadcast),
    "Broadcast-3": OpSchema("data:any target_shape:int(1) axes_mapping:int?", _broadcast),
    "Concat-1": OpSchema("part:T*", lambda layer: Concat(layer.integer("axis"))),
    "DepthToSpace-1": _blocks(DepthToSpace),
    "Eye-9": OpSchema(
        "num_rows:int(0-1!) num_columns:int(0-1!) diagonal_index:int(0-1!) batch_shape:int(1)?",
        lambda layer: Eye(layer.dtype("output_type")),
    ),
    "Identity-16": OpSchema("data:any", Identity()),
    "Pad-1 Pad-12": OpSchema("data:T pads_begin:int pads_end:int pad_value:T(0)?", _pad),
    "Range-1": OpSchema("start:T(0) stop:T(0) step:T(0)", _range),
    "Range-4": OpSchema("start:any(0) stop:any(0) step:any(0)", _range_to_type),
    "Reshape-1": OpSchema("data:any shape:int(0-1)", _reshape),
    "ShapeOf-1": OpSchema("data:any", ShapeOf()),
    "ShapeOf-3": OpSchema("data:any", lambda layer: ShapeOf(dtype=layer.dtype("output_type", INT64))),
    "ShuffleChannels-1": OpSchema(
        "data:any", lambda layer: ShuffleChannels(layer.integer("axis", 1), layer.integer("group", 1))
    ),
    "SpaceToBatch-2": _batching(SpaceToBatch(), "pads"),
    "SpaceToDepth-1": _blocks(SpaceToDepth),
    "Split-1": OpSchema(
        "data:any axis:int(0) -> part:any*", lambda layer: with_axis(lambda axis: Split(axis, _part_count(layer)), 1)
    ),
    "Squeeze-1 Squeeze-15": OpSchema("data:any axes:int(0-1)?", _squeeze),
    "Tile-1": OpSchema("data:any repeats:int(1)", Tile(any_rank=True)),
    "Transpose-1": OpSchema("data:any order:int(1)", Configured(lambda order: Transpose(order or None), 1)),
    "Unsqueeze-1": OpSchema("data:any axes:int(0-1)", Unsqueeze()),
    "VariadicSplit-1": OpSchema(
        "data:any axis:int(0-1!) split_lengths:int(1) -> part:any*",
        lambda layer: with_axis(lambda axis: Split(axis, len(layer.outputs), allows_rest=True), 1),
    ),
}
