"""A tensor's statistics, table, histogram and line as HTML. Colours come from the page, so they follow its theme."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import is_float
from explorer.views import palette, tensors
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.tensors import Plane
from explorer.views.words import count, element, shorten

_TABLE_ROWS, _TABLE_COLUMNS = 40, 32
_WIDTH, _HEIGHT = 320, 120


def kinds(array: Array) -> list[str]:
    """The ways to show it, best first."""
    if not tensors.is_numeric(array) or array.size <= 1:
        return ["table"]
    is_vector = sum(size > 1 for size in array.shape) == 1
    if array.size <= (4 if is_float(array.dtype) else 64):
        return ["table", "heatmap", "histogram"]
    return ["line", "heatmap", "histogram", "table"] if is_vector else ["heatmap", "histogram", "table"]


def statistics(array: Array) -> Markup:
    found = tensors.statistics(array) if array.size > 1 else {}
    return join(
        tag("div", tag("small", name), element(number), class_="alarm" if name in ("NaN", "inf") else None)
        for name, number in found.items()
    )


def table(plane: Plane) -> Markup:
    part = plane.matrix[:_TABLE_ROWS, :_TABLE_COLUMNS]
    if plane.column_axis is None:
        return tag("div", shorten(element(part[0, 0]), 2000), class_="scalar")
    head = tag("tr", tag("th"), (tag("th", str(column)) for column in range(part.shape[1])))
    rows = (
        tag("tr", tag("th", "" if plane.row_axis is None else str(at)), (_cell(element(cell)) for cell in row))
        for at, row in enumerate(part)
    )
    cut = "The first {} × {} of {} × {}.".format(*part.shape, *plane.matrix.shape)
    return join(
        tag("div", tag("table", head, rows), class_="cells"),
        tag("small", cut) if part.shape != plane.matrix.shape else None,
    )


def histogram(array: Array) -> Markup:
    counts, edges = tensors.histogram(array)
    width = _WIDTH / len(counts)
    heights = np.maximum(counts / max(counts.max(), 1) * _HEIGHT, 1.5)  # a lone outlier stays visible
    bars = (
        tag(
            "rect",
            tag("title", f"{count(int(counts[at]), 'element')} from {element(edges[at])} to {element(edges[at + 1])}"),
            x=at * width,
            y=_HEIGHT - float(heights[at]),
            width=width - 1,
            height=float(heights[at]),
        )
        for at in np.flatnonzero(counts).tolist()
    )
    return _chart(bars, [element(edges[0]), f"tallest: {counts.max():,}", element(edges[-1])])


def line(array: Array) -> Markup:
    points = tensors.shrink(array.reshape(1, -1), 1, 2 * _WIDTH)[0][0].astype(np.float64)
    finite, across = np.isfinite(points), np.linspace(0, _WIDTH, points.size)
    low, high = (points[finite].min() / 2, points[finite].max() / 2) if finite.any() else (0, 0)  # halves: no overflow
    shares = (points / 2 - low) / (high - low) if high > low else np.full(points.size, 0.5)
    down = (_HEIGHT - 4) * (1 - shares) + 2
    # Each run of finite points starts a new stroke; "h0" makes a dot of a point that stands alone.
    path = "".join(
        f"{'L' if at and finite[at - 1] else 'M'}{across[at]:.1f},{down[at]:.1f}h0" for at in np.flatnonzero(finite)
    )
    marks = (
        tag("path", d="".join(f"M{x:.1f},0v10" for x in across[special]), style=f"stroke:{colour}")
        for special, colour in ((np.isnan(points), palette.NAN), (np.isinf(points), palette.INFINITY))
        if special.any()
    )
    return _chart([tag("path", d=path), marks], ["0", "index", f"{array.size - 1:,}"])


def _cell(text: str) -> Markup:
    return tag("td", shorten(text, 40), class_="alarm" if text in ("NaN", "inf", "-inf") else None)


def _chart(marks: Content, labels: Sequence[str]) -> Markup:
    return join(
        tag("svg", marks, class_="chart", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", preserveAspectRatio="none"),
        tag("div", (tag("small", label) for label in labels), class_="ends"),
    )
