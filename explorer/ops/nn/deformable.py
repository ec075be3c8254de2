"""Deformable convolution, and the bilinear sampling at free positions that it needs."""

from __future__ import annotations

import math

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape, has_shape, per_channel, share_dtype
from explorer.ops.base.precision import widened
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

    def _sampled(self, image: Array, rows: Array, columns: Array) -> Array:
        if self.fades:
            image, rows, columns = np.pad(image, ((0, 0), (1, 1), (1, 1))), rows + 1, columns + 1
        inside = (rows >= 0) & (rows < image.shape[1]) & (columns >= 0) & (columns < image.shape[2])
        return bilinear(image, rows, columns, inside)

    def run(self, x: Array, w: Array, offsets: Array, bias: Array | None = None, mask: Array | None = None) -> Array:
        check_rank("weight", w.ndim, 4, at_most=4)
        (batch, channels), taps, geometry = x.shape[:2], w.shape[2:], self.window.geometry(x, w.shape[2:])
        if channels != w.shape[1] * self.groups or len(w) % self.groups or channels % self.offset_groups:
            raise OperandError(f"{channels} channels and weights of shape {list(w.shape)} do not fit its groups")
        points = self.offset_groups * math.prod(taps)
        check_shape("offsets", offsets, (batch, 2 * points, *geometry.counts))
        check_shape("mask", mask, (batch, points, *geometry.counts))
        check_shape("bias", bias, w.shape[:1])
        down, across = (dim.positions(length).T for dim, length in zip(geometry.dims, x.shape[2:], strict=True))
        wide, windows = widened(x), (*taps, *geometry.counts)
        moves = widened(offsets).reshape(batch, self.offset_groups, *taps, 2, *geometry.counts)
        rows = moves[..., 0, :, :] + down[:, None, :, None].astype(wide.dtype)
        columns = moves[..., 1, :, :] + across[:, None].astype(wide.dtype)
        check_allocation((batch, channels, *windows), wide.itemsize)
        images = wide.reshape(batch, self.offset_groups, channels // self.offset_groups, *x.shape[2:])
        samples = np.empty((*images.shape[:3], *windows), wide.dtype)
        for at in np.ndindex(batch, self.offset_groups):
            samples[at] = self._sampled(images[at], rows[at], columns[at])
        if mask is not None:
            samples *= widened(mask).reshape(batch, self.offset_groups, 1, *windows)
        filters = widened(w).reshape(self.groups, len(w) // self.groups, math.prod(w.shape[1:]))
        y = filters @ samples.reshape(batch, self.groups, filters.shape[2], math.prod(geometry.counts))
        y = y.reshape(batch, len(w), *geometry.counts)
        return (y if bias is None else y + per_channel(widened(bias), 4)).astype(x.dtype, copy=False)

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
