"""Pooling: one number for each window of each channel of a tensor `[batch, channels, *spatial]`."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64, DType, integer_range, is_integer
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.precision import widened
from explorer.ops.math.reductions import Axes, max_over, mean_over
from explorer.ops.nn.roles import state_image_roles
from explorer.ops.nn.windows import Window, each_tap
from explorer.ops.op import FunctionOp, Op, ints
from explorer.solver import Rules, Variable


def _combine(ufunc: np.ufunc, windows: Array) -> Array:
    """Reduces each window. NumPy is fastest when it runs the longer loop: over the taps, or over the windows."""
    rank = windows.ndim // 2 - 1
    if math.prod(windows.shape[2 : 2 + rank]) > math.prod(windows.shape[2 + rank :]):
        return ufunc.reduce(windows, tuple(range(2, 2 + rank)))
    first, *others = each_tap(windows)
    result = first.copy()
    for tap in others:
        ufunc(result, tap, out=result)
    return result


class _Pool(Op):
    category = Category.POOL

    taps: Sequence[int]
    window: Window

    def __post_init__(self) -> None:
        if min(self.taps, default=0) < 1:
            raise OperandError(f"a window cannot have the size {list(self.taps)}")

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        batch, channels, *lengths = s.ranked(x, len(self.taps) + 2)
        s.shaped(s.output, [batch, channels, *self.window.infer_counts(s, lengths, self.taps)])
        state_image_roles(s, x, s.output)


class MaxPool(_Pool):
    """The largest element in each window."""

    with_indices: bool = False
    """Whether it also outputs the index of each maximum in the flattened input."""
    column_major: bool = False
    """Those indices count the spatial axes with the first varying fastest."""
    index_axis: int | None = None
    """If set, the indices count only within the axes from this one on, as in OpenVINO."""
    index_dtype: DType = INT64

    def run(self, x: Array) -> Array | tuple[Array, Array]:
        lowest = integer_range(x.dtype)[0] if is_integer(x.dtype) else -np.inf
        windows = self.window.slide(widened(x), self.taps, lowest)
        peaks = _combine(np.maximum, windows)
        y = peaks.astype(x.dtype, copy=False)
        return (y, self._indices(x.shape, windows, peaks)) if self.with_indices else y

    def first_result_only(self) -> Op:
        return dataclasses.replace(self, with_indices=False)

    def _indices(self, shape: tuple[int, ...], windows: Array, peaks: Array) -> Array:
        places = np.arange(math.prod(shape), dtype=INT64)
        if self.column_major:
            places = places.reshape(*shape[:2], *shape[:1:-1]).transpose(0, 1, *range(len(shape) - 1, 1, -1))
        place_windows = self.window.slide(places.reshape(shape), self.taps, -1)
        found = np.full(peaks.shape, -1, INT64)
        for values, at in zip(each_tap(windows), each_tap(place_windows), strict=True):
            np.copyto(found, at, where=(found < 0) & ((values == peaks) | (values != values)))
        if self.index_axis is not None:
            found = np.maximum(found, 0) % max(math.prod(shape[axis_index(self.index_axis, len(shape)) :]), 1)
        return found.astype(self.index_dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        await super().infer(s, x)
        for indices in s.outputs[1:]:
            s.equals(indices.dtype, self.index_dtype)
            s.same_shape(indices, s.output)


class AveragePool(_Pool):
    """The mean of each window."""

    counts_padding: bool = False
    counts_overhang: bool = False
    """Also count what a last window covers beyond the padding, so that every divisor is the window's size."""

    def run(self, x: Array) -> Array:
        total = _combine(np.add, self.window.slide(widened(x), self.taps))
        counts = []
        for dim, length in zip(self.window.dims(self.taps), x.shape[2:], strict=True):
            before, after = dim.pads(length) if self.counts_padding else (0, 0)
            positions = dim.positions(length)
            counts.append(((positions >= -before) & ((positions < length + after) | self.counts_overhang)).sum(1))
        divisors = np.maximum(functools.reduce(np.multiply.outer, counts), 1)
        return (total / divisors.astype(total.dtype)).astype(x.dtype, copy=False)


class LpPool(_Pool):
    """The p-norm of each window."""

    p: float = 2

    def run(self, x: Array) -> Array:
        total = _combine(np.add, self.window.slide(np.abs(widened(x)) ** self.p, self.taps))
        return (total ** (1 / self.p)).astype(x.dtype, copy=False)


class GlobalPool(FunctionOp):
    """Global pooling: `function(x, axes)` reduces the spatial axes, and keeps them with size 1."""

    category = Category.POOL

    function: Callable[[Array, Axes], Array]

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 2)
        return self.function(widened(x), tuple(range(2, x.ndim))).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.equals(s.output.rank, x.rank)
        dims = await x.shape
        check_rank("input", len(dims), 2)
        s.shaped(s.output, dims[:2] + [1] * (len(dims) - 2))
        state_image_roles(s, x, s.output)


GLOBAL_AVERAGE_POOL = GlobalPool(mean_over, "The mean of each channel.")
GLOBAL_MAX_POOL = GlobalPool(max_over, "The largest element of each channel.")


def global_lp_pool(p: float) -> GlobalPool:
    return GlobalPool(
        lambda x, axes: (np.abs(x) ** p).sum(axes, keepdims=True) ** (1 / p), "The p-norm of each channel."
    )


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
        state_image_roles(s, x, *s.outputs)


class AdaptiveAveragePool(_AdaptivePool):
    """The mean of each of a given number of windows that cover the input."""

    def run(self, x: Array, counts: Array) -> Array:
        y = widened(x)
        for axis, windows in enumerate(self._windows(x, counts), 2):
            y = np.stack([y[(slice(None),) * axis + (window,)].mean(axis) for window in windows], axis)
        return y.astype(x.dtype, copy=False)


class AdaptiveMaxPool(_AdaptivePool):
    """The largest element in each of a given number of windows that cover the input, and its index in the image."""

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


class MaxUnpool(Op):
    """Puts each element where max pooling found it, and fills the rest with zeros."""

    category = Category.POOL

    taps: Sequence[int]
    window: Window

    def _shape(self, dims: Sequence[Any]) -> list[Any]:
        check_rank("input", len(dims), len(self.taps) + 2, at_most=len(self.taps) + 2)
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
        s.same_shape(indices, x)
        s.shaped(s.output, self._shape(await x.shape) if shape is None else await shape.elements)
