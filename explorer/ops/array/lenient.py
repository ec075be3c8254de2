"""Forms of the shape ops that accept more than the plain ones do."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import Size, bounds, is_equal, maximum, product
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import INT64
from explorer.graph.memory_limit import check_total
from explorer.ops.array.layout import Split, Tile
from explorer.ops.array.reshaping import Reshape, Squeeze
from explorer.ops.array.searching import NonZero
from explorer.ops.array.subscripts import Subscript
from explorer.ops.base.op import axis_index, int64s, ints
from explorer.solver import Rules, Variable, given


class SplitWithRest(Split):
    """Cuts a tensor into parts of the given sizes along one axis. A size of -1 stands for whatever is left."""

    def _check(self, sizes: list[Any]) -> None:
        if len(sizes) != self.count or sizes.count(-1) > 1:
            raise OperandError(f"it needs {self.count} sizes, of which one may be -1, but has {sizes}")

    def run(self, x: Array, sizes: Array) -> tuple[Array, ...]:  # type: ignore[override]
        self._check(parts := ints(sizes))
        rest = x.shape[axis_index(self.axis, x.ndim)] - sum(parts) - 1
        return super().run(x, np.array([rest if part == -1 else part for part in parts]))

    async def infer(self, s: Rules, x: Variable, sizes: Variable) -> None:  # type: ignore[override]
        dims = await x.shape
        axis = axis_index(self.axis, len(dims))
        for y in s.outputs:
            s.equals(y.dtype, x.dtype)
            s.shaped(y, [*dims[:axis], None, *dims[axis + 1 :]])
            s.follows(y.dims[axis], dims[axis])
        parts = await sizes.elements
        self._check(known := [await part for part in parts])
        if -1 in known:  # then no other size can be
            parts[known.index(-1)] = dims[axis] - s.total(parts) - 1
        elif all(s.is_certain(part >= 0) for part in parts):
            s.equals(dims[axis], s.total(parts), why="the parts must add up to the whole")
        for y, part in zip(s.outputs, parts, strict=True):
            if -1 in known or s.is_certain(part >= 0):
                s.equals(y.dims[axis], part)


class TileAnyRank(Tile):
    """Repeats a tensor along each axis. The shorter of its shape and its counts gains leading ones."""

    def run(self, x: Array, repeats: Array) -> Array:
        counts = [max(count, 0) for count in ints(repeats)]
        check_total(x.nbytes * math.prod(counts))
        return np.tile(x, counts)

    async def infer(self, s: Rules, x: Variable, repeats: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims, counts = await x.shape, [given(maximum, count, 0) for count in await repeats.elements]
        pairs = itertools.zip_longest(reversed(dims), reversed(counts), fillvalue=1)
        s.shaped(s.output, [dim * count for dim, count in pairs][::-1])


class SqueezeWherePossible(Squeeze):
    """Removes those of the given axes that have size 1."""

    def run(self, x: Array, axes: Array | None = None) -> Array:
        listed = [] if axes is None else ints(axes)
        if not listed:
            return x.squeeze()
        return x.squeeze(tuple({axis % x.ndim for axis in listed if x.shape[axis_index(axis, x.ndim)] == 1}))

    async def infer(self, s: Rules, x: Variable, axes: Variable | None = None) -> None:
        s.equals(s.output.dtype, x.dtype)
        listed, dims = [] if axes is None else await axes.ints, await x.shape
        candidates = {axis_index(axis, len(dims)) for axis in listed} or range(len(dims))
        verdicts = {axis: is_equal(await dims[axis], 1) for axis in candidates}
        if all(isinstance(verdict, int) for verdict in verdicts.values()):  # otherwise the sizes decide the rank
            s.shaped(s.output, [dim for axis, dim in enumerate(dims) if not verdicts.get(axis)])


class ReshapeAroundCopies(Reshape):
    """Gives the same elements another shape. A 0 copies the input's size, and -1 stands for whatever is left.

    The copied axes play no part in working out the -1, so they may be empty. The shape must be a constant.
    """

    @staticmethod
    def _rest(dims: list[Any], sizes: list[int]) -> tuple[Any, int] | None:
        """The product of the sizes that are regrouped, and of those that they are regrouped into."""
        if 0 not in sizes or 0 in sizes[len(dims) :] or [size for size in sizes if size < 0] != [-1]:
            return None
        regrouped = product(dim for axis, dim in enumerate(dims) if sizes[axis : axis + 1] != [0])
        return regrouped, math.prod(size for size in sizes if size > 0)

    def run(self, x: Array, shape: Array) -> Array:
        sizes = ints(shape)
        if x.size or (rest := self._rest(list(x.shape), sizes)) is None or rest[0] % rest[1]:
            return super().run(x, shape)
        return x.reshape([rest[0] // rest[1] if size < 0 else size or x.shape[at] for at, size in enumerate(sizes)])

    async def infer(self, s: Rules, x: Variable, shape: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.ranked(s.output, len(await shape.elements))
        sizes = await shape.ints
        if 0 not in sizes or -1 not in sizes or (rest := self._rest(dims := await x.shape, sizes)) is None:
            return await super().infer(s, x, shape)
        s.equals(rest[0] % rest[1], 0, why=f"the sizes that are regrouped must multiply to a multiple of {rest[1]}")
        return s.shaped(
            s.output, [rest[0] // rest[1] if size < 0 else size or dims[at] for at, size in enumerate(sizes)]
        )


class ClampedSubscript(Subscript):
    """Indexes a tensor as Python would, but a start before the first element is clamped to it."""

    def index(self, shape: Sequence[int], starts: Array, ends: Array, steps: Array) -> tuple[Any, ...]:
        *entries, rest = super().index(shape, starts, ends, steps)
        for at, size in zip((at for at, entry in enumerate(entries) if entry is not None), shape, strict=True):
            if isinstance(entry := entries[at], slice) and entry.start is not None:
                entries[at] = slice(max(entry.start, -size), entry.stop, entry.step)
        return (*entries, rest)

    def _length(self, at: int, size: Size, start: Size, end: Size, step: Size) -> Size | None:
        return super()._length(at, size, maximum(start, -size) if bounds(step)[0] < 0 else start, end, step)


class NonZeroOfAnyRank(NonZero):
    """The coordinates of the elements that are not zero, with one row for each axis. A scalar counts as a vector."""

    def run(self, x: Array) -> Array:
        return super().run(np.atleast_1d(x))

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, INT64)
        s.ranked(s.output, 2)
        await super().infer(s, x if await x.rank else s.apply(Reshape(), x, int64s([1])))
