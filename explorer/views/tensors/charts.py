"""Lines, histograms, rankings and tables of a tensor as plain numbers and text, for a figure or a browser to draw."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from explorer.graph import Array
from explorer.views.tensors.cuts import Cut
from explorer.views.tensors.extremes import Extremes, blocks
from explorer.views.tensors.quantised import Representable
from explorer.views.tensors.scales import Scale, ScaleSpec
from explorer.views.tensors.summary import Summary, as_real, finite_part, is_numeric, is_whole, written
from explorer.views.words import element, shorten

_BINS = 48
_MOST_CODES = 2**17  # the range of wider codes, such as an int32 bias, would squeeze all elements into one bin
_PAGE_ROWS = 10
_LONGEST_CELL = 28
_TOP_ROWS = 8
_LABELLED_CELL = 7  # the least width of a column that has a label above it


@dataclass(frozen=True)
class Line:
    extremes: Extremes
    block: int
    """How many elements each point stands for. With more than one, the line is a band from least to greatest."""
    scale: Scale

    @classmethod
    def of(cls, cut: Cut, points: int, scale_spec: ScaleSpec = None) -> Line:
        vector = np.atleast_1d(cut.part)
        block = blocks(vector.size, points)
        extremes = Extremes.of(vector, (block,))
        # An outlier elsewhere in the tensor would flatten this part of it.
        is_flattened = vector.size < cut.array.size and cut.summary.usual != cut.summary.bounds
        suitable = "shown" if is_flattened else "whole"
        return cls(extremes, block, Scale.of(cut.summary, scale_spec or suitable, extremes.bounds))


@dataclass(frozen=True)
class Histogram:
    counts: Array
    edges: Array
    apart: dict[str, int]
    """The elements that are in no bin: "below" and "above" the scale, "NaN" and "inf"."""
    scale: Scale

    @classmethod
    def of(
        cls, summary: Summary, scale_spec: ScaleSpec = None, representable: Representable | None = None
    ) -> Histogram:
        """The histogram of a whole quantised tensor spans its `representable` range too, to show how much is used."""
        scale = Scale.of(summary, scale_spec or "whole")
        if representable and representable.codes <= _MOST_CODES and scale_spec in (None, "whole"):
            edges = _edges_around(representable, scale, is_whole(summary.array))
        else:
            edges = _edges(scale.low, scale.high, is_whole(summary.array))
        counts, below = np.zeros(len(edges) - 1, np.int64), 0
        for part in summary.finite_parts():
            counts += np.histogram(part, edges)[0]
            below += int(np.count_nonzero(part < edges[0])) if scale.clips_low else 0
        above = summary.finite - below - int(counts.sum())
        apart = {"below": below, "above": above, "NaN": summary.nan, "inf": summary.infinite}
        return cls(counts, edges, {name: number for name, number in apart.items() if number}, scale)


def _edges_around(representable: Representable, scale: Scale, is_whole: bool) -> Array:
    low, high, codes, is_even = representable
    step = (high - low) / (codes - 1)
    if is_even and low - step / 2 < scale.low and scale.high < high + step / 2:
        return low + step * _edges(0, codes - 1, is_whole=True)  # every bin must hold equally many codes
    return _edges(min(low, scale.low), max(high, scale.high), is_whole)


def _edges(low: float, high: float, is_whole: bool) -> Array:
    if is_whole and max(-low, high) < 2**50:  # every bin must hold equally many integers
        first, last = math.floor(low), math.ceil(high)
        width = blocks(last - first + 1, _BINS)
        return first - 0.5 + width * np.arange(blocks(last - first + 1, width) + 1.0)
    if low == high:
        margin = max(0.5, abs(low) / 2**20)
        return np.array([low - margin, high + margin]).clip(-np.finfo(float).max, np.finfo(float).max)
    shares = np.linspace(0, 1, _BINS + 1)
    return np.maximum.accumulate((low * (1 - shares) + high * shares).clip(low, high))  # high - low may overflow


@dataclass(frozen=True)
class Ranking:
    """The greatest elements along one axis, the greatest first. NaNs come before all, as they do in an argmax."""

    places: list[int]
    names: list[str]
    texts: list[str]
    lengths: list[float]
    """Of each element's bar, from 0 to 1. Bars start at zero, or at the least of these elements if that is negative."""

    @classmethod
    def of(cls, cut: Cut) -> Ranking:
        vector = np.atleast_1d(cut.part)
        numbers = as_real(vector).astype(np.float64)
        best = np.lexsort((-numbers, ~np.isnan(numbers)))[:_TOP_ROWS]
        finite = finite_part(numbers[best]) / 2  # halves cannot overflow
        low, high = finite.min(initial=0), finite.max(initial=-np.inf)
        shares = (numbers[best] / 2 - low) / (high - low) if high > low else np.zeros(len(best))
        places = (best + (cut.spans[0].start if cut.spans else 0)).tolist()
        names = [(cut.label_at(cut.axes[0], at) if cut.axes else "") or str(at) for at in places]
        return cls(places, names, [written(vector[at], 4) for at in best], np.nan_to_num(shares).clip(0, 1).tolist())


@dataclass(frozen=True)
class Page:
    """The part of a table that holds the cut's element. A vector is wrapped, and its rows are labelled by offset."""

    rows: range
    columns: range
    texts: list[list[str]]
    row_labels: list[str] | None = None
    column_labels: list[str] | None = None

    @classmethod
    def of(cls, cut: Cut, characters: int) -> Page:
        """The page of a table whose rows are at most `characters` wide."""
        part = np.atleast_1d(cut.part)
        spans = cut.spans or (range(1),)
        within = [cut.index[axis] - span.start for axis, span in zip(cut.axes, cut.spans, strict=True)] or [0]
        is_labelled = bool(cut.axes) and cut.axes[-1] in cut.labels
        width = max(_cell_width(cut.summary), _LABELLED_CELL * is_labelled)
        fitting = max((characters - len(str(spans[0].stop))) // (width + 1), 1)
        text = functools.partial(_text, digits=cut.summary.digits)
        if part.ndim == 1:
            fitting = 1 if is_labelled else next(size for size in (20, 10, 8, 5, 4, 3, 2, 1) if size <= fitting)
            page = _page(within[0], fitting * _PAGE_ROWS)
            texts = list(map(text, part[page]))
            wrapped = [texts[start : start + fitting] for start in range(0, len(texts), fitting)]
            rows = spans[0][page][::fitting]
            return cls(
                rows, range(len(wrapped[0])), wrapped, cut.tick_labels(cut.axes[0], rows) if is_labelled else None
            )
        down, across = _page(within[0], _PAGE_ROWS), _page(within[1], fitting)
        rows, columns, cells = spans[0][down], spans[1][across], [list(map(text, row)) for row in part[down, across]]
        return cls(rows, columns, cells, *map(cut.tick_labels, cut.axes, (rows, columns)))


def _page(at: int, size: int) -> slice:
    return slice(at - at % size, at - at % size + size)


def _text(item: object, digits: int) -> str:
    return shorten(written(item, digits), _LONGEST_CELL)


def _cell_width(summary: Summary) -> int:
    """The width of a cell in characters. It is the same on every page, so that the columns do not move."""
    array = summary.array
    if is_whole(array) and array.dtype.kind != "b":
        return max(len(str(summary.low)), len(str(summary.high)), len(str(max(array.shape, default=0) - 1)))
    widest = max(len(_text(item, summary.digits)) for item in array.flat[:64])
    is_exact = array.size <= 64 or array.dtype.kind == "b" or not is_numeric(array)
    return widest if is_exact else max(widest, summary.digits + 4)


def in_full(item: object) -> str:
    """An element with all its digits."""
    return shorten(element(item), 2000) if isinstance(item, str | bytes) else str(item).replace("nan", "NaN")


def element_at(cut: Cut, index: tuple[int, ...]) -> str:
    labels = " → ".join(filter(None, (cut.label_at(axis, at) for axis, at in enumerate(index))))
    return f"{labels and f'{labels}: '}{list(index)} = {in_full(cut.array[index])}"
