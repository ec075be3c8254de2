"""Non-maximum suppression as TensorFlow defines it. A box is any two opposite corners."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.dims import minimum
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, INT32
from explorer.ops.base.checks import check_shape
from explorer.ops.detection.boxes import (
    BoxSearch,
    best_first,
    padded_rows,
    suppress,
    suppress_softly,
    with_ordered_corners,
)
from explorer.solver import Rules, Variable, given

_NO_THRESHOLD = np.array(-np.inf, FLOAT32)


def _check_overlap(max_overlap: Array) -> None:
    if not 0 <= max_overlap <= 1:
        raise OperandError(f"its IoU threshold must be from 0 to 1, not {max_overlap}")


class SelectBoxes(BoxSearch):
    """Picks boxes from the highest score down, and skips or weakens those that overlap a picked one.

    It gives their indices, their scores if it takes a sigma for weakening them, and their number.
    """

    pads: bool = False
    """The results have the greatest length that is allowed, and end with zeros."""
    takes_overlaps: bool = False
    """The first operand is not the boxes, but the overlap of each pair of them."""

    def run(
        self,
        boxes: Array,
        scores: Array,
        limit: Array,
        max_overlap: Array,
        min_score: Array = _NO_THRESHOLD,
        sigma: Array | None = None,
    ) -> tuple[Array, ...]:
        check_shape("first input", boxes, (len(scores), len(scores) if self.takes_overlaps else 4))
        if limit < 0 or (sigma is not None and sigma < 0):
            raise OperandError("its number of boxes and its sigma cannot be negative")
        order = best_first(scores, scores > min_score)
        if self.takes_overlaps:
            places = np.arange(len(scores), dtype=np.float64)
            picked = suppress(
                places, order, max_overlap.item(), int(limit), lambda one, rest: boxes[rest.astype(int), int(one)]
            )
        else:
            _check_overlap(max_overlap)
            if sigma:
                picked, scores = suppress_softly(
                    with_ordered_corners(boxes), scores, sigma.item(), min_score.item(), int(limit)
                )
            else:
                picked = suppress(with_ordered_corners(boxes), order, max_overlap.item(), int(limit))
        columns = [picked.astype(INT32)] if sigma is None else [picked.astype(INT32), scores[picked]]
        length = int(limit) if self.pads else len(picked)
        return *(padded_rows(column, length) for column in columns), np.array(len(picked), INT32)

    async def infer(self, s: Rules, boxes: Variable, scores: Variable, limit: Variable, *others: Variable) -> None:
        (count,), most = s.ranked(scores, 1), limit.scalar.peek()
        s.shaped(boxes, [count, count if self.takes_overlaps else 4], why="there must be one box for each score")
        bound = given(minimum, count, most) if isinstance(most, int) and most >= 0 else count
        length = limit.scalar if self.pads else s.data_dependent(at_most=bound)
        *columns, number = s.outputs_up_to(3 if len(others) == 3 else 2)
        s.equals(columns[0].dtype, number.dtype, INT32)
        s.ranked(number, 0)
        for column in columns:
            s.shaped(column, [length])


class SelectDetections(BoxSearch):
    """Suppresses overlapping boxes in each class of each image, and keeps the best detections of all classes.

    It gives their boxes, scores and classes, padded with zeros, and their number.
    """

    pads_per_class: bool
    clips: bool

    def _length(self, classes: Any, per_class: Any, total: Any) -> Any:
        return minimum(total, per_class * classes) if self.pads_per_class else total

    def run(
        self, boxes: Array, scores: Array, per_class: Array, total: Array, max_overlap: Array, min_score: Array
    ) -> tuple[Array, ...]:
        batch, count, classes = scores.shape
        check_shape("boxes", boxes, (batch, count, 1 if boxes.shape[2] == 1 else classes, 4))
        _check_overlap(max_overlap)
        if min(per_class.item(), total.item()) < 1:
            raise OperandError("its numbers of boxes must be positive")
        boxes, length = np.broadcast_to(boxes, (*scores.shape, 4)), self._length(classes, int(per_class), int(total))
        table, numbers = padded_rows(np.empty((0, length, 6), FLOAT32), batch), np.zeros(batch, INT32)
        for image in range(batch):
            rows = [np.empty((0, 6), FLOAT32)]
            for label in range(classes):
                own, rating = boxes[image, :, label], scores[image, :, label]
                order = best_first(rating, rating > min_score)
                picked = suppress(with_ordered_corners(own), order, max_overlap.item(), int(per_class))
                rows.append(np.column_stack([own[picked], rating[picked], np.full(len(picked), label, FLOAT32)]))
            found = np.concatenate(rows)
            numbers[image] = min(len(found), length)
            table[image, : numbers[image]] = found[best_first(found[:, 4], limit=length)]
        corners = table[..., :4].clip(0, 1) if self.clips else table[..., :4].copy()
        return corners, table[..., 4].copy(), table[..., 5].copy(), numbers

    async def infer(self, s: Rules, boxes: Variable, scores: Variable, *limits: Variable) -> None:
        batch, count, classes = s.ranked(scores, 3)
        s.shaped(boxes, [batch, count, None, 4], why="there must be a box of four numbers for each row of scores")
        length = given(self._length, classes, limits[0].scalar, limits[1].scalar)
        shapes = [batch, length, 4], [batch, length], [batch, length], [batch]
        for output, shape in zip(s.outputs, shapes, strict=True):
            s.shaped(output, shape)
