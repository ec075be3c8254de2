"""The ops with which detectors end: they pick the best boxes, and pad their results with zeros to a fixed size."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, FLOAT64, INT32
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def _overlaps(box: Array, others: Array) -> Array:
    """The intersection over the union. A box is its lowest y and x, and then its highest."""
    area, areas = (box[2:] - box[:2]).prod(), (others[:, 2:] - others[:, :2]).prod(1)
    common = np.maximum(np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]), 0).prod(1)
    return np.divide(common, area + areas - common, out=np.zeros_like(common), where=(area > 0) & (areas > 0))


def _padded(values: Any, size: int, dtype: Any) -> Array:
    values = np.asarray(values, dtype)
    check_allocation((size, *values.shape[1:]), values.itemsize)
    return np.concatenate([values, np.zeros((size - len(values), *values.shape[1:]), dtype)])


def _best_first(scores: Array) -> Array:
    return np.argsort(-scores, axis=-1, kind="stable")


class DetectionPostProcess(Op):
    """Decodes boxes from their anchors, and picks the best ones, skipping those that overlap a better one too much.

    It gives the boxes, their classes, their scores and their number.
    """

    category = Category.INDEX
    lost_axis = "searched"

    classes: int
    detections: int
    classes_per_detection: int
    detections_per_class: int | None
    """If set, each class is searched on its own. Otherwise, a box takes part only with its best class."""
    lowest_score: float
    most_overlap: float
    scales: tuple[float, ...]
    """The divisors of the encoded y, x, height and width."""

    def __post_init__(self) -> None:
        if min(self.classes, self.detections + 1, self.classes_per_detection, self.detections_per_class or 1) < 1:
            raise OperandError("its numbers of classes and detections must be positive")
        if not 0 < self.most_overlap <= 1:
            raise OperandError(f"its IoU threshold must be above 0 and at most 1, not {self.most_overlap:g}")

    def _decoded(self, encodings: Array, anchors: Array) -> Array:
        offsets, anchors = encodings[:, :4].astype(FLOAT64) / np.array(self.scales, FLOAT32), anchors.astype(FLOAT64)
        centres = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(FLOAT32)
        halves = (0.5 * np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(FLOAT32)
        if not (halves >= 0).all():
            raise OperandError("a decoded box has a size that is negative or NaN")
        return np.concatenate([centres - halves, centres + halves], 1)

    def _suppressed(self, boxes: Array, scores: Array, most: int) -> list[int]:
        candidates, picked = _best_first(scores), list[int]()
        candidates = candidates[scores[candidates] >= np.float32(self.lowest_score)]
        while len(candidates) and len(picked) < most:
            picked.append(candidates[0])
            overlaps = _overlaps(boxes[candidates[0]], boxes[candidates[1:]])
            candidates = candidates[1:][~(overlaps > np.float32(self.most_overlap))]
        return picked

    def _picks(self, boxes: Array, scores: Array) -> tuple[Iterable[tuple[int, tuple[int, int]]], int]:
        """The box and the class for rows of the result, and the number of detections."""
        if self.detections_per_class is None:
            picked, width = self._suppressed(boxes, scores.max(1), self.detections), self.classes_per_detection
            ranked = ((at, box, _best_first(scores[box])[:width]) for at, box in enumerate(picked))
            rows = [
                (at * width + rank, (box, label)) for at, box, labels in ranked for rank, label in enumerate(labels)
            ]
            return rows, len(picked)
        found = [
            (box, label)
            for label in range(self.classes)
            for box in self._suppressed(boxes, scores[:, label], self.detections_per_class)
        ]
        best = sorted(found, key=lambda pick: -scores[pick])[: self.detections]
        return enumerate(best), len(best)

    def run(self, encodings: Array, scores: Array, anchors: Array) -> tuple[Array, ...]:
        check_shape("anchors", anchors, (encodings.shape[1], 4))
        check_shape("box encodings", encodings, (1, len(anchors), max(encodings.shape[2], 4)))
        check_shape("scores", scores, (1, len(anchors), self.classes + (scores.shape[2] > self.classes)))
        boxes, scores = self._decoded(encodings[0], anchors), scores[0, :, -self.classes :]
        table = _padded(np.empty((0, 6)), self.detections * self.classes_per_detection, FLOAT32)
        rows, count = self._picks(boxes, scores)
        for row, (box, label) in rows:
            table[row] = *boxes[box], label, scores[box, label]
        return table[None, :, :4].copy(), table[None, :, 4].copy(), table[None, :, 5].copy(), np.array([count], FLOAT32)

    async def infer(self, s: Rules, encodings: Variable, scores: Variable, anchors: Variable) -> None:
        rows = self.detections * self.classes_per_detection
        for output, shape in zip(s.outputs_up_to(4), ([1, rows, 4], [1, rows], [1, rows], [1]), strict=True):
            s.equals(output.dtype, FLOAT32)
            s.shaped(output, shape)
        s.shaped(anchors, [None, 4], why="an anchor has four numbers")
        for operand in (encodings, scores):
            s.shaped(operand, [1, anchors.dims[0], None], why="it takes one image, with a row for each anchor")


class PaddedSuppression(Op):
    """Picks boxes from the highest score down, and skips or weakens those that overlap a picked one.

    It gives their indices, their scores if it takes a sigma for weakening them, and their number.
    """

    category = Category.INDEX
    lost_axis = "searched"

    def run(
        self, boxes: Array, scores: Array, size: Array, overlap: Array, lowest: Array, sigma: Array | None = None
    ) -> tuple[Array, ...]:
        check_rank("scores", scores.ndim, 1, 1)
        check_shape("boxes", boxes, (len(scores), 4))
        if size < 0 or (sigma is not None and sigma < 0):
            raise OperandError("its number of boxes and its sigma cannot be negative")
        boxes = np.sort(boxes.reshape(-1, 2, 2), 1).reshape(-1, 4)
        scores, picked = scores.copy(), list[int]()
        candidates = np.flatnonzero(scores > lowest)
        while len(candidates) and len(picked) < size:
            picked.append(candidates[scores[candidates].argmax()])
            candidates = candidates[candidates != picked[-1]]
            overlaps = _overlaps(boxes[picked[-1]], boxes[candidates])
            if sigma:
                scores[candidates] *= np.exp(-0.5 / sigma * overlaps * overlaps)
            candidates = candidates[(overlaps < overlap) & (scores[candidates] > lowest)]
        indices, count = _padded(picked, int(size), INT32), np.array(len(picked), INT32)
        return (indices, count) if sigma is None else (indices, _padded(scores[picked], int(size), FLOAT32), count)

    async def infer(self, s: Rules, boxes: Variable, scores: Variable, size: Variable, *limits: Variable) -> None:
        s.shaped(boxes, [*s.ranked(scores, 1), 4], why="there must be a box of four numbers for each score")
        s.ranked(s.outputs[-1], 0)
        for output in s.outputs[:-1]:
            s.shaped(output, [size.scalar])
