"""Non-maximum suppression over a batch of images and several classes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, Literal

import numpy as np

from explorer.dims import Size, clamp
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, INT64, DType
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape, padded_to
from explorer.ops.base.precision import in_float32
from explorer.ops.detection.boxes import (
    BoxSearch,
    around,
    best_first,
    overlaps,
    rotated_overlaps,
    state_results,
    suppress,
    suppress_softly,
    with_ordered_corners,
)
from explorer.ops.op import Op
from explorer.solver import Rules, Variable, given

_BOX_FOR_SCORE = "there must be a box for each score"


def _check_boxes(boxes: Array, scores: Array, width: int = 4) -> None:
    check_rank("tensor of scores", scores.ndim, 3, at_most=3)
    check_shape("boxes", boxes, (len(scores), scores.shape[2], width))


class NonMaxSuppression(Op):
    """Picks boxes from the highest score down, skipping any that overlaps too much with a picked box of its class.

    Each row of the result is (batch, class, box).
    """

    category = Category.INDEX
    lost_axis = "searched"

    centred: bool = False
    """A box is given by its centre and its size, rather than two opposite corners."""

    def run(
        self,
        boxes: Array,
        scores: Array,
        limit: Array | None = None,
        max_overlap: Array | None = None,
        min_score: Array | None = None,
    ) -> Array:
        if scores.ndim != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
            raise OperandError(
                f"its boxes {list(boxes.shape)} and scores {list(scores.shape)} "
                "must be [batch, boxes, 4] and [batch, classes, boxes]"
            )
        corners = with_ordered_corners(around(boxes[..., :2], boxes[..., 2:]) if self.centred else boxes)
        most, overlap = (0 if operand is None else operand.item() for operand in (limit, max_overlap))
        picked = []
        for batch, label in np.ndindex(scores.shape[:2]):
            row = scores[batch, label]
            order = best_first(row, None if min_score is None else row > min_score.item())
            picked += [(batch, label, box) for box in suppress(corners[batch], order, overlap, max(most, 0))]
        return np.array(picked, INT64).reshape(-1, 3)

    async def infer(
        self, s: Rules, boxes: Variable, scores: Variable, limit: Variable | None = None, *thresholds: Variable | None
    ) -> None:
        s.equals(s.output.dtype, INT64)
        batch, classes, count = s.ranked(scores, 3)
        s.shaped(boxes, [batch, count, 4], why="it needs four numbers for each box that has a score")
        each = 0 if limit is None else given(_at_most, count, limit.scalar.peek())
        s.shaped(s.output, [s.data_dependent(at_most=batch * classes * each), 3])


def _at_most(count: Size, limit: Size | None) -> Size:
    return clamp(limit, 0, count) if isinstance(limit, int) and limit < 2**31 - 1 else count


class ScoredSuppression(BoxSearch):
    """Picks boxes from the highest score down, and drops or weakens those that overlap a picked box of their class.

    It gives rows of (batch, class, box), rows of (batch, class, score), and the number of rows.
    """

    encoding: Literal["corner", "center", "clockwise", "anticlockwise"]
    """Two opposite corners; a centre and a size; or a centre, a size and an angle in that direction."""
    best_first: bool
    """The rows are sorted by score, rather than by batch and class."""
    index_dtype: DType = INT64

    @property
    def identity(self) -> Hashable:
        return NonMaxSuppression

    @property
    def _width(self) -> int:
        return 4 if self.encoding in ("corner", "center") else 5

    def _decoded(self, boxes: Array) -> Array:
        match self.encoding:
            case "corner":
                return with_ordered_corners(boxes)
            case "center":
                return around(boxes[..., :2], boxes[..., 2:])
        return boxes if self.encoding == "clockwise" else boxes * np.array([1, 1, 1, 1, -1], boxes.dtype)

    def _picks(
        self, boxes: Array, scores: Array, limit: int, max_overlap: float, min_score: float, sigma: float
    ) -> list[tuple[int, float]]:
        if sigma <= 0:
            order, is_upright = best_first(scores, scores > min_score), self._width == 4
            overlap: Any = overlaps if is_upright else rotated_overlaps
            return [
                (at, scores[at]) for at in suppress(boxes, order, max_overlap, limit, overlap, inclusive=is_upright)
            ]
        picked, scores = suppress_softly(boxes, scores, sigma, min_score, limit)
        return [(at, scores[at]) for at in picked]

    def run(self, boxes: Array, scores: Array, *settings: Array | None) -> tuple[Array, ...]:
        _check_boxes(boxes, scores, self._width)
        limit, *thresholds = (0 if setting is None else setting.item() for setting in padded_to(settings, 4))
        boxes = self._decoded(boxes)
        picks = [
            (batch, label, *pick)
            for batch, label in np.ndindex(scores.shape[:2])
            for pick in self._picks(boxes[batch], scores[batch, label], max(int(limit), 0), *thresholds)
        ]
        rows = np.array(picks, np.float64).reshape(-1, 4)
        rows = rows[best_first(rows[:, 3])] if self.best_first else rows
        count = np.array([len(rows)], self.index_dtype)
        return rows[:, :3].astype(self.index_dtype), rows[:, [0, 1, 3]].astype(FLOAT32), count

    def kernel(self) -> Callable[..., Any]:
        return in_float32(self.run, unrounded=(1,))

    async def infer(self, s: Rules, boxes: Variable, scores: Variable, *settings: Variable | None) -> None:
        batch, classes, count = s.ranked(scores, 3)
        s.shaped(boxes, [batch, count, self._width], why=_BOX_FOR_SCORE)
        rows = s.data_dependent(at_most=batch * classes * count)
        state_results(s, (self.index_dtype, [rows, 3]), (FLOAT32, [rows, 3]), (self.index_dtype, [1]))


class _ClassSuppression(BoxSearch):
    """The base of ops that give rows of (class, score, box), each box's index, and each image's number of rows."""

    min_score: float
    candidates: int
    """How many of the best boxes of a class take part; all if negative."""
    kept: int
    """How many boxes an image keeps; all if negative."""
    background: int
    extra: float
    sort_by: Literal["classid", "score", "none"]
    across_images: bool
    index_dtype: DType

    def _picks(self, boxes: Array, scores: Array) -> tuple[Array, Array]:
        """The indices and the final scores of the boxes that one class keeps."""
        raise NotImplementedError

    def _image_rows(self, image: int, boxes: Array, scores: Array, indices: Array) -> Array:
        """Rows of (image, index, class, score, box). Each operand has a row for each class."""
        parts = [np.empty((0, 8))]
        for label in (label for label in range(len(scores)) if label != self.background):
            picked, final = self._picks(boxes[label], scores[label])
            columns = np.broadcast_arrays(image, indices[label, picked], label, final)
            parts.append(np.column_stack([*columns, boxes[label, picked]]))
        rows = np.concatenate(parts)
        return rows[best_first(rows[:, 3], limit=self.kept)]

    def _images(self, boxes: Array, scores: Array, counts: Array | None) -> list[tuple[Array, Array, Array]]:
        if counts is None:
            _check_boxes(boxes, scores)
            indices = np.arange(len(scores) * scores.shape[2]).reshape(len(scores), 1, scores.shape[2])
            shared = np.broadcast_to(boxes[:, None], (*scores.shape, 4))
            return list(zip(shared, scores, np.broadcast_to(indices, scores.shape), strict=True))
        check_rank("tensor of scores", scores.ndim, 2, at_most=2)
        check_shape("boxes", boxes, (*scores.shape, 4))
        if (counts < 0).any() or counts.sum() > scores.shape[1]:
            raise OperandError(f"its images have {counts.tolist()} boxes, but there are {scores.shape[1]} in all")
        indices = np.arange(scores.size).reshape(scores.shape[::-1]).T
        return list(zip(*(np.split(x, counts.cumsum(), 1)[:-1] for x in (boxes, scores, indices)), strict=True))

    def run(self, boxes: Array, scores: Array, counts: Array | None = None) -> tuple[Array, ...]:
        found = [self._image_rows(at, *image) for at, image in enumerate(self._images(boxes, scores, counts))]
        rows = np.concatenate([np.empty((0, 8)), *found])
        image, _, label, score = rows.T[:4]
        if self.sort_by == "classid":
            rows = rows[np.lexsort((image, label) if self.across_images else (label, image))]
        elif self.sort_by == "score" and self.across_images:
            rows = rows[best_first(score)]
        sizes = np.array(list(map(len, found)), self.index_dtype)
        return rows[:, 2:].astype(boxes.dtype), rows[:, 1:2].astype(self.index_dtype), sizes

    async def infer(self, s: Rules, boxes: Variable, scores: Variable, counts: Variable | None = None) -> None:
        if counts is None:
            images, _, count = s.ranked(scores, 3)
        else:
            (images,), (_, count) = s.ranked(counts, 1), s.ranked(scores, 2)
        s.shaped(boxes, [scores.dims[0], count, 4], why=_BOX_FOR_SCORE)
        rows = s.data_dependent(at_most=images * self.kept if self.kept >= 0 else None)
        state_results(s, (boxes.dtype, [rows, 6]), (self.index_dtype, [rows, 1]), (self.index_dtype, [images]))


class MulticlassSuppression(_ClassSuppression):
    """Picks the best boxes of each image, skipping any that overlaps too much with a better box of its class."""

    max_overlap: float
    decay: float

    def _picks(self, boxes: Array, scores: Array) -> tuple[Array, Array]:
        order = best_first(scores, scores >= self.min_score, self.candidates)
        overlap = functools.partial(overlaps, extra=self.extra, bridges=True)
        picked = suppress(boxes, order, self.max_overlap, overlap=overlap, inclusive=True, decay=self.decay)
        return picked, scores[picked]


class MatrixSuppression(_ClassSuppression):
    """Lowers each box's score by its overlap with better boxes of its class, and picks the best of each image."""

    min_final_score: float
    sigma: float | None
    """The rate of a Gaussian decay. None for a linear decay."""

    def _picks(self, boxes: Array, scores: Array) -> tuple[Array, Array]:
        order = best_first(scores, scores > self.min_score, self.candidates)
        check_allocation((len(order), len(order), 2), boxes.itemsize)
        is_better = np.tri(len(order), k=-1, dtype=bool)
        shared = overlaps(boxes[order, None], boxes[order], self.extra) * is_better
        worst = shared.max(1, initial=0)  # a box that is itself suppressed weakens others less
        if self.sigma is None:
            decays = (1 - shared) / (1 - worst + 1e-10)
        else:
            decays = np.exp((worst**2 - shared**2) * self.sigma)
        final = scores[order] * decays.min(1, initial=1, where=is_better)
        return order[final > self.min_final_score], final[final > self.min_final_score]
