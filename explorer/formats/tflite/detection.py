"""The ops with which detectors end: they pick the best boxes, and pad their results with zeros to a fixed size."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, FLOAT64, INT32
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.detection.boxes import (
    BoxSearch,
    around,
    best_first,
    overlaps,
    padded_rows,
    suppress,
    with_ordered_corners,
)
from explorer.solver import Rules, Variable


class DetectionPostProcess(BoxSearch):
    """Decodes boxes from their anchors, and picks the best ones, skipping those that overlap a better one too much.

    It gives the boxes, their classes, their scores and their number.
    """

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
        sizes = (np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(FLOAT32)
        if not (sizes >= 0).all():
            raise OperandError("a decoded box has a size that is negative or NaN")
        return around(centres, sizes)

    def _suppressed(self, boxes: Array, scores: Array, most: int) -> list[int]:
        order = best_first(scores, scores >= self.lowest_score)
        return suppress(boxes, order, self.most_overlap, most).tolist()

    def _picks(self, boxes: Array, scores: Array) -> tuple[Iterable[tuple[int, tuple[int, int]]], int]:
        """The box and the class for rows of the result, and the number of detections."""
        if self.detections_per_class is None:
            picked, width = self._suppressed(boxes, scores.max(1), self.detections), self.classes_per_detection
            ranked = ((at, box, best_first(scores[box], limit=width)) for at, box in enumerate(picked))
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
        table = padded_rows(np.empty((0, 6), FLOAT32), self.detections * self.classes_per_detection)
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


class PaddedSuppression(BoxSearch):
    """Picks boxes from the highest score down, and skips or weakens those that overlap a picked one.

    It gives their indices, their scores if it takes a sigma for weakening them, and their number.
    """

    def run(
        self, boxes: Array, scores: Array, size: Array, overlap: Array, lowest: Array, sigma: Array | None = None
    ) -> tuple[Array, ...]:
        check_rank("scores", scores.ndim, 1, 1)
        check_shape("boxes", boxes, (len(scores), 4))
        if size < 0 or (sigma is not None and sigma < 0):
            raise OperandError("its number of boxes and its sigma cannot be negative")
        boxes = with_ordered_corners(boxes)
        scores, picked = scores.copy(), list[int]()
        candidates = np.flatnonzero(scores > lowest)
        while len(candidates) and len(picked) < size:
            picked.append(candidates[scores[candidates].argmax()])
            candidates = candidates[candidates != picked[-1]]
            shared = overlaps(boxes[picked[-1]], boxes[candidates])
            if sigma:
                scores[candidates] *= np.exp(-0.5 / sigma * shared * shared)
            candidates = candidates[(shared < overlap) & (scores[candidates] > lowest)]
        indices, count = padded_rows(np.array(picked, INT32), int(size)), np.array(len(picked), INT32)
        return (indices, count) if sigma is None else (indices, padded_rows(scores[picked], int(size)), count)

    async def infer(self, s: Rules, boxes: Variable, scores: Variable, size: Variable, *limits: Variable) -> None:
        s.shaped(boxes, [*s.ranked(scores, 1), 4], why="there must be a box of four numbers for each score")
        s.ranked(s.outputs[-1], 0)
        for output in s.outputs[:-1]:
            s.shaped(output, [size.scalar])
