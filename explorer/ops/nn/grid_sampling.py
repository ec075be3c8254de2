"""Sampling an image `[batch, channels, *spatial]` at coordinates that another tensor gives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import is_float
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Noted,
    Number,
    Stack,
    Table,
    Tensor,
    along,
    as_dtype,
    indexed,
)
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.elements import per_region
from explorer.ops.base.precision import widened
from explorer.ops.nn.interpolation import LINEAR, Filter, cubic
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


_CUBIC = Filter(cubic(-0.75), 2)
GRID_FILTERS = {"nearest": None, "linear": LINEAR, "bilinear": LINEAR, "cubic": _CUBIC, "bicubic": _CUBIC}
PADDING_MODES: dict[str, PaddingMode | None] = {"zeros": None, "border": repeat_edge, "reflection": reflect}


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

    def _corners(self, grid: Array, lengths: Sequence[int]) -> Iterator[tuple[Sequence[Array], Array]]:
        """For each pixel around the grid's points: its index on each spatial axis, and its weight."""
        # The grid lists the last axis first.
        axes = [self._neighbours(widened(grid[..., -1 - axis]), length) for axis, length in enumerate(lengths)]
        for corner in itertools.product(*axes):
            indices, weights = zip(*corner, strict=True)
            yield indices, np.prod(weights, 0)

    def run(self, x: Array, grid: Array) -> Array:
        check_rank("input", x.ndim, 3)
        check_rank("grid", grid.ndim, x.ndim)
        check_shape("grid", grid, (len(x), *grid.shape[1 : x.ndim - 1], x.ndim - 2))
        pixels = np.moveaxis(widened(x) if is_float(x.dtype) else x.astype(np.float64), 1, -1)
        samples = np.arange(len(x)).reshape(len(x), *[1] * (x.ndim - 2))
        check_allocation((*grid.shape[:-1], x.shape[1]), pixels.itemsize)
        y = np.zeros((*grid.shape[:-1], x.shape[1]), pixels.dtype)
        for indices, weights in self._corners(grid, x.shape[2:]) if x.size else ():
            weight = weights[..., None]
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

    def dependence(self, y: Tensor, x: Tensor, grid: Tensor) -> list[Link]:
        sample, channel, *_ = np.indices(y.shape, sparse=True)
        links = [along(grid, y, [0, *range(2, y.ndim), None])]
        for indices, weights in self._corners(grid.data, x.shape[2:]):
            links.append(indexed(x, y, [sample, channel, *(np.where(weights == 0, -1, at)[:, None] for at in indices)]))
        return links

    def formula(self, y: Tensor, index: Index, x: Tensor, grid: Tensor) -> Expression:
        sample, channel, *place = index
        corners = self._corners(grid.data[sample, *place], x.shape[2:]) if x.data.size else ()
        terms = tuple(weight * x[sample, channel, *map(int, at)] for at, weight in corners if weight != 0)
        point = tuple(grid[sample, *place, axis] for axis in range(len(place)))
        note = "This run's grid gives the pixels and their weights." if terms else "The point lies outside the image."
        return Noted(as_dtype(Fold("sum", Stack(terms)), y.data.dtype), note, point)


class AffineGrid(Op):
    """A sampling grid: the coordinates to which an affine map takes the pixels of an image."""

    category = Category.LAYER

    align_corners: bool

    def _coordinates(self, length: int) -> Array:
        limit = 1 if self.align_corners else 1 - 1 / max(length, 1)
        return np.linspace(-limit, limit, length)

    def run(self, theta: Array, shape: Array) -> Array:
        batch, _, *lengths = ints(shape)
        check_shape("matrices", theta, (batch, len(lengths), len(lengths) + 1))
        check_allocation((batch, *lengths, len(lengths)), theta.itemsize)
        axes = np.meshgrid(*map(self._coordinates, lengths), indexing="ij")
        points = np.stack([*axes[::-1], np.ones(lengths)], -1).reshape(-1, len(lengths) + 1)
        return (points @ widened(theta).mT).astype(theta.dtype).reshape(batch, *lengths, len(lengths))

    async def infer(self, s: Rules, theta: Variable, shape: Variable) -> None:
        sizes = await shape.elements
        check_rank("image", len(sizes), 3)
        batch, _, *lengths = sizes
        s.shaped(theta, [batch, len(lengths), len(lengths) + 1], why="there must be an affine map for each image")
        s.shaped(s.output, [theta.dims[0], *lengths, len(lengths)])
        s.count_macs(*s.output.dims, len(lengths) + 1)

    def dependence(self, y: Tensor, theta: Tensor, shape: Tensor) -> list[Link]:
        return [along(theta, y, [0, y.ndim - 1, None])]

    def formula(self, y: Tensor, index: Index, theta: Tensor, shape: Tensor) -> Expression:
        point = [self._coordinates(length)[at] for length, at in zip(y.shape[1:-1], index[1:-1], strict=True)]
        return Fold("sum", theta[index[0], index[-1]] * np.array([*point[::-1], 1]))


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
    interpolates_first: bool = False
    """With `largest`, take the largest of the samples, each of which is the sum of four weighted pixels."""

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

    def _sides(self, box: Array, shape: Sequence[int]) -> list[tuple[Array, Array]]:
        """The `_neighbours` of one box, down and across."""
        left, top, right, bottom = widened(box) * self.scale - 0.5 * self.half_pixel
        return list(map(self._neighbours, (top, left), (bottom, right), self.bins, shape[2:]))

    def run(self, x: Array, boxes: Array, images: Array) -> Array:
        check_rank("input", x.ndim, 4, at_most=4)
        check_shape("image indices", images, [images.size])
        check_shape("boxes", boxes, [images.size, 4])
        if ((images < 0) | (images >= len(x))).any():
            raise OperandError(f"its boxes are in the images {sorted(set(images.tolist()))}, but there are {len(x)}")
        check_allocation((len(boxes), x.shape[1], *self.bins), x.itemsize)
        y = np.zeros((len(boxes), x.shape[1], *self.bins), x.dtype)
        for pooled, image, box in zip(y, images, boxes, strict=True):
            (rows, down), (columns, across) = self._sides(box, x.shape)
            check_allocation((x.shape[1], *rows.shape, *columns.shape), x.itemsize)
            pixels = widened(x[image][:, rows[:, :, None, None], columns]) * np.multiply.outer(down, across)
            if pixels.size:
                pooled[...] = self._pooled(pixels)
        return y

    def _pooled(self, pixels: Array) -> Array:
        """Pools weighted pixels `[channels, rows, 2 * samples, columns, 2 * samples]`. Each sample reads four."""
        if not self.largest:
            return 4 * pixels.mean((2, 4))
        if self.interpolates_first:
            pixels = np.add(*np.split(np.add(*np.split(pixels, 2, 2)), 2, 4))
        return pixels.max((2, 4))

    async def infer(self, s: Rules, x: Variable, boxes: Variable, images: Variable) -> None:
        s.shaped(boxes, [*s.ranked(images, 1), 4], why="each box needs four coordinates and an image index")
        s.shaped(s.output, [boxes.dims[0], s.ranked(x, 4)[1], *self.bins])
        state_image_roles(s, x, s.output)

    def dependence(self, y: Tensor, x: Tensor, boxes: Tensor, images: Tensor) -> list[Link]:
        is_finite = np.isfinite(x.data).all()  # a NaN or an infinity survives a weight of 0

        def neighbours(box: Array) -> Iterator[Table]:
            for axis, (at, weights) in enumerate(self._sides(box, x.shape), 1):
                yield Table(axis, np.where(is_finite & (weights == 0), -1, at))

        pixels = per_region(x, y, images.data, ([0, *neighbours(box)] for box in boxes.data))
        return [pixels, along(boxes, y, [0, None]), along(images, y, [0])]

    def formula(self, y: Tensor, index: Index, x: Tensor, boxes: Tensor, images: Tensor) -> Expression:
        box, channel, row, column = index
        (rows, down), (columns, across) = self._sides(boxes.data[box], x.shape)

        def weighted(i: slice, j: slice) -> Expression:
            weights = np.multiply.outer(down[row, i], across[column, j])
            pixels = x[int(images.data[box]), channel, *np.ix_(rows[row, i], columns[column, j])]
            return Number(weights) * pixels.unless(weights == 0)

        terms = weighted(slice(None), slice(None))
        if not (samples := terms.value.size // 4):
            return Noted(Number(0), "The box is empty.")
        note, corners = "This run's box gives the pixels and their weights.", tuple(boxes[box, at] for at in range(4))
        if not (self.largest and self.interpolates_first):
            return Noted(Fold("max", terms) if self.largest else Fold("sum", terms) / samples, note, corners)
        values = terms.value.reshape(2, rows.shape[1] // 2, 2, -1).sum((0, 2))
        i, j = (
            slice(at, None, count)
            for at, count in zip(np.unravel_index(values.argmax(), values.shape), values.shape, strict=True)
        )
        return Noted(Fold("sum", weighted(i, j)), f"It is the largest of {samples:,} samples. {note}", corners)
