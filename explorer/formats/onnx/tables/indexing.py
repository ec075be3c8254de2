"""Gathering, scattering, padding, shuffling and searching."""

from __future__ import annotations

from typing import get_args

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.shapes import with_attributes
from explorer.formats.op_schema import Entries, OpFactory, OpSchema
from explorer.ops.array.creation import EyeLike, OneHot
from explorer.ops.array.indexing import Gather, GatherElements, GatherND
from explorer.ops.array.padding import Pad, Trilu
from explorer.ops.array.scattering import Combination, ScatterElements, ScatterND, ScatterTokens
from explorer.ops.array.searching import Compress, NonZero, TopK, Unique
from explorer.ops.array.shuffling import DepthToSpace, ReverseSequence, SpaceToDepth
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.detection.suppression import NonMaxSuppression
from explorer.ops.op import Op, int64s


def _pad(node: OnnxNode) -> Op:
    pad = Pad(node.one_of("mode", "constant", "reflect", "edge", "wrap"))
    if node.version >= 11:
        return pad
    return BoundOperands(
        pad, (int64s(node["pads" if node.version > 1 else "paddings"]), np.array(node["value"], np.float32))
    )


def _combination(node: OnnxNode) -> Combination:
    return node.one_of("reduction", *get_args(Combination))


def _top_k(node: OnnxNode) -> Op:
    return with_attributes(TopK(node["axis"], bool(node.get("largest", 1))), node, 10, "k")


def _blocks(kind: type[DepthToSpace | SpaceToDepth]) -> OpFactory:
    return lambda node: kind(node["blocksize"], node.one_of("mode", "DCR", "CRD") == "CRD")


TABLE: Entries = {
    "Compress": lambda node: Compress(node.get("axis")),
    "DepthToSpace": _blocks(DepthToSpace),
    "EyeLike": lambda node: EyeLike(node.optional_dtype("dtype"), node["k"]),
    "Gather": lambda node: Gather(node["axis"]),
    "GatherElements": lambda node: GatherElements(node["axis"]),
    "GatherND": lambda node: GatherND(node.get("batch_dims", 0)),
    "NonMaxSuppression": OpSchema(
        "max_output_boxes_per_class:(0+!) iou_threshold:(0+!) score_threshold:(0+!)",
        lambda node: NonMaxSuppression(bool(node["center_point_box"])),
    ),
    "NonZero": NonZero(),
    "OneHot": OpSchema(
        "indices:(1+) depth:(0-1!) values:(1)", lambda node: OneHot(node["axis"], wraps=node.version >= 11)
    ),
    "Pad": OpSchema("pads:(1-2^) constant_value:(0+!) axes:(1)", _pad),
    "ReverseSequence": lambda node: ReverseSequence(node["batch_axis"], node["time_axis"]),
    "Scatter": lambda node: ScatterElements("none", node["axis"]),
    "ScatterElements": lambda node: ScatterElements(_combination(node), node["axis"]),
    "ScatterND": lambda node: ScatterND(_combination(node)),
    "SpaceToDepth": _blocks(SpaceToDepth),
    "TensorScatter": lambda node: ScatterTokens(
        node["axis"], wraps=node.choice("mode", {"linear": False, "circular": True})
    ),
    "TopK": OpSchema("K:(1!)", _top_k),
    "Trilu": OpSchema("k:(0-1!)", lambda node: Trilu(bool(node["upper"]))),
    "Unique": lambda node: Unique(node.get("axis"), bool(node["sorted"])),
}
