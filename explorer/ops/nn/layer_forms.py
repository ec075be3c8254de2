"""Familiar layers, with their operands laid out or their arithmetic arranged another way."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from explorer.graph import Array, Category
from explorer.graph.dtypes import BOOL, dtype_name
from explorer.graph.operation import CannotRun
from explorer.ops.array.layout import Transpose
from explorer.ops.array.reshaping import Reshape
from explorer.ops.base.checks import check_rank, check_stretches, per_channel, share_dtype, stretches
from explorer.ops.base.op import Op, axis_indices, int64s
from explorer.ops.base.wrappers import Wrapper
from explorer.ops.math.matrices import MatMul, matmul
from explorer.ops.math.reductions import reduce_mean, widened
from explorer.ops.nn.activations import PRelu
from explorer.ops.nn.convolution import Conv, ConvTranspose
from explorer.ops.nn.softmax import softmax
from explorer.solver import Rules, Variable, given


class Grouped(Wrapper):
    """A convolution whose weights have a first axis for the groups."""

    op: Conv | ConvTranspose

    def run(self, x: Array, w: Array) -> Array:
        check_rank("weight", w.ndim, 4)
        return dataclasses.replace(self.op, groups=len(w)).run(x, w.reshape(len(w) * w.shape[1], *w.shape[2:]))

    async def infer(self, s: Rules, x: Variable, w: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.equals(s.output.rank, x.rank, w.rank - 1)
        check_rank("weight", await w.rank, 4)
        groups, each, *rest = [await given(_number, dim) for dim in w.dims]
        merged = s.apply(Reshape(zero_copies=False), w, int64s([groups * each, *rest]))
        await dataclasses.replace(self.op, groups=groups).infer(s, x, merged)


def _number(size: Any) -> int | None:
    return size if isinstance(size, int) else None


class TransposedMatMul(MatMul):
    """The matrix product over the last two axes, which may be swapped first; the axes before them broadcast."""

    transpose_a: bool
    transpose_b: bool

    def run(self, a: Array, b: Array) -> Array:
        return matmul(a.mT if self.transpose_a and a.ndim > 1 else a, b.mT if self.transpose_b and b.ndim > 1 else b)

    async def infer(self, s: Rules, a: Variable, b: Variable) -> None:
        s.equals(a.dtype, b.dtype, s.output.dtype)
        left = await _swapped(s, a) if self.transpose_a else a
        await super().infer(s, left, await _swapped(s, b) if self.transpose_b else b)


async def _swapped(s: Rules, x: Variable) -> Variable:
    rank = await x.rank
    return s.apply(Transpose([*range(rank - 2), rank - 1, rank - 2]), x) if rank > 1 else x


class ChannelPRelu(PRelu):
    """Multiplies negative elements by a learned slope. A vector as long as axis 1 has one slope for each channel."""

    elementwise = False

    def run(self, x: Array, slope: Array) -> Array:
        if slope.size == 1:
            return super().run(x, slope.reshape(()))
        return super().run(x, per_channel(slope, x.ndim) if slope.shape == x.shape[1:2] else slope)

    async def infer(self, s: Rules, x: Variable, slope: Variable) -> None:
        s.like(s.output, x)
        if await slope.rank > 1 and slope.static_size != 1:
            await stretches(s, "slope", slope, await x.shape)


class Standardise(Op):
    """Subtracts the mean over some axes, and may then divide by the standard deviation."""

    category = Category.NORMALISATION

    epsilon: float
    scales: bool
    inside_root: bool
    """Epsilon is added to the variance, rather than to the deviation."""
    axes: tuple[int, ...] | slice = ()

    def _axes(self, rank: int) -> tuple[int, ...]:
        return tuple(range(rank)[self.axes] if isinstance(self.axes, slice) else axis_indices(self.axes, rank))

    def run(self, x: Array) -> Array:
        mean, axes = reduce_mean().function, self._axes(x.ndim)
        y = widened(x) - mean(widened(x), axes)
        if self.scales:
            variance = mean(y * y, axes)
            y /= np.sqrt(variance + self.epsilon) if self.inside_root else np.sqrt(variance) + self.epsilon
        return y.astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.like(s.output, x)
        self._axes(await x.rank)


class BroadcastAttention(Op):
    """Gives each query a mean of the values, weighted by how well their keys match it.

    The axes before the last two broadcast. A boolean mask says which keys count, and any other is added to the
    scores. A sink is a further score that takes part in the softmax but has no value.
    """

    category = Category.LAYER
    lost_axis = "contracted"

    causal: bool
    """Query i sees the keys up to i, whatever the mask says."""

    def run(
        self, q: Array, k: Array, v: Array, mask: Any = None, scale: Array | None = None, sink: Array | None = None
    ) -> Array:
        for noun, operand in (("query", q), ("key", k), ("value", v)):
            check_rank(noun, operand.ndim, 2)
            if operand.dtype != q.dtype:
                raise CannotRun(f"a {noun} of {dtype_name(operand.dtype)} is not implemented")
        scores = matmul(widened(q), widened(k).mT)
        scores *= max(q.shape[-1], 1) ** -0.5 if scale is None else float(scale.item())
        mask = np.tri(*scores.shape[-2:], dtype=BOOL) if self.causal else mask
        if mask is not None:
            batch = np.broadcast_shapes(scores.shape[:-2], v.shape[:-2])
            check_stretches("mask", mask, batch + scores.shape[-2:])
            scores = np.where(mask, scores, -np.inf) if mask.dtype == BOOL else scores + mask.astype(scores.dtype)
        if sink is not None:
            column = np.broadcast_to(sink.astype(scores.dtype), (*scores.shape[:-1], 1))
            scores = np.concatenate([scores, column], -1)
        return matmul(softmax(scores, -1)[..., : k.shape[-2]], widened(v)).astype(q.dtype, copy=False)

    async def infer(self, s: Rules, q: Variable, k: Variable, v: Variable, mask: Any = None, *numbers: Any) -> None:
        share_dtype(s, q, s.output)
        shapes = [await operand.shape for operand in (q, k, v)]
        for noun, shape in zip(("query", "key", "value"), shapes, strict=True):
            check_rank(noun, len(shape), 2)
        (queries, size), (keys, key_size), (values, value_size) = (shape[-2:] for shape in shapes)
        s.equals(size, key_size, why="the queries and keys must have one head size")
        s.equals(keys, values, why="there must be a value for each key")
        batch = s.broadcast(*(shape[:-2] for shape in shapes))
        s.shaped(s.output, [*batch, queries, value_size])
        s.count_macs(*batch, queries, keys, size + value_size)
        await stretches(s, "mask", None if self.causal else mask, [*batch, queries, keys])
