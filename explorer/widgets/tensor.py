"""One value: its statistics, and a heatmap, histogram, line or table of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import traitlets

from explorer.graph import Array
from explorer.views import palette, tensor_html
from explorer.views.markup import tag
from explorer.views.tensors import Plane, Scale, glimpse, shrink
from explorer.views.words import element, shorten
from explorer.widgets.parts import Attempt, Part, directly, static

_MAX_CELLS = 128, 256  # fewer than the canvas has pixels, or the browser would drop some cells
_ELEMENT = -1  # in place of an axis: the slider that picks an element of a sequence


class TensorView(Part):
    _esm = static("tensor.js")
    _css = static("tensor.css")
    _view = traitlets.Dict().tag(sync=True)

    def __init__(self, attempt: Attempt = directly) -> None:
        super().__init__(attempt, kind=self._choose, slide=self._slide)
        self._data: Any = None
        self._axis_names: Sequence[str] = ()
        self._kind: str | None = None
        self._indices: dict[int, int] = {}

    def show(self, data: Any, axis_names: Sequence[str] = (), *, afresh: bool = True) -> None:
        """Unless `afresh`, it is another iteration's value, and the chosen tab and sliders stay."""
        if afresh:
            self._kind, self._indices = None, {}
        self._data, self._axis_names = data, axis_names
        self._draw()

    def clear(self) -> None:
        self._data, self._view = None, {}

    def _choose(self, key: str) -> None:
        self._kind = key
        self._draw()

    def _slide(self, key: int, index: int) -> None:
        self._indices[key] = index
        self._draw()

    def _draw(self) -> None:
        data, sliders = self._data, {}
        if isinstance(data, list) and data:
            sliders[_ELEMENT] = len(data)
            data = data[min(self._indices.get(_ELEMENT, 0), len(data) - 1)]
        if isinstance(data, dict) and data:
            data = np.array([[str(key), element(item)] for key, item in data.items()], object)
        view: dict[str, Any]
        if isinstance(data, np.ndarray) and data.size:
            plane, kinds = Plane.of(data, self._indices), tensor_html.kinds(data)
            kind = self._kind if self._kind in kinds else kinds[0]
            view = {"kinds": kinds, "kind": kind, "statistics": tensor_html.statistics(data)}
            view |= self._plot(kind, data, plane)
            if kind != "histogram":  # which is of the whole tensor
                sliders |= {axis: data.shape[axis] for axis in plane.fixed}
        else:
            view = {"kinds": [], "kind": "words", "statistics": "", "html": tag("small", glimpse(data))}
        self._view = view | {
            "sliders": [{"key": axis, "label": self._label(axis), "size": size} for axis, size in sliders.items()],
            "indices": [self._indices.get(axis, 0) for axis in sliders],
        }

    def _plot(self, kind: str, array: Array, plane: Plane) -> dict[str, Any]:
        match kind:
            case "table":
                return {"html": tensor_html.table(plane)}
            case "histogram":
                return {"html": tensor_html.histogram(array)}
            case "line":
                return {"html": tensor_html.line(array)}
        cells, block = shrink(plane.matrix, *_MAX_CELLS)
        scale = Scale.of(array)  # of the whole tensor, so that colours keep their meaning along the sliders
        shown = {plane.row_axis: "row", plane.column_axis: "column"}
        arrows = (("↓", plane.row_axis), ("→", plane.column_axis))
        heatmap = {
            "cells": cells.astype("<f8").tobytes(),
            "rows": cells.shape[0],
            "columns": cells.shape[1],
            "block": block,
            "index": [shown.get(axis, plane.fixed.get(axis, 0)) for axis in range(array.ndim)],
            "caption": " \u2003".join(f"{arrow} {self._label(axis)}" for arrow, axis in arrows if axis is not None),
            "ends": ["≤ " * scale.saturates + element(scale.low), "≥ " * scale.saturates + element(scale.high)],
            "nan": palette.NAN,
            "infinity": palette.INFINITY,
        }
        return {"heatmap": heatmap | scale._asdict()}

    def _label(self, axis: int) -> str:
        if axis == _ELEMENT:
            return "element"
        name = self._axis_names[axis] if axis < len(self._axis_names) else ""
        return shorten(name, 24) if name else f"axis {axis}"
