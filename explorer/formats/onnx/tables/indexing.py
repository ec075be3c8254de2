"""Gathering, scattering, padding, shuffling and searching."""

from __future__ import annotations

from typing import Any, get_args

import numpy as np

from explorer.formats.onnx.nodes import Entry, OnnxNode, Table
from explorer.formats.onnx.tables.activations import choice
from explorer.formats.onnx.tables.shapes import with_attributes
from explorer.ops.array.indexing import Gather, GatherElements, GatherND
from explorer.ops.array.one_hot import EyeLike, OneHot
from explorer.ops.array.padding import Pad, Triangle
from explorer.ops.array.scattering import Combination, ScatterElements, ScatterND
from explorer.ops.array.searching import Compress, NonMaxSuppression, NonZero, TopK, Unique
from explorer.ops.array.shuffling import DepthToSpace, ReverseSequence, SpaceToDepth
from explorer.ops.base.op import Op, int64s
from explorer.ops.base.wrappers import BoundOperands


def one_of(node: OnnxNode, name: str, *allowed: str) -> Any:
    """An attribute that must be one of these; the first, if the node has none."""
    return choice(node, name, {option: option for option in allowed}, allowed[0])


def _pad(node: OnnxNode) -> Op:
    pad = Pad(one_of(node, "mode", "constant", "reflect", "edge", "wrap"))
    if node.version >= 11:
        return pad
    return BoundOperands(
        pad, (int64s(node["pads" if node.version > 1 else "paddings"]), np.array(node["value"], np.float32))
    )


def _combination(node: OnnxNode) -> Combination:
    return one_of(node, "reduction", *get_args(Combination))


def _top_k(node: OnnxNode) -> Op:
    return with_attributes(TopK(node["axis"], bool(node.get("largest", 1))), node, 10, "k")


def _blocks(kind: type[DepthToSpace | SpaceToDepth]) -> Entry:
    return lambda node: kind(node["blocksize"], one_of(node, "mode", "DCR", "CRD") == "CRD")


TABLES: dict[str, Table] = {
    "": {
        "Compress": lambda node: Compress(node.get("axis")),
        "DepthToSpace": _blocks(DepthToSpace),
        "EyeLike": lambda node: EyeLike(node.dtype("dtype"), node["k"]),
        "Gather": lambda node: Gather(node["axis"]),
        "GatherElements": lambda node: GatherElements(node["axis"]),
        "GatherND": lambda node: GatherND(node.get("batch_dims", 0)),
        "NonMaxSuppression": lambda node: NonMaxSuppression(bool(node["center_point_box"])),
        "NonZero": NonZero(),
        "OneHot": lambda node: OneHot(node["axis"], wraps=node.version >= 11),
        "Pad": _pad,
        "ReverseSequence": lambda node: ReverseSequence(node["batch_axis"], node["time_axis"]),
        "Scatter": lambda node: ScatterElements("none", node["axis"]),
        "ScatterElements": lambda node: ScatterElements(_combination(node), node["axis"]),
        "ScatterND": lambda node: ScatterND(_combination(node)),
        "SpaceToDepth": _blocks(SpaceToDepth),
        "TopK": _top_k,
        "Trilu": lambda node: Triangle(bool(node["upper"])),
        "Unique": lambda node: Unique(node.get("axis"), bool(node["sorted"])),
    }
}
