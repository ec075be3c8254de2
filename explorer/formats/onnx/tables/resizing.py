"""Resizing images, and sampling them at given coordinates: grids and regions of interest."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpSchema
from explorer.ops.base.wrappers import BoundOperands, Reordered
from explorer.ops.nn import interpolation
from explorer.ops.nn.grid_sampling import GRID_FILTERS, PADDING_MODES, AffineGrid, GridSample, RoiAlign
from explorer.ops.nn.interpolation import LINEAR, Filter, Nearest, cubic, triangle
from explorer.ops.nn.resizing import Resize
from explorer.ops.op import Op

_COORDINATES = interpolation.COORDINATES | {
    "half_pixel_symmetric": interpolation.half_pixel_symmetric,
    "tf_crop_and_resize": interpolation.crop,
}
_TIE = 1e-6  # onnxruntime treats a coordinate this close to a half as a tie
_ROUNDINGS: dict[str, Any] = {
    "ceil": np.ceil,
    "floor": np.floor,
    "round_prefer_ceil": lambda places: interpolation.round_half_up(places.astype(np.float64) + _TIE),
    "round_prefer_floor": lambda places: interpolation.round_half_down(places.astype(np.float64) - _TIE),
}
_COMMON_SCALES: dict[str, Any] = {"stretch": None, "not_larger": min, "not_smaller": max}


def _rescale(node: OnnxNode) -> Op:
    """Upsample, and Resize in opset 10. Their specification leaves the rounding open, so it follows onnxruntime."""
    samplers: dict[str, Nearest | Filter] = {
        "nearest": Nearest(np.floor, np.ceil),
        "linear": LINEAR,
        "bilinear": LINEAR,
    }
    op = Reordered(Resize(node.choice("mode", samplers), interpolation.asymmetric, truncates=True), (0, None, 1))
    if node.version >= 9:
        return op
    scales = node["scales"] if node.version >= 7 else [1, 1, node["height_scale"], node["width_scale"]]
    return BoundOperands(op, (np.array(scales, np.float32),))


def _resize(node: OnnxNode) -> Op:
    if node.version == 10:
        return _rescale(node)
    edges = bool(node.get("antialias")), bool(node["exclude_outside"])
    samplers: dict[str, Nearest | Filter] = {
        "nearest": Nearest(node.choice("nearest_mode", _ROUNDINGS)),
        "linear": Filter(triangle, 1, *edges),
        "cubic": Filter(cubic(node["cubic_coeff_a"]), 2, *edges),
    }
    return Resize(
        node.choice("mode", samplers),
        node.choice("coordinate_transformation_mode", _COORDINATES),
        node.get("axes") or None,
        node.choice("keep_aspect_ratio_policy", _COMMON_SCALES, "stretch"),
        node["extrapolation_value"],
        truncates=node["mode"] == "linear" and not node.get("antialias"),  # as in onnxruntime
    )


def _grid_sample(node: OnnxNode) -> GridSample:
    edge = node.choice("padding_mode", PADDING_MODES)
    return GridSample(node.choice("mode", GRID_FILTERS), edge, bool(node["align_corners"]))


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
    "Resize": OpSchema("sizes:(1?/0+)", _resize),
    "RoiAlign": _roi_align,
    "Upsample": _rescale,
}
