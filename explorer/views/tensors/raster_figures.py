"""Heatmaps, images and channel grids on matplotlib's axes."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.patches import Patch

from explorer.graph import Array
from explorer.views import palette
from explorer.views.tensors.canvases import in_units, unit_for, whole_ticks
from explorer.views.tensors.cuts import Cut
from explorer.views.tensors.extremes import blocks
from explorer.views.tensors.rasters import Raster
from explorer.views.tensors.scales import Scale, ScaleSpec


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
    axes.xaxis.set_major_locator(whole_ticks())
    axes.yaxis.set_major_locator(whole_ticks())
    if len(cut.axes) < 2:
        axes.set_yticks([])


def draw_grid(axes: Axes, cut: Cut, scale_spec: ScaleSpec) -> None:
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
    arrows: tuple[Literal["neither", "min", "max", "both"], ...] = ("neither", "min", "max", "both")
    extend = arrows[scale.clips_low + 2 * scale.clips_high]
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
