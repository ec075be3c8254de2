"""Pooling regions of interest of a feature map to one size. Boxes list x before y."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import Expression, Fold, Index, Link, Noted, Number, Prefix, Table, Tensor, along
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape, has_shape
from explorer.ops.base.elements import only, per_region
from explorer.ops.base.precision import in_float32, widened
from explorer.ops.detection.boxes import sides
from explorer.ops.nn.deformable import bilinear
from explorer.ops.nn.grid_sampling import RoiAlign
from explorer.ops.nn.roles import state_image_roles
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def _rounded(x: Array) -> Array:
    """Halves are rounded away from 0, as in C."""
    return np.trunc(x + np.copysign(0.5, x, dtype=x.dtype))


def _bins(start: Any, size: Any, count: int, length: int, shift: Any = 0) -> list[slice]:
    """The whole pixels that each of `count` equal parts of a stretch touches, moved by `shift` pixels."""
    edges = start + np.arange(count + 1, dtype=size.dtype) * (size / count)
    lows, highs = (np.nan_to_num(to(edges) + shift).clip(0, length).astype(int) for to in (np.floor, np.ceil))
    return list(map(slice, lows, highs[1:]))


def _spread(start: Any, end: Any, count: int, length: int) -> Array:
    """The positions of `count` points from one fraction of an axis to another; the middle if there is only one."""
    fractions = np.linspace(start, end, count, dtype=start.dtype) if count > 1 else np.array([(start + end) / 2])
    return fractions * (length - 1)


def _listed(regions: Array) -> Array:
    """The regions before the first whose image is -1."""
    return regions[np.logical_and.accumulate(regions[:, 0] != -1)]


class _RegionPooling(Op):
    """The base of ops whose regions are rows of (image, box). An image of -1 ends the list, and the rest is zeros."""

    category = Category.POOL

    bins: Sequence[int]
    scale: float

    def __post_init__(self) -> None:
        if len(self.bins) != 2 or min(self.bins) < 1:
            raise OperandError(f"it needs a positive height and width for its result, not {list(self.bins)}")

    def kernel(self) -> Callable[..., Any]:
        return in_float32(self.run)

    def _channels(self, channels: Any) -> Any:
        return channels

    def _pool(self, pooled: Array, image: Array, box: Array, *others: Array) -> None:
        """Fills `pooled`, which holds zeros, from one region."""
        raise NotImplementedError

    def run(self, x: Array, regions: Array, *others: Array) -> Array:
        check_rank("input", x.ndim, 4, at_most=4)
        check_shape("regions", regions, (*regions.shape[:1], 5))
        shape = (len(regions), self._channels(x.shape[1]), *self.bins)
        check_allocation(shape, x.itemsize)
        y = np.zeros(shape, x.dtype)
        for pooled, region, *own in zip(y, regions, *others, strict=True):
            if region[0] == -1:
                break
            if not 0 <= region[0] < len(x):
                raise OperandError(f"a region is in image {region[0]:g}, but there are {len(x)}")
            self._pool(pooled, x[int(region[0])], region[1:], *own)
        return y

    async def infer(self, s: Rules, x: Variable, regions: Variable, *others: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.shaped(regions, [None, 5], why="a region is an image index and four coordinates")
        s.shaped(s.output, [regions.dims[0], self._channels(s.ranked(x, 4)[1]), *self.bins])
        state_image_roles(s, x, s.output)


class RoiMaxPool(_RegionPooling):
    """Divides each region into bins of whole pixels, and takes the largest element of each."""

    def _sides(self, box: Array, lengths: Sequence[int]) -> Iterator[list[slice]]:
        """The pixels of each bin, down and across."""
        corners = _rounded(widened(box) * self.scale)
        return map(_bins, (0, 0), np.maximum(sides(corners, 1), 1)[::-1], self.bins, lengths, corners[1::-1])

    def _pool(self, pooled: Array, image: Array, box: Array, *others: Array) -> None:
        rows, columns = self._sides(box, image.shape[1:])
        for row, column in np.ndindex(*self.bins):
            if (pixels := image[:, rows[row], columns[column]]).size:
                pooled[:, row, column] = pixels.max((1, 2))

    def dependence(self, y: Tensor, x: Tensor, regions: Tensor) -> list[Link]:
        def tables(box: Array) -> Iterator[Table]:
            for axis, bins in enumerate(self._sides(box, x.shape[2:]), 1):
                pixels = np.array([[each.start] for each in bins]) + np.arange(
                    max(each.stop - each.start for each in bins)
                )
                yield Table(axis, np.where(pixels < [[each.stop] for each in bins], pixels, -1))

        listed = _listed(regions.data)
        pixels = per_region(x, y, listed[:, 0].astype(int), ([0, *tables(box)] for box in listed[:, 1:]))
        ends = only(along(regions, y, [Prefix(0), None]), np.arange(5) == 0)  # an earlier row may end the list
        return [pixels, along(regions, y, [0, None]), ends]

    def formula(self, y: Tensor, index: Index, x: Tensor, regions: Tensor) -> Expression:
        at, channel, row, column = index
        if at >= len(_listed(regions.data)):
            return Noted(Number(0), "The list of regions has ended.")
        rows, columns = self._sides(regions.data[at, 1:], x.shape[2:])
        pixels = x[int(regions.data[at, 0]), channel, rows[row], columns[column]]
        if not pixels.value.size:
            return Noted(Number(0), "The bin is empty.")
        corners = tuple(regions[at, each] for each in range(1, 5))
        return Noted(Fold("max", pixels), "This run's region gives the pixels.", corners)


class RoiResize(_RegionPooling):
    """Resizes each region by bilinear interpolation. Its corners are fractions of the image."""

    def _pool(self, pooled: Array, image: Array, box: Array, *others: Array) -> None:
        height, width = image.shape[1:]
        y, x = _spread(box[1], box[3], self.bins[0], height)[:, None], _spread(box[0], box[2], self.bins[1], width)
        pooled[...] = bilinear(image, y, x, (y >= 0) & (y <= height - 1) & (x >= 0) & (x <= width - 1))


class _PositionSensitive(_RegionPooling):
    channels: int

    def _channels(self, channels: Any) -> Any:
        return self.channels

    def _groups(self, image: Array, *shape: int) -> Array:
        if len(image) != math.prod(shape):
            raise OperandError(f"its input must have {math.prod(shape)} channels, not {len(image)}")
        return image.reshape(*shape, *image.shape[1:])


class PositionSensitivePool(_PositionSensitive):
    """Divides each region into bins, and averages each bin in a group of channels of its own."""

    def _pool(self, pooled: Array, image: Array, box: Array, *others: Array) -> None:
        groups, corners = self._groups(image, self.channels, *self.bins), _rounded(box)
        start, end = corners[1::-1] * self.scale, (corners[:1:-1] + 1) * self.scale
        rows, columns = map(_bins, start, np.maximum(end - start, 0.1), self.bins, image.shape[1:])
        for row, column in np.ndindex(*self.bins):
            if (pixels := groups[:, row, column, rows[row], columns[column]]).size:
                pooled[:, row, column] = pixels.mean((1, 2))


class PositionSensitiveResize(_PositionSensitive):
    """Divides each region into cells, resizes each cell in a group of channels of its own, and averages them."""

    cells: tuple[int, int]

    def _pool(self, pooled: Array, image: Array, box: Array, *others: Array) -> None:
        groups, (height, width) = self._groups(image, *self.cells, self.channels), image.shape[1:]
        left, top, right, bottom = box * self.scale
        down, across = (
            np.linspace(start, end, count + 1, dtype=box.dtype)
            for start, end, count in zip((top, left), (bottom, right), self.cells, strict=True)
        )
        for row, column in np.ndindex(self.cells):
            y = _spread(down[row], down[row + 1], self.bins[0], height)[:, None]
            x = _spread(across[column], across[column + 1], self.bins[1], width)
            inside = (y >= 0) & (y <= height - 1) & (x >= 0) & (x <= width - 1)
            pooled += bilinear(groups[row, column], y, x, inside) / math.prod(self.cells)


class DeformablePositionSensitivePool(_PositionSensitive):
    """Divides each region into bins, moves each by a predicted offset, and averages it in its own group of channels."""

    samples: tuple[int, int]
    offset_scale: float

    def _shifts(self, offsets: Array | None, row: int, column: int) -> Iterator[tuple[slice, Any]]:
        """Each class's channels, and how far its bin moves, down and across, as fractions of the region."""
        if offsets is None:
            yield slice(None), 0
            return
        if not len(offsets) or len(offsets) % 2 or self.channels % (len(offsets) // 2):
            raise OperandError(f"{len(offsets)} channels of offsets do not fit {self.channels} output channels")
        part = offsets[:, row * offsets.shape[1] // self.bins[0], column * offsets.shape[2] // self.bins[1]]
        each = self.channels // (len(offsets) // 2)
        for at, shift in enumerate(part.reshape(-1, 2)):
            yield slice(at * each, (at + 1) * each), shift[::-1] * self.offset_scale

    def _pool(self, pooled: Array, image: Array, box: Array, *others: Array) -> None:
        groups, corners = self._groups(image, self.channels, *self.bins), _rounded(box)
        start, end = corners[1::-1] * self.scale - 0.5, (corners[:1:-1] + 1) * self.scale - 0.5
        size, (height, width) = np.maximum(end - start, 0.1), image.shape[1:]
        check_allocation((self.channels, *self.samples), 8)
        bin_size, fractions = size / self.bins, [np.arange(count) / count for count in self.samples]
        for row, column in np.ndindex(*self.bins):
            for channels, shift in self._shifts(others[0] if others else None, row, column):
                top, left = start + (row, column) * bin_size + shift * size
                y, x = top + fractions[0][:, None] * bin_size[0], left + fractions[1] * bin_size[1]
                inside = (y >= -0.5) & (y <= height - 0.5) & (x >= -0.5) & (x <= width - 0.5)
                total = bilinear(groups[channels, row, column], y, x, inside).sum((1, 2))
                pooled[channels, row, column] = total / max(inside.sum(), 1)

    async def infer(self, s: Rules, x: Variable, regions: Variable, *others: Variable) -> None:
        await super().infer(s, x, regions)
        for offsets in others:
            has_shape(s, offsets, [regions.dims[0], None, None, None], "each region needs its own offsets")


class RotatedRoiAlign(Op):
    """Cuts rotated boxes out of images and pools each to one size, interpolating between pixels."""

    category = Category.POOL

    bins: Sequence[int]
    scale: float
    samples: int
    """The number of samples along each side of a bin. 0 takes about one for each pixel."""
    clockwise: bool

    def kernel(self) -> Callable[..., Any]:
        return in_float32(self.run)

    def _offsets(self, size: Any, bins: int) -> Array:
        """`[bins, samples]`: the distance of each sample from the box's centre, along one of its sides."""
        samples = self.samples or max(math.ceil(size / bins), 1)
        check_allocation((bins, samples), 8)
        return ((np.arange(bins * samples, dtype=size.dtype) + 0.5) / (bins * samples) - 0.5).reshape(bins, -1) * size

    def run(self, x: Array, boxes: Array, images: Array) -> Array:
        check_shape("boxes", boxes, [images.size, 5])
        if ((images < 0) | (images >= len(x))).any():
            raise OperandError(f"its boxes are in the images {sorted(set(images.tolist()))}, but there are {len(x)}")
        check_allocation((len(boxes), x.shape[1], *self.bins), x.itemsize)
        y = np.zeros((len(boxes), x.shape[1], *self.bins), x.dtype)
        for pooled, image, box in zip(y, images, boxes, strict=True):
            (centre_x, centre_y, width, height), angle = box[:4] * self.scale, -box[4] if self.clockwise else box[4]
            down, across = self._offsets(height, self.bins[0])[..., None, None], self._offsets(width, self.bins[1])
            check_allocation((x.shape[1], down.size, across.size), 8)
            rows = down * np.cos(angle) - across * np.sin(angle) + centre_y - 0.5
            columns = down * np.sin(angle) + across * np.cos(angle) + centre_x - 0.5
            inside = (rows >= -1) & (rows <= x.shape[2]) & (columns >= -1) & (columns <= x.shape[3])
            pooled[...] = bilinear(x[image], rows, columns, inside).mean((2, 4))
        return y

    async def infer(self, s: Rules, x: Variable, boxes: Variable, images: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.shaped(boxes, [*s.ranked(images, 1), 5], why="each box needs a centre, a size, an angle and an image index")
        s.shaped(s.output, [boxes.dims[0], s.ranked(x, 4)[1], *self.bins])
        state_image_roles(s, x, s.output)


class PyramidRoiAlign(Op):
    """Pools each box from the level of a feature pyramid that suits its size. It also passes the boxes on."""

    category = Category.POOL

    levels: Sequence[RoiAlign]
    shift: float
    """How many pixels of its level each box is moved up and to the left."""

    def run(self, boxes: Array, *features: Array) -> tuple[Array, Array]:
        check_shape("boxes", boxes, (len(boxes), 4))
        areas = sides(boxes.astype(np.float32), 1).prod(1)
        # The rule of the Feature Pyramid Network: a box of 224 pixels belongs to the third level.
        chosen = np.floor(np.log2(np.sqrt(areas.clip(0)) / 224 + 1e-6) + 2).clip(0, len(features) - 1)
        shape = (len(boxes), features[0].shape[1], *self.levels[0].bins)
        check_allocation(shape, boxes.itemsize)
        y = np.zeros(shape, boxes.dtype)
        for level, (align, x) in enumerate(zip(self.levels, features, strict=True)):
            check_shape("feature map", x, (1, shape[1], *x.shape[2:]))
            own = (chosen == level) & (areas > 0)
            y[own] = align.run(x, boxes[own] - self.shift / align.scale, np.zeros(own.sum(), np.intp))
        return y, boxes

    async def infer(self, s: Rules, boxes: Variable, *features: Variable) -> None:
        y, same_boxes = s.outputs_up_to(2)
        s.shaped(boxes, [None, 4], why="a box has four coordinates")
        s.like(same_boxes, boxes)
        s.equals(y.dtype, boxes.dtype)
        channels = s.ranked(features[0], 4)[1]
        for x in features:
            s.shaped(x, [1, channels, None, None], why="all levels must have one image and the same channels")
        s.shaped(y, [boxes.dims[0], channels, *self.levels[0].bins])
