"""What the browser needs in order to draw a tensor: plain data, with numbers as bytes."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from explorer.graph import Array, describe
from explorer.views import palette
from explorer.views.tensors import plot_kinds
from explorer.views.tensors.charts import Histogram, Line, Page, Ranking, in_full
from explorer.views.tensors.cuts import Cut
from explorer.views.tensors.extremes import Extremes, blocks
from explorer.views.tensors.quantised import Representable
from explorer.views.tensors.rasters import Raster
from explorer.views.tensors.scales import RANGES, Scale, ScaleSpec
from explorer.views.tensors.summary import Summary, digits_between, is_whole, statistics_in_words, written
from explorer.views.tensors.values import MARKS
from explorer.views.words import shorten

_GUTTER, _CHARACTER = 38, 6.7  # in pixels: left of a plot, for its ticks; and in a table


class Payloads:
    """Builds the payloads of one tensor. Whole-tensor results are cached, so moving a slider reads only a slice."""

    def __init__(self, array: Array, representable: Representable | None = None) -> None:
        self.summary, self.representable = Summary(array), representable
        self._marks_along = functools.cache(functools.partial(_slider_marks, self.summary))
        self._histogram = functools.cache(functools.partial(Histogram.of, self.summary, representable=representable))

    def build(self, cut: Cut, scale_spec: ScaleSpec, width: int, room: int | None = None) -> dict[str, Any]:
        """The payload for a plot that is `width` pixels wide, and at most `room` pixels high."""
        array, height = cut.array, min(max(round(0.68 * width), 190), 400)
        drawing, scale = self._drawing(cut, scale_spec, width, min(height, room or height))
        slider_axes = [*cut.others, *drawing.pop("paged", ())]
        return {
            "kind": cut.kind,
            "kinds": plot_kinds.offered(array, with_top=bool(cut.labels) or cut.kind == "top"),
            "type": describe(array),
            "numbers": _number_kind(self.summary),
            "statistics": _statistics(self.summary),
            "axes": [
                {"label": cut.label(axis), "name": shorten(name, 24), "size": array.shape[axis]}
                for axis, name in enumerate(cut.titles)
            ],
            "labels": list(map(cut.tick_labels, cut.axes, cut.spans)),
            "labels_here": [cut.label_at(axis, at) for axis, at in enumerate(cut.index)],
            "shown": list(cut.axes),
            "spans": [[span.start, span.stop] for span in cut.spans],
            "index": list(cut.index),
            "pickers": _pickers(cut),
            "sliders": [
                {"key": axis, "label": cut.label(axis), "size": array.shape[axis], "marks": self._marks_along(axis)}
                for axis in sorted(slider_axes)
            ],
            "scale": scale and _scale(cut, scale),
            "special": palette.SPECIALS,
            "drawing": drawing,
        }

    def _drawing(self, cut: Cut, scale_spec: ScaleSpec, width: int, height: int) -> tuple[dict[str, Any], Scale | None]:
        across = max(width - _GUTTER, 32)
        match cut.kind:
            case "table":
                return _table(cut, width), None
            case "top":
                return dataclasses.asdict(Ranking.of(cut)), None
            case "line":
                line = Line.of(cut, across - 16, scale_spec)
                found = line.extremes
                flags = found.nan + 2 * found.plus_infinity + 4 * found.minus_infinity
                points = {"low": _packed(found.low), "high": _packed(found.high), "flags": _packed(flags.astype("u1"))}
                return {**points, "block": line.block}, line.scale
            case "histogram":
                bars = self._histogram(scale_spec)
                drawing = {"counts": bars.counts.tolist(), "edges": bars.edges.tolist(), "apart": bars.apart}
                if limits := self.representable:
                    drawing["representable"] = {"ends": [limits.low, limits.high], "text": str(limits)}
                return drawing, bars.scale
        raster = Raster.of(cut, height, across, scale_spec)
        layout = {"shape": raster.cells.shape, "block": raster.block, "across": raster.across, "height": height}
        return {"cells": _packed(raster.cells), "rings": raster.rings, **layout}, raster.scale


def _slider_marks(summary: Summary, axis: int) -> list[list[Any]]:
    """Where along a slider there is a NaN or an infinity, unless that is everywhere."""
    if not (summary.nan or summary.infinite):
        return []
    array = summary.array
    step = blocks(array.shape[axis], MARKS)
    found = Extremes.of(array, [step if each == axis else size for each, size in enumerate(array.shape)])
    specials = [(name, flags) for name, flags in (("inf", found.infinite), ("NaN", found.nan)) if not flags.all()]
    return [[at * step, name] for name, flags in specials for at in np.flatnonzero(flags).tolist()]


def _table(cut: Cut, width: int) -> dict[str, Any]:
    if cut.array.size == 1:
        return {"scalar": in_full(cut.array[cut.index])}
    page = Page.of(cut, int(width / _CHARACTER))
    seen = (len(page.rows), len(page.columns)) if len(cut.axes) == 2 else (sum(map(len, page.texts)),)
    paged = [axis for axis, size in zip(cut.axes, seen, strict=False) if size < cut.array.shape[axis]]
    labels = {"row_labels": page.row_labels, "column_labels": page.column_labels}
    return {"rows": list(page.rows), "columns": list(page.columns), "texts": page.texts, "paged": paged, **labels}


def _packed(array: Array) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "bytes": array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()}


def _number_kind(summary: Summary) -> str:
    """How the browser must label elements. It gets complex numbers and huge integers only as the nearest float."""
    kind = summary.array.dtype.kind
    if kind in "iu" and max(map(abs, summary.bounds)) >= 2**53:
        return "huge"
    return {"b": "bool", "c": "complex"}.get(kind, "plain")


def _statistics(summary: Summary) -> list[dict[str, Any]]:
    """The statistics above the plot. One with a `find` is a button that goes to its element."""
    array = summary.array
    if array.size == 1:
        return []
    if array.dtype.kind == "b":
        true = round(summary.moments[0] * array.size)
        counts = (("true", true, "max"), ("false", array.size - true, "min"))
        return [{"name": name, "text": f"{number:,}", "find": number and find} for name, number, find in counts]
    texts = statistics_in_words(summary.statistics)
    return [
        {
            "name": f"{name} |z|" if array.dtype.kind == "c" and name not in ("NaN", "inf") else name,
            "text": f"{number:,}" if name in ("NaN", "inf") else texts[name],
            "find": None if name in ("mean", "std") else name,
        }
        for name, number in summary.statistics.items()
    ]


def _pickers(cut: Cut) -> list[dict[str, Any]]:
    """For each role in the plot, the axes that could take it. None means that the role is left out."""
    shape, roles = cut.array.shape, plot_kinds.ROLES[cut.kind]
    long = [axis for axis, size in enumerate(shape) if size > 1 or axis in cut.axes]
    if len(long) < 2:
        return []
    chosen = [*(None,) * (len(roles) - len(cut.axes)), *cut.axes]
    pickers = []
    for place, (role, axis) in enumerate(zip(roles, chosen, strict=True)):
        options: list[int | None] = list(long)
        if role == "colour":
            options = [None, *(each for each in long if shape[each] in plot_kinds.COLOUR_SIZES and len(long) > 2)]
        elif axis is None:
            options = [None, *long]
        if len(options) > 1:
            pickers.append({"place": place, "role": role, "axis": axis, "options": options})
    return pickers


def _scale(cut: Cut, scale: Scale) -> dict[str, Any]:
    summary = cut.summary
    is_partial = cut.kind != "histogram" and math.prod(map(len, cut.spans)) < cut.array.size
    possible = {"whole": True, "usual": summary.usual != summary.bounds, "shown": is_partial}
    ramps = (scale.colours, palette.DIVERGING_ON_DARK if scale.is_signed else scale.colours)
    low, high = (
        str(int(end))
        if is_whole(cut.array) and end % 1 == 0 and abs(end) < 1e9
        else written(end, digits_between(*scale[:2]))
        for end in scale[:2]
    )
    return {
        "low": scale.low,
        "high": scale.high,
        "ends": [f"≤ {low}" if scale.clips_low else low, f"≥ {high}" if scale.clips_high else high],
        "clips": scale.clips_low or scale.clips_high,
        "is_empty": not summary.finite,
        "ramps": (palette.GREYS,) * 2 if cut.kind == "image" else ramps,
        "spans": scale.spans,
        "options": {key: words for key, words in RANGES.items() if possible[key] or key == scale.spans},
    }
