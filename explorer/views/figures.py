"""A tensor as a matplotlib figure."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from explorer.errors import InputError
from explorer.graph import Array, describe
from explorer.views import palette
from explorer.views.markup import printable
from explorer.views.tensors import Plane, Scale, as_real, glimpse, histogram, is_numeric, shrink
from explorer.views.words import shorten

KINDS = ("heatmap", "histogram", "line")
_MAX_CELLS = 512


class NotebookFigure(Figure):
    """Displays in a notebook without pyplot, which would keep every figure alive."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def plot(array: Any, kind: str | None = None, *, title: str | None = None) -> Figure:
    """A figure of a tensor. `kind` is "heatmap", "histogram" or "line"; by default, what suits its shape.

    A heatmap shows the last two axes that are longer than 1, at index 0 of the others.
    """
    check_kind(kind, KINDS)
    tensor = _as_tensor(array)
    heading = f"{title}: {describe(tensor)}" if title else describe(tensor)
    figure, axes = new_figure(heading)
    if tensor.size == 0 or not is_numeric(tensor) or (tensor.size == 1 and kind is None):
        write(axes, glimpse(tensor))
        return figure
    plane = Plane.of(tensor)
    kind = kind or ("line" if 1 in plane.matrix.shape else "heatmap")
    if kind == "histogram":
        axes.stairs(*histogram(tensor), fill=True, color=palette.BLUE)
        axes.set(xlabel="value", ylabel="elements")
    elif kind == "line":
        _line(axes, tensor.ravel())
    else:
        heatmap(axes, plane.matrix)
        at = ", ".join(f"axis {axis} at {index}" for axis, index in plane.fixed.items())
        axes.set_xlabel(_axis_label(plane.column_axis) + (f"   ({at})" if at else ""))
        axes.set_ylabel(_axis_label(plane.row_axis))
    if tensor.size > 24:
        axes.set_title(glimpse(tensor), loc="left", fontsize=9, color="0.35")
    return figure


def check_kind(kind: str | None, kinds: Sequence[str]) -> None:
    if kind is not None and kind not in kinds:
        raise InputError(f"There is no kind of plot {kind!r}. Use one of: {', '.join(map(repr, kinds))}.")


def new_figure(title: str, height: float = 3.4) -> tuple[Figure, Axes]:
    figure = NotebookFigure(figsize=(7, height), layout="constrained")
    figure.suptitle(shorten(printable(title), 80), x=0.01, ha="left", fontsize=11, parse_math=False)
    return figure, tidy(figure.add_subplot())


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return axes


def write(axes: Axes, text: str) -> None:
    """Words in place of a plot."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, shorten(printable(text), 70), ha="center", va="center", fontsize=13, parse_math=False)


def whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", integer=True, min_n_ticks=1)


def heatmap(axes: Axes, matrix: Array, padding: Array | None = None) -> None:
    """`padding` is true where the matrix has no element."""
    cells, block = shrink(matrix, _MAX_CELLS, _MAX_CELLS)
    blank = np.zeros(cells.shape, bool) if padding is None else shrink(~padding * 1.0, *cells.shape)[0] == 0
    scale = Scale.of(matrix)
    placing: dict[str, Any] = {
        "aspect": "auto",
        "interpolation": "nearest",
        "extent": (-0.5, cells.shape[1] * block[1] - 0.5, cells.shape[0] * block[0] - 0.5, -0.5),
    }
    colours = LinearSegmentedColormap.from_list("scale", scale.colours)
    shown = np.ma.masked_where(blank, cells.astype(np.float64))
    image = axes.imshow(shown, cmap=colours, vmin=scale.low, vmax=scale.high, **placing)
    axes.figure.colorbar(image, ax=axes, pad=0.02, extend="both" if scale.saturates else "neither")
    for special, colour in ((np.isnan(cells), palette.NAN), (np.isinf(cells), palette.INFINITY)):
        if special.any():
            axes.imshow(np.ma.masked_where(~special, special), cmap=ListedColormap([colour]), **placing)
    axes.xaxis.set_major_locator(whole_ticks())
    axes.yaxis.set_major_locator(whole_ticks())


def mark_specials(axes: Axes, places: Array, nan: Array, infinite: Array) -> None:
    """Crosses along the top, since a line would only have a gap there."""
    for label, special, colour in (("NaN", nan, palette.NAN), ("inf", infinite, palette.INFINITY)):
        if special.any():
            top = np.full(special.sum(), 0.97)
            axes.plot(places[special], top, "x", color=colour, label=label, transform=axes.get_xaxis_transform())
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _line(axes: Axes, vector: Array) -> None:
    cells, block = shrink(as_real(vector)[np.newaxis], 1, 4096)
    points, places = cells[0], np.arange(cells.size) * block[1]
    axes.plot(places, points, color=palette.BLUE, linewidth=1.2, marker="." if points.size <= 64 else "")
    axes.set_xlabel("index")
    axes.xaxis.set_major_locator(whole_ticks())
    mark_specials(axes, places, np.isnan(points), np.isinf(points))


def _axis_label(axis: int | None) -> str:
    return "" if axis is None else f"axis {axis}"


def _as_tensor(data: Any) -> Array:
    cure = "Give one array; for a sequence or a map, one of its elements."
    try:
        tensor = np.asarray(data)
    except (ValueError, TypeError):
        raise InputError(f"Cannot plot this {type(data).__name__}, as it is not one array. {cure}") from None
    if tensor.dtype.kind == "O" and not all(isinstance(item, str) for item in tensor.flat):
        raise InputError(f"Cannot plot a {type(data).__name__} that holds neither numbers nor strings. {cure}")
    return tensor
