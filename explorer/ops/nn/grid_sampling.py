"""Sampling an image `[batch, channels, *spatial]` at coordinates that another tensor gives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import is_float
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.precision import widened
from explorer.ops.nn.interpolation import Filter
from explorer.ops.nn.roles import state_image_roles
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable

PaddingMode: TypeAlias = Callable[[Array, int, bool], Array]
"""A padding mode: maps `(indices, length, align_corners)` to indices that lie within the axis."""


def repeat_edge(indices: Array, length: int, align_corners: bool) -> Array:
    return indices.clip(0, length - 1)


def reflect(indices: Array, length: int, align_corners: bool) -> Array:
    period = max(2 * length - 2 * align_corners, 1)
    phase = indices % period
    return np.minimum(phase, period - phase - (not align_corners))


class GridSample(Op):
    """Samples an image at the coordinates in a grid, where -1 and 1 are its edges, interpolating between pixels."""

    category = Category.LAYER

    filter: Filter | None
    """None for the nearest pixel."""
    edge: PaddingMode | None
    """None for zeros beyond the edge."""
    align_corners: bool
    """-1 and 1 are the centres of the outermost pixels, rather than their outer sides."""

    def _neighbours(self, coordinates: Array, length: int) -> list[tuple[Array, Array]]:
        """Along one axis: each neighbour's index and weight."""
        positions = (coordinates + 1) / 2 * (length - 1) if self.align_corners else ((coordinates + 1) * length - 1) / 2
        if self.filter is None:
            taps = [(np.rint(positions), np.ones_like(positions))]
        else:
            near = [np.floor(positions) + step for step in range(1 - self.filter.radius, 1 + self.filter.radius)]
            taps = [(at, self.filter.weight(np.abs(at - positions))) for at in near]
        if self.edge is None:
            taps = [(at, weight * ((at >= 0) & (at < length))) for at, weight in taps]
        edge = self.edge or repeat_edge
        return [(np.nan_to_num(edge(at, length, self.align_corners)).astype(np.intp), weight) for at, weight in taps]

    def run(self, x: Array, grid: Array) -> Array:
        check_rank("input", x.ndim, 3)
        check_rank("grid", grid.ndim, x.ndim)
        check_shape("grid", grid, (len(x), *grid.shape[1 : x.ndim - 1], x.ndim - 2))
        pixels = np.moveaxis(widened(x) if is_float(x.dtype) else x.astype(np.float64), 1, -1)
        samples = np.arange(len(x)).reshape(len(x), *[1] * (x.ndim - 2))
        # The grid lists the last axis first.
        axes = [self._neighbours(widened(grid[..., -1 - axis]), length) for axis, length in enumerate(x.shape[2:])]
        check_allocation((*grid.shape[:-1], x.shape[1]), pixels.itemsize)
        y = np.zeros((*grid.shape[:-1], x.shape[1]), pixels.dtype)
        for corner in itertools.product(*axes) if x.size else ():
            indices, weights = zip(*corner, strict=True)
            weight = np.prod(weights, 0)[..., None]
            np.add(y, pixels[samples, *indices] * weight, out=y, where=weight != 0)  # or NaN would leak past the edge
        return np.moveaxis(y, -1, 1).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, grid: Variable) -> None:
        s.equals(s.output.rank, x.rank, grid.rank)
        rank = await x.rank
        check_rank("input", rank, 3)
        batch, *lengths, coordinates = s.ranked(grid, rank)
        s.equals(x.dims[0], batch, why="there must be a grid for each image")
        s.equals(coordinates, rank - 2, why="each grid point needs a coordinate for each spatial axis")
        s.shaped(s.output, [*x.dims[:2], *lengths])
        state_image_roles(s, x)


class AffineGrid(Op):
    """A sampling grid: the coordinates to which an affine map takes the pixels of an image."""

    category = Category.LAYER

    align_corners: bool

    def run(self, theta: Array, shape: Array) -> Array:
        batch, _, *lengths = ints(shape)
        check_shape("matrices", theta, (batch, len(lengths), len(lengths) + 1))
        check_allocation((batch, *lengths, len(lengths)), theta.itemsize)
        limits = [1 if self.align_corners else 1 - 1 / max(length, 1) for length in lengths]
        axes = np.meshgrid(*map(np.linspace, np.negative(limits), limits, lengths), indexing="ij")
        points = np.stack([*axes[::-1], np.ones(lengths)], -1).reshape(-1, len(lengths) + 1)
        return (points @ widened(theta).mT).astype(theta.dtype).reshape(batch, *lengths, len(lengths))

    async def infer(self, s: Rules, theta: Variable, shape: Variable) -> None:
        sizes = await shape.elements
        check_rank("image", len(sizes), 3)
        batch, _, *lengths = sizes
        s.shaped(theta, [batch, len(lengths), len(lengths) + 1], why="there must be an affine map for each image")
        s.shaped(s.output, [theta.dims[0], *lengths, len(lengths)])
        s.count_macs(*s.output.dims, len(lengths) + 1)


class RoiAlign(Op):
    """Cuts boxes out of images and pools each to one size, interpolating between pixels."""

    category = Category.POOL

    bins: Sequence[int]
    """The height and the width of each pooled box."""
    scale: float
    samples: int
    """The number of samples along each side of a bin. 0 takes about one for each pixel."""
    half_pixel: bool
    largest: bool = False
    """Take the largest of the weighted pixels, rather than the mean of the samples."""

    def _neighbours(self, start: Any, end: Any, bins: int, length: int) -> tuple[Array, Array]:
        """Along one axis: the indices and weights `[bins, 2 * samples]` of the pixels that each bin reads."""
        size = (end - start if self.half_pixel else max(end - start, 1)) / bins
        samples = self.samples or max(math.ceil(size), 0)
        check_allocation((bins, samples), 8)
        steps = np.arange(bins)[:, None] + (np.arange(samples) + 0.5) / max(samples, 1)
        positions = start + steps.astype(start.dtype) * size
        inside, positions = (positions >= -1) & (positions <= length), positions.clip(0, length - 1)
        below = np.floor(positions)
        indices = np.hstack([below, np.minimum(below + 1, length - 1)]).astype(np.intp)
        return indices, np.hstack([(1 - (positions - below)) * inside, (positions - below) * inside])

    def run(self, x: Array, boxes: Array, images: Array) -> Array:
        check_rank("input", x.ndim, 4, at_most=4)
        check_shape("image indices", images, [images.size])
        check_shape("boxes", boxes, [images.size, 4])
        if ((images < 0) | (images >= len(x))).any():
            raise OperandError(f"its boxes are in the images {sorted(set(images.tolist()))}, but there are {len(x)}")
        check_allocation((len(boxes), x.shape[1], *self.bins), x.itemsize)
        y = np.zeros((len(boxes), x.shape[1], *self.bins), x.dtype)
        corners = widened(boxes) * self.scale - 0.5 * self.half_pixel
        for pooled, image, (left, top, right, bottom) in zip(y, images, corners, strict=True):
            rows, down = self._neighbours(top, bottom, self.bins[0], x.shape[2])
            columns, across = self._neighbours(left, right, self.bins[1], x.shape[3])
            check_allocation((x.shape[1], *rows.shape, *columns.shape), x.itemsize)
            pixels = widened(x[image][:, rows[:, :, None, None], columns]) * np.multiply.outer(down, across)
            if pixels.size:  # each sample reads four pixels
                pooled[...] = pixels.max((2, 4)) if self.largest else 4 * pixels.mean((2, 4))
        return y

    async def infer(self, s: Rules, x: Variable, boxes: Variable, images: Variable) -> None:
        s.shaped(boxes, [*s.ranked(images, 1), 4], why="each box needs four coordinates and an image index")
        s.shaped(s.output, [boxes.dims[0], s.ranked(x, 4)[1], *self.bins])
        state_image_roles(s, x, s.output)
