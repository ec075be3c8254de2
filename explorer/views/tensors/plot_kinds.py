"""The kinds of plot that a tensor can have, the one that suits it, and the axes that each would show."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from explorer.graph import Array
from explorer.graph.axis_roles import AxisRole
from explorer.graph.dtypes import is_float
from explorer.views.tensors.summary import is_numeric

ROLES = {
    "heatmap": ("rows", "columns"),
    "line": ("along",),
    "histogram": (),
    "table": ("rows", "columns"),
    "image": ("colour", "rows", "columns"),
    "channels": ("tiles", "rows", "columns"),
    "top": ("along",),
}
"""What the axes that each kind shows are used for. With fewer axes, the first roles are left out."""

COLOUR_SIZES = (3, 4)
_SMALLEST_PHOTO = 16
_STACKED = (AxisRole.CHANNEL, AxisRole.HEAD)
_CLAIM_TO_PLANE: dict[AxisRole | None, int] = {
    AxisRole.HEIGHT: 2,
    AxisRole.WIDTH: 2,
    AxisRole.TIME: 1,
    AxisRole.FREQUENCY: 1,
    AxisRole.CHANNEL: -1,
    AxisRole.HEAD: -2,
    AxisRole.BATCH: -3,
}
"""The two axes with the highest numbers are the rows and columns of a plot. An axis without a role has 0."""
_NAMES_OF_SIDES = ({"h", "height", "rows"}, {"w", "width", "columns", "cols"})


class Axis(NamedTuple):
    number: int
    size: int
    name: str
    role: AxisRole | None = None


def offered(array: Array, with_top: bool = False) -> list[str]:
    """The kinds of plot that make sense for the array. "top" is offered only on request, as when it has labels."""
    long = sum(size > 1 for size in array.shape)
    if not is_numeric(array) or not long:
        return ["table"]
    return ["top"] * with_top + list(ROLES)[: 3 + min(long, 3)]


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
    if any(axis.role for axis in free):
        return _suitable_by_roles(array, free)
    stack, rows, columns = _as_stack(long)
    is_whole_picture = stack.number > 0 or array.ndim == 3  # otherwise the first axis is a batch
    if _is_photo(array, stack, rows, columns) and is_whole_picture and _may_be_colour(stack):
        return "image" if array.ndim > 3 or stack.number == 2 or _are_sides(rows, columns) else "heatmap"
    return "channels" if array.ndim > 3 and _are_sides(rows, columns) else "heatmap"


def usual_axes(kind: str, free: Sequence[Axis]) -> tuple[int, ...]:
    long, has_roles = _long(free), any(axis.role for axis in free)
    if kind in ("image", "channels") and len(long) > 2:
        shown = _stack_by_roles(long) if has_roles else _as_stack(long)
        is_colour = shown[0].size in COLOUR_SIZES and shown[0].role in (None, AxisRole.CHANNEL)
        if kind == "image" and not is_colour:
            shown = shown[1:]
    elif has_roles and kind in ("heatmap", "table") and len(long) > 2:
        shown = _stack_by_roles(long)[1:]
    elif kind == "line" and (times := [axis for axis in long if axis.role is AxisRole.TIME]):
        shown = times[-1:]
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


def _suitable_by_roles(array: Array, free: Sequence[Axis]) -> str:
    stack, rows, columns = _stack_by_roles(_long(free))
    if stack.role is AxisRole.CHANNEL and rows.role is AxisRole.HEIGHT and _is_photo(array, stack, rows, columns):
        return "image"
    is_stack = stack.role in _STACKED or (rows.role is AxisRole.HEIGHT and stack.role is not AxisRole.BATCH)
    return "channels" if is_stack else "heatmap"


def _stack_by_roles(long: Sequence[Axis]) -> list[Axis]:
    """Three axes as tiles, rows and columns. Heads and channels are the first choice for tiles, the batch the last."""

    def claim_to_plane(axis: Axis) -> tuple[int, int]:
        return _CLAIM_TO_PLANE.get(axis.role, 0), axis.number

    *others, one, other = sorted(long, key=claim_to_plane)
    stack = max(others, key=lambda axis: (axis.role in _STACKED, claim_to_plane(axis)))
    plane = sorted((one, other), key=lambda axis: (axis.role is AxisRole.WIDTH, axis.number))
    return [stack, *plane]


def _is_photo(array: Array, stack: Axis, rows: Axis, columns: Axis) -> bool:
    is_colour = stack.size == 3 or (stack.size == 4 and array.dtype == "uint8")
    return is_colour and min(rows.size, columns.size) >= _SMALLEST_PHOTO


def _as_stack(long: Sequence[Axis]) -> list[Axis]:
    """Without roles, a guess from sizes: the last three axes as channels, rows and columns, in either layout."""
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
