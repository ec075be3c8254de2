"""How one element was made, as a matplotlib figure: its formula above pictures of what it read."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from explorer.views import arithmetic, palette
from explorer.views.markup import printable
from explorer.views.tensors.canvases import NotebookFigure
from explorer.views.tensors.thumbnails import Thumbnail

_ACROSS = 5  # pictures in a row
_WIDTH, _ROW_HEIGHT, _LINE_HEIGHT = 11, 2.7, 0.2  # in inches
_LETTERS = 124  # in a line of the formula
_INDEX = re.compile(r"\[[\d, ]+\]")


def figure_of(text: str, pictures: Sequence[tuple[Thumbnail, str]]) -> Figure:
    """Each picture comes with its caption. Tokens get a row of their own."""
    text = _INDEX.sub(lambda index: index[0].replace(" ", "\N{NO-BREAK SPACE}"), text)
    lines = [part for line in text.split("\n") for part in textwrap.wrap(line, _LETTERS, subsequent_indent=" " * 4)]
    planes = [each for each in pictures if not each[0].is_tokens]
    rows = [planes[start : start + _ACROSS] for start in range(0, len(planes), _ACROSS)]
    heights = [_LINE_HEIGHT * (len(lines) + 1), *[_ROW_HEIGHT] * len(rows)]
    rows += [[each] for each in pictures if each[0].is_tokens]
    heights += [_ROW_HEIGHT / 2] * (len(pictures) - len(planes))
    figure = NotebookFigure(figsize=(_WIDTH, sum(heights)), layout="constrained")
    words, *strips = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat
    words.text(0.01, 0.95, "\n".join(lines), va="top", family="monospace", fontsize=10, parse_math=False)
    for strip, row in zip(strips, rows, strict=True):
        for axes, (picture, caption) in zip(strip.subplots(1, len(row), squeeze=False).flat, row, strict=True):
            _draw(axes, picture, caption)
    return figure


def _draw(axes: Axes, picture: Thumbnail, caption: str) -> None:
    rows, columns = picture.lit.shape
    axes.imshow(picture.colours, extent=(0, columns, rows, 0), aspect="auto", interpolation="nearest")
    lines = [(line[:2], line[2:]) for line in picture.outline]
    axes.add_collection(LineCollection(lines, colors=palette.ORANGE, linewidths=2, clip_on=False, zorder=3))
    is_crowded = picture.is_tokens and columns > 12
    for y, row in enumerate(picture.texts or ()):
        for x, text in enumerate(row):
            colour = "white" if picture.is_dark(y, x) else "black"
            style: dict[str, Any] = {"fontsize": 8, "rotation": 90 * is_crowded, "parse_math": False}
            axes.text(x + 0.5, y + 0.5, printable(text), ha="center", va="center", color=colour, **style)
    if not picture.is_tokens:
        shape = rows / columns
        axes.set_box_aspect(shape if picture.keeps_shape else min(max(shape, 0.15), 2))
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_color(palette.GREY)
    axes.set_title(printable(arithmetic.part_shown(picture)), fontsize=9, parse_math=False)
    axes.set_xlabel(caption, fontsize=9)
