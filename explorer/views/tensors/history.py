"""One value over the iterations of its loops, as a matplotlib figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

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


def plot_history(
    name: str, values: Sequence[Any], iterations: Sequence[tuple[int, ...]], kind: str | None = None
) -> Figure:
    """Plots a value's history. `kind` is one of KINDS; by default it suits the size of the values."""
    check_kind(kind, KINDS)
    values = list(values)
    figure, axes = new_figure(f"{name}, by magnitude" if any(map(_is_complex, values)) else name)
    if not values:
        write(axes, "never computed in this run")
        return figure
    shapes, vectors = list(map(_shape, values)), list(map(_numbers, values))
    chosen = kind or _suitable(vectors, shapes)
    if chosen == "shape":
        _shapes(axes, shapes)
    elif not any(vector.size for vector in vectors):
        write(axes, "it holds no numbers")
    elif chosen == "lines":
        _lines(axes, vectors, shapes[0] if len(set(shapes)) == 1 and isinstance(values[0], np.ndarray) else None)
    else:
        {"band": _band, "heatmap": _heatmap}[chosen](axes, vectors)
    if kind is None and chosen != "shape" and len(set(shapes)) > 1:
        grid = figure.add_gridspec(2, 1, height_ratios=(2, 1))
        axes.set_subplotspec(grid[0])
        axes.tick_params(labelbottom=False)
        axes = tidy(figure.add_subplot(grid[1], sharex=axes))
        figure.set_figheight(4.4)
        _shapes(axes, shapes)
    _label_iterations(axes, iterations)
    return figure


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


def _suitable(vectors: Sequence[Array], shapes: Sequence[tuple[int, ...]]) -> str:
    longest = max(vector.size for vector in vectors)
    if longest == 0:
        return "shape"
    if len(set(shapes)) > 1:  # an element's flat index would mean something else in each iteration
        return "band"
    return "lines" if longest <= _MAX_LINES else "heatmap" if longest <= _MAX_HEATMAP_ROWS else "band"


def _padded(vectors: Sequence[Array]) -> tuple[Array, Array]:
    """A table with a row for each element and a column for each iteration, and the mask of its padding."""
    sizes = np.array([vector.size for vector in vectors])
    padding = np.arange(sizes.max()) >= sizes[:, np.newaxis]
    finite = finite_part(numbers := np.concatenate(vectors))
    median = np.sort(finite)[finite.size // 2] if finite.size else 0.0
    table = np.full(padding.shape, median)  # this padding does not widen the colour scale
    table[~padding] = numbers
    return table.T, padding.T


def _unit(axes: Axes, numbers: Array) -> float:
    """The factor to divide the numbers by. It is also written in the axis label."""
    unit = unit_for(np.abs(finite_part(numbers)).max(initial=0))
    axes.set_ylabel("" if unit == 1 else in_units("value", unit))
    return unit


def _lines(axes: Axes, vectors: Sequence[Array], shape: tuple[int, ...] | None) -> None:
    """Draws a line for each element. `shape` is given if all values are tensors of that shape."""
    if (longest := max(vector.size for vector in vectors)) > _MAX_HEATMAP_ROWS:
        raise InputError(f"{longest:,} elements are too many for a line each. Use the kind 'band' or 'heatmap'.")
    table, padding = _padded(vectors)
    for index, row in enumerate(np.ma.masked_where(padding, table / _unit(axes, table))):
        name = str(list(map(int, np.unravel_index(index, shape)))) if shape else f"element {index}"
        label = name if 1 < len(table) <= _MAX_LINES else None
        axes.plot(row, linewidth=1.3, marker=_marker(vectors), label=label)
    _mark(axes, vectors)


def _band(axes: Axes, vectors: Sequence[Array]) -> None:
    found = [statistics(vector) for vector in vectors]
    table = np.array([[each.get(name, np.nan) for each in found] for name in ("min", "mean", "max")])
    low, mean, high = table / _unit(axes, table)
    axes.fill_between(range(len(vectors)), low, high, color=palette.SKY, alpha=0.35, linewidth=0, label="min to max")
    is_alone = np.isnan(np.r_[np.nan, low[:-1]]) & np.isnan(np.r_[low[1:], np.nan])  # where a band has no width
    axes.vlines(np.flatnonzero(is_alone), low[is_alone], high[is_alone], color=palette.SKY, alpha=0.6, linewidth=4)
    axes.plot(mean, color=palette.BLUE, linewidth=1.3, marker=_marker(vectors), label="mean")
    _mark(axes, vectors)


def _heatmap(axes: Axes, vectors: Sequence[Array]) -> None:
    table, padding = _padded(vectors)
    cut = choose(Summary(table), "heatmap")
    block = Raster.of(cut, *capacity(axes)).block[1:]
    draw_plane(axes, cut, None, blank=Extremes.of(padding, block).low == 1)
    axes.set_ylabel("element, by flat index")


def _shapes(axes: Axes, shapes: Sequence[tuple[int, ...]]) -> None:
    for axis in range(max(map(len, shapes))):
        sizes = [shape[axis] if axis < len(shape) else np.nan for shape in shapes]
        axes.plot(sizes, drawstyle="steps-mid", linewidth=1.3, marker=_marker(shapes), label=f"axis {axis}")
    axes.set_ylabel("size")
    axes.yaxis.set_major_locator(whole_ticks())
    add_legend(axes)


def _marker(points: Sequence[Any]) -> str:
    return "." if len(points) <= 64 else ""


def _mark(axes: Axes, vectors: Sequence[Array]) -> None:
    nan, infinite = (np.array([test(vector).any() for vector in vectors]) for test in (np.isnan, np.isinf))
    mark_specials(axes, np.arange(len(vectors)), nan, infinite)


def _label_iterations(axes: Axes, iterations: Sequence[tuple[int, ...]]) -> None:
    """Labels the x axis. Entries are evenly spaced, although a branch may skip iterations and loops may nest."""

    def label(place: float, _: Any) -> str:
        return ", ".join(map(str, iterations[int(place)])) if 0 <= place < len(iterations) else ""

    axes.xaxis.set_major_locator(whole_ticks())
    axes.xaxis.set_major_formatter(FuncFormatter(label))
    axes.set_xlabel("iteration")
