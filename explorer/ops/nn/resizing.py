"""Resizing a tensor by interpolation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from explorer.dims import Real, Size
from explorer.dims.floats import real
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, integer_range, is_integer
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_indices
from explorer.ops.base.float_sizes import calculate, stored_as
from explorer.ops.base.precision import widened
from explorer.ops.nn.interpolation import AxisResize, Coordinates, Filter, Nearest, crop
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import given

_ONE_TARGET = "it needs either scales or sizes, and not both"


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

    def run(
        self, x: Array, region: Array | None = None, scales: Array | None = None, sizes: Array | None = None
    ) -> Array:
        plan = self._plan(x.shape, scales, sizes)
        if self.coordinates is crop and region is not None and region.size:
            if region.size != 2 * len(plan):
                raise OperandError(
                    f"its region has {region.size} entries, but needs a start and an end for {len(plan)} axes"
                )
            for axis, (start, end) in zip(list(plan), region.reshape(2, -1).T.astype(np.float32), strict=True):
                plan[axis] = plan[axis]._replace(start=start, end=end)
        shape = [plan[axis].new if axis in plan else length for axis, length in enumerate(x.shape)]
        check_allocation(list(map(max, shape, x.shape)), x.itemsize)  # axes that grow may go before those that shrink
        if 0 in shape:
            return np.empty(shape, x.dtype)
        if isinstance(self.sampler, Nearest):
            return self._resample(x, plan, np.float32)  # which neighbour is nearest must not depend on the dtype
        if not is_integer(x.dtype):
            return self._resample(widened(x), plan, np.float64).astype(x.dtype, copy=False)
        blend = self._resample(x.astype(np.float64), plan, np.float64)
        whole = np.trunc(blend.round(6)) if self.truncates else np.rint(blend)  # 254.9999999 stands for 255
        return whole.clip(*integer_range(x.dtype)).astype(x.dtype)

    def _resample(self, x: Array, plan: dict[int, AxisResize], real: type[np.floating[Any]]) -> Array:
        beyond = []
        # The last axis is the slowest to gather along, so it goes first, before the others have grown.
        for axis, resize in sorted(plan.items(), reverse=True):
            if resize != AxisResize(resize.old, resize.old, 1):
                positions = self.coordinates(
                    np.arange(resize.new, dtype=real), resize._replace(scale=real(resize.scale))
                )
                x = self.sampler.sample(x, axis, positions, resize.scale)
                if self.coordinates is crop:
                    rounded = positions.astype(np.float32)  # the region's precision
                    beyond.append((slice(None),) * axis + ((rounded < 0) | (rounded > resize.old - 1),))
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
