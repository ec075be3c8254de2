"""Deformable convolution, and the bilinear sampling at free positions that it needs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import Do, Expression, Fold, Index, Link, Noted, Stack, Tensor, indexed
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape, has_shape, per_channel, share_dtype
from explorer.ops.base.elements import Move, along_reshaped
from explorer.ops.base.precision import widened
from explorer.ops.math.arithmetic import MULTIPLY
from explorer.ops.nn.convolution import Conv
from explorer.ops.nn.windows import Window
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def bilinear(image: Array, rows: Array, columns: Array, inside: Array) -> Array:
    """Samples `[channels, height, width]` at positions that broadcast to `inside`, and gives 0 where that is false.

    A position beyond the edge reads the edge.
    """
    check_allocation((len(image), *inside.shape), image.itemsize)
    total, taps = np.zeros((len(image), *inside.shape), image.dtype), []
    if not image.size:
        return total
    for positions, length in zip((rows, columns), image.shape[1:], strict=True):
        positions = np.broadcast_to(np.nan_to_num(positions).clip(0, length - 1), inside.shape)
        below, fraction = positions.astype(np.intp), positions % 1
        taps.append(((below, 1 - fraction), (np.minimum(below + 1, length - 1), fraction)))
    for row, down in taps[0]:
        for column, across in taps[1]:
            np.add(total, image[:, row, column] * (down * across), out=total, where=inside, casting="same_kind")
    return total


class _MovedWindows(Op):
    """The samples of a deformable convolution: `[batch, offset groups, channels of a group, *taps, *counts]`."""

    window: Window
    taps: Sequence[int]
    groups: int
    fades: bool

    def _points(self, lengths: Sequence[int], offsets: Array) -> tuple[Array, Array]:
        """The row and the column of each sample, as `[batch, offset groups, *taps, *counts]`."""
        moves = widened(offsets).reshape(len(offsets), self.groups, *self.taps, 2, *offsets.shape[2:])
        down, across = (each.T.astype(moves.dtype) for each in self.window.positions(lengths, self.taps))
        return moves[..., 0, :, :] + down[:, None, :, None], moves[..., 1, :, :] + across[:, None]

    def _sampled(self, image: Array, rows: Array, columns: Array) -> Array:
        if self.fades:
            image, rows, columns = np.pad(image, ((0, 0), (1, 1), (1, 1))), rows + 1, columns + 1
        inside = (rows >= 0) & (rows < image.shape[1]) & (columns >= 0) & (columns < image.shape[2])
        return bilinear(image, rows, columns, inside)

    def run(self, x: Array, offsets: Array) -> Array:
        rows, columns = self._points(x.shape[2:], offsets)
        images = widened(x).reshape(len(x), self.groups, x.shape[1] // self.groups, *x.shape[2:])
        check_allocation(shape := (*images.shape[:3], *rows.shape[2:]), images.itemsize)
        samples = np.empty(shape, images.dtype)
        for at in np.ndindex(images.shape[:2]):
            samples[at] = self._sampled(images[at], rows[at], columns[at])
        return samples

    def _corners(self, x: Tensor, offsets: Tensor) -> Iterator[tuple[Array, Array, Array]]:
        """For each of the four pixels around the samples: its row, its column and its weight. Padding has row -1."""
        sides, inside = [], np.array(True)
        for points, length in zip(self._points(x.shape[2:], offsets.data), x.shape[2:], strict=True):
            first, last = (-1, length) if self.fades else (0, length - 1)
            inside = inside & (points >= first) & (points < last + 1)
            below, fraction = np.divmod(np.nan_to_num(points).clip(first, last), 1)
            sides.append([(below, 1 - fraction), (np.minimum(below + 1, last), fraction)])
        is_finite = np.isfinite(x.data).all()  # a NaN or an infinity survives a weight of 0
        for (row, down), (column, across) in itertools.product(*sides):
            is_read = inside & ~(is_finite & (down * across == 0))
            yield np.where(is_read, row, -1).astype(np.intp), column.astype(np.intp), down * across

    def dependence(self, y: Tensor, x: Tensor, offsets: Tensor) -> list[Link]:
        sample, group, member, *_ = np.indices(y.shape, sparse=True)
        channel, paired = group * y.shape[2] + member, (*y.shape[:2], *self.taps, 2, *y.shape[5:])
        return [
            along_reshaped(offsets, paired, y, y.shape, [0, 1, 3, 4, None, 5, 6]),
            *(
                indexed(x, y, [sample, channel, row[:, :, None], column[:, :, None]])
                for row, column, _ in self._corners(x, offsets)
            ),
        ]

    def formula(self, y: Tensor, index: Index, x: Tensor, offsets: Tensor) -> Expression:
        sample, group, member, *place = index
        at, channel = (sample, group, *place), group * y.shape[2] + member
        corners = [
            (x.padded([sample, channel, row[at], column[at]]), weight[at])
            for row, column, weight in self._corners(x, offsets)
        ]
        terms = tuple(weight * pixel for pixel, weight in corners if pixel.inside)
        return Noted(Fold("sum", Stack(terms)), "This run's offsets give the pixels and their weights.")


class DeformableConv(Op):
    """A convolution over two axes in which each tap of each window is moved by a predicted offset."""

    category = Category.LAYER
    lost_axis = "contracted"

    window: Window
    groups: int = 1
    offset_groups: int = 1
    """The channels form so many groups, each with its own offsets."""
    fades: bool = True
    """Beyond an edge, samples fade to 0. Otherwise they are 0 before the first pixel, and repeat the last one."""

    def __post_init__(self) -> None:
        if min(self.groups, self.offset_groups) < 1:
            raise OperandError("its numbers of groups must be positive")

    def _sampling(self, taps: Sequence[int]) -> _MovedWindows:
        return _MovedWindows(self.window, taps, self.offset_groups, self.fades)

    def run(self, x: Array, w: Array, offsets: Array, bias: Array | None = None, mask: Array | None = None) -> Array:
        check_rank("weight", w.ndim, 4, at_most=4)
        (batch, channels), taps, geometry = x.shape[:2], w.shape[2:], self.window.geometry(x, w.shape[2:])
        if channels != w.shape[1] * self.groups or len(w) % self.groups or channels % self.offset_groups:
            raise OperandError(f"{channels} channels and weights of shape {list(w.shape)} do not fit its groups")
        points = self.offset_groups * math.prod(taps)
        check_shape("offsets", offsets, (batch, 2 * points, *geometry.counts))
        check_shape("mask", mask, (batch, points, *geometry.counts))
        check_shape("bias", bias, w.shape[:1])
        samples = self._sampling(taps).run(x, offsets)
        if mask is not None:
            samples *= widened(mask).reshape(batch, self.offset_groups, 1, *samples.shape[3:])
        filters = widened(w).reshape(self.groups, len(w) // self.groups, math.prod(w.shape[1:]))
        y = filters @ samples.reshape(batch, self.groups, filters.shape[2], math.prod(geometry.counts))
        y = y.reshape(batch, len(w), *geometry.counts)
        return (y if bias is None else y + per_channel(widened(bias), 4)).astype(x.dtype, copy=False)

    def parts(self, do: Do, x: Tensor, w: Tensor, offsets: Tensor, bias: Any = None, mask: Any = None) -> Tensor:
        batch, counts, (filters, depth, *taps) = x.shape[0], offsets.shape[2:], w.shape
        samples = do(self._sampling(taps), x, offsets, name="sample")
        if mask:
            weights = do(Move(lambda each: each.reshape(batch, self.offset_groups, 1, *taps, *counts)), mask)
            samples = do(MULTIPLY, samples, weights)
        columns = do(Move(lambda each: each.reshape(batch, x.shape[1] * math.prod(taps), *counts)), samples)
        rows = do(Move(lambda each: each.reshape(filters, depth * math.prod(taps), 1, 1)), w)
        return do(Conv(Window(), self.groups), columns, rows, bias)

    async def infer(
        self,
        s: Rules,
        x: Variable,
        w: Variable,
        offsets: Variable,
        bias: Variable | None = None,
        mask: Variable | None = None,
    ) -> None:
        share_dtype(s, x, offsets, mask)
        _, _, height, width = s.ranked(w, 4)
        await Conv(self.window, self.groups).infer(s, x, w, bias)
        batch, _, *counts = s.ranked(s.output, 4)
        points = self.offset_groups * height * width
        s.shaped(offsets, [batch, 2 * points, *counts], why="each tap of each window needs two offsets")
        has_shape(s, mask, [batch, points, *counts], "each tap of each window needs a weight in the mask")
