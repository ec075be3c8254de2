"""Explains a mismatch between an array's shape and an input's declared shape, and suggests a fix."""

from __future__ import annotations

import numpy as np

from explorer.dims import Size, bounds
from explorer.graph import Shape

_SWAPS: dict[int, dict[tuple[int, ...], str]] = {
    2: {(1, 0): "Its axes seem to be swapped"},
    3: {
        (2, 0, 1): "The layout seems to be swapped: it is HWC, and the model's CHW",
        (1, 2, 0): "The layout seems to be swapped: it is CHW, and the model's HWC",
        (0, 2, 1): "The layout seems to be swapped in its last two axes",
        (1, 0, 2): "The layout seems to be swapped in its first two axes",
    },
    4: {
        (0, 3, 1, 2): "The layout seems to be swapped: it is NHWC, and the model's NCHW",
        (0, 2, 3, 1): "The layout seems to be swapped: it is NCHW, and the model's NHWC",
        (0, 1, 3, 2): "Its height and width seem to be swapped",
        (0, 2, 1, 3): "The layout seems to be swapped in its middle two axes",
    },
    5: {
        (0, 4, 1, 2, 3): "The layout seems to be swapped: it is NDHWC, and the model's NCDHW",
        (0, 2, 3, 4, 1): "The layout seems to be swapped: it is NCDHW, and the model's NDHWC",
    },
}


def misfit(actual: tuple[int, ...], expected: Shape) -> str | None:
    """A clause that says what the shape must be; None if it fits."""
    if len(actual) != len(expected):
        return "it must have 1 axis" if len(expected) == 1 else f"it must have {len(expected)} axes"
    for axis, (size, number) in enumerate(zip(expected, actual, strict=True)):
        if allowed := _excludes(size, number):
            return f"axis {axis} must have size {allowed}"
    return None


def _excludes(size: Size | None, actual: int) -> str | None:
    """The sizes that are allowed, if `actual` is not among them."""
    if size is None or not (isinstance(size, int) or str(size).isidentifier()):
        return None
    low, high = bounds(size)
    if low <= actual <= high:
        return None
    return str(low) if low == high else f"{low} or more" if high == np.inf else f"{low} to {high}"


def hint(actual: tuple[int, ...], expected: Shape) -> str:
    """A sentence, with a leading space, on a common mistake that would explain the shape; or empty."""
    if len(actual) == len(expected) + 1 and actual[0] == 1 and not misfit(actual[1:], expected):
        return " It seems to have a batch axis too many: try array[0]."
    lacks_batch = len(actual) == len(expected) - 1
    batched = (1, *actual) if lacks_batch else actual
    if lacks_batch and not misfit(batched, expected):
        return " The batch axis seems to be missing: try array[None]."
    for order, mistake in _SWAPS.get(len(batched), {}).items():
        if not misfit(tuple(batched[axis] for axis in order), expected):
            if lacks_batch:
                return f" {mistake}, and the batch axis to be missing: try array[None].transpose{order}."
            return f" {mistake}: try array.transpose{order}."
    for axis in range(1, len(expected)) if lacks_batch else ():
        if not misfit((*actual[:axis], 1, *actual[axis:]), expected):
            return f" An axis of size 1 seems to be missing: try numpy.expand_dims(array, {axis})."
    return ""
