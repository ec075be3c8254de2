"""Resize and Upsample."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpSchema
from explorer.ops.base.op import Op
from explorer.ops.base.wrappers import BoundOperands, Reordered
from explorer.ops.nn import interpolation
from explorer.ops.nn.interpolation import Filter, Nearest
from explorer.ops.nn.resizing import Resize

_COORDINATES = {
    "align_corners": interpolation.align_corners,
    "asymmetric": interpolation.asymmetric,
    "half_pixel": interpolation.half_pixel,
    "half_pixel_symmetric": interpolation.half_pixel_symmetric,
    "pytorch_half_pixel": interpolation.half_pixel_or_first,
    "tf_crop_and_resize": interpolation.crop,
    "tf_half_pixel_for_nn": interpolation.centres,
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
    linear = Filter(interpolation.triangle, 1)
    samplers: dict[str, Nearest | Filter] = {
        "nearest": Nearest(np.floor, np.ceil),
        "linear": linear,
        "bilinear": linear,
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
        "linear": Filter(interpolation.triangle, 1, *edges),
        "cubic": Filter(interpolation.cubic(node["cubic_coeff_a"]), 2, *edges),
    }
    return Resize(
        node.choice("mode", samplers),
        node.choice("coordinate_transformation_mode", _COORDINATES),
        node.get("axes") or None,
        node.choice("keep_aspect_ratio_policy", _COMMON_SCALES, "stretch"),
        node["extrapolation_value"],
        truncates=node["mode"] == "linear" and not node.get("antialias"),  # as in onnxruntime
    )


TABLE: Entries = {"Resize": OpSchema("sizes:(1?/0+)", _resize), "Upsample": _rescale}
