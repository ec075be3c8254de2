"""A tensor as a matplotlib figure."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from explorer.graph import Array, Quantisation, describe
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
from explorer.views.tensors.charts import Histogram, Line, Page, Ranking
from explorer.views.tensors.cuts import (
    AxisKey,
    Cut,
    Places,
    as_labels,
    as_names,
    as_roles,
    as_tensor,
    check_kind,
    choose,
)
from explorer.views.tensors.extremes import blocks
from explorer.views.tensors.plot_kinds import ROLES
from explorer.views.tensors.quantised import FORMS, QuantisedTensor, Representable, check_quantisation
from explorer.views.tensors.rasters import Raster
from explorer.views.tensors.scales import Scale, ScaleSpec, as_bounds
from explorer.views.tensors.summary import Summary, glimpse, in_words

_POINTS = 2048
_MOST_TICKS = 40
_TABLE_CHARACTERS = 76


def plot(
    array: Any,
    kind: str | None = None,
    *,
    axes: AxisKey | Iterable[AxisKey] | None = None,
    at: Places | None = None,
    axis_names: Iterable[Any] | None = None,
    axis_roles: Iterable[str | None] | None = None,
    labels: Any = None,
    scale: tuple[float, float] | None = None,
    title: str | None = None,
    quantisation: Quantisation | None = None,
    numbers: str = "real",
) -> Figure:
    """Returns a matplotlib Figure of a tensor. Options that are left out are chosen to suit the tensor.

    Args:
        array: The tensor.
        kind: "heatmap", "line", "histogram", "table", "image", "channels", or "top" for the greatest few elements.
        axes: The axes to show, by number, name or role: (rows, columns), after the channels for the last two kinds.
        at: By axis, an index for an axis that is not shown, or a slice for one that is.
        axis_names: A name for each axis.
        axis_roles: A role or None for each axis, as from `Facts.axis_roles`. They decide the default plot.
        labels: By axis, a label for each position, as from `Debugger.labels`. Labels alone are for the last axis.
            A tokenizer or an `id2label` dict will do for an axis of scores, which then shows its top few.
        scale: The (low, high) of the colours, or of the value axis.
        title: The heading of the figure.
        quantisation: As from `Model.quantisation`. A histogram then marks the range that the tensor can hold.
        numbers: Whether a quantised tensor is shown as "real" numbers or as "codes".

    >>> figure = explorer.plot(np.zeros((2, 8, 8)), "heatmap", at={0: 1})
    """
    check_kind(kind, tuple(ROLES))
    check_quantisation(quantisation, numbers)
    tensor, representable = as_tensor(array), None
    if quantisation is not None:
        tensor, representable = QuantisedTensor.of(tensor, quantisation, numbers)
        title = ", ".join(filter(None, (title, FORMS[numbers])))
    names, roles, bounds = as_names(axis_names, tensor), as_roles(axis_roles, tensor), as_bounds(scale)
    labelled = as_labels(labels, tensor, names, roles)
    if tensor.size == 0 or (tensor.size == 1 and kind is None and axes is None and at is None):
        return figure_of_words(tensor, title)
    cut = choose(Summary(tensor), kind, axes, at, names, roles, labelled)
    return figure_of(cut, bounds, title, representable=representable)


def figure_of_words(data: Any, title: str | None = None) -> Figure:
    figure, axes = new_figure(_heading(data, title), height=1.2)
    write(axes, glimpse(data))
    return figure


def figure_of(
    cut: Cut,
    scale_spec: ScaleSpec = None,
    title: str | None = None,
    whole: Any = None,
    representable: Representable | None = None,
) -> Figure:
    """The figure of a cut. If the tensor is the table of a map, `whole` is that map, which the heading describes."""
    heading = _heading(cut.array if whole is None else whole, title)
    figure, axes = new_figure(heading, height=4.2 if cut.kind in _RASTERS else 3.4)
    if cut.kind == "histogram":
        _histogram(axes, cut, scale_spec, representable)
    else:
        draw(axes, cut, scale_spec)
    if cut.array.size > 1 and cut.summary.statistics:
        of_what = "magnitude: " if cut.array.dtype.kind == "c" else ""
        figure.suptitle(f"{figure.get_suptitle()}\n", x=0.01, ha="left", fontsize=11, parse_math=False)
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
    elif cut.kind == "top":
        labels = [f"the greatest along {label}" for label in labels]
    if len(labels) > 1:
        axes.set_ylabel(labels[-2], parse_math=False)
    if cut.kind != "histogram":
        fixed = sorted({*cut.others, *cut.labels} - set(cut.axes))
        where = ", ".join(f"{cut.label(axis)} at {cut.index[axis]}{_label_here(cut, axis)}" for axis in fixed)
        axes.set_xlabel("".join(labels[-1:]) + (f"   ({where})" if where else ""), parse_math=False)


def _label_here(cut: Cut, axis: int) -> str:
    return f": {cut.label_at(axis, cut.index[axis])}" if axis in cut.labels else ""


def _set_ticks(ticks: Axis, cut: Cut, nth: int) -> None:
    """Gives the cut's nth axis its labels as ticks, or as many as fit. Without labels, the ticks are whole numbers."""
    labels = cut.tick_labels(cut.axes[nth], cut.spans[nth]) if len(cut.axes) >= -nth else None
    if labels is None:
        ticks.set_major_locator(whole_ticks())
        return
    is_below = ticks is ticks.axes.xaxis
    every = blocks(len(labels), _MOST_TICKS if is_below else _MOST_TICKS // 2)
    slant: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if is_below else {}
    ticks.set_ticks(cut.spans[nth][::every], labels[::every], parse_math=False, fontsize=8, **slant)


def _top(axes: Axes, cut: Cut, _: ScaleSpec) -> None:
    ranking = Ranking.of(cut)
    rows = range(len(ranking.places))
    axes.bar_label(axes.barh(rows, ranking.lengths, color=palette.BLUE), ranking.texts, padding=4, fontsize=9)
    axes.set_yticks(rows, ranking.names, parse_math=False)
    axes.set(xlim=(0, 1.15), ylim=(len(rows) - 0.5, -0.5), xticks=[])
    axes.spines["bottom"].set_visible(False)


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
    _set_ticks(axes.xaxis, cut, -1)
    mark_specials(axes, places, extremes.nan, extremes.infinite)


def _histogram(axes: Axes, cut: Cut, scale_spec: ScaleSpec, representable: Representable | None = None) -> None:
    histogram = Histogram.of(cut.summary, scale_spec, representable)
    unit = unit_for(histogram.edges[0], histogram.edges[-1])
    counts, edges = histogram.counts, histogram.edges / unit
    axes.stairs(counts, edges, fill=True, color=palette.BLUE)
    if (is_faint := (counts > 0) & (counts < counts.max() / 100)).any():  # such a bar would be lower than a pixel
        centres = (edges[:-1] / 2 + edges[1:] / 2)[is_faint]
        axes.plot(centres, counts[is_faint], "o", color=palette.BLUE, markersize=3.5, clip_on=False, zorder=3)
    for name, number in histogram.apart.items():
        colour = palette.SPECIALS.get(name, palette.ORANGE)
        axes.plot([], [], "s", color=colour, label=f"{name}: {number:,}")
    if representable:
        ends = [end / unit for end in representable[:2] if histogram.edges[0] <= end <= histogram.edges[-1]]
        label = str(representable).replace(": ", ":\n")
        style: dict[str, Any] = {"colors": palette.ORANGE, "linestyles": "dashed", "linewidth": 1.2}
        axes.vlines(ends, 0, 1, label=label, transform=axes.get_xaxis_transform(), **style)
    add_legend(axes)
    axes.set(xlabel=in_units(quantity(cut.array), unit), ylabel="elements")
    axes.yaxis.set_major_locator(whole_ticks())


def _table(axes: Axes, cut: Cut, _: ScaleSpec) -> None:
    page = Page.of(cut, _TABLE_CHARACTERS)
    style: dict[str, Any] = {"ha": "center", "va": "center", "family": "monospace", "fontsize": 9}
    for y, row in enumerate(page.texts):
        for x, text in enumerate(row):
            colour = palette.SPECIALS.get("inf" if text == "-inf" else text)
            mark = {"facecolor": colour, "alpha": 0.3, "linewidth": 0} if colour else None
            axes.text(x, y, printable(text), bbox=mark, parse_math=False, **style)
    sign = "+" if len(cut.axes) < 2 else ""
    axes.set_xticks(
        range(len(page.columns)), page.column_labels or [f"{sign}{column}" for column in page.columns], parse_math=False
    )
    axes.set_yticks(range(len(page.rows)), page.row_labels or list(map(str, page.rows)), parse_math=False)
    axes.set(xlim=(-0.5, len(page.columns) - 0.5), ylim=(len(page.rows) - 0.5, -0.5))
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=palette.GREY)
    axes.spines[:].set_visible(False)
    axes.hlines(np.arange(len(page.rows) + 1) - 0.5, *axes.get_xlim(), color=palette.GREY, linewidth=0.4, clip_on=False)
    axes.figure.set_figheight(1.2 + 0.25 * len(page.rows))  # type: ignore[union-attr]


def capacity(axes: Axes) -> tuple[int, int]:
    """The rows and columns of cells that fit. With more cells than pixels, matplotlib would drop some."""
    return int(0.8 * axes.bbox.height), int(0.85 * axes.bbox.width)


def draw_plane(axes: Axes, cut: Cut, scale_spec: ScaleSpec, blank: Array | None = None) -> None:
    """Draws a heatmap or an image. `blank` is true for each cell that stands for no element."""
    raster = Raster.of(cut, *capacity(axes), scale_spec)
    rows, columns = (range(1), range(1), *cut.spans)[-2:]
    (_, tall, wide), (_, down, across) = raster.cells.shape, raster.block
    left, top = columns.start - 0.5, rows.start - 0.5
    placement = {
        "aspect": "equal" if cut.kind == "image" else "auto",
        "extent": (left, left + wide * across, top + tall * down, top),
    }
    if len(raster.cells) > 1:
        axes.imshow(_pixels(raster), interpolation="nearest", **placement)  # type: ignore[arg-type]
    else:
        cells = np.ma.masked_where(False if blank is None else blank, raster.cells[0])
        _paint(axes, cells, raster.scale, palette.GREYS if cut.kind == "image" else raster.scale.colours, placement)
    _paint_specials(axes, raster.cells, placement)
    _ring(axes, [(left + (x + 0.5) * across, top + (y + 0.5) * down) for _, y, x in raster.rings])
    _set_ticks(axes.xaxis, cut, -1)
    _set_ticks(axes.yaxis, cut, -2)
    if len(cut.axes) < 2:
        axes.set_yticks([])


def _grid(axes: Axes, cut: Cut, scale_spec: ScaleSpec) -> None:
    raster = Raster.of(cut, *capacity(axes), scale_spec)
    tiles, tall, wide = raster.cells.shape
    lines, across = blocks(tiles, raster.across), raster.across
    padded = np.ma.masked_array(np.zeros((lines * across, tall + 1, wide + 1)), mask=True)
    padded[:tiles, :tall, :wide] = raster.cells
    mosaic = padded.reshape(lines, across, tall + 1, wide + 1).swapaxes(1, 2).reshape(lines * (tall + 1), -1)[:-1, :-1]
    _paint(axes, mosaic, raster.scale, raster.scale.colours, {})
    _paint_specials(axes, mosaic.filled(0)[np.newaxis], {})
    _ring(axes, [(at % across * (wide + 1) + x, at // across * (tall + 1) + y) for at, y, x in raster.rings])
    first = cut.spans[0].start if len(cut.spans) == 3 else 0
    down, along = range(0, lines, blocks(lines, 12)), range(0, across, blocks(across, 12))
    merged = raster.block[0]
    axes.set_yticks(
        [at * (tall + 1) + (tall - 1) / 2 for at in down], [str(first + at * across * merged) for at in down]
    )
    axes.set_xticks([at * (wide + 1) + (wide - 1) / 2 for at in along], [f"+{at * merged}" for at in along])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _paint(axes: Axes, cells: Array, scale: Scale, colours: tuple[str, ...], placement: dict[str, Any]) -> None:
    unit = unit_for(scale.low, scale.high)
    ramp = LinearSegmentedColormap.from_list("scale", colours)
    numbers = np.ma.masked_invalid(cells).astype(np.float64)
    if unit != 1:  # what lies far beyond the scale would overflow
        numbers = numbers.clip(scale.low, scale.high) / unit
    ends: dict[str, Any] = {"vmin": scale.low / unit, "vmax": scale.high / unit}
    image = axes.imshow(numbers, cmap=ramp, interpolation="nearest", interpolation_stage="rgba", **ends, **placement)
    extend = ("neither", "min", "max", "both")[scale.clips_low + 2 * scale.clips_high]
    label = "" if unit == 1 else in_units("value", unit)
    axes.figure.colorbar(image, ax=axes, pad=0.02, extend=extend, label=label).ax.tick_params(labelsize=9)


def _pixels(raster: Raster) -> Array:
    unit = unit_for(raster.scale.low, raster.scale.high)
    low, high = raster.scale.low / unit, raster.scale.high / unit
    with np.errstate(all="ignore"):
        shares = (raster.cells.astype(np.float64) / unit - low) / (high - low)
    return np.nan_to_num(shares, nan=0.5).clip(0, 1).transpose(1, 2, 0)


def _paint_specials(axes: Axes, layers: Array, placement: dict[str, Any]) -> None:
    keys = []
    for label, test, colour in (("inf", np.isinf, palette.INFINITY), ("NaN", np.isnan, palette.NAN)):
        if (special := test(layers).any(axis=0)).any():
            cells = np.ma.masked_where(~special, special)
            axes.imshow(cells, cmap=ListedColormap([colour]), interpolation="nearest", **placement)
            keys.append(Patch(color=colour, label=label))
    if keys:
        axes.figure.legend(handles=keys, fontsize=8, frameon=False, loc="upper right", ncols=2, handlelength=0.8)


def _ring(axes: Axes, centres: list[tuple[float, float]]) -> None:
    for colour, width in (("white", 3), ("#111111", 1.2)) if centres else ():
        style = {"markersize": 11, "markerfacecolor": "none", "markeredgecolor": colour, "markeredgewidth": width}
        axes.plot(*zip(*centres, strict=True), "o", scalex=False, scaley=False, clip_on=False, **style)  # type: ignore[arg-type]


_RASTERS = {"heatmap": draw_plane, "image": draw_plane, "channels": _grid}
_DRAWERS: dict[str, Any] = {"line": _line, "histogram": _histogram, "table": _table, "top": _top, **_RASTERS}
