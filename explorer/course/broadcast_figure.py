"""A picture of broadcasting: which element of each operand meets which."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array
from explorer.views import palette
from explorer.views.display import alarm
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.words import columns, element

MAX_ELEMENTS = 200

_COLOURS = (palette.SKY, palette.ORANGE, palette.GREEN, palette.PINK)
_CODE = "font-family:var(--jp-code-font-family,monospace);font-size:12px"
_CHIP = "display:inline-block;min-width:1.7em;padding:2px 3px;text-align:center;border-radius:3px"


def broadcasting(**operands: Any) -> BroadcastFigure:
    """Returns a figure of how small arrays are aligned and stretched to one shape.

    Args:
        operands: The arrays, each under the name to show for it.

    >>> figure = explorer.course.broadcasting(a=[[1], [2]], b=[10, 20])
    """
    try:
        arrays = {name: np.asarray(operand) for name, operand in operands.items()}
    except ValueError as error:
        raise InputError(f"Each operand must be one array ({error}).") from None
    if not 2 <= len(arrays) <= len(_COLOURS):
        raise InputError(f"Give 2 to {len(_COLOURS)} arrays by name, as in broadcasting(a=[[1], [2]], b=[10, 20]).")
    return BroadcastFigure(arrays)


class BroadcastFigure:
    def __init__(self, operands: Mapping[str, Array]) -> None:
        self._operands = operands
        self._colours = dict(zip(operands, _COLOURS, strict=False))
        self._rank = rank = max(array.ndim for array in operands.values())
        self._padded = {name: (1,) * (rank - array.ndim) + array.shape for name, array in operands.items()}
        self._demands = [sorted(set(sizes) - {1}) or [1] for sizes in zip(*self._padded.values(), strict=True)]
        self._shape = tuple(sizes[0] for sizes in self._demands)

    def __repr__(self) -> str:
        return "\n".join([*columns(self._alignment()), self._obstacle()]).rstrip()

    def _repr_html_(self) -> str:
        rows = (
            [tag("span", cell, style="padding:0 7px;text-align:right") for cell in row] for row in self._alignment()
        )
        panels = [_panel("Shapes, lined up on the right", _grid(rows, self._rank + 1))]
        if obstacle := self._obstacle():
            return join(panels, alarm(obstacle))
        panels += [_panel(f"{name}, stretched", self._planes(name)) for name in self._operands]
        panels.append(_panel("Which meets which", self._planes(*self._operands)))
        return tag(
            "div",
            tag("div", panels, style="display:flex;flex-wrap:wrap;gap:14px 32px"),
            tag("small", "A filled cell is an element of the operand. A dashed one is that element, used again."),
            class_="tgx-broadcasting mathjax_ignore tex2jax_ignore",
        )

    def _alignment(self) -> Iterator[list[str]]:
        for name, array in self._operands.items():
            yield [name, *[""] * (self._rank - array.ndim), *map(str, array.shape)]
        yield ["result", *(str(sizes[0]) if len(sizes) == 1 else "✗" for sizes in self._demands)]

    def _obstacle(self) -> str:
        for axis, sizes in enumerate(self._demands, -self._rank):
            if len(sizes) > 1:
                return (
                    f"On axis {axis}, {sizes[0]} meets {sizes[1]}. They differ and neither is 1, so this is an error."
                )
        if not 0 < (size := math.prod(self._shape)) <= MAX_ELEMENTS:
            return f"The result has {size:,} elements. From 1 to {MAX_ELEMENTS} can be drawn."
        return ""

    def _planes(self, *names: str) -> Iterator[Content]:
        """A grid for the last two axes, at each index of the others."""
        indices = itertools.product(*map(range, self._shape))
        for leading, plane in itertools.groupby(indices, lambda index: index[:-2]):
            cells = (tag("span", (self._chip(name, index) for name in names), style="margin:1px") for index in plane)
            yield tag("small", f"[{', '.join(map(str, leading))}, :, :]") if leading else None
            yield _grid(cells, self._shape[-1] if self._shape else 1, gap=14 if len(names) > 1 else 0)

    def _chip(self, name: str, index: tuple[int, ...]) -> Markup:
        padded, colour = self._padded[name], self._colours[name]
        source = tuple(0 if size == 1 else at for at, size in zip(index, padded, strict=True))
        look = f"1px solid {colour};background:{colour}66" if source == index else f"1px dashed {colour}"
        array = self._operands[name]
        own = source[self._rank - array.ndim :]
        text = "FT"[int(array[own])] if array.dtype == bool else element(array[own])
        return tag("span", text, style=f"{_CHIP};border:{look}", title=f"{name}{list(own)}")


def _panel(heading: str, content: Content) -> Markup:
    return tag("div", tag("div", heading, style="font-weight:600;margin-bottom:4px"), content)


def _grid(cells: Content, width: int, gap: int = 0) -> Markup:
    layout = f"display:grid;grid-template-columns:repeat({width},max-content);gap:2px {gap}px;margin-bottom:4px"
    return tag("div", cells, style=f"{layout};{_CODE}")
