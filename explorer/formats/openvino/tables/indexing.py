"""Layers that pick or write elements by position, or find them by value."""

from __future__ import annotations

import functools
from typing import Any

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.openvino.layers import Layer
from explorer.graph.dtypes import INT32, INT64
from explorer.ops.array.creation import OneHot
from explorer.ops.array.indexing import Gather, GatherElements, GatherND
from explorer.ops.array.scattering import Combination, ScatterElements, ScatterND, ScatterSlices
from explorer.ops.array.searching import NonZero, TopK, Unique
from explorer.ops.array.shuffling import ReverseSequence, Roll
from explorer.ops.array.slicing import Slice, StridedSlice
from explorer.ops.base.composites import Fused, FusedInFloat32, Rearranged
from explorer.ops.base.wrappers import Reordered, with_axis
from explorer.ops.math import arithmetic
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op, int64s

_COMBINATIONS: dict[str, Combination] = {"none": "none", "sum": "add", "prod": "mul", "min": "min", "max": "max"}
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _gather(fills: bool) -> OpSchema:
    def make(layer: Layer) -> Op:
        return with_axis(functools.partial(Gather, batch_axes=layer.integer("batch_dims", 0), fills=fills), 2)

    return OpSchema("data:any indices:int axis:int(0-1!)", make)


def _flattening_gather_nd(layer: Layer) -> Op:
    batch_axes = layer.integer("batch_dims", 0)
    if batch_axes >= 2:
        raise Unsupported("merging batch axes, as GatherND did in opset 5,")
    return GatherND(batch_axes)


def _slice(layer: Layer) -> Op:
    return Reordered(Slice(), (0, 1, 2, 4 if len(layer.inputs) == 5 else None, 3))


def _strided_slice(layer: Layer) -> Op:
    masks = (sum(bool(bit) << at for at, bit in enumerate(layer.integers(mask, []))) for mask in _MASKS)
    op = StridedSlice(*masks, clamps_start=True)
    firsts = op.open_starts & op.positions  # a shrunk axis with no start takes index 0
    if len(layer.inputs) == 4 and not firsts:
        return op
    (count, *_) = layer.inputs[1].dims or (None,)
    if count is None:
        raise Unsupported("StridedSlice with a number of starts that the file does not state")
    keep, ones = int64s([not firsts >> at & 1 for at in range(count)]), int64s([1] * count)

    def body(do: Any, x: Any, starts: Any, ends: Any, steps: Any = ones) -> Any:
        return do(op, x, do(arithmetic.MULTIPLY, do(Cast(INT64), starts), keep), ends, steps)

    return Rearranged.around(op, body)


def _rounded_once(op: ScatterElements | ScatterND) -> Op:
    """The scatter op, combining the updates of an element in float32 as OpenVINO does."""
    if op.combine == "none":
        return op
    return FusedInFloat32.around(op, lambda do, *operands: do(op, *operands))


def _scatter_elements(layer: Layer) -> Op:
    combine = layer.choice("reduction", {**_COMBINATIONS, "mean": "mean"}, "none")
    if combine != "none" and not layer.flag("use_init_val", True):
        raise Unsupported("a reduction with use_init_val false")
    return with_axis(lambda axis: _rounded_once(ScatterElements(combine, axis)), 3)


def _scatter_nd(layer: Layer) -> Op:
    return _rounded_once(ScatterND(layer.choice("reduction", {**_COMBINATIONS, "sub": "sub"}, "none")))


def _top_k(layer: Layer) -> Op:
    axis, index_dtype = layer.integer("axis"), layer.dtype("index_element_type", INT32)
    op = TopK(axis, layer.choice("mode", {"max": True, "min": False}), index_dtype)

    def sorted_by_index(do: Any, x: Any, k: Any) -> Any:
        values, indices = do(op, x, k, outputs=2)
        indices, order = do(TopK(axis, largest=False), indices, k, outputs=2)
        return do(GatherElements(axis), values, order), indices

    return layer.choice("sort", {"value": op, "none": op, "index": Fused.around(op, sorted_by_index)})


def _one_hot(layer: Layer) -> Op:
    wraps = layer.choice("negative_indices_mode", {"ignore_negative": False, "normalize": True}, "ignore_negative")
    return Reordered(OneHot(layer.integer("axis"), wraps), (0, 1, 3, 2))


def _non_zero(layer: Layer) -> Op:
    return NonZero(layer.dtype("output_type", INT64), scalar_as_vector=True)


def _unique(layer: Layer) -> Op:
    index, count = (layer.dtype(f"{role}_element_type", INT64) for role in ("index", "count"))
    along = functools.partial(Unique, ascending=layer.flag("sorted", True), index_dtype=index, count_dtype=count)
    return with_axis(along, 1) if len(layer.inputs) == 2 else along(None)


TABLE: Entries = {
    "Gather-1 Gather-7": _gather(fills=False),
    "Gather-8": _gather(fills=True),
    "GatherElements-6": OpSchema("data:any indices:int", lambda layer: GatherElements(layer.integer("axis"))),
    "GatherND-5": OpSchema("data:any indices:int", _flattening_gather_nd),
    "GatherND-8": OpSchema("data:any indices:int", lambda layer: GatherND(layer.integer("batch_dims", 0))),
    "NonZero-3": OpSchema("data:any", _non_zero),
    "OneHot-1 OneHot-16": OpSchema("indices:int depth:int(0) on_value:T(0) off_value:T(0)", _one_hot),
    "ReverseSequence-1": OpSchema(
        "data:any seq_lengths:N",
        lambda layer: ReverseSequence(layer.integer("batch_axis", 0), layer.integer("seq_axis", 1)),
    ),
    "Roll-7": OpSchema("data:any shift:int(0-1) axes:int(0-1)", Roll()),
    "ScatterElementsUpdate-3 ScatterElementsUpdate-12": OpSchema(
        "data:T indices:int updates:T axis:int(0-1)", _scatter_elements
    ),
    "ScatterNDUpdate-3 ScatterNDUpdate-15": OpSchema("data:T indices:int updates:T", _scatter_nd),
    "ScatterUpdate-3": OpSchema(
        "data:T indices:int updates:T axis:int(0-1!)", with_axis(functools.partial(ScatterSlices, "none"), 3)
    ),
    "Slice-8": OpSchema("data:any start:int(1) stop:int(1) step:int(1) axes:int(1)?", _slice),
    "StridedSlice-1": OpSchema("data:any begin:int(1) end:int(1) stride:int(1)?", _strided_slice),
    "TopK-1 TopK-3 TopK-11": OpSchema("data:any k:int(0) -> values:any indices:any", _top_k),
    "Unique-10": OpSchema("data:any axis:int(0-1!)? -> values:any indices:any inverse:any counts:any", _unique),
}
