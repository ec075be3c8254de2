"""Reduces a tensor block by block to its extremes, which unlike means or samples hide no outlier and no NaN."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explorer.graph import Array
from explorer.views.tensors.summary import Bounds, as_real, boxes

_LONGEST_STRIDED_BLOCK = 48


class Extremes(NamedTuple):
    """The minimum, maximum and non-finite flags of a tensor's blocks, as arrays with a cell for each block."""

    low: Array
    high: Array
    """`low` and `high` cover finite elements only. In a block that has none, they are inf and -inf."""
    nan: Array
    plus_infinity: Array
    minus_infinity: Array

    @classmethod
    def of(cls, array: Array, block: Sequence[int]) -> Extremes:
        shape = [blocks(size, step) for size, step in zip(array.shape, block, strict=True)]
        dtype = np.float32 if array.dtype == np.float32 or array.itemsize <= 2 else np.float64
        found = cls(np.full(shape, np.inf, dtype), np.full(shape, -np.inf, dtype), *np.zeros((3, *shape), bool))
        for box, part in boxes(array, block):
            cells = tuple(slice(at.start // step, blocks(at.stop, step)) for at, step in zip(box, block, strict=True))
            cls(*(each[cells] for each in found))._include(as_real(part), block)
        return found

    def _include(self, part: Array, block: Sequence[int]) -> None:
        low, high = _fold(np.minimum, part, block), _fold(np.maximum, part, block)
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            self.nan[...] |= np.isnan(high)
            self.plus_infinity[...] |= _fold(np.maximum, part == np.inf, block)
            self.minus_infinity[...] |= _fold(np.maximum, part == -np.inf, block)
            finite = np.where(np.isfinite(part), part, np.nan)
            low, high = _fold(np.fmin, finite, block), _fold(np.fmax, finite, block)
        np.fmin(self.low, low, out=self.low)
        np.fmax(self.high, high, out=self.high)

    @property
    def infinite(self) -> Array:
        return self.plus_infinity | self.minus_infinity

    @property
    def bounds(self) -> Bounds:
        low, high = float(self.low.min()), float(self.high.max())
        return (low, high) if low <= high else (0.0, 0.0)

    def furthest_from(self, middle: float) -> Array:
        """For each block, a NaN if it has one, or else an infinity, or else the element furthest from `middle`."""
        with np.errstate(invalid="ignore"):
            cells = np.where(self.high / 2 + self.low / 2 >= middle, self.high, self.low)
        cells[self.minus_infinity], cells[self.plus_infinity], cells[self.nan] = -np.inf, np.inf, np.nan
        return cells


def blocks(size: int, block: int) -> int:
    """The number of blocks that cover `size`: a division that rounds up."""
    return -(-size // block)


def _fold(pick: np.ufunc, array: Array, block: Sequence[int]) -> Array:
    for axis in sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])):  # outer axes vectorise best
        step = min(block[axis], array.shape[axis])
        if step > _LONGEST_STRIDED_BLOCK:
            array = pick.reduceat(array, np.arange(0, array.shape[axis], step), axis)
        elif step > 1:  # reduceat has a cost per block, so it is slow for short blocks
            along = array.swapaxes(0, axis)
            folded = along[::step].copy("K")
            for offset in range(1, step):
                others = along[offset::step]
                pick(folded[: len(others)], others, out=folded[: len(others)])
            array = folded.swapaxes(0, axis)
    return array
