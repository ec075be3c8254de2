"""Cutting images `[batch, channels, *spatial]` into patches (im2col), and adding patches back together (col2im)."""

from __future__ import annotations

import math
from collections.abc import Sequence

from explorer.dims import product
from explorer.graph import Array, Category, OperandError
from explorer.ops.base.checks import check_shape
from explorer.ops.base.op import Op, ints
from explorer.ops.base.precision import widened
from explorer.ops.nn.windows import Window, overlap_add
from explorer.solver import Rules, Variable


class ExtractPatches(Op):
    """Flattens each window into the channels of one output position, with the input's channels varying fastest."""

    category = Category.SHAPE
    moves = slice(1)

    taps: Sequence[int]
    window: Window

    def run(self, x: Array) -> Array:
        windows, rank = self.window.slide(x, self.taps), len(self.taps)
        ordered = windows.transpose(0, *range(2, 2 + rank), 1, *range(2 + rank, windows.ndim))
        return ordered.reshape(len(x), math.prod(self.taps) * x.shape[1], *windows.shape[2 + rank :])

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        batch, channels, *lengths = s.ranked(x, len(self.taps) + 2)
        s.shaped(s.output, [batch, channels * math.prod(self.taps), *self.window.infer_counts(s, lengths, self.taps)])


class Col2Im(Op):
    """Adds columns, each of which holds one window, into their positions in an image."""

    category = Category.LAYER

    window: Window

    def run(self, x: Array, image: Array, block: Array) -> Array:
        check_shape("window size", block, image.shape)
        lengths, taps = ints(image), ints(block)
        window_dims, area = self.window.dims(taps), math.prod(taps)
        counts = [dim.count(length) for dim, length in zip(window_dims, lengths, strict=True)]
        if min(*taps, *counts) < 1 or x.ndim != 3 or x.shape[1] % area or x.shape[2] != math.prod(counts):
            raise OperandError(f"a tensor of shape {list(x.shape)} does not hold {counts} windows of size {taps}")
        windows = widened(x).reshape(len(x), x.shape[1] // area, *taps, *counts)
        return overlap_add(windows, window_dims, lengths).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, image: Variable, block: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.same_shape(block, image)
        batch, depth, columns = s.ranked(x, 3)
        lengths, taps = await image.elements, await block.elements
        counts = self.window.infer_counts(s, lengths, taps)
        s.equals(columns, product(counts), why="there must be a column for each window")
        s.shaped(s.output, [batch, depth // product(taps), *lengths])
