"""Pooling: one number for each window of each channel of a tensor `[batch, channels, *spatial]`."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64, DType, integer_range, is_integer
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Noted,
    Number,
    Read,
    Tensor,
    along,
    apply,
    as_dtype,
    copies,
    everywhere,
)
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.elements import (
    mean_of,
    norm_of,
)
from explorer.ops.base.precision import widened
from explorer.ops.math.reductions import Axes, max_over, mean_over
from explorer.ops.nn.roles import state_image_roles
from explorer.ops.nn.windows import Geometry, Window, each_tap, spatial_rows, spatial_tables
from explorer.ops.op import FunctionOp, Op, ints
from explorer.solver import Rules, Variable


def _winner(window: Read) -> Index:
    """The index of the first of the largest elements that are not padding."""
    inside, *positions = np.broadcast_arrays(window.inside, *window.index)
    first = window.value[inside].argmax()
    return tuple(int(at[inside][first]) for at in positions)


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


def _maxima(x: Array, geometry: Geometry, lowest: float) -> Array:
    """The maximum of each window, one axis at a time. That needs fewer passes than tap by tap, and no padded copy."""
    for axis, (dim, count, start) in enumerate(zip(geometry.dims, geometry.counts, geometry.starts, strict=True), 2):
        shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
        check_allocation(shape, x.itemsize)
        peaks, before = np.full(shape, lowest, x.dtype), (slice(None),) * axis
        for offset in range(-start, dim.span - start, dim.dilation):
            first = max(ceil_div(-offset, dim.stride), 0)  # the first window in which this tap is past the padding
            tap = x[*before, first * dim.stride + offset :: dim.stride][*before, : max(count - first, 0)]
            part = peaks[*before, first : first + tap.shape[axis]]
            np.maximum(part, tap, out=part)
        x = peaks
    return x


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

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, [0, 1, *spatial_tables(self.window.positions(x.shape[2:], self.taps))])]

    def _terms(self, index: Index, x: Tensor, padding: float = 0) -> Read:
        """The window of one element."""
        rows = spatial_rows(self.window.positions(x.shape[2:], self.taps), index)
        return x.padded([*index[:2], *np.ix_(*rows)], padding)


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
        wide, geometry = widened(x), self.window.geometry(x, self.taps)
        if all(map(operator.le, self.taps, geometry.counts)):
            peaks = _maxima(wide, geometry, lowest)
        else:
            peaks = _combine(np.maximum, geometry.slide(wide, lowest))
        y = peaks.astype(x.dtype, copy=False)
        return (y, self._indices(x.shape, geometry.slide(wide, lowest), peaks)) if self.with_indices else y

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
        return self._from_index_axis(found, shape).astype(self.index_dtype, copy=False)

    def _from_index_axis(self, found: Any, shape: tuple[int, ...]) -> Any:
        if self.index_axis is None:
            return found
        return np.maximum(found, 0) % max(math.prod(shape[axis_index(self.index_axis, len(shape)) :]), 1)

    async def infer(self, s: Rules, x: Variable) -> None:
        await super().infer(s, x)
        for indices in s.outputs[1:]:
            s.equals(indices.dtype, self.index_dtype)
            s.same_shape(indices, s.output)

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        window = self._terms(index, x, -np.inf)
        if not window.inside.any():
            return Noted(Number(y.data[index]), "Its window covers only padding.")
        if y.output == 0:
            return Fold("max", window)
        axes = [0, 1, *range(2, x.ndim)[:: -1 if self.column_major else 1]]
        flat = np.ravel_multi_index(tuple(np.take(_winner(window), axes)), np.take(x.shape, axes))
        return apply("position of {}", lambda _: self._from_index_axis(flat, x.shape), Fold("max", window))


class AveragePool(_Pool):
    """The mean of each window."""

    counts_padding: bool = False
    counts_overhang: bool = False
    """Also count what a last window covers beyond the padding, so that every divisor is the window's size."""

    def _divisors(self, lengths: Sequence[int]) -> Array:
        """How many places count in each window."""
        counts = []
        for dim, length in zip(self.window.dims(self.taps), lengths, strict=True):
            before, after = dim.pads(length) if self.counts_padding else (0, 0)
            positions = dim.positions(length)
            counts.append(((positions >= -before) & ((positions < length + after) | self.counts_overhang)).sum(1))
        return np.maximum(functools.reduce(np.multiply.outer, counts), 1)

    def run(self, x: Array) -> Array:
        total = _combine(np.add, self.window.slide(widened(x), self.taps))
        return (total / self._divisors(x.shape[2:]).astype(total.dtype)).astype(x.dtype, copy=False)

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        divisor, places = int(self._divisors(x.shape[2:])[index[2:]]), math.prod(self.taps)
        mean = as_dtype(Fold("sum", self._terms(index, x)) / divisor, y.data.dtype)
        return mean if divisor == places else Noted(mean, f"The divisor counts {divisor} of the {places} places.")


class LpPool(_Pool):
    """The p-norm of each window."""

    p: float = 2

    def run(self, x: Array) -> Array:
        total = _combine(np.add, self.window.slide(np.abs(widened(x)) ** self.p, self.taps))
        return (total ** (1 / self.p)).astype(x.dtype, copy=False)

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        return norm_of(self._terms(index, x), self.p)


class GlobalPool(FunctionOp):
    """Global pooling: `function(x, axes)` reduces the spatial axes, and keeps them with size 1."""

    category = Category.POOL

    function: Callable[[Array, Axes], Array]
    arithmetic: Callable[[Read], Expression]
    """The formula of one result, from the elements of its channel."""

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

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, [0, 1, *[None] * (x.ndim - 2)])]

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression | None:
        return as_dtype(self.arithmetic(x[index[:2]]), y.data.dtype) if x.data.size else None


GLOBAL_AVERAGE_POOL = GlobalPool(mean_over, "The mean of each channel.", mean_of)
GLOBAL_MAX_POOL = GlobalPool(max_over, "The largest element of each channel.", functools.partial(Fold, "max"))


def global_lp_pool(p: float) -> GlobalPool:
    return GlobalPool(
        lambda x, axes: (np.abs(x) ** p).sum(axes, keepdims=True) ** (1 / p),
        "The p-norm of each channel.",
        functools.partial(norm_of, p=p),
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

    def dependence(self, y: Tensor, x: Tensor, counts: Tensor) -> list[Link]:
        positions = []
        for windows in self._windows(x.data, counts.data):
            starts, stops = np.array([(window.start, window.stop) for window in windows]).T[..., None]
            places = starts + np.arange((stops - starts).max())
            positions.append(np.where(places < stops, places, -1))
        return [along(x, y, [0, 1, *spatial_tables(positions)])]

    def _terms(self, index: Index, x: Tensor, counts: Tensor) -> Read:
        """The window of one element."""
        spatial = zip(self._windows(x.data, counts.data), index[2:], strict=True)
        return x[*index[:2], *(windows[at] for windows, at in spatial)]


class AdaptiveAveragePool(_AdaptivePool):
    """The mean of each of a given number of windows that cover the input."""

    def run(self, x: Array, counts: Array) -> Array:
        y = widened(x)
        for axis, windows in enumerate(self._windows(x, counts), 2):
            y = np.stack([y[(slice(None),) * axis + (window,)].mean(axis) for window in windows], axis)
        return y.astype(x.dtype, copy=False)

    def formula(self, y: Tensor, index: Index, x: Tensor, counts: Tensor) -> Expression:
        return as_dtype(mean_of(self._terms(index, x, counts)), y.data.dtype)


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

    def formula(self, y: Tensor, index: Index, x: Tensor, counts: Tensor) -> Expression:
        window = self._terms(index, x, counts)
        if y.output == 0:
            return Fold("max", window)
        flat = np.ravel_multi_index(_winner(window)[2:], x.shape[2:])
        return apply("position of {}", lambda _: flat, Fold("max", window))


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

    def dependence(self, y: Tensor, x: Tensor, indices: Tensor, shape: Tensor | None = None) -> list[Link]:
        sources = np.full(y.shape, -1)
        sources.put(indices.data, np.arange(x.data.size))
        return [copies(x, y, sources), everywhere(indices, y)]  # any index could have pointed here

    def formula(self, y: Tensor, index: Index, x: Tensor, indices: Tensor, shape: Tensor | None = None) -> Expression:
        pointing = np.flatnonzero(indices.data == np.ravel_multi_index(index, y.shape))
        if not pointing.size:
            return Noted(Number(0), "No index points to this place.")
        return Noted(x.flat(pointing[-1]), "This run's indices put it here.", (indices.flat(pointing[-1]),))
