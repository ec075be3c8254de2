"""Convolutions that tell their number of groups from their operands' shapes."""

from __future__ import annotations

from typing import Any

from explorer.graph import Array, Category, OperandError
from explorer.ops.base.checks import check_shape
from explorer.ops.base.op import Op, ints
from explorer.ops.nn.convolution import Conv, ConvTranspose
from explorer.ops.nn.windows import Window
from explorer.solver import Rules, Variable

_GROUPS = "the input's channels must be a multiple of those that the weights expect"


def _groups(channels: int, depth: int) -> int:
    if not channels or not depth or channels % depth:
        raise OperandError(f"{_GROUPS}, but they are {channels} and {depth}")
    return channels // depth


class GroupedConv(Op):
    """Slides filters over the spatial axes, and sums their products with the input at each place."""

    category = Category.LAYER
    lost_axis = "contracted"

    window: Window

    def run(self, x: Array, w: Array) -> Array:
        return Conv(self.window, _groups(x.shape[1], w.shape[1])).run(x, w)

    async def infer(self, s: Rules, x: Variable, w: Variable) -> None:
        s.equals(x.dtype, w.dtype, s.output.dtype)
        filters, depth, *taps = await w.shape
        batch, channels, *lengths = s.ranked(x, len(taps) + 2)
        s.shaped(s.output, [batch, filters, *self.window.infer_counts(s, lengths, taps)])
        s.count_macs(*s.output.dims, depth, *taps)
        s.require(depth >= 1, "the weights must expect some channels")
        s.equals(channels % depth, 0, why=_GROUPS)


class ConvBackwards(Op):
    """Spreads each element over a window of a result of the given shape: a convolution run backwards."""

    category = Category.LAYER
    lost_axis = "contracted"

    window: Window
    channels_last: bool
    """In the given shape, which may also list only the spatial sizes. The tensors have their channels first."""

    def _shape(self, sizes: list[Any], batch: Any, depth: Any, rank: int) -> list[Any]:
        if len(sizes) == rank - 2:
            return [batch, depth, *sizes]
        if len(sizes) != rank:
            raise OperandError(f"it has {len(sizes)} sizes for a result of rank {rank}")
        return [sizes[0], sizes[-1], *sizes[1:-1]] if self.channels_last else sizes

    def run(self, sizes: Array, w: Array, x: Array) -> Array:
        batch, channels, *lengths = self._shape(ints(sizes), len(x), w.shape[1], w.ndim)
        counts = [sweep.count(length) for sweep, length in zip(self.window.sweeps(w.shape[2:]), lengths, strict=True)]
        check_shape("last input, with its channels first,", x, [batch, len(w), *counts])
        return ConvTranspose(self.window, _groups(channels, w.shape[1]), lengths=lengths).run(x, w)

    async def infer(self, s: Rules, sizes: Variable, w: Variable, x: Variable) -> None:
        s.equals(x.dtype, w.dtype, s.output.dtype)
        filters, depth, *taps = await w.shape
        dims = s.ranked(x, len(taps) + 2)
        s.ranked(s.output, len(dims))
        batch, channels, *lengths = self._shape(await sizes.elements, dims[0], depth, len(dims))
        s.shaped(s.output, [batch, channels, *lengths])
        counts = self.window.infer_counts(s, lengths, taps)
        s.shaped(x, [batch, filters, *counts], why="its input must be what a convolution of its result would give")
        s.count_macs(*dims, depth, *taps)
