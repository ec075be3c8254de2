"""Region proposals: anchors are moved by predicted deltas, and the best that do not overlap too much are kept."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, DType
from explorer.ops.base.checks import check_shape
from explorer.ops.detection.boxes import (
    BoxSearch,
    around,
    best_first,
    overlaps,
    padded_rows,
    regressed,
    sides,
    state_results,
    suppress,
)
from explorer.ops.detection.priors import at_each_cell
from explorer.solver import Rules, Variable

_MAX_LOG_GROWTH = math.log(1000 / 16)
_DELTAS = "each anchor needs four deltas"


def _by_anchor(predictions: Array, width: int) -> Array:
    """`[anchors * width, rows, columns]` as `[rows * columns * anchors, width]`."""
    return np.moveaxis(predictions, 0, -1).reshape(-1, width)


def _image_size_and_scale(image: Array) -> tuple[Array, Array]:
    """Both as (horizontal, vertical), from a height, a width and one or two scales."""
    if image.shape not in ((3,), (4,)):
        raise OperandError(f"an image is described by 3 or 4 numbers, not by a tensor of shape {list(image.shape)}")
    return image[[1, 0]], image[[-1, 2]]


def _inside(boxes: Array, size: Array) -> Array:
    return np.maximum(np.minimum(boxes, np.tile(size, 2)), 0)


class _Proposals(BoxSearch):
    candidates: int
    """How many of the best boxes take part in the suppression."""
    kept: int
    max_overlap: float
    min_size: float
    extra: float
    """1 if a box's corners are its first and last pixel, and otherwise 0."""

    def __post_init__(self) -> None:
        if min(self.candidates, self.kept) < 0:
            raise OperandError("its numbers of boxes before and after suppression cannot be negative")

    def _refined(self, anchors: Array, deltas: Array, size: Array) -> Array:
        boxes = regressed(anchors, _by_anchor(deltas, 4), self.extra, _MAX_LOG_GROWTH)
        boxes[:, 2:] -= self.extra
        return _inside(boxes, size - self.extra)

    def _is_large(self, boxes: Array, scale: Array | float) -> Array:
        return np.asarray((sides(boxes, self.extra) >= self.min_size * scale).all(1))

    def _picks(self, boxes: Array, order: Array, extra: float, decay: float = 1) -> Array:
        overlap = functools.partial(overlaps, extra=extra)
        return suppress(boxes, order, self.max_overlap, self.kept, overlap, decay=decay)


class FasterRcnnProposals(_Proposals):
    """Proposes regions from anchors of several sizes and aspect ratios at each cell of a feature map.

    It gives rows of (image, box), where an image of -1 ends an image's list, and the scores.
    """

    base_size: int
    stride: int
    ratios: Sequence[float]
    scales: Sequence[float]
    divisors: Sequence[float]
    clips_before: bool
    clips_after: bool
    normalises: bool

    @property
    def _is_tensorflow(self) -> bool:
        """TensorFlow's models have no extra pixel, list y before x, and clip their anchors. The others are Caffe's."""
        return not self.extra

    def _anchors(self, grid: Sequence[int], size: Array) -> Array:
        ratios = np.array(self.ratios, FLOAT32)
        rounded: Callable[[Array], Array] = np.asarray if self._is_tensorflow else lambda x: np.floor(x + 0.5)
        widths = rounded(np.sqrt(self.base_size**2 / ratios))
        sizes = np.stack([widths, rounded(widths * ratios)], -1)[:, None] * np.array(self.scales, FLOAT32)[:, None]
        centre = np.array(0 if self._is_tensorflow else (self.base_size - 1) / 2, FLOAT32)
        boxes, steps = around(centre, sizes.reshape(-1, 2) - self.extra), (self.stride, self.stride)
        if self._is_tensorflow:
            return _inside(at_each_cell(boxes, grid[::-1], steps, 0).swapaxes(0, 1).reshape(-1, 4), size)
        return at_each_cell(boxes, grid, steps, 0).reshape(-1, 4)

    def run(self, scores: Array, deltas: Array, image: Array) -> tuple[Array, Array]:
        batch, count, grid = len(scores), len(self.ratios) * len(self.scales), scores.shape[2:]
        check_shape("scores", scores, (batch, 2 * count, *grid))
        check_shape("deltas", deltas, (batch, 4 * count, *grid))
        size, scale = _image_size_and_scale(image.ravel())
        size = size[::-1] if self._is_tensorflow else size
        anchors, results = self._anchors(grid, size), [np.empty((0, 6))]
        for at in range(batch):
            boxes = regressed(anchors, _by_anchor(deltas[at], 4) / np.array(self.divisors, FLOAT32), self.extra)
            boxes = _inside(boxes, size - self.extra) if self.clips_before else boxes
            objectness = _by_anchor(scores[at, count:], 1)[:, 0] * self._is_large(boxes, scale)
            picked = self._picks(boxes, best_first(objectness, limit=self.candidates), self.extra)
            boxes = _inside(boxes[picked], size) if self.clips_after else boxes[picked]
            boxes = boxes / np.tile(size, 2) if self.normalises else boxes
            rows = np.column_stack([np.full(len(picked), at), boxes, objectness[picked]])
            results.append(padded_rows(np.vstack([rows, [-1, 0, 0, 0, 0, 0]]), self.kept))
        rows = np.concatenate(results)
        return rows[:, :5].astype(scores.dtype), rows[:, 5].astype(scores.dtype)

    async def infer(self, s: Rules, scores: Variable, deltas: Variable, image: Variable) -> None:
        count = len(self.ratios) * len(self.scales)
        batch, channels, *grid = s.ranked(scores, 4)
        s.equals(channels, 2 * count, why="each anchor needs two scores")
        s.shaped(deltas, [batch, 4 * count, *grid], why=_DELTAS)
        state_results(s, (scores.dtype, [batch * self.kept, 5]), (scores.dtype, [batch * self.kept]))


class BatchProposals(_Proposals):
    """Proposes regions from given anchors. It gives the boxes, their scores, and how many each image has."""

    decay: float
    count_dtype: DType

    def run(self, images: Array, anchors: Array, deltas: Array, scores: Array) -> tuple[Array, ...]:
        batch, count, *grid = scores.shape
        check_shape("image sizes", images, (batch, images.shape[1]))
        check_shape("anchors", anchors, (*grid, count, 4))
        check_shape("deltas", deltas, (batch, 4 * count, *grid))
        found = []
        for at in range(batch):
            size, scale = _image_size_and_scale(images[at])
            boxes, objectness = self._refined(anchors.reshape(-1, 4), deltas[at], size), _by_anchor(scores[at], 1)
            order = best_first(objectness[:, 0], limit=self.candidates)
            picked = self._picks(boxes, order[self._is_large(boxes[order], scale)], self.extra, self.decay)
            found.append(np.hstack([boxes[picked], objectness[picked]]))
        rows = np.concatenate([np.empty((0, 5), scores.dtype), *found])
        return rows[:, :4].copy(), rows[:, 4].copy(), np.array(list(map(len, found)), self.count_dtype)

    async def infer(self, s: Rules, images: Variable, anchors: Variable, deltas: Variable, scores: Variable) -> None:
        batch, count, *grid = s.ranked(scores, 4)
        s.shaped(images, [batch, None], why="it needs the size of each image")
        s.shaped(anchors, [*grid, count, 4], why="there must be an anchor for each score")
        s.shaped(deltas, [batch, 4 * count, *grid], why=_DELTAS)
        rows = s.data_dependent(at_most=batch * self.kept)
        state_results(s, (scores.dtype, [rows, 4]), (scores.dtype, [rows]), (self.count_dtype, [batch]))


class ImageProposals(_Proposals):
    """Proposes regions of one image from given anchors. It gives the boxes and their scores, padded with zeros."""

    def run(self, image: Array, anchors: Array, deltas: Array, scores: Array) -> tuple[Array, Array]:
        check_shape("anchors", anchors, (scores.size, 4))
        check_shape("deltas", deltas, (4 * len(scores), *scores.shape[1:]))
        boxes = self._refined(anchors, deltas, _image_size_and_scale(image)[0])
        objectness = _by_anchor(scores, 1)[:, 0] * self._is_large(boxes, 1)
        picked = self._picks(boxes, best_first(objectness, limit=self.candidates), extra=0)
        return padded_rows(boxes[picked], self.kept), padded_rows(objectness[picked], self.kept)

    async def infer(self, s: Rules, image: Variable, anchors: Variable, deltas: Variable, scores: Variable) -> None:
        count, rows, columns = s.ranked(scores, 3)
        s.shaped(anchors, [count * rows * columns, 4], why="there must be an anchor for each score")
        s.shaped(deltas, [4 * count, rows, columns], why=_DELTAS)
        state_results(s, (scores.dtype, [self.kept, 4]), (scores.dtype, [self.kept]))


class BestProposals(BoxSearch):
    """The boxes with the highest scores, the best first, padded with zeros."""

    kept: int

    def run(self, boxes: Array, scores: Array) -> Array:
        check_shape("boxes", boxes, (len(scores), 4))
        return padded_rows(boxes[best_first(scores)], self.kept)

    async def infer(self, s: Rules, boxes: Variable, scores: Variable) -> None:
        s.equals(s.output.dtype, boxes.dtype)
        s.shaped(boxes, [*s.ranked(scores, 1), 4], why="there must be a box for each score")
        s.shaped(s.output, [self.kept, 4])
