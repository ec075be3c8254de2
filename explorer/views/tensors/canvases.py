"""What all matplotlib figures share."""

from __future__ import annotations

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from explorer.graph import Array
from explorer.views import palette
from explorer.views.markup import printable
from explorer.views.words import shorten


class NotebookFigure(Figure):
    """Displays in a notebook without pyplot, which would keep every figure alive."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def new_figure(title: str, height: float = 3.4) -> tuple[Figure, Axes]:
    figure = NotebookFigure(figsize=(7, height), layout="constrained")
    figure.suptitle(shorten(printable(title), 80), x=0.01, ha="left", fontsize=11, parse_math=False)
    return figure, tidy(figure.add_subplot())


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    axes.set_prop_cycle(color=palette.SERIES)
    return axes


def write(axes: Axes, text: str) -> None:
    """Shows text in place of a plot."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, shorten(printable(text), 70), ha="center", va="center", fontsize=13, parse_math=False)


def whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", steps=(1, 2, 5, 10), integer=True, min_n_ticks=1)


def unit_for(*ends: float) -> float:
    """The factor to divide by before drawing, since matplotlib overflows on very large and very small floats."""
    reach = max(abs(float(end)) for end in ends)
    return 1e300 if reach > 1e300 else 1e-300 if 0 < reach < 1e-280 else 1.0


def quantity(array: Array) -> str:
    return "magnitude" if array.dtype.kind == "c" else "value"


def in_units(label: str, unit: float) -> str:
    return label if unit == 1 else f"{label} / {unit:g}"


def mark_specials(axes: Axes, places: Array, nan: Array, infinite: Array) -> None:
    """Marks NaNs and infinities along the top of the axes, since a line would only have a gap there."""
    for label, special, colour, marker in (("NaN", nan, palette.NAN, "x"), ("inf", infinite, palette.INFINITY, "d")):
        if special.any():
            top = np.full(special.sum(), 0.97)
            axes.plot(places[special], top, marker, color=colour, label=label, transform=axes.get_xaxis_transform())
    add_legend(axes)


def add_legend(axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
