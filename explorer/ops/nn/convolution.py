"""Convolutions over tensors `[batch, channels, *spatial]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.axis_roles import AxisRole
from explorer.graph.elements import (
    Do,
    Expression,
    Fold,
    Groups,
    Index,
    Link,
    Noted,
    Read,
    Table,
    Tensor,
    along,
    as_dtype,
)
from explorer.graph.elements.links import AxisLink
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape, has_shape, per_channel, share_dtype
from explorer.ops.base.elements import Move, along_reshaped
from explorer.ops.base.precision import widened
from explorer.ops.nn.activations import swish
from explorer.ops.nn.convolution_algorithms import choose_algorithm
from explorer.ops.nn.roles import state_image_roles
from explorer.ops.nn.windows import SamePadding, Window, WindowDim, overlap_add, spatial_rows, spatial_tables
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

_CHANNELS = "the input must have as many channels as the weights expect"
_MULTIPLE = "the input's channels must be a multiple of those that the weights expect"
_GROUPS = "the channels must divide evenly among the groups"
_BIAS = "there must be one bias for each output channel"


def count_groups(channels: int, depth: int) -> int:
    """The number of groups, for an input with so many channels and filters that each read `depth` of them."""
    if not channels or not depth or channels % depth:
        raise OperandError(f"{_MULTIPLE}, but they are {channels} and {depth}")
    return channels // depth


def convolve(x: Array, w: Array, window: Window, groups: int | None) -> Array:
    """Convolves with weights `[filters, channels / groups, *taps]`, in the operands' dtype, into a new array."""
    geometry = window.geometry(x, w.shape[2:])
    groups = groups or count_groups(x.shape[1], w.shape[1])
    if x.shape[1] != w.shape[1] * groups:
        raise OperandError(f"{_CHANNELS}, but it has {x.shape[1]} and they expect {w.shape[1] * groups}")
    if len(w) % groups:
        raise OperandError(f"{_GROUPS}, but there are {len(w)} for {groups}")
    shape = (len(x), len(w), *geometry.counts)
    check_allocation(shape, x.itemsize)
    return choose_algorithm(x, w, geometry)(x, w.reshape(groups, len(w) // groups, *w.shape[1:]), geometry).reshape(
        shape
    )


class _Convolution(Op):
    category = Category.LAYER
    lost_axis = "contracted"

    window: Window
    groups: int | None = 1
    """None lets a Conv have as many groups as its input's channels call for, as in TensorFlow."""
    taps: Sequence[int] | None = None
    """The kernel size, if the node states it. The weights must agree."""
    grouped_weights: bool = False
    """The weights have an extra first axis, whose size is the number of groups, as in OpenVINO."""

    def __post_init__(self) -> None:
        if self.groups is not None and self.groups < 1:
            raise OperandError(f"it cannot have {self.groups} groups")

    def _groups_and_shape(self, dims: Sequence[Any]) -> tuple[Any, list[Any]]:
        """From the dims of the weights: the number of groups, and those dims without an axis for the groups."""
        check_rank("weight", len(dims), 4 if self.grouped_weights else 3)
        return (dims[0], [dims[0] * dims[1], *dims[2:]]) if self.grouped_weights else (self.groups, list(dims))

    def _groups_and_weights(self, w: Array) -> tuple[Any, Array]:
        groups, shape = self._groups_and_shape(w.shape)
        if groups == 0:
            raise OperandError("it cannot have 0 groups")
        if self.taps is not None:
            check_shape("weight", w, (*w.shape[:2], *self.taps))
        return groups, widened(w).reshape(shape)

    async def _infer_operands(self, s: Rules, x: Variable, w: Variable) -> tuple[Any, list[Any], list[Any]]:
        """The number of groups, and the dims of the input and of the weights."""
        s.equals(w.rank - 1 if self.grouped_weights else w.rank, x.rank, s.output.rank)
        s.equals(x.rank, s.output.rank)
        if self.taps is not None:
            s.shaped(w, [None, None, *self.taps], why="the weights must have the stated kernel size")
        groups, weights = self._groups_and_shape(await w.shape)
        if self.groups not in (None, 1):
            s.equals(weights[0] % groups, 0, why=_GROUPS)
        return groups, s.ranked(x, len(weights)), weights


def _biased(y: Array, bias: Array | None) -> Array:
    check_shape("bias", bias, y.shape[1:2])
    if bias is not None:
        y += per_channel(widened(bias), y.ndim)
    return y


def _used_taps(positions: Sequence[Array], lengths: Sequence[int], first_axis: int) -> list[Table]:
    """For each spatial axis, the taps that meet an element of the input. `positions` has the places that they meet."""
    return [
        Table(axis, np.where((at >= 0) & (at < length), np.arange(at.shape[1]), -1))
        for axis, (at, length) in enumerate(zip(positions, lengths, strict=True), first_axis)
    ]


class Conv(_Convolution):
    """A convolution: slides filters over the spatial axes, and sums their products with the input at each position."""

    def run(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        groups, w = self._groups_and_weights(w)
        y = convolve(widened(x), w, self.window, groups)
        return _biased(y, bias).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, w: Variable, bias: Variable | None = None) -> None:
        share_dtype(s, x, w, bias, s.output)
        await self.infer_shape(s, x, w, bias)

    async def infer_shape(self, s: Rules, x: Variable, w: Variable, bias: Variable | None = None) -> None:
        groups, (batch, channels, *lengths), (filters, depth, *taps) = await self._infer_operands(s, x, w)
        if groups is None:
            s.require(depth >= 1, "the weights must expect some channels")
            s.equals(channels % depth, 0, why=_MULTIPLE)
        else:
            s.equals(channels, depth if groups == 1 else depth * groups, why=_CHANNELS)
        s.shaped(s.output, [batch, filters, *self.window.infer_counts(s, lengths, taps)])
        state_image_roles(s, x, s.output)
        s.count_macs(*s.output.dims, depth, *taps)
        has_shape(s, bias, [filters], _BIAS)

    def _layout(self, x: Tensor, w: Tensor) -> tuple[int, list[int], list[Array]]:
        """The number of groups, the shape of the weights without an axis for them, and the windows' positions."""
        groups, shape = self._groups_and_shape(w.shape)
        return groups or x.shape[1] // shape[1], shape, self.window.positions(x.shape[2:], shape[2:])

    def dependence(self, y: Tensor, x: Tensor, w: Tensor, bias: Tensor | None = None) -> list[Link]:
        groups, shape, positions = self._layout(x, w)
        taps = _used_taps(positions, x.shape[2:], 2)
        is_padded = any((table.sources < 0).any() for table in taps)
        # A tap on padding is multiplied by 0, which only a NaN or an infinity survives.
        filters: list[AxisLink] = [1, None, *(taps if is_padded and np.isfinite(w.data).all() else [None] * len(taps))]
        return [
            along(x, y, [0, Groups(1, groups), *spatial_tables(positions)]),
            along_reshaped(w, shape, y, y.shape, filters) if self.grouped_weights else along(w, y, filters),
            *([along(bias, y, [1])] if bias else []),
        ]

    def factors(self, index: Index, x: Tensor, w: Tensor, padding: Any = 0) -> tuple[Read, Read]:
        """The window and the filter whose products make one element."""
        groups, (filters, depth, *_), positions = self._layout(x, w)
        group, member = divmod(index[1], filters // groups)
        places = np.ix_(group * depth + np.arange(depth), *spatial_rows(positions, index))
        window, weights = (
            x.padded([index[0], *places], padding),
            w[group, member] if self.grouped_weights else w[index[1]],
        )
        return window, weights.unless(~window.inside)

    def formula(self, y: Tensor, index: Index, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Expression:
        window, weights = self.factors(index, x, w)
        total = Fold("sum", window * weights)
        return as_dtype(total + bias[index[1]] if bias else total, y.data.dtype)


class ConvTranspose(_Convolution):
    """A transposed convolution: spreads each input element over a window of the result, which upsamples the input."""

    extra: Sequence[int] = ()
    """The output padding: elements added at the end of each spatial axis."""
    lengths: Sequence[int] | None = None
    """The spatial sizes of the result, if they are stated. The window's padding then says where to trim."""

    def _extras(self, rank: int) -> Sequence[int]:
        for stated in (self.extra, self.lengths):
            if stated and len(stated) != rank:
                raise OperandError(f"it has output sizes or padding for {len(stated)} axes, but its window has {rank}")
        return self.extra or [0] * rank

    def _lengths(self, window_dims: list[WindowDim], counts: Sequence[Any]) -> Sequence[Any]:
        extras = self._extras(len(window_dims))
        return self.lengths or [
            count * dim.stride if isinstance(dim.padding, SamePadding) else dim.reach(count) + extra - sum(dim.padding)
            for dim, count, extra in zip(window_dims, counts, extras, strict=True)
        ]

    def _trimmed(self, counts: Sequence[int], taps: Sequence[int]) -> tuple[list[WindowDim], Sequence[int]]:
        """The window with explicit padding on each axis, and the spatial sizes of the result."""
        window_dims = self.window.dims(taps)
        lengths = self._lengths(window_dims, counts)
        if min(lengths) < 0:
            raise OperandError(f"its padding trims more than there is, leaving sizes {list(lengths)}")
        for axis, (dim, extra) in enumerate(zip(window_dims, self._extras(len(taps)), strict=True)):
            if isinstance(dim.padding, SamePadding):
                surplus = max(dim.reach(counts[axis]) + extra - lengths[axis], 0)
                window_dims[axis] = dim._replace(padding=dim.padding.split(surplus))
        return window_dims, lengths

    def run(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        groups, w = self._groups_and_weights(w)
        if x.ndim != w.ndim:
            raise OperandError(f"its input has rank {x.ndim}, but its weight has rank {w.ndim}")
        (batch, channels, *counts), (_, filters, *taps) = x.shape, w.shape
        if channels != len(w):
            raise OperandError(f"{_CHANNELS}, but it has {channels} and they expect {len(w)}")
        if channels % groups:
            raise OperandError(f"{_GROUPS}, but there are {channels} for {groups}")
        window_dims, lengths = self._trimmed(counts, taps)
        check_allocation((batch, filters * groups, *taps, *counts), x.itemsize)
        windows = np.matmul(
            w.reshape(groups, channels // groups, filters * math.prod(taps)).mT,
            widened(x).reshape(batch, groups, channels // groups, math.prod(counts)),
        )
        y = overlap_add(windows.reshape(batch, filters * groups, *taps, *counts), window_dims, lengths)
        return _biased(y, bias).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, w: Variable, bias: Variable | None = None) -> None:
        share_dtype(s, x, w, bias, s.output)
        groups, (batch, channels, *counts), (depth, filters, *taps) = await self._infer_operands(s, x, w)
        s.equals(channels, depth, why=_CHANNELS)
        s.count_macs(batch, channels, *counts, filters, *taps)
        filters = filters if groups == 1 else filters * groups
        lengths = self._lengths(self.window.dims(taps), counts)
        s.shaped(s.output, [batch, filters, *lengths])
        state_image_roles(s, x, s.output)
        has_shape(s, bias, [filters], _BIAS)
        for dim, count, length in zip(s.output.dims[2:], counts, lengths, strict=True):
            if self.lengths:
                s.follows(dim, count)
            else:
                s.require(length >= 0, "its padding cannot trim more than there is")

    def _sources(self, counts: Sequence[int], taps: Sequence[int]) -> list[Array]:
        """For each spatial axis, `[length, taps]`: the input position that each tap brings to each place, or -1."""
        tables = []
        for dim, length, count in zip(*self._trimmed(counts, taps), counts, strict=True):
            offsets = np.arange(length)[:, None] + dim.pads(length)[0] - np.arange(dim.taps) * dim.dilation
            source, rest = np.divmod(offsets, dim.stride)
            tables.append(np.where((rest == 0) & (source >= 0) & (source < count), source, -1))
        return tables

    def dependence(self, y: Tensor, x: Tensor, w: Tensor, bias: Tensor | None = None) -> list[Link]:
        groups, (channels, filters, *taps) = self._groups_and_shape(w.shape)
        sources = self._sources(x.shape[2:], taps)
        weights, results = (groups, channels // groups, filters, *taps), (y.shape[0], groups, filters, *y.shape[2:])
        return [
            along(x, y, [0, Groups(1, groups), *spatial_tables(sources)]),
            along_reshaped(w, weights, y, results, [1, None, 2, *_used_taps(sources, x.shape[2:], 3)]),
            *([along(bias, y, [1])] if bias else []),
        ]

    def formula(self, y: Tensor, index: Index, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Expression:
        groups, (channels, filters, *taps) = self._groups_and_shape(w.shape)
        rows = spatial_rows(self._sources(x.shape[2:], taps), index)
        group, member = divmod(index[1], filters)
        inner, *used = np.ix_(np.arange(channels // groups), *(np.flatnonzero(row >= 0) for row in rows))
        channel = group * (channels // groups) + inner
        inputs = x[index[0], channel, *(row[at] for row, at in zip(rows, used, strict=True))]
        weights = w[group, inner, member, *used] if self.grouped_weights else w[channel, member, *used]
        total: Expression = Fold("sum", inputs * weights)
        if not inputs.value.size:
            total = Noted(total, "No input element is spread to this place.")
        return as_dtype(total + bias[index[1]] if bias else total, y.data.dtype)


class CausalConv(Op):
    """A causal depthwise convolution. It also gives the last input samples, as the state for the next call."""

    category = Category.LAYER

    dilation: int = 1
    silu: bool = False

    def __post_init__(self) -> None:
        if self.dilation < 1:
            raise OperandError(f"its dilation must be at least 1, not {self.dilation}")

    def run(self, x: Array, weight: Array, bias: Array | None = None, past: Array | None = None) -> tuple[Array, Array]:
        if x.ndim != 3 or weight.ndim != 3:
            raise OperandError(f"its input and its weight must have rank 3, not {x.ndim} and {weight.ndim}")
        (batch, channels, length), taps = x.shape, max(weight.shape[2], 1)
        state = batch, channels, (taps - 1) * self.dilation
        check_shape("weight", weight, (channels, 1, taps))
        check_shape("bias", bias, (channels,))
        check_shape("past state", past, state)
        check_allocation((batch, channels, state[2] + length), x.itemsize)
        samples = np.concatenate([np.zeros(state, x.dtype) if past is None else past, x], axis=2)
        wide, factors = widened(samples), widened(weight)
        y = np.zeros(x.shape, wide.dtype)
        for tap in range(taps):
            y += factors[:, :, tap] * wide[:, :, tap * self.dilation :][:, :, :length]
        if bias is not None:
            y += widened(bias)[:, None]
        if self.silu:
            y /= 1 + np.exp(-y)
        return y.astype(x.dtype, copy=False), samples[:, :, length:].copy()

    async def infer(
        self, s: Rules, x: Variable, weight: Variable, bias: Variable | None = None, past: Variable | None = None
    ) -> None:
        y, present = s.outputs_up_to(2)
        (batch, channels, length), taps = s.ranked(x, 3), s.ranked(weight, 3)[2]
        state = [batch, channels, (taps - 1) * self.dilation]
        s.require(taps >= 1, "its kernel cannot be empty")
        s.shaped(weight, [channels, 1, taps], "each channel has a kernel of its own")
        has_shape(s, bias, [channels], "each channel has a bias")
        has_shape(s, past, state, "the state holds the samples that the kernel reaches back to")
        s.shaped(y, [batch, channels, length])
        s.shaped(present, state)
        for samples in (x, past, y, present):
            s.roles(samples, AxisRole.BATCH, AxisRole.CHANNEL, AxisRole.TIME)
        s.count_macs(batch, channels, length, taps)

    def parts(
        self, do: Do, x: Tensor, weight: Tensor, bias: Tensor | None = None, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        (_, channels, length), reach = x.shape, (weight.shape[2] - 1) * self.dilation
        if past:
            samples = do(Move(lambda *both: np.concatenate(both, 2)), past, x)
        else:
            samples = do(Move(lambda new: np.pad(new, [(0, 0), (0, 0), (reach, 0)])), x)
        window = Window(dilations=[self.dilation], padding=[(0 if past else reach, 0)])
        y = do(Conv(window, max(channels, 1)), samples if past else x, weight, bias)
        return do(swish(1), y) if self.silu else y, do(Move(lambda every: every[:, :, length:]), samples)
