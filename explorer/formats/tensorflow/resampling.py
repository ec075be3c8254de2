"""The ways of resampling NHWC images that only TensorFlow has. They all give float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32
from explorer.graph.elements import Expression, Fold, Index, Link, Noted, Number, Table, Tensor, along, everywhere
from explorer.graph.elements.links import AxisLink
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape
from explorer.ops.base.elements import per_region
from explorer.ops.nn import interpolation
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable


class Kernel(NamedTuple):
    weight: Callable[[Array], Array]
    """Of a distance that is not negative."""
    radius: float


def _lanczos(radius: int) -> Kernel:
    return Kernel(lambda d: np.where(d > radius, 0, np.sinc(d) * np.sinc(d / radius)), radius)


def _mitchell(d: Array) -> Array:
    near, far = (7 / 6 * d - 2) * d * d + 8 / 9, ((-7 / 18 * d + 2) * d - 10 / 3) * d + 16 / 9
    return np.where(d < 1, near, np.where(d < 2, far, 0))


KERNELS = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "box": Kernel(lambda d: np.heaviside(0.5 - d, 0.5), 1),
    "gaussian": Kernel(lambda d: np.where(d < 1.5, np.exp(-2 * d * d), 0), 1.5),
    "keyscubic": Kernel(interpolation.cubic(-0.5), 2),
    "mitchellcubic": Kernel(_mitchell, 2),
    "triangle": Kernel(interpolation.triangle, 1),
}


def _target(images: Array, size: Array) -> list[int]:
    check_shape("size", size, [2])
    if min(*ints(size), *images.shape[1:3]) < 1:
        raise OperandError(f"images of {list(images.shape[1:3])} cannot be resized to {ints(size)}")
    check_allocation((len(images), *np.maximum(size, images.shape[1:3]).tolist(), images.shape[3]), FLOAT32.itemsize)
    return ints(size)


def _spans(first: Array, last: Array) -> tuple[Array, Array]:
    """The indices from each `first` on, as [taps, pixels], and which of them are not beyond `last`."""
    taps = int((last - first).max()) + 1
    check_allocation((taps, len(first)), 8)
    indices = first.astype(np.intp) + np.arange(taps)[:, None]
    return indices, indices <= last


class _Neighbours(NamedTuple):
    """The old pixels that each new one reads along one axis, as [pixels, taps]. An index of -1 reads nothing."""

    indices: Array
    weights: Array


def _blend(images: Tensor, image: int, index: Index, rows: _Neighbours, columns: _Neighbours) -> Expression:
    """The weighted sum that makes the new pixel at `index`."""
    _, row, column, channel = index
    down, across = rows.indices[row] >= 0, columns.indices[column] >= 0
    weights = np.multiply.outer(rows.weights[row, down], columns.weights[column, across])
    pixels = images[image, *np.ix_(rows.indices[row, down], columns.indices[column, across]), channel]
    return Fold("sum", Number(weights) * pixels)


class _Separable(Op):
    """Resizes the height and then the width, each as a weighted sum of neighbours."""

    category = Category.LAYER

    def taps(self, old: int, new: int, *settings: np.float32) -> tuple[Array, Array]:
        """The indices of the neighbours of each new pixel, and their weights, both as [taps, pixels]."""
        raise NotImplementedError

    def run(self, images: Array, size: Array, *settings: Array) -> Array:
        for setting in settings:
            check_shape("scale and translation", setting, [2])
        x = images.astype(FLOAT32, copy=False)
        for axis, new, *own in zip((1, 2), _target(images, size), *settings, strict=True):
            indices, weights = self.taps(x.shape[axis], new, *own)
            weights = weights.astype(FLOAT32).reshape(weights.shape + (1,) * (3 - axis))
            y = np.zeros((*x.shape[:axis], new, *x.shape[axis + 1 :]), FLOAT32)
            for at, weight in zip(indices, weights, strict=True):
                np.add(y, x.take(at, axis, mode="clip") * weight, y, where=weight != 0)  # a NaN must not spread
            x = y
        return x

    def _neighbours(self, y: Tensor, images: Tensor, settings: Sequence[Tensor]) -> Iterator[_Neighbours]:
        for axis in (1, 2):
            old, own = images.shape[axis], (setting.data[axis - 1] for setting in settings)
            indices, weights = self.taps(old, y.shape[axis], *own)
            weights = weights.astype(FLOAT32)
            yield _Neighbours(np.where(weights == 0, -1, indices.clip(0, old - 1)).T, weights.T)

    def dependence(self, y: Tensor, images: Tensor, size: Tensor, *settings: Tensor) -> list[Link]:
        rows, columns = self._neighbours(y, images, settings)
        pixels = along(images, y, [0, Table(1, rows.indices), Table(2, columns.indices), 3])
        return [pixels, *(everywhere(setting, y) for setting in settings)]

    def formula(self, y: Tensor, index: Index, images: Tensor, size: Tensor, *settings: Tensor) -> Expression:
        return _blend(images, index[0], index, *self._neighbours(y, images, settings))

    async def infer(self, s: Rules, images: Variable, size: Variable, *settings: Variable) -> None:
        s.equals(s.output.dtype, FLOAT32)
        batch, *old, channels = s.ranked(images, 4)
        s.shaped(size, [2], why="its size is a height and a width")
        s.shaped(s.output, [batch, None, None, channels])
        s.shaped(s.output, [None, *await size.elements, None])
        for dim, source in zip(s.output.dims[1:3], old, strict=True):
            s.follows(dim, source)


class ResizeArea(_Separable):
    """Resizes images. Each new pixel is the mean of the area that it covers."""

    aligns_corners: bool

    def taps(self, old: int, new: int, *settings: np.float32) -> tuple[Array, Array]:
        ends = int(self.aligns_corners and new > 1)
        scale = np.float32(old - ends) / np.float32(new - ends)
        borders = np.arange(new + 1, dtype=FLOAT32) * scale
        indices, _ = _spans(np.floor(borders[:-1]), np.ceil(borders[1:]))
        return indices, np.maximum(np.minimum(indices + 1, borders[1:]) - np.maximum(indices, borders[:-1]), 0) / scale


class ScaleAndTranslate(_Separable):
    """Scales and shifts images, and interpolates with a filter. What lies outside the old image is 0."""

    filter: Kernel
    antialias: bool

    def taps(self, old: int, new: int, *settings: np.float32) -> tuple[Array, Array]:
        scale, shift = settings
        if not (0 < scale < math.inf and np.isfinite(shift)):
            raise OperandError("its scales must be positive, and its translations finite")
        step = 1 / scale
        width = max(step, np.float32(1)) if self.antialias else np.float32(1)
        centres, reach = (np.arange(new, dtype=FLOAT32) + 0.5) * step - step * shift, self.filter.radius * width
        limits = np.ceil(centres - reach - 0.5), np.floor(centres + reach - 0.5)
        indices, is_near = _spans(*(limit.clip(0, old - 1) for limit in limits))
        weights = self.filter.weight(np.abs((indices.astype(FLOAT32) + 0.5 - centres) * (1 / width)))
        weights = weights * (is_near & (centres >= 0) & (centres <= old))
        totals = weights.sum(0)
        return indices, np.divide(weights, totals, out=np.zeros_like(weights), where=totals != 0)


class CropAndResize(Op):
    """Cuts boxes out of images, and resizes them all to one size. A box's corners are fractions of its image."""

    category = Category.LAYER

    is_nearest: bool
    outside: float

    @staticmethod
    def _places(length: int, start: Array, end: Array, count: int) -> tuple[Array, Array]:
        """Along one axis, where the new pixels lie among the old ones, and which of them lie outside the image."""
        last = np.float32(length - 1)
        places = np.array([0.5 * (start + end) * last])
        if count > 1:
            places = start * last + np.arange(count, dtype=FLOAT32) * ((end - start) * last / np.float32(count - 1))
        is_outside = (places < 0) | (places > last)
        return np.where(is_outside, 0, places), is_outside

    def _resampled(self, x: Array, axis: int, start: Array, end: Array, count: int) -> tuple[Array, Array]:
        """The image with one axis resampled, and which of the new pixels lie outside it."""
        places, is_outside = self._places(x.shape[axis], start, end, count)
        if self.is_nearest:
            return x.take(interpolation.round_half_up(places).astype(np.intp), axis), is_outside
        low, high = (x.take(rounded(places).astype(np.intp), axis).astype(FLOAT32) for rounded in (np.floor, np.ceil))
        return low + (high - low) * (places % 1).reshape(-1, *[1] * (2 - axis)), is_outside

    def run(self, images: Array, boxes: Array, owners: Array, size: Array) -> Array:
        height, width = _target(images, size)
        if boxes.size or owners.size:
            check_shape("boxes", boxes, (*owners.shape, 4))
        if ((owners < 0) | (owners >= len(images))).any() or not np.isfinite(boxes).all():
            raise OperandError(f"each box must be finite, and name one of the {len(images)} images")
        check_allocation(shape := (len(owners), height, width, images.shape[3]), FLOAT32.itemsize)
        crops = np.empty(shape, FLOAT32)
        for crop, owner, (top, left, bottom, right) in zip(crops, owners, boxes, strict=True):
            rows, rows_outside = self._resampled(images[owner], 0, top, bottom, height)
            crop[...], columns_outside = self._resampled(rows, 1, left, right, width)
            crop[rows_outside] = crop[:, columns_outside] = self.outside
        return crops

    def _neighbours(self, y: Tensor, images: Tensor, box: Array) -> Iterator[_Neighbours]:
        for axis in (1, 2):
            places, is_outside = self._places(images.shape[axis], box[axis - 1], box[axis + 1], y.shape[axis])
            places = interpolation.round_half_up(places) if self.is_nearest else places
            low, fractions = np.floor(places), places % 1
            indices = np.stack([low, np.where(fractions == 0, -1, low + 1)], 1).astype(np.intp)
            yield _Neighbours(np.where(is_outside[:, None], -1, indices), np.stack([1 - fractions, fractions], 1))

    def dependence(self, y: Tensor, images: Tensor, boxes: Tensor, owners: Tensor, size: Tensor) -> list[Link]:
        if not y.data.size:
            return []
        sides = (self._neighbours(y, images, box) for box in boxes.data)
        axes: Iterator[list[AxisLink]] = (
            [Table(0, rows.indices), Table(1, columns.indices), 2] for rows, columns in sides
        )
        return [per_region(images, y, owners.data, axes), along(boxes, y, [0, None]), along(owners, y, [0])]

    def formula(
        self, y: Tensor, index: Index, images: Tensor, boxes: Tensor, owners: Tensor, size: Tensor
    ) -> Expression:
        box, row, column, _ = index
        rows, columns = self._neighbours(y, images, boxes.data[box])
        corners = tuple(boxes[box, at] for at in range(4))
        if min(rows.indices[row, 0], columns.indices[column, 0]) < 0:
            return Noted(Number(y.data[index]), "This place lies outside the image, so it is extrapolated.", corners)
        blend = _blend(images, int(owners.data[box]), index, rows, columns)
        return Noted(blend, "This run's box gives the pixels and their weights.", corners)

    async def infer(self, s: Rules, images: Variable, boxes: Variable, owners: Variable, size: Variable) -> None:
        count = s.ranked(owners, 1)[0]
        s.equals(s.ranked(boxes, 2)[0], count, why="there must be one image index for each box")
        s.shaped(size, [2], why="its size is a height and a width")
        s.shaped(s.output, [count, None, None, s.ranked(images, 4)[3]])
        s.shaped(s.output, [None, *await size.elements, None])
