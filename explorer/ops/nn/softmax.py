"""Softmax, LogSoftmax and Hardmax."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from explorer.graph import Array, Category
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Named,
    Read,
    Tensor,
    along,
    apply,
)
from explorer.graph.operation import axis_index
from explorer.ops.base.precision import widened
from explorer.ops.math.reductions import sum_over
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

_SAFE_SCORE = 40  # exp cannot overflow or underflow within this bound, so the maximum need not be subtracted


def _minus_max(x: Array, axis: int, out: Array | None = None) -> Array:
    if x.size and x.strides[axis] == x.itemsize:  # along contiguous rows, argmax is faster than max
        return np.subtract(x, np.take_along_axis(x, x.argmax(axis, keepdims=True), axis), out=out)
    return np.subtract(x, x.max(axis, keepdims=True, initial=-np.inf), out=out)


def softmax(x: Array, axis: int, out: Array | None = None) -> Array:
    if x.size and x.min() > -_SAFE_SCORE and x.max() < _SAFE_SCORE:
        y = np.exp(x, out=out)
    else:
        y = _minus_max(x, axis, out)
        np.exp(y, out=y)
    y /= sum_over(y, (axis % y.ndim,))
    return y


def _exp(number: Expression) -> Expression:
    return apply("exp({})", np.exp, number)


def _max_and_sum(row: Read) -> tuple[Named, Named]:
    """The largest score, and the sum of the exponentials after that score is subtracted."""
    largest = Named("max", Fold("max", row))
    return largest, Named("sum", Fold("sum", _exp(row - largest)))


class Softmax(Op):
    """Turns scores along one axis into probabilities that add up to 1."""

    category = Category.ACTIVATION

    axis: int = -1
    flatten: bool = False
    """Treat `axis` and all later axes as one axis, as ONNX did before opset 13."""

    def _function(self, scores: Array, axis: int) -> Array:
        return softmax(scores, axis)

    def _scores(self, x: Array) -> tuple[Array, int]:
        axis = axis_index(self.axis, x.ndim)
        return widened(x.reshape(*x.shape[:axis], math.prod(x.shape[axis:])) if self.flatten else x), axis

    def run(self, x: Array) -> Array:
        return self._function(*self._scores(x)).astype(x.dtype, copy=False).reshape(x.shape)

    def overwriting(self) -> Callable[..., Array] | None:
        def in_place(x: Array, out: Array) -> Array:
            scores, axis = self._scores(out)
            return softmax(scores, axis, out=scores).reshape(x.shape)

        return in_place if type(self) is Softmax else None

    async def infer(self, s: Rules, x: Variable) -> None:
        s.like(s.output, x)
        rank = await x.rank
        if axis_index(self.axis, rank) == rank - 1:
            s.probabilities(s.output)

    def _kept(self, rank: int) -> list[int | None]:
        axis = axis_index(self.axis, rank)
        return [None if at == axis or (self.flatten and at > axis) else at for at in range(rank)]

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, self._kept(x.ndim))]

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        largest, total = _max_and_sum(x.along(index, self._kept(x.ndim)))
        return _exp(x[index] - largest) / total


class LogSoftmax(Softmax):
    """Turns scores along one axis into the logarithms of probabilities."""

    def _function(self, scores: Array, axis: int) -> Array:
        y = _minus_max(scores, axis)
        # Leaving the maximum's term, which is 1, out of the sum keeps a probability near 1 accurate.
        is_max = y == 0
        others = (np.exp(y) - is_max).sum(axis, keepdims=True)
        y -= np.log1p(others + (is_max.sum(axis, y.dtype, keepdims=True) - 1))
        return y

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        largest, total = _max_and_sum(x.along(index, self._kept(x.ndim)))
        return x[index] - largest - apply("log({})", np.log, total)


class Hardmax(Softmax):
    """1 for the first of the largest elements along one axis, and 0 for the others."""

    def _function(self, scores: Array, axis: int) -> Array:
        y = np.zeros_like(scores)
        if scores.size:
            np.put_along_axis(y, scores.argmax(axis, keepdims=True), 1, axis)
        return y

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        row = x.along(index, self._kept(x.ndim))
        winner = tuple(at.flat[row.value.argmax()] for at in row.index)
        return apply("{} is the first {}", lambda *_: int(winner == index), x[index], Fold("max", row))
