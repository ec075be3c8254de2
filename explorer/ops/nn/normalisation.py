"""Normalisation layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, DType
from explorer.graph.operation import axis_index, axis_indices
from explorer.ops.base.checks import (
    broadcasts_to,
    check_broadcasts_to,
    check_rank,
    check_shape,
    has_shape,
    per_channel,
    share_dtype,
)
from explorer.ops.base.precision import widened
from explorer.ops.math.reductions import Axes, mean_over
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

_PER_CHANNEL = "it needs one of each parameter for each channel"
_GROUPS = "the channels must divide evenly among the groups"


def _inverse_rms(rows: Array, epsilon: float) -> Array:
    """One over the root mean square along the last axis, which is kept."""
    return 1 / np.sqrt(np.vecdot(rows, rows)[..., None] / rows.shape[-1] + epsilon)


def _standardise(rows: Array, epsilon: float) -> tuple[Array, Array, Array]:
    """Standardises the last axis. Returns a new array, the mean, and the inverse standard deviation."""
    mean = rows.sum(-1, keepdims=True) / rows.shape[-1]
    y = rows - mean
    factor = _inverse_rms(y, epsilon)
    y *= factor
    return y, mean, factor


class _Normalisation(Op):
    category = Category.NORMALISATION


class BatchNorm(_Normalisation):
    """Standardises each channel by a mean and a variance learned in training, then scales and shifts it."""

    epsilon: float
    momentum: float | None = None
    """Set in training mode, which uses the batch's statistics and also outputs the running and the batch statistics."""
    spatial: bool = True
    """The parameters are for each channel, rather than for each element of a sample."""

    def _parameter_shape(self, dims: Sequence[Any]) -> Sequence[Any]:
        check_rank("input", len(dims), 1)
        return (dims[1:2] if self.spatial else dims[1:]) or [1]

    def _per_channel(self, x: Array, parameters: Sequence[Array]) -> list[Array]:
        shape = self._parameter_shape(x.shape)
        for noun, parameter in zip(("scale", "bias", "mean", "variance"), parameters, strict=True):
            check_shape(noun, parameter, shape)
        return [per_channel(widened(parameter), x.ndim) for parameter in parameters]

    def _folded(self, scale: Array, bias: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
        """Folds the four parameters into one factor and one offset."""
        factor = scale / np.sqrt(variance + self.epsilon)
        return factor, bias - mean * factor

    def run(self, x: Array, *parameters: Array) -> Any:
        scale, bias, mean, variance = self._per_channel(x, parameters)
        wide, statistics, shape = widened(x), [], parameters[2].shape
        if self.momentum is not None:
            axes = (0, *range(1 + len(shape), x.ndim))
            own_mean = mean_over(wide, axes)
            own = own_mean, mean_over(np.square(wide - own_mean), axes)
            for old, new in zip((mean, variance), own, strict=True):
                statistics.append(old * self.momentum + new * (1 - self.momentum))
            statistics += own
            mean, variance = own
        factor, offset = self._folded(scale, bias, mean, variance)
        y = wide * factor
        y += offset
        return y.astype(x.dtype, copy=False), *(each.reshape(shape).astype(parameters[2].dtype) for each in statistics)

    def overwriting(self) -> Callable[..., Array] | None:
        # The parameters are nearly always weights, so cache by id. Keeping them alive prevents reuse of an id.
        cache: dict[Any, tuple[Array, Array, object]] = {}

        def in_place(x: Array, *parameters: Array, out: Array) -> Array:
            key = x.shape, *map(id, parameters)
            if key not in cache:
                cache.clear()
                cache[key] = *self._folded(*self._per_channel(x, parameters)), parameters
            out *= cache[key][0]
            out += cache[key][1]
            return out

        return in_place if self.momentum is None else None

    async def infer(self, s: Rules, x: Variable, *parameters: Variable) -> None:
        s.like(s.output, x)
        for statistic in s.outputs[1:]:
            s.like(statistic, parameters[2])
        shape = self._parameter_shape(await x.shape)
        for parameter in parameters:
            has_shape(s, parameter, shape, _PER_CHANNEL)


class GroupNorm(_Normalisation):
    """Standardises each group of channels of each sample, then scales and shifts each channel."""

    epsilon: float
    groups: int | None = None
    """By default each channel is a group of its own."""
    per_group: bool = False
    """There is a scale and a bias for each group, rather than for each channel."""

    def __post_init__(self) -> None:
        if self.groups is not None and self.groups < 1:
            raise OperandError(f"it cannot have {self.groups} groups")

    @property
    def summary(self) -> str:
        return (
            super().summary if self.groups else "Standardises each channel of each sample, then scales and shifts it."
        )

    def run(self, x: Array, scale: Array, bias: Array) -> Array:
        check_rank("input", x.ndim, 2)
        batch, channels = x.shape[:2]
        if self.groups and channels % self.groups:
            raise OperandError(f"{_GROUPS}, but there are {channels} for {self.groups}")
        groups = self.groups or channels
        count = groups if self.per_group else channels
        check_shape("scale", scale, [count])
        check_shape("bias", bias, [count])
        if x.size == 0:
            return x
        y = _standardise(widened(x).reshape(batch, groups, -1), self.epsilon)[0].reshape(batch, count, -1)
        y *= widened(scale)[:, None]
        y += widened(bias)[:, None]
        return y.astype(x.dtype, copy=False).reshape(x.shape)

    async def infer(self, s: Rules, x: Variable, scale: Variable, bias: Variable) -> None:
        share_dtype(s, x, scale, bias)
        s.like(s.output, x)
        dims = await x.shape
        check_rank("input", len(dims), 2)
        if self.groups:
            s.equals(dims[1] % self.groups, 0, why=_GROUPS)
        for parameter in (scale, bias):
            has_shape(s, parameter, [self.groups if self.per_group else dims[1]], _PER_CHANNEL)


class LayerNorm(_Normalisation):
    """Standardises over the last axes, then scales and shifts. It can also give the mean and inverse deviation."""

    epsilon: float
    axis: int = -1
    """The first of the axes that are normalised."""
    statistics_dtype: DType = FLOAT32

    def _rows(self, x: Array) -> tuple[Array, tuple[int, ...]]:
        """The input with the normalised axes as one, and the shape of a statistic."""
        axis = axis_index(self.axis, x.ndim)
        outer = x.shape[:axis]
        return widened(x).reshape(*outer, math.prod(x.shape[axis:])), outer + (1,) * (x.ndim - axis)

    def run(self, x: Array, scale: Array, bias: Array | None = None) -> tuple[Array, ...]:
        rows, kept = self._rows(x)
        check_broadcasts_to("scale", scale, x.shape)
        check_broadcasts_to("bias", bias, x.shape)
        y, *statistics = _standardise(rows, self.epsilon)
        y = y.reshape(x.shape)
        y *= widened(scale)
        if bias is not None:
            y += widened(bias)
        mean, factor = (each.reshape(kept).astype(self.statistics_dtype, copy=False) for each in statistics)
        return y.astype(x.dtype, copy=False), mean, factor

    async def infer(self, s: Rules, x: Variable, scale: Variable, bias: Variable | None = None) -> None:
        s.equals(s.output.dtype, x.dtype)
        await self._infer_shapes(s, x, scale, bias)

    async def _infer_shapes(self, s: Rules, x: Variable, scale: Variable, bias: Variable | None) -> None:
        s.same_shape(s.output, x)
        for statistic in s.outputs[1:]:
            s.equals(statistic.dtype, self.statistics_dtype)
        dims = await x.shape
        axis = axis_index(self.axis, len(dims))
        for statistic in s.outputs[1:]:
            s.shaped(statistic, dims[:axis] + [1] * (len(dims) - axis))
        await broadcasts_to(s, "scale", scale, dims)
        await broadcasts_to(s, "bias", bias, dims)


class RmsNorm(LayerNorm):
    """Divides by the root mean square over the last axes, then scales. It can also give the inverse of that root."""

    def run(self, x: Array, scale: Array) -> tuple[Array, ...]:  # type: ignore[override]
        rows, kept = self._rows(x)
        check_broadcasts_to("scale", scale, x.shape)
        factor = _inverse_rms(rows, self.epsilon)
        y = (rows * factor).reshape(x.shape)
        y *= widened(scale)
        return y.astype(scale.dtype, copy=False), factor.reshape(kept).astype(self.statistics_dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, scale: Variable) -> None:  # type: ignore[override]
        s.equals(s.output.dtype, scale.dtype)
        await self._infer_shapes(s, x, scale, None)


class LpNorm(_Normalisation):
    """Divides by the L1 or L2 norm along one axis. A vector of zeros stays as it is."""

    axis: int
    p: int

    def __post_init__(self) -> None:
        if self.p not in (1, 2):
            raise OperandError(f"p must be 1 or 2, not {self.p}")

    def run(self, x: Array) -> Array:
        wide = widened(x)
        length = np.linalg.norm(wide, self.p, axis_index(self.axis, x.ndim), keepdims=True)
        return (wide / np.where(length == 0, 1, length)).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.like(s.output, x)
        axis_index(self.axis, await x.rank)


class MeanVarianceNorm(_Normalisation):
    """Subtracts the mean over some axes, and may then divide by the standard deviation."""

    axes: Sequence[int] | slice
    epsilon: float
    scales: bool = True
    """Whether it divides by the standard deviation."""
    inside_root: bool = False
    """Epsilon is added to the variance, rather than to the standard deviation."""

    def _axes(self, rank: int) -> Axes:
        return tuple(range(rank)[self.axes] if isinstance(self.axes, slice) else axis_indices(self.axes, rank))

    def run(self, x: Array) -> Array:
        wide, axes = widened(x), self._axes(x.ndim)
        y = wide - mean_over(wide, axes)
        if self.scales:
            variance = mean_over(y * y, axes)
            y /= np.sqrt(variance + self.epsilon) if self.inside_root else np.sqrt(variance) + self.epsilon
        return y.astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.like(s.output, x)
        self._axes(await x.rank)


class LocalResponseNorm(_Normalisation):
    """Divides each element by a power of the sum of squares over the neighbouring channels."""

    size: int
    alpha: float
    beta: float
    bias: float

    def __post_init__(self) -> None:
        if self.size < 1:
            raise OperandError(f"it cannot sum over {self.size} channels")

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 2)
        wide, channels = widened(x), x.shape[1]
        before, after = min((self.size - 1) // 2, channels), min(self.size // 2, channels)  # more would only add zeros
        squares = np.pad(np.square(wide), [(0, 0), (before, after)] + [(0, 0)] * (x.ndim - 2))
        total = sum(squares[:, start : start + channels] for start in range(before + after + 1))
        return (wide / (self.bias + self.alpha / self.size * total) ** self.beta).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.like(s.output, x)
        check_rank("input", await x.rank, 2)
