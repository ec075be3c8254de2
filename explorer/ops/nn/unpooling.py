"""Unpooling and col2im: putting the contents of windows back into an image `[batch, channels, *spatial]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import product
from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape
from explorer.ops.base.op import Op, ints
from explorer.ops.math.reductions import widened
from explorer.ops.nn.windows import Window, overlap_add
from explorer.solver import Rules, Variable


class MaxUnpool(Op):
    """Puts each element where max pooling found it, and fills the rest with zeros."""

    category = Category.POOL

    taps: Sequence[int]
    window: Window

    def _shape(self, dims: Sequence[Any]) -> list[Any]:
        if len(dims) != len(self.taps) + 2:
            raise OperandError(f"its input must have rank {len(self.taps) + 2}, not {len(dims)}")
        spatial = zip(self.window.dims(self.taps), dims[2:], strict=True)
        return [*dims[:2], *(dim.reach(count) - sum(dim.pads(count)) for dim, count in spatial)]

    def run(self, x: Array, indices: Array, shape: Array | None = None) -> Array:
        check_shape("indices", indices, x.shape)
        sizes = self._shape(x.shape) if shape is None else ints(shape)
        check_allocation(sizes, x.itemsize)
        y = np.zeros(sizes, x.dtype)
        if ((indices < 0) | (indices >= y.size)).any():
            raise OperandError(
                f"its indices run from {indices.min()} to {indices.max()}, but the result has {y.size} elements"
            )
        y.put(indices, x)
        return y

    async def infer(self, s: Rules, x: Variable, indices: Variable, shape: Variable | None = None) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.same_shape(indices, x)
        s.shaped(s.output, self._shape(await x.shape) if shape is None else await shape.elements)


class Col2Im(Op):
    """Col2Im: adds columns, each of which holds one window, into their positions in an image."""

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
