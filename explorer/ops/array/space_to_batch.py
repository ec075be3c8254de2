"""Moving blocks of pixels into the batch and back, which turns a dilated convolution into a plain one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.op import Op, ints
from explorer.solver import Rules, Variable


class _Batching(Op):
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
