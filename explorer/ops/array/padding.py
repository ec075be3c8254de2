"""Padding a tensor, and zeroing a triangle of a matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import STRING, DType
from explorer.graph.elements import Expression, Index, Link, Noted, Number, Read, Tensor, broadcast, everywhere
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_indices
from explorer.ops.base.checks import check_rank
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable

PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]


def zero_value(dtype: DType) -> Array:
    """Zero, False or the empty string."""
    return np.array("", STRING) if dtype == STRING else np.zeros((), dtype)


class Pad(Op):
    """Adds elements at both ends of axes, or removes them where an amount is negative.

    `pads` lists the amounts before each axis, then the amounts after.
    """

    category = Category.SHAPE
    moves = slice(0, 3, 2)

    mode: PadMode = "constant"

    def run(self, x: Array, pads: Array, value: Array | None = None, axes: Array | None = None) -> Array:
        margins = _margins(ints(pads), range(x.ndim) if axes is None else ints(axes), x.ndim)
        for axis, (before, after) in margins.items():
            if x.shape[axis] + before + after < 0:
                raise OperandError(f"it removes {-before - after} elements from axis {axis}, which has {x.shape[axis]}")
        check_allocation([size + sum(margins.get(axis, ())) for axis, size in enumerate(x.shape)], x.itemsize)
        if self.mode == "constant":
            return _pad_with_value(
                x, margins, zero_value(x.dtype) if value is None or not value.size else value.reshape(())
            )
        for axis, (before, after) in margins.items():
            if before or after:
                x = x.take(self._sources(x.shape[axis], before, after), axis)
        return x

    def _sources(self, size: int, before: int, after: int) -> Array:
        """For each position on the padded axis, the index that it copies. Removed elements are never copied."""
        first, kept = max(-before, 0), size + min(before, 0) + min(after, 0)
        if kept <= 0 < size + before + after:
            raise OperandError(f"padding in the mode '{self.mode}' copies elements, and an axis has none left")
        if kept <= 0:
            return np.arange(0)
        return np.pad(np.arange(first, first + kept), (max(before, 0), max(after, 0)), self.mode)

    async def infer(
        self, s: Rules, x: Variable, pads: Variable, value: Variable | None = None, axes: Variable | None = None
    ) -> None:
        y = s.output
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        amounts = await pads.elements
        if axes is None:
            s.equals(x.rank, len(amounts) // 2, why="it needs two amounts of padding for each axis")
        dims = await x.shape
        if axes is None and len(dims) != len(amounts) // 2:
            return
        margins = _margins(amounts, range(len(dims)) if axes is None else await axes.ints, len(dims))
        for axis, (result, dim) in enumerate(zip(s.ranked(y, len(dims)), dims, strict=True)):
            before, after = margins.get(axis, (None, None))
            if before is None or after is None or before.peek() == after.peek() == 0:
                s.equals(result, dim)
            else:
                s.equals(result, dim + before + after)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        x, pads, value, axes = (*values, None, None)[:4]
        return super().symbolic([x, pads, np.array(0) if value is None else value, axes], dtypes)

    def formula(self, y: Tensor, index: Index, x: Tensor, pads: Tensor, *rest: Tensor | None) -> Expression | None:
        axes = rest[1] if len(rest) > 1 else None
        margins = _margins(ints(pads.data), ints(axes.data) if axes else range(x.ndim), x.ndim)
        source = tuple(at - margins.get(axis, (0, 0))[0] for axis, at in enumerate(index))
        if x.padded(source).inside:
            return x[source]
        copy = super().formula(y, index, x, pads, *rest)
        return Noted(copy, f"This place is padding, in the mode '{self.mode}'.") if isinstance(copy, Read) else copy


def _margins(amounts: Sequence[Any], axes: Sequence[int], rank: int) -> dict[int, tuple[Any, Any]]:
    if len(amounts) != 2 * len(axes):
        raise OperandError(f"it has {len(amounts)} amounts of padding, but needs two for each of {len(axes)} axes")
    return {axis: (amounts[at], amounts[at + len(axes)]) for at, axis in enumerate(axis_indices(axes, rank))}


def _pad_with_value(x: Array, margins: dict[int, tuple[int, int]], value: Array) -> Array:
    shape, source, target = list(x.shape), [slice(None)] * x.ndim, [slice(None)] * x.ndim
    for axis, (before, after) in margins.items():
        shape[axis] += before + after
        kept = max(x.shape[axis] + min(before, 0) + min(after, 0), 0)
        source[axis] = slice(max(-before, 0), max(-before, 0) + kept)
        target[axis] = slice(max(before, 0), max(before, 0) + kept)
    result = np.full(shape, value, x.dtype)
    result[tuple(target)] = x[tuple(source)]
    return result


class Trilu(Op):
    """Keeps the upper or lower triangle of each matrix, from the k-th diagonal on, and zeroes the rest."""

    category = Category.INDEX
    moves = slice(1)

    upper: bool

    def _kept(self, shape: Sequence[int], k: Array | None) -> Array:
        """Which elements of each matrix lie in the triangle."""
        diagonals = np.arange(shape[-1]) - np.arange(shape[-2])[:, None]
        edge = 0 if k is None else k.item()
        return diagonals >= edge if self.upper else diagonals <= edge

    def run(self, x: Array, k: Array | None = None) -> Array:
        check_rank("input", x.ndim, 2)
        return np.where(self._kept(x.shape, k), x, zero_value(x.dtype))

    def dependence(self, y: Tensor, x: Tensor, k: Tensor | None = None) -> list[Link]:
        kept = broadcast(x, y).where(self._kept(x.shape, k.data if k else None))
        return [kept, everywhere(k, y)] if k else [kept]

    def formula(self, y: Tensor, index: Index, x: Tensor, k: Tensor | None = None) -> Expression:
        if self._kept(x.shape, k.data if k else None)[index[-2:]]:
            return x[index]
        return Noted(Number(y.data[index]), f"It lies outside the {'upper' if self.upper else 'lower'} triangle.")

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> None:
        """Gives no value, because the kernel would mistake an object array of symbols for strings."""

    async def infer(self, s: Rules, x: Variable, k: Variable | None = None) -> None:
        s.like(s.output, x)
        check_rank("input", await x.rank, 2)
