"""The last layers of detectors, which turn raw predictions into boxes and scores."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT32
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import check_rank, check_shape, has_shape, padded_to
from explorer.ops.base.precision import widened
from explorer.ops.detection.boxes import (
    BoxSearch,
    best_first,
    overlaps,
    padded_rows,
    regressed,
    state_results,
    suppress,
)
from explorer.ops.nn.activations import SIGMOID
from explorer.ops.nn.softmax import softmax
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def _best_of_classes(picks: Sequence[Array], scores: Array, limit: int) -> tuple[Array, Array]:
    """The boxes and the classes of all picks. If there are more than `limit`, the best ones, from the highest down."""
    boxes = np.concatenate([np.empty(0, np.intp), *picks])
    labels = np.repeat(np.arange(len(picks)), list(map(len, picks)))
    if 0 <= limit < len(boxes):
        best = np.lexsort((boxes, -scores[boxes, labels]))[:limit]
        return boxes[best], labels[best]
    return boxes, labels


class SsdDetections(BoxSearch):
    """Applies predicted offsets to prior boxes, and picks the best boxes of each class that do not overlap too much.

    Each row is (image, class, score, left, top, right, bottom). A row whose image is -1 ends the list.
    """

    background: int
    candidates: int
    """How many of the best boxes of a class take part; all if negative."""
    kept: int
    """How many boxes an image keeps; all if negative."""
    min_score: float
    max_overlap: float
    centred: bool
    """The offsets move a box's centre and scale its size, rather than move its corners."""
    shares_boxes: bool
    """All classes share one prediction of each box."""
    has_variances: bool
    clips_before: bool
    clips_after: bool
    best_class_only: bool
    """As in MXNet: a box takes part only with its best class, and classes are numbered without class 0."""
    image_size: tuple[int, int] | None
    """The width and the height, if the priors are in pixels. Each prior then starts with a fifth number."""
    min_objectness: float

    @property
    def _prior_width(self) -> int:
        return 5 if self.image_size else 4

    def _rows_per_image(self, priors: Any, classes: Any) -> Any:
        if self.kept > 0:
            return self.kept
        return classes * (self.candidates if self.kept == -1 and self.candidates > 0 else priors)

    def _decoded(self, priors: Array, variances: Any, offsets: Array) -> Array:
        if self.image_size:
            priors = priors / np.array(self.image_size * 2, priors.dtype)
        boxes = regressed(priors, offsets * variances) if self.centred else priors + offsets * variances
        return boxes.clip(0, 1) if self.clips_before else boxes

    def _candidates(self, scores: Array) -> list[Array]:
        """For each class, the boxes that take part, the best first."""
        if not self.best_class_only:
            return [best_first(column, column > self.min_score, self.candidates) for column in scores.T]
        scores = np.where(np.isin(np.arange(scores.shape[1]), (0, self.background)), -np.inf, scores)
        order = best_first(scores.max(1), scores.max(1) >= self.min_score, self.candidates)
        labels = scores.argmax(1)[order]
        return [order[labels == label] for label in range(scores.shape[1])]

    def _detections(self, image: int, boxes: Array, scores: Array) -> Array:
        boxes = np.broadcast_to(boxes, (*scores.shape, 4))
        picks = [
            suppress(boxes[:, label], order[: 0 if label == self.background else None], self.max_overlap, self.kept)
            for label, order in enumerate(self._candidates(scores))
        ]
        picked, labels = _best_of_classes(picks, scores, self.kept)
        picked, labels = picked[labels.argsort(stable=True)], np.sort(labels)
        corners = boxes[picked, labels].clip(0, 1) if self.clips_after else boxes[picked, labels]
        numbers = labels - self.best_class_only
        return np.column_stack([np.full(len(picked), image), numbers, scores[picked, labels], corners])

    def run(
        self, offsets: Array, scores: Array, priors: Array, objectness: Array | None = None, first: Array | None = None
    ) -> Array:
        """`objectness` and the `first` offsets come from the anchor refinement stage of a RefineDet."""
        batch, count = len(offsets), priors.shape[2] // self._prior_width
        classes = scores.shape[1] // max(count, 1)
        check_shape(
            "priors", priors, (batch if len(priors) > 1 else 1, 1 + self.has_variances, count * self._prior_width)
        )
        check_shape("scores", scores, (batch, max(count * classes, 1)))
        check_shape("box offsets", offsets, (batch, count * 4 * (1 if self.shares_boxes else classes)))
        check_shape("objectness scores", objectness, (batch, count * 2))
        check_shape("first box offsets", first, offsets.shape)
        boxes = priors[:, 0].reshape(-1, count, 1, self._prior_width)[..., -4:]
        variances = priors[:, 1, : count * 4].reshape(-1, count, 1, 4) if self.has_variances else 1
        for stage in (offsets,) if first is None else (first, offsets):
            boxes = self._decoded(boxes, variances, stage.reshape(batch, count, offsets.shape[1] // count // 4, 4))
        scores = scores.reshape(batch, count, classes)
        if objectness is not None:
            is_empty = objectness[:, 1::2, None] < self.min_objectness
            scores = np.where(is_empty, np.arange(classes) == self.background, scores)
        found = [self._detections(at, boxes[at], scores[at]) for at in range(batch)]
        rows = np.concatenate([*found, [[-1, 0, 0, 0, 0, 0, 0]]]).astype(offsets.dtype)
        return padded_rows(rows, batch * self._rows_per_image(count, classes))[None, None]

    async def infer(self, s: Rules, offsets: Variable, scores: Variable, priors: Variable, *refinement: Any) -> None:
        objectness, first = padded_to(refinement, 2)
        s.equals(s.output.dtype, offsets.dtype)
        batch, length = s.ranked(scores, 2)
        s.shaped(priors, [None, 1 + self.has_variances, None], why="variances are a second row of the priors")
        count = priors.dims[2] // self._prior_width
        s.equals(priors.dims[2] % self._prior_width, 0, why=f"each prior has {self._prior_width} numbers")
        s.shaped(offsets, [batch, 4 * (count if self.shares_boxes else length)], why="each box needs four offsets")
        s.equals(length % count, 0, why="each prior needs a score for each class")
        has_shape(s, objectness, [batch, 2 * count], "each prior needs two objectness scores")
        has_shape(s, first, offsets.dims, "both stages must predict the same boxes")
        s.shaped(s.output, [1, 1, batch * self._rows_per_image(count, length // count), 7])


class RcnnDetections(BoxSearch):
    """Refines proposed boxes for each class, and picks the best that do not overlap too much.

    It gives boxes, classes and scores, padded with zeros.
    """

    classes: int
    min_score: float
    max_overlap: float
    per_class: int
    kept: int
    divisors: Sequence[float]
    max_log_growth: float

    def run(self, proposals: Array, deltas: Array, scores: Array, image: Array) -> tuple[Array, ...]:
        check_shape("proposals", proposals, (len(scores), 4))
        check_shape("scores", scores, (len(scores), self.classes))
        check_shape("deltas", deltas, (len(scores), self.classes * 4))
        deltas = deltas.reshape(*scores.shape, 4) / np.array(self.divisors, deltas.dtype)
        boxes = regressed(proposals[:, None], deltas, 1, self.max_log_growth)
        boxes = np.maximum(boxes - np.array([0, 0, 1, 1], boxes.dtype), 0)
        overlap = functools.partial(overlaps, extra=1)
        orders = [best_first(row, (row > self.min_score) & (label > 0)) for label, row in enumerate(scores.T)]
        picks = [
            suppress(boxes[:, at], order, self.max_overlap, self.per_class, overlap) for at, order in enumerate(orders)
        ]
        picked, labels = _best_of_classes(picks, scores, self.kept)
        results = boxes[picked, labels], labels.astype(INT32), scores[picked, labels]
        return tuple(padded_rows(result, self.kept) for result in results)

    async def infer(self, s: Rules, proposals: Variable, deltas: Variable, scores: Variable, image: Variable) -> None:
        s.shaped(proposals, [None, 4], why="a box has four coordinates")
        s.shaped(scores, [proposals.dims[0], self.classes], why="each box needs a score for each class")
        s.shaped(deltas, [proposals.dims[0], self.classes * 4], why="each box needs four deltas for each class")
        state_results(s, (proposals.dtype, [self.kept, 4]), (INT32, [self.kept]), (proposals.dtype, [self.kept]))


class YoloRegions(Op):
    """Turns the logits of each region's position, objectness and classes into probabilities."""

    category = Category.ACTIVATION

    regions: int
    coordinates: int
    classes: int
    flattened: tuple[int, int] | None
    """In YOLO v2, the first and the last of the axes that become one. Its classes get a softmax, and not a sigmoid."""

    @property
    def _depth(self) -> int:
        return self.coordinates + 1 + self.classes

    def _shape(self, dims: Sequence[Any]) -> list[Any]:
        if self.flattened is None:
            return list(dims)
        first, last = (axis_index(axis, 4) for axis in self.flattened)
        return [*dims[:first], math.prod(dims[first : last + 1]), *dims[last + 1 :]]

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 4, at_most=4)
        check_shape("input", x, (len(x), self.regions * self._depth, *x.shape[2:]))
        logits = widened(x).reshape(len(x), self.regions, self._depth, *x.shape[2:])
        y, sizes, classes = SIGMOID.function(logits), slice(2, self.coordinates), slice(self.coordinates + 1, None)
        y[:, :, sizes] = logits[:, :, sizes]
        if self.flattened:
            y[:, :, classes] = softmax(logits[:, :, classes], 2)
        return y.reshape(self._shape(x.shape)).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims = s.ranked(x, 4)
        s.equals(dims[1], self.regions * self._depth, why="each region needs coordinates, an objectness and classes")
        s.shaped(s.output, self._shape(dims))


class YoloReorg(Op):
    """Moves blocks of pixels into the channels, in Darknet's order."""

    category = Category.SHAPE
    moves = slice(1)

    stride: int

    def __post_init__(self) -> None:
        if self.stride < 1:
            raise OperandError(f"its stride must be positive, not {self.stride}")

    def _shape(self, batch: Any, channels: Any, height: Any, width: Any) -> list[Any]:
        return [batch, channels * self.stride**2, height // self.stride, width // self.stride]

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 4, at_most=4)
        (batch, channels, height, width), stride = x.shape, self.stride
        if channels % stride**2 or height % stride or width % stride:
            raise OperandError(f"a tensor of shape {list(x.shape)} does not divide into blocks of {stride}")
        blocks = x.reshape(batch, channels // stride**2, height, stride, width, stride)
        return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(self._shape(*x.shape))

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims = s.ranked(x, 4)
        for size, block in zip(dims[1:], (self.stride**2, self.stride, self.stride), strict=True):
            s.equals(size % block, 0, why="its input must divide into whole blocks")
        s.shaped(s.output, self._shape(*dims))
