"""Box arithmetic that detection ops share. A box is its lower corner and then its upper corner.

`extra` is added to each side's length. It is 1 for boxes whose corners are the first and the last pixel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.precision import in_float32
from explorer.ops.op import Op
from explorer.solver import Rules


class BoxSearch(Op):
    """The base of ops that pick among boxes."""

    category = Category.INDEX
    lost_axis = "searched"

    def kernel(self) -> Callable[..., Any]:
        return in_float32(self.run)


def state_results(s: Rules, *results: tuple[Any, Sequence[Any]]) -> None:
    """States the dtype and the shape of each result that the node has."""
    for output, (dtype, shape) in zip(s.outputs, results, strict=False):
        s.equals(output.dtype, dtype)
        s.shaped(output, shape)


def sides(boxes: Array, extra: float = 0) -> Array:
    return boxes[..., 2:] - boxes[..., :2] + extra


def around(centres: Array, sizes: Array) -> Array:
    """The boxes with these centres and side lengths."""
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def with_ordered_corners(boxes: Array) -> Array:
    """Turns boxes that are given by any two opposite corners into their lower and upper corners."""
    first, second = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)


def regressed(anchors: Array, deltas: Array, extra: float = 0, max_log_growth: float = math.inf) -> Array:
    """Applies a detector's predictions: shifts in units of each anchor's size, then logarithms of its growth."""
    sizes = sides(anchors, extra)
    centres = deltas[..., :2] * sizes + (anchors[..., :2] + sizes / 2)
    return around(centres, np.exp(np.minimum(deltas[..., 2:], max_log_growth)) * sizes)


def overlaps(one: Array, other: Array, extra: float = 0, bridges: bool = False) -> Array:
    """The intersection over the union of boxes that broadcast together. It is 0 if either box has no area.

    If `bridges`, boxes with a gap of less than `extra` between them overlap.
    """
    widths, heights = (_lengths(one, other, axis, extra, bridges) for axis in (0, 1))
    shared, area, other_area = (width * height for width, height in zip(widths, heights, strict=True))
    union = area + other_area - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def _lengths(one: Array, other: Array, axis: int, extra: float, bridges: bool) -> tuple[Array, Array, Array]:
    """The lengths of the intersection and of both boxes along one axis. NumPy is slow on pairs of coordinates."""
    low, high, other_low, other_high = one[..., axis], one[..., axis + 2], other[..., axis], other[..., axis + 2]
    common = np.minimum(high, other_high) - np.maximum(low, other_low)
    return np.where(common >= -extra * bridges, common + extra, 0), high - low + extra, other_high - other_low + extra


def best_first(scores: Array, eligible: Array | None = None, limit: int = -1) -> Array:
    """The indices of the eligible scores, from the highest down. A negative limit keeps them all."""
    indices = np.arange(len(scores)) if eligible is None else np.flatnonzero(eligible)
    return indices[np.argsort(-scores[indices], stable=True)][: None if limit < 0 else limit]


def suppress(
    boxes: Array,
    order: Array,
    max_overlap: float,
    limit: int = -1,
    overlap: Callable[[Array, Array], Array] = overlaps,
    *,
    inclusive: bool = False,
    decay: float = 1,
) -> Array:
    """Non-maximum suppression: the indices in `order`, without those whose box overlaps an earlier pick too much.

    If `inclusive`, an overlap of exactly `max_overlap` is too much. While `max_overlap` is above 0.5, each pick
    multiplies it by `decay`. A negative limit allows any number of picks.
    """
    picked, worst = list[int](), np.zeros(len(order), boxes.dtype)
    while order.size and len(picked) != limit:
        picked.append(order[0])
        order, worst = order[1:], np.fmax(worst[1:], overlap(boxes[order[0]], boxes.take(order[1:], 0)))
        max_overlap *= decay if decay < 1 and max_overlap > 0.5 else 1
        kept = worst < max_overlap if inclusive else worst <= max_overlap
        order, worst = order[kept], worst[kept]
    return np.array(picked, np.intp)


def suppress_softly(boxes: Array, scores: Array, sigma: float, min_score: float, limit: int) -> tuple[Array, Array]:
    """Soft suppression: each pick lowers the scores of the boxes that it overlaps. Gives the picks and all scores."""
    scores, picked, left = scores.copy(), list[int](), np.flatnonzero(scores > min_score)
    while left.size and len(picked) < limit:
        picked.append(left[scores[left].argmax()])
        left = left[left != picked[-1]]
        scores[left] *= np.exp(-0.5 / sigma * overlaps(boxes[picked[-1]], boxes[left]) ** 2)
        left = left[scores[left] > min_score]
    return np.array(picked, np.intp), scores


def padded_rows(rows: Array, count: int, fill: float = 0) -> Array:
    """Exactly `count` rows: the first of `rows`, and then rows of `fill`."""
    check_allocation((count, *rows.shape[1:]), rows.itemsize)
    result = np.full((count, *rows.shape[1:]), fill, rows.dtype)
    result[: len(rows)] = rows[:count]
    return result


def rotated_overlaps(box: Array, others: Array) -> Array:
    """The intersection over the union of boxes that are given as centre, width, height and angle."""
    reach = (np.hypot(box[2], box[3]) + np.hypot(others[:, 2], others[:, 3])) / 2
    shared, outline = np.zeros(len(others), box.dtype), _corners(box)
    for at in np.flatnonzero(np.hypot(*(others[:, :2] - box[:2]).T) < reach):
        shared[at] = _shared_area(outline, _corners(others[at]))
    union = box[2] * box[3] + others[:, 2] * others[:, 3] - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def _corners(box: Array) -> list[complex]:
    """The corners of a rotated box as points of the complex plane, anticlockwise."""
    x, y, width, height, angle = box.tolist()
    turn = complex(np.cos(angle), np.sin(angle))
    return [complex(x, y) + turn * complex(i * width, j * height) / 2 for i, j in ((1, 1), (-1, 1), (-1, -1), (1, -1))]


def _edges(polygon: list[complex]) -> zip[tuple[complex, complex]]:
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def _cross(one: complex, other: complex) -> float:
    return (one.conjugate() * other).imag


def _shared_area(polygon: list[complex], window: list[complex]) -> float:
    """The area of the intersection of two convex polygons, by Sutherland-Hodgman clipping."""
    if len(set(window)) < 3:
        return 0
    for start, end in _edges(window):
        clipped = []
        for point, following in _edges(polygon):
            here, there = _cross(end - start, point - start), _cross(end - start, following - start)
            if here >= 0:
                clipped.append(point)
            if here * there < 0:
                clipped.append(point + (following - point) * here / (here - there))
        polygon = clipped
    return abs(sum(_cross(*edge) for edge in _edges(polygon))) / 2
