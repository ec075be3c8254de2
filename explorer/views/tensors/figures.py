"""A tensor as a matplotlib figure."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from explorer.graph import describe
from explorer.views import palette
from explorer.views.markup import printable
from explorer.views.tensors.canvases import (
    add_legend,
    in_units,
    mark_specials,
    new_figure,
    quantity,
    unit_for,
    whole_ticks,
    write,
)
from explorer.views.tensors.charts import Histogram, Line, Page
from explorer.views.tensors.cuts import AxisKey, Cut, Places, as_names, as_tensor, check_kind, choose
from explorer.views.tensors.plot_kinds import ROLES
from explorer.views.tensors.raster_figures import draw_grid, draw_plane
from explorer.views.tensors.scales import ScaleSpec, as_bounds
from explorer.views.tensors.summary import Summary, glimpse, in_words

_POINTS = 2048
_TABLE_CHARACTERS = 76


def plot(
    array: Any,
    kind: str | None = None,
    *,
    axes: AxisKey | Iterable[AxisKey] | None = None,
    at: Places | None = None,
    axis_names: Iterable[Any] | None = None,
    scale: tuple[float, float] | None = None,
    title: str | None = None,
) -> Figure:
    """Returns a matplotlib Figure of a tensor. Options that are left out are chosen to suit the tensor.

    Args:
        array: The tensor.
        kind: "heatmap", "line", "histogram", "table", "image" or "channels".
        axes: The axes to show, by number or name: (rows, columns), after the channel axis for the last two kinds.
        at: By axis, an index for an axis that is not shown, or a slice for one that is.
        axis_names: A name for each axis.
        scale: The (low, high) of the colours, or of the value axis.
        title: The heading of the figure.

    >>> figure = explorer.plot(np.zeros((2, 8, 8)), "heatmap", at={0: 1})
    """
    check_kind(kind, tuple(ROLES))
    tensor = as_tensor(array)
    names, bounds = as_names(axis_names, tensor), as_bounds(scale)
    if tensor.size == 0 or (tensor.size == 1 and kind is None and axes is None and at is None):
        return figure_of_words(tensor, title)
    return figure_of(choose(Summary(tensor), kind, axes, at, names), bounds, title)


def figure_of_words(data: Any, title: str | None = None) -> Figure:
    figure, axes = new_figure(_heading(data, title), height=1.2)
    write(axes, glimpse(data))
    return figure


def figure_of(cut: Cut, scale_spec: ScaleSpec = None, title: str | None = None, whole: Any = None) -> Figure:
    """The figure of a cut. If the tensor is the table of a map, `whole` is that map, which the heading describes."""
    heading = _heading(cut.array if whole is None else whole, title)
    figure, axes = new_figure(heading, height=4.2 if cut.kind in _RASTERS else 3.4)
    draw(axes, cut, scale_spec)
    if cut.array.size > 1 and cut.summary.statistics:
        of_what = "magnitude: " if cut.array.dtype.kind == "c" else ""
        text = figure.get_suptitle()
        figure.suptitle(f"{text}\n", x=0.01, ha="left", fontsize=11, parse_math=False)
        below = 1 - 0.27 / figure.get_figheight()
        figure.text(0.01, below, of_what + in_words(cut.summary.statistics), va="top", fontsize=9, alpha=0.65)
    return figure


def draw(axes: Axes, cut: Cut, scale_spec: ScaleSpec = None) -> None:
    _DRAWERS[cut.kind](axes, cut, scale_spec)
    labels = [cut.label(axis) for axis in cut.axes]
    if cut.kind == "channels" and len(labels) == 3:
        labels = [labels[0], f"each tile: ↓ {labels[1]}, → {labels[2]}"]
    elif cut.kind == "table":
        labels = [", ".join(f"{arrow} {label}" for arrow, label in zip("↓→"[-len(labels) :], labels, strict=False))]
    if len(labels) > 1:
        axes.set_ylabel(labels[-2], parse_math=False)
    if cut.kind != "histogram":
        where = ", ".join(f"{cut.label(axis)} at {cut.index[axis]}" for axis in cut.others)
        axes.set_xlabel("".join(labels[-1:]) + (f"   ({where})" if where else ""), parse_math=False)


def _heading(data: Any, title: str | None) -> str:
    return f"{title}: {describe(data)}" if title else describe(data)


def _line(axes: Axes, cut: Cut, scale_spec: ScaleSpec) -> None:
    line = Line.of(cut, _POINTS, scale_spec)
    extremes, scale = line.extremes, line.scale
    unit = unit_for(scale.low, scale.high, *extremes.bounds)
    places = (cut.spans[0].start if cut.spans else 0) + np.arange(extremes.low.size) * line.block
    low, high = (np.where(np.isfinite(each), each.astype(float) / unit, np.nan) for each in extremes[:2])
    if line.block == 1:
        is_alone = np.isnan(np.r_[np.nan, low[:-1]]) & np.isnan(np.r_[low[1:], np.nan])
        dotted = None if places.size <= 64 else is_alone.tolist()
        axes.plot(places, low, color=palette.BLUE, linewidth=1.2, marker=".", markevery=dotted)
    else:
        axes.plot(places.repeat(2), np.column_stack([low, high]).ravel(), color=palette.BLUE, linewidth=1)
    if scale.low < scale.high:
        margin = (scale.high / unit - scale.low / unit) / 12
        axes.set_ylim(scale.low / unit - margin, scale.high / unit + margin)
    for beyond, end, marker in ((low < scale.low / unit, scale.low, "v"), (high > scale.high / unit, scale.high, "^")):
        if beyond.any():
            axes.plot(places[beyond], np.full(beyond.sum(), end / unit), marker, color=palette.ORANGE, markersize=4)
    axes.set_ylabel(in_units(quantity(cut.array), unit))
    axes.xaxis.set_major_locator(whole_ticks())
    mark_specials(axes, places, extremes.nan, extremes.infinite)


def _histogram(axes: Axes, cut: Cut, scale_spec: ScaleSpec) -> None:
    histogram = Histogram.of(cut.summary, scale_spec)
    unit = unit_for(histogram.edges[0], histogram.edges[-1])
    counts, edges = histogram.counts, histogram.edges / unit
    axes.stairs(counts, edges, fill=True, color=palette.BLUE)
    if (is_faint := (counts > 0) & (counts < counts.max() / 100)).any():  # such a bar would be lower than a pixel
        centres = (edges[:-1] / 2 + edges[1:] / 2)[is_faint]
        axes.plot(centres, counts[is_faint], "o", color=palette.BLUE, markersize=3.5, clip_on=False, zorder=3)
    for name, number in histogram.apart.items():
        colour = {"NaN": palette.NAN, "inf": palette.INFINITY}.get(name, palette.ORANGE)
        axes.plot([], [], "s", color=colour, label=f"{name}: {number:,}")
    add_legend(axes)
    axes.set(xlabel=in_units(quantity(cut.array), unit), ylabel="elements")
    axes.yaxis.set_major_locator(whole_ticks())


def _table(axes: Axes, cut: Cut, _: ScaleSpec) -> None:
    page = Page.of(cut, _TABLE_CHARACTERS)
    for y, row in enumerate(page.texts):
        for x, text in enumerate(row):
            colour = {"NaN": palette.NAN, "inf": palette.INFINITY, "-inf": palette.INFINITY}.get(text)
            mark = {"facecolor": colour, "alpha": 0.3, "linewidth": 0} if colour else None
            style: dict[str, Any] = {"ha": "center", "va": "center", "family": "monospace", "fontsize": 9}
            axes.text(x, y, printable(text), bbox=mark, parse_math=False, **style)
    sign = "+" if len(cut.axes) < 2 else ""
    axes.set_xticks(range(len(page.columns)), [f"{sign}{column}" for column in page.columns])
    axes.set_yticks(range(len(page.rows)), list(map(str, page.rows)))
    axes.set(xlim=(-0.5, len(page.columns) - 0.5), ylim=(len(page.rows) - 0.5, -0.5))
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=palette.GREY)
    axes.spines[:].set_visible(False)
    axes.hlines(np.arange(len(page.rows) + 1) - 0.5, *axes.get_xlim(), color=palette.GREY, linewidth=0.4, clip_on=False)
    axes.figure.set_figheight(1.2 + 0.25 * len(page.rows))  # type: ignore[union-attr]


_RASTERS = {"heatmap": draw_plane, "image": draw_plane, "channels": draw_grid}
_DRAWERS: dict[str, Any] = {"line": _line, "histogram": _histogram, "table": _table, **_RASTERS}
