"""One value over the iterations of its loops, as a matplotlib figure."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from explorer.errors import InputError
from explorer.graph import Array
from explorer.graph.persistent_list import ListValue
from explorer.views import palette
from explorer.views.tensors.canvases import (
    add_legend,
    in_units,
    mark_specials,
    new_figure,
    tidy,
    unit_for,
    whole_ticks,
    write,
)
from explorer.views.tensors.cuts import check_kind, choose
from explorer.views.tensors.extremes import Extremes
from explorer.views.tensors.figures import capacity, draw_plane
from explorer.views.tensors.rasters import Raster
from explorer.views.tensors.summary import Summary, as_real, finite_part, is_numeric, statistics

KINDS = ("lines", "band", "heatmap", "shape")
_MAX_LINES = 8
_MAX_HEATMAP_ROWS = 256


class _Entry(NamedTuple):
    """What a plot needs of one value, so that large values need not all be in memory. By default, a gap."""

    shape: tuple[int, ...] | None = None
    size: int = 0
    numbers: Array = np.empty(0)
    """Flat. Empty if they are too many to be drawn one by one."""
    band: tuple[float, ...] = (np.nan,) * 3
    """The least, the mean and the greatest."""
    has_nan: bool = False
    has_infinity: bool = False
    is_complex: bool = False
    is_tensor: bool = True

    @classmethod
    def of(cls, data: Any, keeps_numbers: bool) -> _Entry:
        numbers = _numbers(data)
        found = statistics(numbers)
        return cls(
            _shape(data),
            numbers.size,
            numbers.copy() if keeps_numbers or numbers.size <= _MAX_HEATMAP_ROWS else np.empty(0),
            tuple(found.get(name, np.nan) for name in ("min", "mean", "max")),
            bool(np.isnan(numbers).any()),
            bool(np.isinf(numbers).any()),
            _is_complex(data),
            isinstance(data, np.ndarray),
        )


def plot_history(
    name: str,
    values: Iterable[Any],
    iterations: Sequence[tuple[int, ...]],
    kind: str | None = None,
    *,
    over_calls: bool = False,
) -> Figure:
    """Plots a value's history. `kind` is one of KINDS; by default it suits the size of the values."""
    check_kind(kind, KINDS)
    entries = [_Entry.of(data, keeps_numbers=kind == "heatmap") for data in values]
    figure, axes = new_figure(f"{name}, by magnitude" if any(entry.is_complex for entry in entries) else name)
    if not entries:
        write(axes, "never computed in these calls" if over_calls else "never computed in this run")
        return figure
    if over_calls:
        entries, iterations = _with_gaps(entries, iterations)
    shapes = {entry.shape for entry in entries if entry.shape is not None}
    chosen = kind or _suitable(max(entry.size for entry in entries), len(shapes) > 1)
    if chosen == "shape":
        _shapes(axes, entries)
    elif not any(entry.size for entry in entries):
        write(axes, "it holds no numbers")
    elif chosen == "lines":
        _lines(axes, entries, min(shapes) if len(shapes) == 1 and entries[0].is_tensor else None)
    else:
        {"band": _band, "heatmap": _heatmap}[chosen](axes, entries)
    if kind is None and chosen != "shape" and len(shapes) > 1:
        grid = figure.add_gridspec(2, 1, height_ratios=(2, 1))
        axes.set_subplotspec(grid[0])
        axes.tick_params(labelbottom=False)
        axes = tidy(figure.add_subplot(grid[1], sharex=axes))
        figure.set_figheight(4.4)
        _shapes(axes, entries)
    _label_iterations(axes, iterations)
    axes.set_xlabel("iteration" if not over_calls else "call" if max(map(len, iterations)) == 1 else "call, iteration")
    return figure


def _with_gaps(
    entries: Sequence[_Entry], iterations: Sequence[tuple[int, ...]]
) -> tuple[list[_Entry], list[tuple[int, ...]]]:
    """Adds a gap for each call between the first and the last that lacks the value."""
    gaps = {(call,): _Entry() for one, other in itertools.pairwise(iterations) for call in range(one[0] + 1, other[0])}
    placed = dict(zip(iterations, entries, strict=True)) | gaps
    return [placed[each] for each in sorted(placed)], sorted(placed)


def _shape(data: Any) -> tuple[int, ...]:
    return (len(data),) if isinstance(data, ListValue | dict) else np.shape(data)


def _is_complex(data: Any) -> bool:
    if isinstance(data, ListValue):
        return any(map(_is_complex, data))
    return isinstance(data, np.ndarray) and data.dtype.kind == "c"


def _numbers(data: Any) -> Array:
    """All the numbers in a value, flat."""
    if isinstance(data, ListValue):
        return np.concatenate([np.empty(0), *map(_numbers, data)])
    return as_real(data).ravel() if isinstance(data, np.ndarray) and is_numeric(data) else np.empty(0)


def _suitable(longest: int, changes_shape: bool) -> str:
    if longest == 0:
        return "shape"
    if changes_shape:  # an element's flat index would mean something else in each iteration
        return "band"
    return "lines" if longest <= _MAX_LINES else "heatmap" if longest <= _MAX_HEATMAP_ROWS else "band"


def _padded(entries: Sequence[_Entry]) -> tuple[Array, Array]:
    """A table with a row for each element and a column for each iteration, and the mask of its padding."""
    sizes = np.array([entry.size for entry in entries])
    padding = np.arange(sizes.max()) >= sizes[:, np.newaxis]
    finite = finite_part(numbers := np.concatenate([entry.numbers for entry in entries]))
    median = np.sort(finite)[finite.size // 2] if finite.size else 0.0
    table = np.full(padding.shape, median)  # this padding does not widen the colour scale
    table[~padding] = numbers
    return table.T, padding.T


def _unit(axes: Axes, numbers: Array) -> float:
    """The factor to divide the numbers by. It is also written in the axis label."""
    unit = unit_for(np.abs(finite_part(numbers)).max(initial=0))
    axes.set_ylabel("" if unit == 1 else in_units("value", unit))
    return unit


def _lines(axes: Axes, entries: Sequence[_Entry], shape: tuple[int, ...] | None) -> None:
    """Draws a line for each element. `shape` is given if all values are tensors of that shape."""
    if (longest := max(entry.size for entry in entries)) > _MAX_HEATMAP_ROWS:
        raise InputError(f"{longest:,} elements are too many for a line each. Use the kind 'band' or 'heatmap'.")
    table, padding = _padded(entries)
    for index, row in enumerate(np.ma.masked_where(padding, table / _unit(axes, table))):
        name = str(list(map(int, np.unravel_index(index, shape)))) if shape else f"element {index}"
        label = name if 1 < len(table) <= _MAX_LINES else None
        axes.plot(row, linewidth=1.3, marker=_marker(entries), label=label)
    _mark(axes, entries)


def _band(axes: Axes, entries: Sequence[_Entry]) -> None:
    table = np.array([entry.band for entry in entries]).T
    low, mean, high = table / _unit(axes, table)
    axes.fill_between(range(len(entries)), low, high, color=palette.SKY, alpha=0.35, linewidth=0, label="min to max")
    is_alone = np.isnan(np.r_[np.nan, low[:-1]]) & np.isnan(np.r_[low[1:], np.nan])  # where a band has no width
    axes.vlines(np.flatnonzero(is_alone), low[is_alone], high[is_alone], color=palette.SKY, alpha=0.6, linewidth=4)
    axes.plot(mean, color=palette.BLUE, linewidth=1.3, marker=_marker(entries), label="mean")
    _mark(axes, entries)


def _heatmap(axes: Axes, entries: Sequence[_Entry]) -> None:
    table, padding = _padded(entries)
    cut = choose(Summary(table), "heatmap")
    block = Raster.of(cut, *capacity(axes)).block[1:]
    draw_plane(axes, cut, None, blank=Extremes.of(padding, block).low == 1)
    axes.set_ylabel("element, by flat index")


def _shapes(axes: Axes, entries: Sequence[_Entry]) -> None:
    shapes = [entry.shape or () for entry in entries]
    for axis in range(max(map(len, shapes))):
        sizes = [shape[axis] if axis < len(shape) else np.nan for shape in shapes]
        axes.plot(sizes, drawstyle="steps-mid", linewidth=1.3, marker=_marker(entries), label=f"axis {axis}")
    axes.set_ylabel("size")
    axes.yaxis.set_major_locator(whole_ticks())
    add_legend(axes)


def _marker(entries: Sequence[_Entry]) -> str:
    """Points are marked if they are few, or if there are gaps, between which a single point would not show."""
    return "." if len(entries) <= 64 or any(entry.shape is None for entry in entries) else ""


def _mark(axes: Axes, entries: Sequence[_Entry]) -> None:
    nan, infinite = np.array([(entry.has_nan, entry.has_infinity) for entry in entries]).T
    mark_specials(axes, np.arange(len(entries)), nan, infinite)


def _label_iterations(axes: Axes, iterations: Sequence[tuple[int, ...]]) -> None:
    """Labels the x axis. Entries are evenly spaced, although a branch may skip iterations and loops may nest."""

    def label(place: float, _: Any) -> str:
        return ", ".join(map(str, iterations[int(place)])) if 0 <= place < len(iterations) else ""

    axes.xaxis.set_major_locator(whole_ticks())
    axes.xaxis.set_major_formatter(FuncFormatter(label))
