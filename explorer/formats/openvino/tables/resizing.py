"""Interpolate."""

from __future__ import annotations

import dataclasses
import itertools
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.openvino.layers import Layer
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import DType, is_float, is_integer
from explorer.ops.array.padding import Pad
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import Checked, Configured, Reordered
from explorer.ops.nn import interpolation
from explorer.ops.nn.interpolation import LINEAR, AxisResize, Coordinates, Filter, Nearest
from explorer.ops.nn.resizing import Resize
from explorer.ops.op import Op, int64s
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import peek

_SCALE_EPSILON = 1e-6  # OpenVINO's shape inference adds it, so that 100 * 0.53 gives 53 and not 52
_NEAREST = {
    "ceil": Nearest(np.ceil),
    "floor": Nearest(np.floor),
    "round_prefer_ceil": Nearest(interpolation.round_half_up),
    "round_prefer_floor": Nearest(interpolation.round_half_down),
    "simple": Nearest(np.trunc, np.ceil),
}


def _unless_unchanged(coordinates: Coordinates) -> Coordinates:
    """The coordinate mapping, except that an axis whose length stays the same is not resampled."""

    def places(at: Array, axis: AxisResize) -> Array:
        return at if axis.old == axis.new else coordinates(at, axis)

    return places


def _resize(layer: Layer) -> Resize:
    cubic = interpolation.cubic(layer.real("cube_coeff", -0.75))
    samplers: dict[str, Nearest | Filter] = {
        "nearest": layer.choice("nearest_mode", _NEAREST, "round_prefer_floor"),
        "linear": Filter(interpolation.triangle, 1, layer.flag("antialias", False), exclude_outside=True),
        "linear_onnx": LINEAR,
        "cubic": Filter(cubic, 2),
        "bilinear_pillow": Filter(interpolation.triangle, 1, antialias=True, exclude_outside=True),
        "bicubic_pillow": Filter(cubic, 2, antialias=True, exclude_outside=True),
    }
    coordinates = layer.choice("coordinate_transformation_mode", interpolation.COORDINATES, "half_pixel")
    if layer.text("mode").lower().endswith("pillow"):
        coordinates = interpolation.half_pixel
    return Resize(layer.choice("mode", samplers), _unless_unchanged(coordinates), scale_epsilon=_SCALE_EPSILON)


def _checking_target(op: Op, by_scales: bool) -> Op:
    """Checks the scales or sizes. The mode of the layer decides which input holds them, so a schema cannot."""

    def check(dtype: DType, rank: int) -> None:
        if rank != 1 or not (is_float if by_scales else is_integer)(dtype):
            noun, kind = ("scales", "floats") if by_scales else ("sizes", "integers")
            raise OperandError(f"its {noun} must be a vector of {kind}")

    def rule(s: Rules, image: Variable, target: Variable) -> None:
        s.when(lambda: check(peek(target.dtype), peek(target.rank)), target.dtype, target.rank)

    return Checked(op, lambda image, target: check(target.dtype, target.ndim), rule)


def _padded(layer: Layer, op: Resize, by_scales: bool) -> Op:
    """The resize op with its padding. The operands are the image, and its scales or sizes."""
    pads = list(itertools.zip_longest(*(layer.integers(f"pads_{end}", []) for end in ("begin", "end")), fillvalue=0))
    axes = [axis for axis, amounts in enumerate(pads) if any(amounts)]
    amounts = [pads[axis][end] for end in (0, 1) for axis in axes]
    resize = Reordered(op, (0, None, 1) if by_scales else (0, None, None, 1))

    def body(do: Any, x: Any, target: Any) -> Any:
        return do(resize, do(Pad(), x, int64s(amounts), None, int64s(axes)), target)

    return _checking_target(Fused.around(op, body) if axes else resize, by_scales)


def _interpolate(layer: Layer, sizes_at: int, scales_at: int) -> Op:
    op, by_scales = _resize(layer), layer.choice("shape_calculation_mode", {"scales": True, "sizes": False})

    def along(axes: list[int] | None) -> Op:
        return _padded(layer, dataclasses.replace(op, axes=axes), by_scales)

    target_at, axes_at = scales_at if by_scales else sizes_at, scales_at + 1
    if len(layer.inputs) == axes_at:
        return Reordered(along(None), (0, target_at))
    return Reordered(Configured(along, 2), (0, target_at, axes_at))


def _interpolate_v1(layer: Layer) -> Op:
    mode = layer.text("mode").lower()
    if mode == "area":
        raise Unsupported("interpolating by area")
    samplers = {"nearest": _NEAREST["simple"], "linear": LINEAR, "cubic": Filter(interpolation.cubic(-0.75), 2)}
    if mode == "linear" and layer.flag("antialias", False):
        raise Unsupported("antialiasing in the first version of Interpolate")
    coordinates = interpolation.align_corners if layer.flag("align_corners", True) else interpolation.asymmetric
    op = Resize(layer.choice("mode", samplers), coordinates, layer.integers("axes"))  # type: ignore[arg-type]
    return _padded(layer, op, by_scales=False)


TABLE: Entries = {
    "Interpolate-1": OpSchema("image:N sizes:int", _interpolate_v1),
    "Interpolate-4": OpSchema("image:N sizes:int scales:F axes:int(1)?", lambda layer: _interpolate(layer, 1, 2)),
    "Interpolate-11": OpSchema("image:N scales_or_sizes:any axes:int(1)?", lambda layer: _interpolate(layer, 1, 1)),
}
