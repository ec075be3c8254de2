"""Cutting images into patches, as a vision transformer does."""

from __future__ import annotations

import math
from collections.abc import Sequence

from explorer.graph import Array, Category
from explorer.ops.base.op import Op
from explorer.ops.nn.windows import Window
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
