"""Pooling: one number for each window of each channel of a tensor `[batch, channels, *spatial]`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64, integer_range, is_integer
from explorer.ops.base.checks import check_rank
from explorer.ops.base.op import FunctionOp, Op
from explorer.ops.math.reductions import Axes, reduce_max, reduce_mean, widened
from explorer.ops.nn.windows import Window, each_tap
from explorer.solver import Rules, Variable


def _combine(ufunc: np.ufunc, windows: Array) -> Array:
    """Reduces each window. NumPy is quickest with the longer of the two loops inside."""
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


class MaxPool(_Pool):
    """The largest element in each window."""

    with_indices: bool = False
    """Also give where each came from, as an index into the flattened input."""
    column_major: bool = False
    """Those indices count the spatial axes with the first varying fastest."""

    def run(self, x: Array) -> Array | tuple[Array, Array]:
        lowest = integer_range(x.dtype)[0] if is_integer(x.dtype) else -np.inf
        windows = self.window.slide(widened(x), self.taps, lowest)
        peaks = _combine(np.maximum, windows)
        y = peaks.astype(x.dtype, copy=False)
        return (y, self._indices(x.shape, windows, peaks)) if self.with_indices else y

    def _indices(self, shape: tuple[int, ...], windows: Array, peaks: Array) -> Array:
        places = np.arange(math.prod(shape), dtype=INT64)
        if self.column_major:
            places = places.reshape(*shape[:2], *shape[:1:-1]).transpose(0, 1, *range(len(shape) - 1, 1, -1))
        place_windows = self.window.slide(places.reshape(shape), self.taps, -1)
        found = np.full(peaks.shape, -1, INT64)
        for values, at in zip(each_tap(windows), each_tap(place_windows), strict=True):
            np.copyto(found, at, where=(found < 0) & ((values == peaks) | (values != values)))
        return found

    async def infer(self, s: Rules, x: Variable) -> None:
        await super().infer(s, x)
        for indices in s.outputs[1:]:
            s.equals(indices.dtype, INT64)
            s.same_shape(indices, s.output)


class AveragePool(_Pool):
    """The mean of each window."""

    counts_padding: bool = False
    counts_overhang: bool = False
    """Also count what a last window covers beyond the padding, so that every divisor is the window's size."""

    def run(self, x: Array) -> Array:
        total = _combine(np.add, self.window.slide(widened(x), self.taps))
        counts = []
        for sweep, length in zip(self.window.sweeps(self.taps), x.shape[2:], strict=True):
            before, after = sweep.pads(length) if self.counts_padding else (0, 0)
            positions = sweep.positions(length)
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
    """`function(x, axes)` reduces the spatial axes, and keeps them with size 1."""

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


GLOBAL_AVERAGE_POOL = GlobalPool(reduce_mean().function, "The mean of each channel.")
GLOBAL_MAX_POOL = GlobalPool(reduce_max().function, "The largest element of each channel.")


def global_lp_pool(p: float) -> GlobalPool:
    return GlobalPool(
        lambda x, axes: (np.abs(x) ** p).sum(axes, keepdims=True) ** (1 / p), "The p-norm of each channel."
    )
