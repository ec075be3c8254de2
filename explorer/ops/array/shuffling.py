"""Ops that permute elements by a fixed pattern."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index, axis_indices
from explorer.ops.base.checks import broadcasts_to, check_rank, check_shape
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable


class _Blocks(Op):
    category = Category.SHAPE
    moves = slice(1)

    block: int
    channels_first: bool = False
    """On the depth axis the channel varies slowest (CRD order); otherwise the position in the block does (DCR)."""

    def __post_init__(self) -> None:
        if self.block < 1:
            raise OperandError(f"its block size is {self.block}, but must be at least 1")

    @property
    def _to_space(self) -> tuple[int, ...]:
        """The permutation of the split input into (batch, channel, row, row in block, column, column in block)."""
        return (0, 1, 4, 2, 5, 3) if self.channels_first else (0, 3, 4, 1, 5, 2)


class DepthToSpace(_Blocks):
    """Spreads channels over square blocks of pixels, for a larger image with fewer channels."""

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 4, at_most=4)
        (batch, depth, height, width), block = x.shape, self.block
        channels, left_over = divmod(depth, block**2)
        if left_over:
            raise OperandError(f"its {depth} channels do not fill blocks of {block} × {block}")
        parts = (channels, block, block) if self.channels_first else (block, block, channels)
        spread = x.reshape(batch, *parts, height, width).transpose(self._to_space)
        return spread.reshape(batch, channels, height * block, width * block)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        (batch, depth, height, width), block = s.ranked(x, 4), self.block
        s.equals(depth % block**2, 0, why=f"the channels must fill blocks of {block} × {block}")
        s.shaped(s.output, [batch, depth // block**2, height * block, width * block])


class SpaceToDepth(_Blocks):
    """Gathers square blocks of pixels into channels, for a smaller image with more channels."""

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 4, at_most=4)
        (batch, channels, height, width), block = x.shape, self.block
        if height % block or width % block:
            raise OperandError(f"an image of {height} × {width} cannot be cut into blocks of {block} × {block}")
        rows, columns = height // block, width // block
        gathered = x.reshape(batch, channels, rows, block, columns, block).transpose(np.argsort(self._to_space))
        return gathered.reshape(batch, channels * block**2, rows, columns)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        (batch, channels, height, width), block = s.ranked(x, 4), self.block
        for side in (height, width):
            s.equals(side % block, 0, why=f"the image must divide into blocks of {block} × {block}")
        s.shaped(s.output, [batch, channels * block**2, height // block, width // block])


class ReverseSequence(Op):
    """Reverses the first time steps of each sample, as many as that sample's length."""

    category = Category.INDEX
    moves = slice(1)

    batch_axis: int
    time_axis: int

    def run(self, x: Array, lengths: Array) -> Array:
        axes = axis_indices((self.batch_axis, self.time_axis), x.ndim)
        batch, steps = (x.shape[axis] for axis in axes)
        if lengths.shape != (batch,) or ((lengths < 0) | (lengths > steps)).any():
            raise OperandError(
                f"it needs {batch} lengths from 0 to {steps}, but has {np.array2string(lengths, threshold=8)}"
            )
        times, ends = np.arange(steps), lengths[:, None]
        sources = np.where(times < ends, ends - 1 - times, times)
        return np.moveaxis(np.moveaxis(x, axes, (0, 1))[np.arange(batch)[:, None], sources], (0, 1), axes)

    async def infer(self, s: Rules, x: Variable, lengths: Variable) -> None:
        s.like(s.output, x)
        dims = await x.shape
        batch_axis, _ = axis_indices((self.batch_axis, self.time_axis), len(dims))
        s.shaped(lengths, [dims[batch_axis]], why="there must be one length for each sample")


class Roll(Op):
    """Shifts elements along axes; those that leave at one end come back at the other."""

    category = Category.INDEX
    moves = slice(1)

    def run(self, x: Array, shifts: Array, axes: Array) -> Array:
        if shifts.size not in (1, axes.size):
            raise OperandError(f"it has {shifts.size} shifts for {axes.size} axes")
        return np.roll(x, ints(shifts), [axis_index(axis, x.ndim) for axis in ints(axes)])

    async def infer(self, s: Rules, x: Variable, shifts: Variable, axes: Variable) -> None:
        s.like(s.output, x)
        if await shifts.rank == await axes.rank == 1:
            await broadcasts_to(s, "shift", shifts, axes.dims)


class ShuffleChannels(Op):
    """Cuts an axis into groups and interleaves them."""

    category = Category.SHAPE
    moves = slice(1)

    axis: int
    groups: int

    def __post_init__(self) -> None:
        if self.groups < 1:
            raise OperandError(f"it cannot have {self.groups} groups")

    def run(self, x: Array) -> Array:
        size = x.shape[axis_index(self.axis, x.ndim)]
        if size % self.groups:
            raise OperandError(f"{size} channels do not divide evenly among {self.groups} groups")
        return x.take(np.arange(size).reshape(self.groups, size // self.groups).T.ravel(), self.axis)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.like(s.output, x)
        dims = await x.shape
        size = dims[axis_index(self.axis, len(dims))]
        s.equals(size % self.groups, 0, why="the channels must divide evenly among the groups")


class _Batching(Op):
    """Moves blocks of pixels into the batch or back, which turns a dilated convolution into a plain one."""

    category = Category.SHAPE
    moves = slice(1)

    @staticmethod
    def _check(rank: int, blocks: Sequence[int]) -> None:
        check_rank("input", rank, len(blocks) + 1)
        if min(blocks, default=1) < 1:
            raise OperandError(f"its block sizes {list(blocks)} must be at least 1")

    def _settings(self, x: Array, blocks: Array, margins: Array) -> tuple[list[int], list[list[int]], list[int]]:
        """The block sizes, the margins, and the permutation from [batch, *(block, offset), ...] to the result."""
        self._check(x.ndim, ints(blocks))
        check_shape("margins", margins, [blocks.size, 2])
        if (margins < 0).any():
            raise OperandError("its margins cannot be negative")
        end = 2 * blocks.size + 1
        return ints(blocks), margins.tolist(), [*range(2, end, 2), 0, *range(1, end, 2), *range(end, x.ndim + end // 2)]


class SpaceToBatch(_Batching):
    """Pads the spatial axes, cuts them into blocks, and makes a sample of each position within a block."""

    def run(self, x: Array, blocks: Array, pads: Array) -> Array:
        sizes, margins, order = self._settings(x, blocks, pads)
        rest = x.shape[1 + len(sizes) :]
        check_allocation(
            (len(x), *(n + sum(pad) for n, pad in zip(x.shape[1:], margins, strict=False)), *rest), x.itemsize
        )
        x = np.pad(x, [(0, 0), *margins, *[(0, 0)] * len(rest)])
        if any(length % size for length, size in zip(x.shape[1:], sizes, strict=False)):
            raise OperandError(f"the padded shape {list(x.shape)} does not divide into blocks of {sizes}")
        counts = [length // size for length, size in zip(x.shape[1:], sizes, strict=False)]
        parts = x.reshape(len(x), *(number for pair in zip(counts, sizes, strict=True) for number in pair), *rest)
        return parts.transpose(order).reshape(len(x) * math.prod(sizes), *counts, *rest)

    async def infer(self, s: Rules, x: Variable, blocks: Variable, pads: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims, sizes, margins = await x.shape, await blocks.ints, await pads.elements
        self._check(len(dims), sizes)
        s.shaped(pads, [len(sizes), 2])
        padded = [dims[1 + at] + margins[2 * at] + margins[2 * at + 1] for at in range(len(sizes))]
        for length, size in zip(padded, sizes, strict=True):
            s.equals(length % size, 0, why="the padded axes must divide into blocks")
        counts = [length // size for length, size in zip(padded, sizes, strict=True)]
        s.shaped(s.output, [dims[0] * math.prod(sizes), *counts, *dims[1 + len(sizes) :]])


class BatchToSpace(_Batching):
    """Interleaves samples of the batch into blocks of the spatial axes, then crops those axes."""

    def run(self, x: Array, blocks: Array, crops: Array) -> Array:
        sizes, margins, order = self._settings(x, blocks, crops)
        batch, left_over = divmod(len(x), math.prod(sizes))
        lengths = [count * size for count, size in zip(x.shape[1:], sizes, strict=False)]
        if left_over or any(sum(margin) > length for margin, length in zip(margins, lengths, strict=True)):
            raise OperandError(f"the shape {list(x.shape)} does not fit blocks of {sizes} and crops of {margins}")
        parts = x.reshape(*sizes, batch, *x.shape[1:]).transpose(np.argsort(order))
        kept = (slice(before, length - after) for (before, after), length in zip(margins, lengths, strict=True))
        return parts.reshape(batch, *lengths, *x.shape[1 + len(sizes) :])[:, *kept]

    async def infer(self, s: Rules, x: Variable, blocks: Variable, crops: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims, sizes, margins = await x.shape, await blocks.ints, await crops.elements
        self._check(len(dims), sizes)
        s.shaped(crops, [len(sizes), 2])
        s.equals(dims[0] % math.prod(sizes), 0, why="the batch must divide into blocks")
        lengths = [dims[1 + at] * size - margins[2 * at] - margins[2 * at + 1] for at, size in enumerate(sizes)]
        s.shaped(s.output, [dims[0] // math.prod(sizes), *lengths, *dims[1 + len(sizes) :]])
