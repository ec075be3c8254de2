"""Gathering, scattering, padding and searching."""

from __future__ import annotations

from typing import Any, get_args

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode, Table
from explorer.formats.onnx.tables.shapes import with_attributes
from explorer.graph import Misfit
from explorer.ops.indexing import Gather, GatherElements, GatherND
from explorer.ops.op import Op, int64s
from explorer.ops.padding import Pad, Triangle
from explorer.ops.scattering import Combination, ScatterElements, ScatterND
from explorer.ops.searching import NonMaxSuppression, NonZero, TopK
from explorer.ops.special import Preset


def choice(node: OnnxNode, name: str, *allowed: Any) -> Any:
    """An attribute that must be one of these; the first, if the node has none."""
    value = node.get(name, allowed[0])
    if value not in allowed:
        raise Misfit(f"its attribute '{name}' is {value!r}, but must be one of {', '.join(map(repr, allowed))}")
    return value


def _pad(node: OnnxNode) -> Op:
    pad = Pad(choice(node, "mode", "constant", "reflect", "edge", "wrap"))
    if node.version >= 11:
        return pad
    return Preset(pad, (int64s(node["pads" if node.version > 1 else "paddings"]), np.array(node["value"], np.float32)))


def _combination(node: OnnxNode) -> Combination:
    return choice(node, "reduction", *get_args(Combination))


def _top_k(node: OnnxNode) -> Op:
    return with_attributes(TopK(node["axis"], bool(node.get("largest", 1))), node, 10, "k")


TABLES: dict[str, Table] = {
    "": {
        "Gather": lambda node: Gather(node["axis"]),
        "GatherElements": lambda node: GatherElements(node["axis"]),
        "GatherND": lambda node: GatherND(node.get("batch_dims", 0)),
        "NonMaxSuppression": lambda node: NonMaxSuppression(bool(node["center_point_box"])),
        "NonZero": NonZero(),
        "Pad": _pad,
        "Scatter": lambda node: ScatterElements("none", node["axis"]),
        "ScatterElements": lambda node: ScatterElements(_combination(node), node["axis"]),
        "ScatterND": lambda node: ScatterND(_combination(node)),
        "TopK": _top_k,
        "Trilu": lambda node: Triangle(bool(node["upper"])),
    }
}
