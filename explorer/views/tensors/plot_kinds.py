"""The kinds of plot that a tensor can have, the one that suits it, and the axes that each would show."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from explorer.graph import Array
from explorer.graph.dtypes import is_float
from explorer.views.tensors.summary import is_numeric

ROLES = {
    "heatmap": ("rows", "columns"),
    "line": ("along",),
    "histogram": (),
    "table": ("rows", "columns"),
    "image": ("colour", "rows", "columns"),
    "channels": ("tiles", "rows", "columns"),
}
"""What the axes that each kind shows are used for. With fewer axes, the first roles are left out."""

COLOUR_SIZES = (3, 4)
_SMALLEST_PHOTO = 16
_NAMES_OF_SIDES = ({"h", "height", "rows"}, {"w", "width", "columns", "cols"})


class Axis(NamedTuple):
    number: int
    size: int
    name: str


def offered(array: Array) -> list[str]:
    """The kinds of plot that make sense for the array."""
    long = sum(size > 1 for size in array.shape)
    if not is_numeric(array) or not long:
        return ["table"]
    return list(ROLES)[: 3 + min(long, 3)]


def suitable(array: Array, free: Sequence[Axis]) -> str:
    """The default kind of plot. `free` are the axes that may be shown."""
    long = _long(free)
    is_small = math.prod(axis.size for axis in long) <= (4 if is_float(array.dtype) else 64)
    if is_small or not is_numeric(array):
        return "table"
    if len(long) == 1:
        return "line"
    if len(long) == 2:
        return "heatmap"
    stack, rows, columns = _as_stack(long)
    is_colour = stack.size == 3 or (stack.size == 4 and array.dtype == "uint8")
    is_whole_picture = stack.number > 0 or array.ndim == 3  # otherwise the first axis is a batch
    if is_colour and is_whole_picture and min(rows.size, columns.size) >= _SMALLEST_PHOTO and _may_be_colour(stack):
        return "image" if array.ndim > 3 or stack.number == 2 or _are_sides(rows, columns) else "heatmap"
    return "channels" if array.ndim > 3 and _are_sides(rows, columns) else "heatmap"


def usual_axes(kind: str, free: Sequence[Axis]) -> tuple[int, ...]:
    long = _long(free)
    if kind in ("image", "channels") and len(long) > 2:
        shown = _as_stack(long)
        if kind == "image" and shown[0].size not in COLOUR_SIZES:
            shown = shown[1:]
    elif kind in ("heatmap", "table") and len(free) == 2:  # a matrix keeps its orientation as it grows from one row
        shown = list(free)
    elif kind == "heatmap" and len(long) > 2 and len(free) > 3:
        shown = _as_stack(long)[1:]
    else:
        wanted = min(len(ROLES[kind]), 2)
        shown = (long or list(free))[-wanted:] if wanted else []
    return tuple(axis.number for axis in shown)


def _long(axes: Sequence[Axis]) -> list[Axis]:
    return [axis for axis in axes if axis.size > 1]


def _as_stack(long: Sequence[Axis]) -> list[Axis]:
    """The last three axes as channels, rows and columns, whether the channels come first or last."""
    first, second, third = long[-3:]
    if first.size == 3 < third.size and first.number > 0:
        is_last = False
    elif third.size in COLOUR_SIZES and min(first.size, second.size) > third.size:
        is_last = True
    else:
        is_last = _are_sides(first, second) and not _are_sides(second, third)
    return [third, first, second] if is_last else [first, second, third]


def _are_sides(rows: Axis, columns: Axis) -> bool:
    words = ("".join(letter if letter.isalpha() else " " for letter in axis.name.lower()) for axis in (rows, columns))
    is_named = all(known.intersection(name.split()) for known, name in zip(_NAMES_OF_SIDES, words, strict=True))
    return is_named or (rows.size == columns.size and bool(rows.name) == bool(columns.name))


def _may_be_colour(axis: Axis) -> bool:
    """Whether the axis's name allows it to be colour. A batch or sequence axis may have size 3 by chance."""
    return not axis.name or axis.name.lower().startswith(("c", "rgb", "bgr", "num_c"))
