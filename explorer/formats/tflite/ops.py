"""Ops that only TFLite has."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import Link, Tensor, along
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable


class PlaneSpectrum(Op):
    """The one-sided Fourier transform over the last two axes, which are first cut or padded to the given lengths."""

    category = Category.LAYER

    def run(self, x: Array, lengths: Array) -> Array:
        if lengths.shape != (2,) or lengths.min() < 1:
            raise OperandError(f"it needs two positive lengths, not {ints(lengths)}")
        check_allocation((*x.shape[:-2], *ints(lengths)), 8)
        return np.fft.rfft2(x.astype(np.float64), ints(lengths)).astype(np.complex64)

    async def infer(self, s: Rules, x: Variable, lengths: Variable) -> None:
        s.shaped(lengths, [2], why="it needs a length for each of two axes")
        dims, (rows, columns) = await x.shape, await lengths.elements
        s.shaped(s.output, [*dims[:-2], rows, columns // 2 + 1])

    def dependence(self, y: Tensor, x: Tensor, lengths: Tensor) -> list[Link]:
        return [along(x, y, [*range(x.ndim - 2), None, None])]


class UpdateSlice(Op):
    """Writes a block into a tensor. Its start is moved as far as is needed for the block to fit."""

    category = Category.INDEX
    moves = slice(2)

    def run(self, x: Array, block: Array, starts: Array) -> Array:
        check_shape("start", starts, [x.ndim])
        if block.ndim != x.ndim or any(np.greater(block.shape, x.shape)):
            raise OperandError(f"a block of shape {list(block.shape)} does not fit in {list(x.shape)}")
        firsts = np.clip(starts, 0, np.subtract(x.shape, block.shape))
        y = x.copy()
        region: Any = (*map(slice, firsts, firsts + block.shape), ...)
        y[region] = block
        return y

    async def infer(self, s: Rules, x: Variable, block: Variable, starts: Variable) -> None:
        s.like(s.output, x)
        dims: list[Any] = await x.shape
        for size, whole in zip(s.ranked(block, len(dims)), dims, strict=True):
            s.require(size <= whole, "the block must fit in the tensor")
