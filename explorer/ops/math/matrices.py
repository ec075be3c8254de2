"""Matrix products."""

from __future__ import annotations

import math
from itertools import zip_longest
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Noted,
    Number,
    Tensor,
    along,
    as_dtype,
    broadcast,
    indexed,
    unread,
)
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.buffers import aligned_empty
from explorer.ops.base.checks import broadcasts_to, check_broadcasts_to, check_shape, has_shape, share_dtype
from explorer.ops.base.precision import widened
from explorer.ops.op import Op
from explorer.settings import limits
from explorer.solver import Rules, Variable

INNER_SIZES = "the inner sizes of a matrix product must agree"


def matmul(a: Array, b: Array) -> Array:
    if b.ndim == 2 and a.ndim and 0 < len(b) == a.shape[-1] == a.size and a.dtype == b.dtype == FLOAT32:
        return a @ b  # one row, as for each token of a decoder, where the steps below would add a tenth to the time
    if a.ndim and b.ndim and a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise OperandError(f"{INNER_SIZES}, but they are {a.shape[-1]} and {b.shape[max(b.ndim - 2, 0)]}")
    # A cheap upper bound on the result's size. It is exact unless both operands have batch axes.
    if a.ndim > 1 < b.ndim and a.size * b.nbytes >= limits.tensor_bytes * a.shape[-1] ** 2:
        stack = [max(sizes) for sizes in zip_longest(a.shape[-3::-1], b.shape[-3::-1], fillvalue=1)]
        check_allocation((*stack[::-1], a.shape[-2], b.shape[-1]), a.itemsize)
    if a.ndim > 2 and b.ndim == 2:  # one large product is faster than a stack of small ones
        return matmul(a.reshape(math.prod(a.shape[:-1]), a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1])
    if a.dtype == b.dtype == FLOAT32 and a.ndim == b.ndim > 1 and a.shape[:-2] == b.shape[:-2]:
        return np.matmul(a, b, out=aligned_empty((*a.shape[:-1], b.shape[-1]), FLOAT32))
    return np.matmul(widened(a), widened(b)).astype(a.dtype, copy=False)


def _swapped(dims: list[Any], transpose: bool) -> list[Any]:
    return dims[:-2] + dims[-2:][::-1] if transpose else dims


class MatMul(Op):
    """The matrix product over the last two axes; the axes before them broadcast."""

    category = Category.LAYER
    lost_axis = "contracted"

    transpose_a: bool = False
    transpose_b: bool = False
    """The last two axes of that operand are swapped first. A vector stays as it is."""

    def run(self, a: Array, b: Array) -> Array:
        return matmul(a.mT if self.transpose_a and a.ndim > 1 else a, b.mT if self.transpose_b and b.ndim > 1 else b)

    async def infer(self, s: Rules, a: Variable, b: Variable) -> None:
        s.equals(a.dtype, b.dtype, s.output.dtype)
        await self.infer_shape(s, a, b)

    async def infer_shape(self, s: Rules, a: Variable, b: Variable) -> list[Any]:
        """States the shape and the cost of the product, and returns the terms for that shape."""
        y = s.output
        for known, other in ((a, b), (b, a)):
            # Backward inference: if one operand is a matrix, the other has the result's rank.
            s.when(lambda k=known, o=other: s.equals(o.rank, y.rank) if k.rank.peek() == 2 else None, known.rank)  # type: ignore[misc]
        left, right = _swapped(await a.shape, self.transpose_a), _swapped(await b.shape, self.transpose_b)
        if not left or not right:
            raise OperandError("a scalar has no matrix product")
        s.equals(left[-1], right[max(len(right) - 2, 0)], why=INNER_SIZES)
        rows, columns = left[-2:-1], right[-1:] if len(right) > 1 else []
        s.shaped(y, shape := [*s.broadcast(left[:-2], right[:-2]), *rows, *columns])
        s.count_macs(*y.dims, left[-1])
        return shape

    def result_axes(self, a: Tensor, b: Tensor) -> tuple[list[int | None], list[int | None]]:
        """For each axis of `a` and of `b`, the axis of the result that it becomes; None if it is contracted."""
        batch = max(a.ndim, b.ndim, 2) - 2
        left = [*range(batch + 2 - a.ndim, batch), batch, None] if a.ndim > 1 else [None]
        right = [*range(batch + 2 - b.ndim, batch), None, batch + (a.ndim > 1)] if b.ndim > 1 else [None]
        return _swapped(left, self.transpose_a), _swapped(right, self.transpose_b)

    def dependence(self, y: Tensor, a: Tensor, b: Tensor) -> list[Link]:
        left, right = self.result_axes(a, b)
        return [along(a, y, left), along(b, y, right)]

    def dot_product(self, index: Index, a: Tensor, b: Tensor) -> Expression:
        """The sum of products that makes one element."""
        left, right = self.result_axes(a, b)
        return Fold("sum", a.along(index, left) * b.along(index, right))

    def formula(self, y: Tensor, index: Index, a: Tensor, b: Tensor) -> Expression:
        return as_dtype(self.dot_product(index, a, b), y.data.dtype)


class Gemm(MatMul):
    """A matrix product plus a bias: alpha * A @ B + beta * C, where A and B may be transposed first."""

    alpha: float = 1.0
    beta: float = 1.0
    batched: bool = False
    """A may have any rank from 1 up, and need not be a matrix."""

    def run(self, a: Array, b: Array, c: Array | None = None) -> Array:
        if b.ndim != 2 or not (a.ndim >= 1 if self.batched else a.ndim == 2):
            raise OperandError(f"it multiplies matrices, but its operands have ranks {a.ndim} and {b.ndim}")
        y = super().run(widened(a), widened(b))
        check_broadcasts_to("bias", c, y.shape)
        if self.alpha != 1:
            y = y * self.alpha
        if c is not None and self.beta != 0:
            y = y + (widened(c) if self.beta == 1 else widened(c) * self.beta)
        return y.astype(a.dtype, copy=False)

    async def infer(self, s: Rules, a: Variable, b: Variable, c: Variable | None = None) -> None:
        share_dtype(s, a, b, c, s.output)
        s.equals(s.output.rank, a.rank)
        s.ranked(b, 2)
        if not self.batched:
            s.ranked(a, 2)
        await broadcasts_to(s, "bias", c, await self.infer_shape(s, a, b))
        for dim, size in zip(s.output.dims[::-1], c.dims[::-1] if c else (), strict=False):
            s.follows(dim, size)

    def dependence(self, y: Tensor, a: Tensor, b: Tensor, c: Tensor | None = None) -> list[Link]:
        links = super().dependence(y, a, b)
        return [*links, broadcast(c, y) if self.beta else unread(c, y)] if c else links

    def formula(self, y: Tensor, index: Index, a: Tensor, b: Tensor, c: Tensor | None = None) -> Expression:
        total = self.dot_product(index, a, b)
        if self.alpha != 1:
            total = Number(self.alpha, "alpha") * total
        if c and self.beta != 0:
            bias = c.broadcast_at(index)
            total += bias if self.beta == 1 else Number(self.beta, "beta") * bias
        return as_dtype(total, y.data.dtype)


class GroupedMatMul(Op):
    """Multiplies each row by the matrices that its indices select from a stack, as in a mixture of experts."""

    category = Category.LAYER
    lost_axis = "contracted"

    transposed: bool = False

    def run(self, x: Array, weights: Array, choices: Array, bias: Array | None = None) -> Array:
        if (ranks := (x.ndim, weights.ndim, choices.ndim)) != (2, 3, 2):
            raise OperandError(f"its operands must have the ranks [2, 3, 2], not {list(ranks)}")
        matrices = weights.mT if self.transposed else weights
        groups, depth, columns = matrices.shape
        check_shape("input", x, (len(choices), depth))
        check_shape("bias", bias, (groups, columns))
        if (outside := choices[(choices < 0) | (choices >= groups)]).size:
            raise OperandError(f"the index {outside[0]} is out of range for {groups} groups")
        check_allocation((*choices.shape, columns), x.itemsize)
        y = np.empty((*choices.shape, columns), x.dtype)
        for group in np.unique(choices):  # gathering a matrix for each row would take far too much memory
            rows, places = np.nonzero(choices == group)
            chosen, back = np.unique(rows, return_inverse=True)
            product = widened(x[chosen]) @ widened(matrices[group])
            y[rows, places] = (product if bias is None else product + widened(bias[group]))[back]
        return y

    async def infer(
        self, s: Rules, x: Variable, weights: Variable, choices: Variable, bias: Variable | None = None
    ) -> None:
        (rows, inner), (chosen_rows, count) = s.ranked(x, 2), s.ranked(choices, 2)
        groups, depth, columns = _swapped(s.ranked(weights, 3), self.transposed)
        s.equals(inner, depth, why=INNER_SIZES)
        s.equals(rows, chosen_rows, why="each row needs its own indices")
        has_shape(s, bias, [groups, columns], "the bias has a row for each group")
        s.shaped(s.output, [rows, count, columns])
        s.count_macs(rows, count, inner, columns)

    def dependence(
        self, y: Tensor, x: Tensor, weights: Tensor, choices: Tensor, bias: Tensor | None = None
    ) -> list[Link]:
        depth, columns = 2 if self.transposed else 1, bias or Tensor(np.empty((weights.shape[0], y.shape[2]), bool))
        _, backward, forward = link = indexed(columns, y, (choices.data[..., None], np.arange(y.shape[2])))
        matrices = Link(
            weights, lambda mask: np.expand_dims(backward(mask), depth), lambda mask: forward(mask.any(depth))
        )
        return [along(x, y, [0, None]), along(choices, y, [0, 1]), matrices, link]

    def formula(
        self, y: Tensor, index: Index, x: Tensor, weights: Tensor, choices: Tensor, bias: Tensor | None = None
    ) -> Expression:
        row, place, column = index
        group = choices.data[row, place]
        total = Fold("sum", x[row] * (weights[group, column] if self.transposed else weights[group, :, column]))
        return Noted(
            total + bias[group, column] if bias else total,
            "This run's indices pick the matrix.",
            (choices[row, place],),
        )
