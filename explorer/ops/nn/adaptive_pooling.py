"""Pooling into a given number of windows, and saying where each largest element lay."""

from __future__ import annotations

import math

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64, DType
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.op import Op, axis_index, ints
from explorer.ops.math.reductions import widened
from explorer.ops.nn.pooling import MaxPool
from explorer.solver import Rules, Variable


class IndexedMaxPool(MaxPool):
    """The largest element in each window, and its index among the axes from `axis` on."""

    with_indices: bool = True
    axis: int = 0
    index_dtype: DType = INT64

    def run(self, x: Array) -> tuple[Array, Array]:
        y, found = super().run(x)
        count = max(math.prod(x.shape[axis_index(self.axis, x.ndim) :]), 1)
        return y, (np.maximum(found, 0) % count).astype(self.index_dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        y, indices = s.outputs_up_to(2)
        s.alias(y, s.apply(MaxPool(self.taps, self.window), x))
        s.equals(indices.dtype, self.index_dtype)
        s.same_shape(indices, y)


class _AdaptivePool(Op):
    category = Category.POOL

    @staticmethod
    def _windows(x: Array, counts: Array) -> list[list[slice]]:
        """For each spatial axis, the ranges that cover it."""
        if counts.size != x.ndim - 2 or min((*ints(counts), *x.shape[2:]), default=0) < 1:
            raise OperandError(f"the spatial sizes {list(x.shape[2:])} cannot be pooled into {ints(counts)}")
        check_allocation((*x.shape[:2], *map(max, ints(counts), x.shape[2:])), x.itemsize)
        return [
            [slice(at * length // count, ceil_div((at + 1) * length, count)) for at in range(count)]
            for length, count in zip(x.shape[2:], ints(counts), strict=True)
        ]

    async def infer(self, s: Rules, x: Variable, counts: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        sizes = await counts.elements
        batch, channels, *lengths = s.ranked(x, len(sizes) + 2)
        for y in s.outputs:
            s.shaped(y, [batch, channels, *sizes])
            for dim, length in zip(y.dims[2:], lengths, strict=True):
                s.follows(dim, length)


class AdaptiveAveragePool(_AdaptivePool):
    """The mean of each of a given number of windows that cover the input."""

    def run(self, x: Array, counts: Array) -> Array:
        y = widened(x)
        for axis, windows in enumerate(self._windows(x, counts), 2):
            y = np.stack([y[(slice(None),) * axis + (window,)].mean(axis) for window in windows], axis)
        return y.astype(x.dtype, copy=False)


class AdaptiveMaxPool(_AdaptivePool):
    """The largest element in each of a given number of windows that cover the input, and its place in the image."""

    index_dtype: DType = INT64

    def run(self, x: Array, counts: Array) -> tuple[Array, Array]:
        windows, places = self._windows(x, counts), np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:])
        flat = x.reshape(*x.shape[:2], places.size)
        found = np.empty((*x.shape[:2], math.prod(ints(counts))), self.index_dtype)
        for at, position in enumerate(np.ndindex(*ints(counts))):
            inside = places[tuple(ranges[index] for ranges, index in zip(windows, position, strict=True))].ravel()
            found[..., at] = inside[flat[..., inside].argmax(-1)]
        shape = (*x.shape[:2], *ints(counts))
        return np.take_along_axis(flat, found, -1).reshape(shape), found.reshape(shape)

    async def infer(self, s: Rules, x: Variable, counts: Variable) -> None:
        s.equals(s.outputs_up_to(2)[1].dtype, self.index_dtype)
        await super().infer(s, x, counts)
