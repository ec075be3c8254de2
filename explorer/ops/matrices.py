"""Matrix products."""

from __future__ import annotations

import math

import numpy as np

from explorer.graph import Array, Category, Misfit
from explorer.ops.op import Op
from explorer.ops.reductions import widened
from explorer.solver import Rules, Variable

_INNER = "the inner sizes of a matrix product must agree"


def matmul(a: Array, b: Array) -> Array:
    if a.ndim and b.ndim and a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise Misfit(f"{_INNER}, but they are {a.shape[-1]} and {b.shape[max(b.ndim - 2, 0)]}")
    if a.ndim > 2 and b.ndim == 2:  # one large product is faster than a stack of small ones
        return matmul(a.reshape(math.prod(a.shape[:-1]), a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1])
    return np.matmul(widened(a), widened(b)).astype(a.dtype, copy=False)


class MatMul(Op):
    """The matrix product over the last two axes; the axes before them broadcast."""

    category = Category.LAYER
    lost_axis = "contracted"

    def run(self, a: Array, b: Array) -> Array:
        return matmul(a, b)

    async def infer(self, s: Rules, a: Variable, b: Variable) -> None:
        s.equals(a.dtype, b.dtype, s.output.dtype)
        await infer_product_shape(s, a, b)


async def infer_product_shape(s: Rules, a: Variable, b: Variable) -> None:
    y = s.output
    for known, other in ((a, b), (b, a)):
        # Backwards: against a plain matrix, the other operand has the result's rank.
        s.when(lambda k=known, o=other: s.equals(o.rank, y.rank) if k.rank.peek() == 2 else None, known.rank)  # type: ignore[misc]
    left, right = await a.shape, await b.shape
    if not left or not right:
        raise Misfit("a scalar has no matrix product")
    s.equals(left[-1], right[max(len(right) - 2, 0)], why=_INNER)
    rows, columns = left[-2:-1], right[-1:] if len(right) > 1 else []
    s.shaped(y, [*s.broadcast(left[:-2], right[:-2]), *rows, *columns])
