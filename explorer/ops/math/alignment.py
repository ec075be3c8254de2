"""Ops whose operands line up in some other way than by broadcasting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import Equal
from explorer.graph import Array, Category, OperandError, describe
from explorer.graph.dtypes import BOOL, DType
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.op import Op, ints
from explorer.ops.math import logic
from explorer.ops.math.reductions import reduce_sum
from explorer.solver import Rules, Variable, given


class SameShapes(Op):
    """An elementwise op whose operands may not broadcast."""

    category = Category.ELEMENTWISE
    elementwise = True

    op: Elementwise

    @property
    def summary(self) -> str:
        return self.op.summary

    def run(self, *operands: Array) -> Array:
        if any(not isinstance(each, np.ndarray) or each.shape != operands[0].shape for each in operands):
            raise OperandError(f"it needs tensors of one shape, but has {' and '.join(map(describe, operands))}")
        return self.op.function(*operands)

    def moved(self, operand_count: int) -> Sequence[int]:
        return self.op.moved(operand_count)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        return self.op.symbolic(values, dtypes)

    async def infer(self, s: Rules, *operands: Variable) -> None:
        self.op.infer_dtypes(s, operands)
        for operand in operands:
            s.same_shape(s.output, operand)


class AddBias(Op):
    """Adds one number for each channel."""

    category = Category.ELEMENTWISE

    axis: int

    def run(self, x: Array, bias: Array) -> Array:
        check_rank("input", x.ndim, 2)
        check_shape("bias", bias, [x.shape[self.axis]])
        return x + bias.reshape(bias.shape + (1,) * (x.ndim - 1 - self.axis % x.ndim))

    async def infer(self, s: Rules, x: Variable, bias: Variable) -> None:
        s.like(s.output, x)
        check_rank("input", await x.rank, 2)
        s.shaped(bias, [x.dims[self.axis]], why="there must be one bias for each channel")


class SumPerChannel(Op):
    """Sums over all axes but that of the channels."""

    category = Category.REDUCTION

    axis: int

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 2)
        return reduce_sum(keep=False).run(x, np.delete(np.arange(x.ndim), self.axis))

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        check_rank("input", await x.rank, 2)
        s.shaped(s.output, [x.dims[self.axis]])


class SelectRows(Op):
    """Chooses between two tensors of one shape: as a whole, row by row, or element by element."""

    category = Category.LOGIC
    moves = slice(1, None)

    def run(self, condition: Array, if_true: Array, if_false: Array) -> Array:
        check_shape("third input", if_false, if_true.shape)
        check_shape("condition", condition, if_true.shape[: condition.ndim] if condition.ndim < 2 else if_true.shape)
        return np.where(condition.reshape(condition.shape + (1,) * (if_true.ndim - condition.ndim)), if_true, if_false)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        return logic.WHERE.symbolic(values, dtypes) if values[0].ndim in (0, values[1].ndim) else None

    async def infer(self, s: Rules, condition: Variable, if_true: Variable, if_false: Variable) -> None:
        s.like(s.output, if_true)
        s.like(s.output, if_false)
        rank, dims = await condition.rank, await s.output.shape
        s.shaped(condition, dims[:rank] if rank < 2 else dims, why="its condition must match the rows, or the whole")


class Tolerant(Op):
    """A comparison that gives one fixed `answer` for shapes that do not broadcast, rather than fail."""

    category = Category.LOGIC

    op: Elementwise
    answer: bool

    @property
    def summary(self) -> str:
        return self.op.summary

    def run(self, a: Array, b: Array) -> Array:
        fit = all(one == other or 1 in (one, other) for one, other in zip(a.shape[::-1], b.shape[::-1], strict=False))
        return self.op.function(a, b) if fit else np.array(self.answer)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        return self.op.symbolic(values, dtypes)

    async def infer(self, s: Rules, a: Variable, b: Variable) -> None:
        s.equals(s.output.dtype, BOOL)
        pairs = zip((await a.shape)[::-1], (await b.shape)[::-1], strict=False)
        options = [[(one, other), (one, 1), (other, 1)] for one, other in pairs]
        if all(any(s.is_certain(given(Equal, *option)) for option in each) for each in options):
            await self.op.infer(s, a, b)


class BroadcastAxes(Op):
    """For each of two shapes, the axes along which it is stretched when they broadcast together."""

    category = Category.SHAPE

    def run(self, one: Array, other: Array) -> tuple[Array, ...]:
        rank = len(np.broadcast_shapes(ints(one), ints(other)))
        padded = [[1] * (rank - shape.size) + ints(shape) for shape in (one, other)]
        is_stretched = ints(one) != ints(other)
        return tuple(np.flatnonzero(np.equal(sizes, 1) & is_stretched).astype(one.dtype) for sizes in padded)

    async def infer(self, s: Rules, one: Variable, other: Variable) -> None:
        shapes: list[Any] = [one.constant.peek(), other.constant.peek()]
        known = None if any(shape is None for shape in shapes) else self.run(*shapes)
        for at, output in enumerate(s.outputs):
            s.equals(output.dtype, one.dtype)
            s.shaped(output, [known[at].size if known else s.data_dependent()])
