"""Bounds the indices in a tensor that comes from a Range, when it is too long for the solver to track its value."""

from __future__ import annotations

from explorer.dims import Size, bounds
from explorer.graph.dtypes import INT32, INT64
from explorer.ops.array.creation import Range
from explorer.ops.math import arithmetic
from explorer.ops.math.casting import Cast
from explorer.solver import Variable

_DEPTH = 12


def largest_element(x: Variable, depth: int = _DEPTH) -> Size | None:
    """The maximum of `x` as a size, assuming that `x` is not empty. None if it is unknown."""
    if x.dtype.peek() not in (INT32, INT64):
        return None
    if (only := x.scalar.peek()) is not None:
        return only
    node = x.maker
    if node is None or not x.name or depth == 0 or not all(node.inputs):
        return None
    op, operands = node.op, [x.scope.variable(name) for name in node.inputs]
    if op.keeps_order or isinstance(op, Cast):
        return largest_element(operands[0], depth - 1)
    if isinstance(op, Range):
        start, step, length = operands[0].scalar.peek(), operands[2].scalar.peek(), x.dims[0].peek()
        if start is None or step is None or length is None or bounds(step)[0] <= 0:
            return None
        return start + (length - 1) * step
    if op in (arithmetic.ADD, arithmetic.MULTIPLY) and _vary_independently(*operands):
        a, b = (largest_element(operand, depth - 1) for operand in operands)
        if a is None or b is None:
            return None
        factors = [operand.scalar.peek() for operand in operands]
        if op is arithmetic.ADD:
            return a + b
        return a * b if any(factor is not None and bounds(factor)[0] >= 0 for factor in factors) else None
    return None


def _vary_independently(a: Variable, b: Variable) -> bool:
    """Whether broadcasting pairs every element of one with every element of the other."""
    if a.rank.peek() is None or b.rank.peek() is None:
        return False
    return all(1 in (one.peek(), other.peek()) for one, other in zip(a.dims[::-1], b.dims[::-1], strict=False))
