"""Resampling one axis: where each new element falls among the old ones, and how its neighbours are weighted."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.graph import Array
from explorer.graph.memory_limit import check_allocation


class AxisResize(NamedTuple):
    """The old and new length of an axis. `start` and `end` are fractions of the axis, which only `crop` uses."""

    old: int
    new: int
    scale: Any
    start: Any = 0.0
    end: Any = 1.0


Coordinates: TypeAlias = Callable[[Array, AxisResize], Array]
"""A coordinate transformation: maps the indices of the new elements to positions among the old ones."""


def asymmetric(at: Array, axis: AxisResize) -> Array:
    return at / axis.scale


def centres(at: Array, axis: AxisResize) -> Array:
    return (at + 0.5) / axis.scale


def half_pixel(at: Array, axis: AxisResize) -> Array:
    return centres(at, axis) - 0.5


def half_pixel_or_first(at: Array, axis: AxisResize) -> Array:
    return half_pixel(at, axis) if axis.new > 1 else at


def half_pixel_symmetric(at: Array, axis: AxisResize) -> Array:
    return axis.old / 2 * (1 - axis.new / (axis.scale * axis.old)) + centres(at, axis) - 0.5


def align_corners(at: Array, axis: AxisResize) -> Array:
    return at * (axis.old - 1) / max(axis.new - 1, 1)


def crop(at: Array, axis: AxisResize) -> Array:
    last = axis.old - 1
    if axis.new == 1:
        return at + (axis.start + axis.end) / 2 * last
    return axis.start * last + at * (axis.end - axis.start) * last / (axis.new - 1)


COORDINATES: dict[str, Coordinates] = {
    "align_corners": align_corners,
    "asymmetric": asymmetric,
    "half_pixel": half_pixel,
    "pytorch_half_pixel": half_pixel_or_first,
    "tf_half_pixel_for_nn": centres,
}
"""The coordinate transformations that ONNX and OpenVINO share, by their names in both."""


def round_half_down(positions: Array) -> Array:
    return np.ceil(positions - 0.5)


def round_half_up(positions: Array) -> Array:
    return np.floor(positions + 0.5)


@dataclass(frozen=True)
class Nearest:
    """Nearest-neighbour sampling."""

    rounding: Callable[[Array], Array] = round_half_down
    shrinking: Callable[[Array], Array] | None = None
    """The rounding on an axis that gets shorter, if it differs."""

    def _nearest(self, positions: Array, scale: float) -> Array:
        rounding = self.shrinking if self.shrinking and scale < 1 else self.rounding
        return rounding(positions).astype(np.intp)

    def neighbours(self, length: int, positions: Array, scale: float) -> tuple[Array, Array]:
        """As `Filter.neighbours`, with one neighbour."""
        return self._nearest(positions, scale)[None], np.ones((1, len(positions)))

    def sample(self, x: Array, axis: int, positions: Array, scale: float) -> Array:
        return x.take(self._nearest(positions, scale), axis, mode="clip")


@dataclass(frozen=True)
class Filter:
    """Interpolates between the neighbours within `radius`, weighting each by `weight(distance)`."""

    weight: Callable[[Array], Array]
    radius: int
    antialias: bool = False
    """Widen the filter on an axis that gets shorter, so that every old element counts."""
    exclude_outside: bool = False
    """Give no weight to neighbours beyond the edge, rather than repeat the edge."""

    def neighbours(self, length: int, positions: Array, scale: float) -> tuple[Array, Array]:
        """The indices and the weights, both `[neighbours, positions]`. An index beyond the axis stands for its edge."""
        shrinkage = min(float(scale), 1) if self.antialias else 1
        reach = math.ceil(self.radius / shrinkage)
        check_allocation((2 * reach, len(positions)), 8)
        neighbours = np.floor(positions).astype(np.intp) + np.arange(1 - reach, 1 + reach)[:, None]
        weights = self.weight(np.abs(neighbours - positions) * shrinkage)
        if self.exclude_outside:
            weights = weights * ((neighbours >= 0) & (neighbours < length))
        totals = weights.sum(0)
        return neighbours, weights / np.where(totals == 0, 1, totals)

    def sample(self, x: Array, axis: int, positions: Array, scale: float) -> Array:
        neighbours, weights = self.neighbours(x.shape[axis], positions, scale)
        weights = weights.astype(x.dtype).reshape(weights.shape + (1,) * (x.ndim - 1 - axis))
        y = x.take(neighbours[0], axis, mode="clip") * weights[0]
        for indices, weight in zip(neighbours[1:], weights[1:], strict=True):
            y += x.take(indices, axis, mode="clip") * weight
        return y


def triangle(distance: Array) -> Array:
    """The weight for linear interpolation, of radius 1."""
    return np.maximum(1 - distance, 0)


LINEAR = Filter(triangle, 1)


def cubic(a: float) -> Callable[[Array], Array]:
    """The weight for cubic convolution, of radius 2; `a` is its slope at distance 1."""

    def weight(d: Array) -> Array:
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2
        return np.where(d <= 1, near, np.where(d < 2, far, 0))

    return weight
