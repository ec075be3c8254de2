"""Normalisation layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, DType
from explorer.graph.elements import (
    Expression,
    Fold,
    Groups,
    Index,
    Link,
    Named,
    Noted,
    Number,
    Read,
    Table,
    Tensor,
    along,
    apply,
    broadcast,
    unread,
)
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
from explorer.ops.base.elements import (
    mean_of,
    norm_of,
    root_of,
    square_of,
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


def _moments(terms: Read) -> tuple[Named, Named]:
    """The formulas of the mean and the variance."""
    mean = Named("mean", mean_of(terms))
    return mean, Named("variance", mean_of(square_of(terms - mean)))


def _deviation(variance: Expression, epsilon: float) -> Expression:
    return root_of(variance + Number(epsilon, "epsilon"))


def _kept(rank: int, reduced: Sequence[int]) -> list[int | None]:
    """The axes for `along`, if each element reads the whole of the `reduced` axes."""
    return [None if axis in reduced else axis for axis in range(rank)]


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

    def _result_axes(self, y: Tensor, x: Tensor, parameter: Tensor) -> tuple[list[int], list[int | None]]:
        """The axes of `y` along which a parameter lies, and those that the batch's statistics keep of `x`."""
        own = [axis + (y.output == 0) for axis in range(parameter.ndim)]
        return own, [None, *own, *[None] * x.ndim][: x.ndim]

    def dependence(self, y: Tensor, x: Tensor, *parameters: Tensor) -> list[Link]:
        own, kept = self._result_axes(y, x, parameters[0])
        if self.momentum is None:
            return [broadcast(x, y), *(along(each, y, own) for each in parameters)]
        read = (parameters[:2], parameters[2:3], parameters[3:], (), ())[y.output]
        return [along(x, y, kept), *(along(each, y, own) if each in read else unread(each, y) for each in parameters)]

    def formula(self, y: Tensor, index: Index, x: Tensor, *parameters: Tensor) -> Expression:
        own, kept = self._result_axes(y, x, parameters[0])
        scale, bias, *stored = (each.along(index, own) for each in parameters)
        statistics = stored if self.momentum is None else _moments(x.along(index, kept))
        if y.output == 0:
            return (x[index] - statistics[0]) / _deviation(statistics[1], self.epsilon) * scale + bias
        if y.output > 2:
            return statistics[y.output - 3]
        momentum = Number(self.momentum, "momentum")
        return stored[y.output - 1] * momentum + statistics[y.output - 1] * (1 - momentum)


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

    def dependence(self, y: Tensor, x: Tensor, *parameters: Tensor) -> list[Link]:
        group = Groups(1, self.groups) if self.groups else 1
        links = [along(each, y, [group if self.per_group else 1]) for each in parameters]
        return [along(x, y, [0, group, *[None] * (x.ndim - 2)]), *links]

    def formula(self, y: Tensor, index: Index, x: Tensor, scale: Tensor, bias: Tensor) -> Expression:
        size = x.shape[1] // self.groups if self.groups else 1
        group = index[1] // size
        mean, variance = _moments(x[index[0], group * size : (group + 1) * size])
        at = group if self.per_group else index[1]
        return (x[index] - mean) / _deviation(variance, self.epsilon) * scale[at] + bias[at]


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

    def _kept(self, x: Tensor) -> list[int | None]:
        return _kept(x.ndim, range(axis_index(self.axis, x.ndim), x.ndim))

    def dependence(self, y: Tensor, x: Tensor, *parameters: Tensor | None) -> list[Link]:
        link = unread if y.output else broadcast
        return [along(x, y, self._kept(x)), *(link(each, y) for each in parameters if each)]

    def formula(self, y: Tensor, index: Index, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Expression:
        mean, variance = _moments(x.along(index, self._kept(x)))
        deviation = _deviation(variance, self.epsilon)
        if y.output:
            return mean.expression if y.output == 1 else 1 / deviation
        scaled = (x[index] - mean) / deviation * scale.broadcast_at(index)
        return scaled + bias.broadcast_at(index) if bias else scaled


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

    def formula(self, y: Tensor, index: Index, x: Tensor, scale: Tensor) -> Expression:  # type: ignore[override]
        root = _deviation(Named("mean_square", mean_of(square_of(x.along(index, self._kept(x))))), self.epsilon)
        return 1 / root if y.output else x[index] / root * scale.broadcast_at(index)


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

    def _kept(self, x: Tensor) -> list[int | None]:
        return _kept(x.ndim, [axis_index(self.axis, x.ndim)])

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, self._kept(x))]

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        norm = Named("norm", norm_of(x.along(index, self._kept(x)), self.p))
        return Noted(x[index], "The norm is 0, so the element stays as it is.") if norm.value == 0 else x[index] / norm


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

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, _kept(x.ndim, self._axes(x.ndim)))]

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        mean, variance = _moments(x.along(index, _kept(x.ndim, self._axes(x.ndim))))
        if not self.scales:
            return x[index] - mean
        outside = root_of(variance) + Number(self.epsilon, "epsilon")
        return (x[index] - mean) / (_deviation(variance, self.epsilon) if self.inside_root else outside)


class LocalResponseNorm(_Normalisation):
    """Divides each element by a power of the sum of squares over the neighbouring channels."""

    size: int
    alpha: float
    beta: float
    bias: float

    def __post_init__(self) -> None:
        if self.size < 1:
            raise OperandError(f"it cannot sum over {self.size} channels")

    def _reach(self, channels: int) -> tuple[int, int]:
        """How many channels before and after its own an element reads."""
        return min((self.size - 1) // 2, channels), min(self.size // 2, channels)  # more would only add zeros

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 2)
        wide, channels = widened(x), x.shape[1]
        before, after = self._reach(channels)
        squares = np.pad(np.square(wide), [(0, 0), (before, after)] + [(0, 0)] * (x.ndim - 2))
        total = sum(squares[:, start : start + channels] for start in range(before + after + 1))
        return (wide / (self.bias + self.alpha / self.size * total) ** self.beta).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.like(s.output, x)
        check_rank("input", await x.rank, 2)

    def _neighbours(self, channels: int) -> Array:
        before, after = self._reach(channels)
        return np.arange(channels)[:, None] + np.arange(-before, after + 1)

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, [0, Table(1, self._neighbours(x.shape[1])), *range(2, x.ndim)])]

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        neighbours = x.padded([index[0], self._neighbours(x.shape[1])[index[1]], *index[2:]])
        squares = Named("squares", Fold("sum", square_of(neighbours)))
        base = Number(self.bias, "bias") + Number(self.alpha, "alpha") / Number(self.size, "size") * squares
        return x[index] / apply("{}^{}", np.power, base, Number(self.beta, "beta"))
