"""Small pictures of a tensor in which some elements are lit, as pixels and text for a page or a figure to draw."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from explorer.analysis.labels.kinds import TokenLabels
from explorer.graph import Array
from explorer.graph.axis_roles import AxisRoles
from explorer.views import palette
from explorer.views.tensors import plot_kinds
from explorer.views.tensors.cuts import axes_of, choose
from explorer.views.tensors.extremes import Extremes
from explorer.views.tensors.labels import MOST_LABELS, AxisLabels, visible
from explorer.views.tensors.rasters import Raster
from explorer.views.tensors.summary import Index, Summary, as_real, is_numeric, is_whole, written
from explorer.views.words import shorten

_PAGE = 32  # a longer axis is cropped to this many elements, if they hold all that are lit
_MOST_CELLS = 224
_WRITTEN_ROWS, _WRITTEN_COLUMNS = 6, 5  # a picture of at most this size has its numbers in it
_UNLIT_OPACITY = 0.4


@dataclass(frozen=True)
class Thumbnail:
    """One plane of a tensor. If that is large, a cell stands for a block of elements, and is lit if any of them is."""

    name: str
    where: str
    """The part of the tensor that is shown, such as `[0, 3, 16:48, :]`."""
    index: Index
    """An element in that part, which is lit if any is."""
    count: int
    """How many elements are lit in the whole tensor."""
    size: int
    lit: Array = field(repr=False)
    """Indexed by row and column."""
    colours: Array = field(repr=False)
    """Red, green, blue and opacity for each cell, as uint8."""
    texts: list[list[str]] | None = field(default=None, repr=False)
    """The text of each cell, if they are few or are tokens."""
    is_tokens: bool = False
    keeps_shape: bool = False
    """Whether the cells must be square, as the pixels of a picture are."""
    axes: tuple[tuple[int, int], ...] = ()
    """For the rows, if there are any, and the columns: the axis's position in `index`, and its size."""

    @classmethod
    def of(
        cls,
        name: str,
        array: Array,
        mask: Array,
        roles: AxisRoles = (),
        labels: AxisLabels | None = None,
        *,
        index: Index | None = None,
        crops: bool = True,
    ) -> Thumbnail:
        """The plane that holds `index`, or else the first lit element. The array must not be empty."""
        index = index or tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
        counts = int(np.count_nonzero(mask)), array.size
        if tokens := _tokens(array, labels or {}):
            lit, along = mask.reshape(1, -1), ((int(np.argmax(array.shape)), array.size),)
            return cls(name, "", index, *counts, lit, _blank(lit), [tokens], is_tokens=True, axes=along)
        all_axes = axes_of(array, (), roles)
        kind = "image" if plot_kinds.suitable(array, all_axes) == "image" else "heatmap"
        axes = plot_kinds.usual_axes(kind, all_axes)
        spans = {axis: slice(0, array.shape[axis]) for axis in axes}
        if crops:
            plane = _part(mask, spans, index)
            spans |= {axis: _page(plane, nth) for nth, axis in enumerate(axes)}
        part = _part(array, spans, index)
        colours, lit = _cells(part, _part(mask, spans, index), kind)
        colours[..., 3] = np.where(lit, 255, round(255 * _UNLIT_OPACITY))
        is_small = kind == "heatmap" and lit.shape[0] <= _WRITTEN_ROWS and lit.shape[1] <= _WRITTEN_COLUMNS
        texts = [[shorten(written(item, 3), 9) for item in row] for row in np.atleast_2d(part)] if is_small else None
        keeps_shape = len(axes) > 1 and (kind == "image" or array.shape[axes[-1]] == array.shape[axes[-2]])
        where, sides = _where(array, spans, index), tuple((axis, array.shape[axis]) for axis in axes[-2:])
        return cls(name, where, index, *counts, lit, colours, texts, keeps_shape=keeps_shape, axes=sides)

    def in_sequence(self, item: int) -> Thumbnail:
        """The same picture, of the tensor at that position in a sequence."""
        axes = tuple((axis + 1, size) for axis, size in self.axes)
        return replace(self, where=f"[{item}]{self.where}", index=(item, *self.index), axes=axes)

    def moved(self, right: int, down: int) -> Index:
        """The index of the element that far from `index` in the picture. It stops at the tensor's edges."""
        index = list(self.index)
        for (axis, size), step in zip(reversed(self.axes), (right, down), strict=False):
            index[axis] = min(max(index[axis] + step, 0), size - 1)
        return tuple(index)

    @property
    def outline(self) -> list[tuple[int, int, int, int]]:
        """The straight lines around the lit cells, each as (x, y) of its start and of its end."""
        across = [(start, y, stop, y) for y, start, stop in _borders(self.lit)]
        return across + [(x, start, x, stop) for x, start, stop in _borders(self.lit.T)]

    def is_dark(self, row: int, column: int) -> bool:
        """Whether text on that cell must be white."""
        return bool(self.lit[row, column] and self.colours[row, column, :3] @ (0.3, 0.59, 0.11) < 135)


def _tokens(array: Array, labels: AxisLabels) -> list[str] | None:
    """The tokens, if the array has one whole number for each, as ids and masks have."""
    for each in labels.values():
        if isinstance(each, TokenLabels) and len(each) == array.size <= MOST_LABELS and is_whole(array):
            return [visible(token, 14) for token in each]
    return None


def _part(array: Array, spans: dict[int, slice], index: Index) -> Array:
    """The elements in those spans and at `index` on the other axes, with the axes in the order of `spans`."""
    part = array[(*(spans.get(axis, at) for axis, at in enumerate(index)), ...)]
    return part.transpose([sorted(spans).index(axis) for axis in spans])


def _page(mask: Array, axis: int) -> slice:
    """The stretch of an axis to show. It moves by half its length, so that a window is seen to slide within it."""
    size = mask.shape[axis]
    lit = np.flatnonzero(np.moveaxis(mask, axis, 0).reshape(size, -1).any(axis=1))
    if size <= _PAGE or not lit.size:
        return slice(0, size)
    start = min(int(lit[0]) // (_PAGE // 2) * (_PAGE // 2), size - _PAGE)
    return slice(start, start + _PAGE) if lit[-1] < start + _PAGE else slice(0, size)


def _where(array: Array, spans: dict[int, slice], index: Index) -> str:
    def place(axis: int) -> str:
        if axis not in spans:
            return str(index[axis])
        return ":" if spans[axis] == slice(0, array.shape[axis]) else f"{spans[axis].start}:{spans[axis].stop}"

    places = list(map(place, range(array.ndim)))
    return f"[{', '.join(places)}]" if set(places) - {":"} else ""


def _blank(lit: Array) -> Array:
    return np.full((*lit.shape, 4), 225, np.uint8)


def _cells(part: Array, mask: Array, kind: str) -> tuple[Array, Array]:
    """The colour of each cell, and whether it is lit."""
    part, mask = np.atleast_2d(part), np.atleast_2d(mask)
    numbers = part if is_numeric(part) else np.zeros(part.shape)
    raster = Raster.of(choose(Summary(numbers), kind, range(part.ndim)), _MOST_CELLS, _MOST_CELLS)
    lit = np.asarray(Extremes.of(mask.reshape(-1, *mask.shape[-2:]), raster.block).high.any(axis=0))
    colours = _blank(lit)
    if is_numeric(part):
        colours[..., :3] = _painted(raster, is_photo=kind == "image")
    return colours, lit


def _painted(raster: Raster, is_photo: bool) -> Array:
    cells, scale = as_real(raster.cells).astype(np.float64), raster.scale
    reach = scale.high / 2 - scale.low / 2  # halves cannot overflow
    shares = np.nan_to_num((cells / 2 - scale.low / 2) / reach if reach else np.full(cells.shape, 0.5)).clip(0, 1)
    if is_photo:
        colours = 255 * np.moveaxis(shares[:3], 0, -1)
    else:
        stops = np.array(list(map(_rgb, scale.colours)))
        colours = np.stack([np.interp(shares[0], np.linspace(0, 1, len(stops)), each) for each in stops.T], axis=-1)
    colours[np.isinf(cells).any(axis=0)] = _rgb(palette.INFINITY)
    colours[np.isnan(cells).any(axis=0)] = _rgb(palette.NAN)
    return colours.round()


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour.removeprefix("#")))


def _borders(lit: Array) -> list[tuple[int, int, int]]:
    """The stretches between a lit row and an unlit one: the row below, the first column, and the one after the last."""
    padded = np.pad(lit, 1)
    is_border = padded[1:] != padded[:-1]
    rows, columns = np.nonzero(is_border[:, 1:] != is_border[:, :-1])
    return list(zip(rows[::2].tolist(), columns[::2].tolist(), columns[1::2].tolist(), strict=True))
