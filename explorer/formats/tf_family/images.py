"""Resizing images that have their channels last."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from explorer.formats.attributes import Attributes
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, INT64
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import Checked
from explorer.ops.math.casting import Cast
from explorer.ops.nn import interpolation
from explorer.ops.nn.resizing import Resize
from explorer.ops.op import Op

Method = Literal["nearest", "bilinear", "bicubic"]


def _coordinates(method: Method, corners: bool, centres: bool) -> Callable[[Array, interpolation.AxisResize], Array]:
    """TensorFlow's source coordinates, in its float32 arithmetic: rounding can decide which pixel is nearest."""
    if corners and centres:
        raise OperandError("it cannot both align the corners and use the pixels' centres")
    shift = np.float32(0.5 * (centres and method != "nearest"))

    def places(at: Array, axis: interpolation.AxisResize) -> Array:
        ends = int(corners and axis.new > 1)
        scale = np.float32(axis.old - ends) / np.float32(axis.new - ends)
        found = (at.astype(FLOAT32) + 0.5 * centres) * scale - shift
        # ResizeBicubic looks its weights up in a table of 1024 entries.
        return np.rint(found * 1024) / 1024 if method == "bicubic" else found

    return places


def resizing(method: Method, node: Attributes) -> Op:
    corners, centres, cast = node.flag("align_corners", False), node.flag("half_pixel_centers", False), Cast(FLOAT32)
    nearest = interpolation.Nearest(interpolation.round_half_up if corners else np.floor)
    sampler: Any = {
        "nearest": nearest,
        "bilinear": interpolation.LINEAR,
        "bicubic": interpolation.Filter(interpolation.cubic(-0.5 if centres else -0.75), 2, False, centres),
    }[method]
    resize = Resize(sampler, _coordinates(method, corners, centres), axes=(1, 2))

    def check(x: Array, sizes: Array) -> None:
        if (sizes < 1).any():
            raise OperandError("its sizes must be at least 1")

    def body(do: Any, x: Any, sizes: Any) -> Any:
        return do(resize, x if sampler is nearest else do(cast, x), None, None, do(Cast(INT64), sizes))

    return Checked(Fused(body, "Resizes images by interpolating between pixels."), check)
