"""Windows that slide over the spatial axes of `[batch, channels, *spatial]`: their geometry, im2col and col2im."""

from __future__ import annotations

import enum
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.dims import ceil_div, product
from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Table,
    Tensor,
    as_dtype,
    pairs,
)
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape
from explorer.ops.base.precision import widened
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import given

_FITS = "the window must fit in the padded input"


class SamePadding(enum.Enum):
    """SAME padding, with which only the stride changes the size. The name says which end gets an odd element."""

    UPPER = enum.auto()
    LOWER = enum.auto()

    def split(self, total: int) -> tuple[int, int]:
        half = total // 2
        return (half, total - half) if self is SamePadding.UPPER else (total - half, half)


class WindowDim(NamedTuple):
    """A sliding window along one axis. `taps`, the kernel size, and the lengths may be ints, Dims or terms."""

    taps: Any
    stride: int
    dilation: int
    padding: tuple[int, int] | SamePadding
    ceil: bool

    @property
    def span(self) -> Any:
        return (self.taps - 1) * self.dilation + 1

    def count(self, length: Any) -> Any:
        """The number of window positions, which is the length of the output."""
        if isinstance(self.padding, SamePadding):
            return ceil_div(length, self.stride)
        before, after = self.padding
        if self.ceil:  # the last window may overhang, but it must start before the padding at the end
            return ceil_div(length + before + min(after - self.span + self.stride, 0), self.stride)
        return (length + before + after - self.span) // self.stride + 1

    def reach(self, count: int) -> int:
        """How many elements that many windows cover, from the first to the last."""
        return (count - 1) * self.stride + self.span

    def pads(self, length: int) -> tuple[int, int]:
        if isinstance(self.padding, SamePadding):
            return self.padding.split(max(self.reach(self.count(length)) - length, 0))
        return self.padding

    def positions(self, length: int) -> Array:
        """`[count, taps]`: the index that each tap of each window reads, which is out of range in the padding."""
        check_allocation((self.count(length), self.taps), 8)
        starts = np.arange(self.count(length)) * self.stride - self.pads(length)[0]
        return starts[:, None] + np.arange(self.taps) * self.dilation


class Geometry(NamedTuple):
    """Where a window lies on an input of known size. Each field has an entry for each spatial axis."""

    dims: tuple[WindowDim, ...]
    counts: tuple[int, ...]
    starts: tuple[int, ...]
    """Where the input starts within the padded input."""
    padded: tuple[int, ...]
    """The lengths with the padding that some window reads."""

    def slide(self, x: Array, fill: Any = 0) -> Array:
        """Pads the input, and gives its `windows`. The overhead of np.pad exceeds the time of a small convolution."""
        if self.padded == x.shape[2:]:
            return self.windows(x)
        shape = (*x.shape[:2], *self.padded)
        check_allocation(shape, x.itemsize)
        padded = np.full(shape, fill, x.dtype)
        box(padded, self.starts, x.shape[2:])[...] = x
        return self.windows(padded)

    def windows(self, padded: Array) -> Array:
        """A view `[batch, channels, *taps, *counts]` of every window of the padded input."""
        steps = list(zip(padded.strides[2:], self.dims, strict=True))
        shape = (*padded.shape[:2], *[dim.taps for dim in self.dims], *self.counts)
        strides = (
            *padded.strides[:2],
            *[step * dim.dilation for step, dim in steps],
            *[step * dim.stride for step, dim in steps],
        )
        return np.lib.stride_tricks.as_strided(padded, shape, strides, writeable=False)


@dataclass(frozen=True)
class Window:
    """The strides, dilations and padding of a sliding window. An empty field has its default on every axis."""

    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    padding: Sequence[tuple[int, int]] | SamePadding = ()
    ceil: bool = False
    """Keep a last window that only partly fits."""

    def __post_init__(self) -> None:
        if min((*self.strides, *self.dilations), default=1) < 1:
            raise OperandError("its strides and dilations must be at least 1")
        if not isinstance(self.padding, SamePadding) and min(map(min, self.padding), default=0) < 0:
            raise OperandError("its padding cannot be negative")
        # Tuples make a window hashable, so that its geometry can be cached.
        object.__setattr__(self, "strides", tuple(self.strides))
        object.__setattr__(self, "dilations", tuple(self.dilations))
        if not isinstance(self.padding, SamePadding):
            object.__setattr__(self, "padding", tuple(map(tuple, self.padding)))

    def dims(self, taps: Sequence[Any]) -> list[WindowDim]:
        rank = len(taps)
        padding = [self.padding] * rank if isinstance(self.padding, SamePadding) else self.padding or [(0, 0)] * rank
        strides, dilations = self.strides or [1] * rank, self.dilations or [1] * rank
        for noun, values in (("strides", strides), ("dilations", dilations), ("pads", padding)):
            if len(values) != rank:
                raise OperandError(f"it has {noun} for {len(values)} axes, but its window has {rank}")
        return list(map(WindowDim, taps, strides, dilations, padding, itertools.repeat(self.ceil)))

    def infer_counts(self, s: Rules, lengths: Sequence[Any], taps: Sequence[Any]) -> list[Any]:
        """The terms for the spatial sizes of the result."""
        counts = []
        for dim, length in zip(self.dims(taps), lengths, strict=True):
            counts.append(given(lambda n, k, dim=dim: dim._replace(taps=k).count(n), length, dim.taps))
            if not isinstance(dim.padding, SamePadding):
                s.require(counts[-1] >= 1, _FITS)
        return counts

    def geometry(self, x: Array, taps: Sequence[int]) -> Geometry:
        if x.ndim != len(taps) + 2:
            raise OperandError(f"a window over {len(taps)} axes needs an input of rank {len(taps) + 2}, not {x.ndim}")
        return _geometry(self, x.shape[2:], tuple(taps))

    def slide(self, x: Array, taps: Sequence[int], fill: Any = 0) -> Array:
        """A view `[batch, channels, *taps, *counts]` of every window, with `fill` in the padding."""
        return self.geometry(x, taps).slide(x, fill)

    def positions(self, lengths: Sequence[int], taps: Sequence[int]) -> list[Array]:
        """`WindowDim.positions` for each spatial axis."""
        return [dim.positions(length) for dim, length in zip(self.dims(taps), lengths, strict=True)]


def spatial_tables(positions: Sequence[Array]) -> list[Table]:
    """The links of the spatial axes. On each of them, `positions` has a row for each index of the result."""
    return [Table(axis, table) for axis, table in enumerate(positions, 2)]


def spatial_rows(positions: Sequence[Array], index: Index) -> list[Array]:
    """On each spatial axis, the positions that the result's element at `index` reads."""
    return [table[at] for table, at in zip(positions, index[2:], strict=True)]


@functools.lru_cache(maxsize=256)
def _geometry(window: Window, lengths: tuple[int, ...], taps: tuple[int, ...]) -> Geometry:
    window_dims, counts, starts, padded = window.dims(taps), [], [], []
    for axis, (dim, length) in enumerate(zip(window_dims, lengths, strict=True), 2):
        count, before = dim.count(length), dim.pads(length)[0]
        if dim.taps < 1 or (count < 1 and not isinstance(dim.padding, SamePadding)):
            whole = length + sum(dim.pads(length))
            raise OperandError(f"{_FITS}, but on axis {axis} it spans {dim.span} of {whole} elements")
        counts.append(count)
        starts.append(before)
        padded.append(max(dim.reach(count), before + length))
    return Geometry(tuple(window_dims), tuple(counts), tuple(starts), tuple(padded))


def box(x: Array, starts: Sequence[int], counts: Sequence[int], steps: Sequence[int] | None = None) -> Array:
    """A view of `counts` elements along each spatial axis."""
    spatial = zip(starts, counts, steps or [1] * len(starts), strict=True)
    return x[:, :, *[slice(start, start + count * step, step) for start, count, step in spatial]]


def each_tap(windows: Array) -> Iterator[Array]:
    """The elements that each tap of `Window.slide`'s result reads, in row-major order: `[batch, channels, *counts]`."""
    taps = windows.shape[2 : windows.ndim // 2 + 1]
    return (windows[:, :, *tap] for tap in np.ndindex(taps))


def overlap_add(windows: Array, window_dims: Sequence[WindowDim], lengths: Sequence[int]) -> Array:
    """The transpose of sliding: adds windows `[batch, channels, *taps, *counts]` back where they would be read.

    Each axis has explicit padding, of which only the amount before the first element is used.
    """
    counts, spatial = windows.shape[2 + len(window_dims) :], list(zip(window_dims, lengths, strict=True))
    starts = [dim.pads(length)[0] for dim, length in spatial]
    extents = [max(dim.reach(n), at + length) for (dim, length), n, at in zip(spatial, counts, starts, strict=True)]
    check_allocation((*windows.shape[:2], *extents), windows.itemsize)
    total = np.zeros((*windows.shape[:2], *extents), windows.dtype)
    for tap in np.ndindex(*(dim.taps for dim in window_dims)):
        offsets = [k * dim.dilation for k, dim in zip(tap, window_dims, strict=True)]
        places = box(total, offsets, counts, [dim.stride for dim in window_dims])
        places += windows[:, :, *tap]
    return box(total, starts, lengths)


class ExtractPatches(Op):
    """Flattens each window into the channels of one output position, with the input's channels varying fastest."""

    category = Category.SHAPE
    moves = slice(1)

    taps: Sequence[int]
    window: Window

    def run(self, x: Array) -> Array:
        windows, rank = self.window.slide(x, self.taps), len(self.taps)
        ordered = windows.transpose(0, *range(2, 2 + rank), 1, *range(2 + rank, windows.ndim))
        return ordered.reshape(len(x), math.prod(self.taps) * x.shape[1], *windows.shape[2 + rank :])

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        batch, channels, *lengths = s.ranked(x, len(self.taps) + 2)
        s.shaped(s.output, [batch, channels * math.prod(self.taps), *self.window.infer_counts(s, lengths, self.taps)])


class Col2Im(Op):
    """Adds columns, each of which holds one window, into their positions in an image."""

    category = Category.LAYER

    window: Window

    def run(self, x: Array, image: Array, block: Array) -> Array:
        check_shape("window size", block, image.shape)
        lengths, taps = ints(image), ints(block)
        window_dims, area = self.window.dims(taps), math.prod(taps)
        counts = [dim.count(length) for dim, length in zip(window_dims, lengths, strict=True)]
        if min(*taps, *counts) < 1 or x.ndim != 3 or x.shape[1] % area or x.shape[2] != math.prod(counts):
            raise OperandError(f"a tensor of shape {list(x.shape)} does not hold {counts} windows of size {taps}")
        windows = widened(x).reshape(len(x), x.shape[1] // area, *taps, *counts)
        return overlap_add(windows, window_dims, lengths).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, image: Variable, block: Variable) -> None:
        s.same_shape(block, image)
        batch, depth, columns = s.ranked(x, 3)
        lengths, taps = await image.elements, await block.elements
        counts = self.window.infer_counts(s, lengths, taps)
        s.equals(columns, product(counts), why="there must be a column for each window")
        s.equals(depth % product(taps), 0, why="a column must hold a whole window of each channel")
        s.shaped(s.output, [batch, depth // product(taps), *lengths])

    def _targets(self, y: Tensor, block: Tensor) -> Array:
        """For each element of the columns, the flat index to which it is added; -1 in the padding."""
        return self.window.slide(np.arange(y.data.size).reshape(y.shape), ints(block.data), -1).ravel()

    def dependence(self, y: Tensor, x: Tensor, image: Tensor, block: Tensor) -> list[Link]:
        targets = self._targets(y, block)
        return [pairs(x, y, np.flatnonzero(targets >= 0), targets[targets >= 0])]

    def formula(self, y: Tensor, index: Index, x: Tensor, image: Tensor, block: Tensor) -> Expression:
        is_added = self._targets(y, block) == np.ravel_multi_index(index, y.shape)
        return as_dtype(Fold("sum", x[is_added.reshape(x.shape)]), y.data.dtype)
