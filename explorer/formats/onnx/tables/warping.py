"""Sampling images at given coordinates: grids and regions of interest."""

from __future__ import annotations

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpSchema
from explorer.ops.nn.grid_sampling import AffineGrid, GridSample, PaddingMode, RoiAlign, reflect, repeat_edge
from explorer.ops.nn.interpolation import Filter, cubic, triangle

_LINEAR, _CUBIC = Filter(triangle, 1), Filter(cubic(-0.75), 2)
_FILTERS = {"nearest": None, "linear": _LINEAR, "bilinear": _LINEAR, "cubic": _CUBIC, "bicubic": _CUBIC}
_EDGES: dict[str, PaddingMode | None] = {"zeros": None, "border": repeat_edge, "reflection": reflect}


def _grid_sample(node: OnnxNode) -> GridSample:
    return GridSample(node.choice("mode", _FILTERS), node.choice("padding_mode", _EDGES), bool(node["align_corners"]))


def _roi_align(node: OnnxNode) -> RoiAlign:
    shifts = {"half_pixel": True, "output_half_pixel": False}
    return RoiAlign(
        (node["output_height"], node["output_width"]),
        node["spatial_scale"],
        node["sampling_ratio"],
        half_pixel=node.choice("coordinate_transformation_mode", shifts, "output_half_pixel"),
        largest=node.choice("mode", {"avg": False, "max": True}),
    )


TABLE: Entries = {
    "AffineGrid": OpSchema("theta:(3) size:(1)", lambda node: AffineGrid(bool(node["align_corners"]))),
    "GridSample": _grid_sample,
    "RoiAlign": _roi_align,
}
