"""Resizing a tensor by interpolation."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.dims import Real, Size
from explorer.dims.floats import real
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, integer_range, is_integer
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Noted,
    Number,
    Table,
    Tensor,
    along,
    apply,
    unread,
)
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_indices
from explorer.ops.base.checks import padded_to
from explorer.ops.base.elements import (
    only,
)
from explorer.ops.base.float_sizes import calculate, stored_as
from explorer.ops.base.precision import widened
from explorer.ops.nn.interpolation import AxisResize, Coordinates, Filter, Nearest, crop
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import given

_ONE_TARGET = "it needs either scales or sizes, and not both"
_NEGLIGIBLE = 1e-12
"""A smaller weight is 0 but for the rounding of a position."""


class _Neighbours(NamedTuple):
    """What the new elements of one axis read. The first two fields are `[new elements, neighbours]`."""

    indices: Array
    weights: Array
    is_beyond: Array
    """Which new elements lie outside the input."""


def _is_beyond(positions: Array, length: int) -> Array:
    rounded = positions.astype(np.float32)  # the region's precision
    return (rounded < 0) | (rounded > length - 1)


class Resize(Op):
    """Makes axes longer or shorter by interpolating between elements."""

    category = Category.LAYER

    sampler: Nearest | Filter
    coordinates: Coordinates
    axes: Sequence[int] | None = None
    """The axes to which the region, the scales and the sizes apply; by default all."""
    common_scale: Callable[[Iterable[float]], float] | None = None
    """`min` or `max`: keeps the aspect ratio, by choosing one of the scales that the sizes imply."""
    outside: float = 0.0
    """The extrapolation value, used where a cropped region lies outside the input."""
    truncates: bool = False
    """An interpolated integer is rounded toward zero, rather than to the nearest."""
    scale_epsilon: float = 0.0
    """A number that is added to every scale other than 1 before a length is computed from it."""

    def _scaled(self, length: Size, scale: Real | float) -> Size | None:
        """`floor(length * scale)` in float32, as runtimes compute it. So 10 * 0.7 is 7, where float64 would give 6."""
        if isinstance(scale, Real):
            return None
        if not 0 < scale < math.inf:
            raise OperandError(f"a scale must be positive, not {scale}")
        if scale == 1:
            return length
        factor = np.float32(scale) + np.float32(self.scale_epsilon)
        if isinstance(length, int):
            with np.errstate(over="ignore"):
                rounded = np.float32(length) * factor
            return int(rounded) if rounded < math.inf else length * int(factor)
        scaled = calculate("*", stored_as(real(length), FLOAT32), float(factor), FLOAT32)
        return scaled.floor() if scaled else None

    def _axes(self, rank: int, count: int) -> Sequence[int]:
        axes = range(rank) if self.axes is None else axis_indices(self.axes, rank)
        if count != len(axes):
            raise OperandError(f"it has {count} scales or sizes for {len(axes)} axes")
        return axes

    def _fit(self, lengths: Sequence[int], sizes: Sequence[int]) -> list[AxisResize]:
        if any(new < 0 or (old == 0 and new > 0) for old, new in zip(lengths, sizes, strict=True)):
            raise OperandError(f"axes of sizes {list(lengths)} cannot be resized to {list(sizes)}")
        scales = [new / old if old else 1.0 for old, new in zip(lengths, sizes, strict=True)]
        if not self.common_scale:
            return list(map(AxisResize, lengths, sizes, scales))
        scale = self.common_scale(scales)
        # As in `_scaled`, the product is taken in float32. That decides which way a half is rounded.
        return [AxisResize(old, int(float(np.float32(old) * np.float32(scale)) + 0.5), scale) for old in lengths]

    def _plan(self, shape: Sequence[int], scales: Array | None, sizes: Array | None) -> dict[int, AxisResize]:
        targets = [target for target in (scales, sizes) if target is not None and target.size]
        if len(targets) != 1:
            raise OperandError(_ONE_TARGET)
        axes = self._axes(len(shape), targets[0].size)
        lengths = [shape[axis] for axis in axes]
        if targets[0] is sizes:
            return dict(zip(axes, self._fit(lengths, ints(sizes)), strict=True))
        factors = targets[0].ravel().tolist()
        return dict(zip(axes, map(AxisResize, lengths, map(self._scaled, lengths, factors), factors), strict=True))  # type: ignore[arg-type]

    def _cropped(self, plan: dict[int, AxisResize], region: Array | None) -> dict[int, AxisResize]:
        if self.coordinates is crop and region is not None and region.size:
            if region.size != 2 * len(plan):
                raise OperandError(
                    f"its region has {region.size} entries, but needs a start and an end for {len(plan)} axes"
                )
            for axis, (start, end) in zip(list(plan), region.reshape(2, -1).T.astype(np.float32), strict=True):
                plan[axis] = plan[axis]._replace(start=start, end=end)
        return plan

    def run(
        self, x: Array, region: Array | None = None, scales: Array | None = None, sizes: Array | None = None
    ) -> Array:
        plan = self._cropped(self._plan(x.shape, scales, sizes), region)
        shape = [plan[axis].new if axis in plan else length for axis, length in enumerate(x.shape)]
        check_allocation(list(map(max, shape, x.shape)), x.itemsize)  # axes that grow may go before those that shrink
        if 0 in shape:
            return np.empty(shape, x.dtype)
        if isinstance(self.sampler, Nearest):
            return self._resample(x, plan)
        if not is_integer(x.dtype):
            return self._resample(widened(x), plan).astype(x.dtype, copy=False)
        blend = self._resample(x.astype(np.float64), plan)
        return self._whole(blend).clip(*integer_range(x.dtype)).astype(x.dtype)

    def _whole(self, blend: Array) -> Array:
        return np.trunc(blend.round(6)) if self.truncates else np.rint(blend)  # 254.9999999 stands for 255

    def _positions(self, plan: dict[int, AxisResize]) -> Iterator[tuple[int, AxisResize, Array]]:
        """Each axis that changes, with the positions of its new elements among the old ones."""
        # Which neighbour is nearest must not depend on the dtype.
        real = np.float32 if isinstance(self.sampler, Nearest) else np.float64
        # The last axis is the slowest to gather along, so it goes first, before the others have grown.
        for axis, resize in sorted(plan.items(), reverse=True):
            if resize != AxisResize(resize.old, resize.old, 1):
                indices = np.arange(resize.new, dtype=real)
                yield axis, resize, self.coordinates(indices, resize._replace(scale=real(resize.scale)))

    def _resample(self, x: Array, plan: dict[int, AxisResize]) -> Array:
        beyond = []
        for axis, resize, positions in self._positions(plan):
            x = self.sampler.sample(x, axis, positions, resize.scale)
            if self.coordinates is crop:
                beyond.append((slice(None),) * axis + (_is_beyond(positions, resize.old),))
        for part in beyond:
            x[part] = self.outside
        return x

    async def infer(
        self,
        s: Rules,
        x: Variable,
        region: Variable | None = None,
        scales: Variable | None = None,
        sizes: Variable | None = None,
    ) -> None:
        y = s.output
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        dims = await x.shape
        resized = range(len(dims)) if self.axes is None else axis_indices(self.axes, len(dims))
        s.shaped(y, [None if axis in resized else dim for axis, dim in enumerate(dims)])
        factors, targets = [[] if operand is None else await operand.elements for operand in (scales, sizes)]
        if bool(factors) == bool(targets):
            raise OperandError(_ONE_TARGET)
        axes = self._axes(len(dims), len(factors or targets))
        lengths = [dims[axis] for axis in axes]
        if factors:
            targets = [given(self._scaled, length, factor) for length, factor in zip(lengths, factors, strict=True)]
        elif self.common_scale:
            targets = [given(self._fitted, at, *lengths, *targets) for at in range(len(axes))]
        for axis, target in zip(axes, targets, strict=True):
            s.equals(y.dims[axis], target)
            s.follows(y.dims[axis], dims[axis])

    def _fitted(self, at: int, *lengths_and_sizes: Any) -> int | None:
        if not all(isinstance(size, int) for size in lengths_and_sizes):
            return None
        half = len(lengths_and_sizes) // 2
        return self._fit(lengths_and_sizes[:half], lengths_and_sizes[half:])[at].new

    def _neighbours(self, x: Tensor, *settings: Tensor | None) -> dict[int, _Neighbours]:
        region, scales, sizes = (setting and setting.data for setting in padded_to(settings, 3))
        found = {}
        for axis, resize, positions in self._positions(self._cropped(self._plan(x.shape, scales, sizes), region)):
            indices, weights = self.sampler.neighbours(resize.old, positions, resize.scale)
            is_beyond = _is_beyond(positions, resize.old) & (self.coordinates is crop)
            weights = np.where(np.abs(weights) < _NEGLIGIBLE, 0, weights)
            found[axis] = _Neighbours(indices.clip(0, resize.old - 1).T, weights.T, is_beyond)
        return found

    def dependence(self, y: Tensor, x: Tensor, *settings: Tensor | None) -> list[Link]:
        if not y.data.size:
            return [unread(x, y)]
        weighted: list[int | Table] = [*range(x.ndim)]
        multiplied = weighted.copy()
        for axis, (indices, weights, is_beyond) in self._neighbours(x, *settings).items():
            inside = np.where(is_beyond[:, None], -1, indices)
            weighted[axis], multiplied[axis] = Table(axis, np.where(weights == 0, -1, inside)), Table(axis, inside)
        if isinstance(self.sampler, Nearest) or (is_finite := np.isfinite(x.data)).all():
            return [along(x, y, weighted)]
        return [along(x, y, weighted), only(along(x, y, multiplied), ~is_finite)]  # a weight of 0 lets a NaN through

    def formula(self, y: Tensor, index: Index, x: Tensor, *settings: Tensor | None) -> Expression:
        rows, factors = [np.array([at]) for at in index], [np.ones(1)] * x.ndim
        for axis, (indices, weights, is_beyond) in self._neighbours(x, *settings).items():
            if is_beyond[index[axis]]:
                return Noted(Number(y.data[index]), "This place lies outside the input, so it is extrapolated.")
            rows[axis], factors[axis] = indices[index[axis]], weights[index[axis]]
        if isinstance(self.sampler, Nearest):
            return Noted(x[tuple(int(row[0]) for row in rows)], "It is a copy of the nearest element.")
        near, weights = x[np.ix_(*rows)], functools.reduce(np.multiply.outer, factors)
        counts = (weights != 0) | ~np.isfinite(near.value)
        blend = Fold("sum", Number(weights[counts]) * x[tuple(at[counts] for at in near.index)])
        if not is_integer(x.data.dtype):
            return blend
        whole = apply("trunc({})" if self.truncates else "round({})", self._whole, blend)
        return apply("clip({}, {}, {})", np.clip, whole, *map(float, integer_range(x.data.dtype)))
