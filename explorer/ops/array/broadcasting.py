"""Broadcasting that goes only one way."""

from __future__ import annotations

import numpy as np

from explorer.dims import is_equal
from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_stretches, stretches
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.op import Op, ints
from explorer.ops.base.wrappers import Wrapper
from explorer.solver import Rules, Variable, given


class BroadcastTo(Op):
    """Repeats a tensor to fill a shape.

    Its axes are the last of that shape, or those that a third operand lists.
    """

    category = Category.SHAPE
    moves = slice(1)
    keeps_order = True

    @staticmethod
    def _axes(listed: list[int] | None, rank: int, target: int) -> list[int]:
        if rank > target:
            raise OperandError(f"its input has rank {rank}, so it does not broadcast to rank {target}")
        if listed is None or rank == 0:
            return list(range(target - rank, target))
        if len(listed) != rank or listed != sorted(set(listed) & set(range(target))):
            raise OperandError(f"it needs {rank} rising axes of a shape of rank {target}, but has {listed}")
        return listed

    def run(self, x: Array, shape: Array, axes: Array | None = None) -> Array:
        target = ints(shape)
        along = self._axes(None if axes is None else ints(axes), x.ndim, len(target))
        check_stretches("input", x, [target[axis] for axis in along])
        check_allocation(target, x.itemsize)
        sizes = dict(zip(along, x.shape, strict=True))
        return np.broadcast_to(x.reshape([sizes.get(axis, 1) for axis in range(len(target))]), target)

    async def infer(self, s: Rules, x: Variable, shape: Variable, axes: Variable | None = None) -> None:
        s.equals(s.output.dtype, x.dtype)
        target = await shape.elements
        s.shaped(s.output, target)
        dims = await x.shape
        along = self._axes(None if axes is None else await axes.ints, len(dims), len(target))
        for axis, dim in zip(along, dims, strict=True):
            s.follows(s.output.dims[axis], dim)
        await stretches(s, "input", x, [target[axis] for axis in along])


class Aligned(Wrapper):
    """The result has the shape of one operand. The others' axes lie from its `axis` on, or at its end."""

    elementwise = False

    op: Elementwise
    target: int = 0
    axis: int | None = None

    def _start(self, rank: int, target_rank: int) -> int:
        if rank > target_rank:
            raise OperandError(f"an operand of rank {rank} does not broadcast to rank {target_rank}")
        return target_rank - rank if self.axis is None or rank == target_rank else self.axis

    def run(self, *operands: Array) -> Array:
        shape, aligned = operands[self.target].shape, []
        for operand in operands:
            room = len(shape[self._start(operand.ndim, len(shape)) :])
            if any(size != 1 for size in operand.shape[room:]):  # axes of size 1 may overhang
                raise OperandError(
                    f"the shape {list(operand.shape)} does not fit in {list(shape)} from axis {self.axis}"
                )
            aligned.append(operand.reshape((operand.shape + (1,) * room)[:room]))
            check_stretches("operand", aligned[-1], shape)
        return self.op.function(*aligned)

    symbolic = Op.symbolic  # the wrapped op's own would align the operands by broadcasting

    async def infer(self, s: Rules, *operands: Variable) -> None:
        self.op.infer_dtypes(s, operands)
        s.same_shape(s.output, operands[self.target])
        dims = await operands[self.target].shape
        for operand in operands:
            sizes = await operand.shape
            room = dims[self._start(len(sizes), len(dims)) :]
            for size, dim in zip(sizes, room + [1] * len(sizes), strict=False):
                fits = given(lambda size, dim: is_equal(size, 1) + is_equal(size, dim), size, dim)
                s.require(fits >= 1, "each size that is broadcast must be 1 or match what it is applied to")
