"""Broadcasting a tensor to a shape, and elementwise ops that broadcast by stricter rules than NumPy's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from explorer.dims import is_equal
from explorer.graph import Array, Category, OperandError, describe
from explorer.graph.elements import Do, Expression, Index, Link, Tensor, broadcast
from explorer.graph.memory_limit import check_allocation
from explorer.ops.array.reshaping import with_shape
from explorer.ops.base.checks import broadcasts_to, check_broadcasts_to
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.wrappers import Wrapper
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable, given


class Expand(Op):
    """Broadcasts a tensor and a shape against each other, so a size of 1 in either takes the size in the other."""

    category = Category.SHAPE
    moves = slice(1)
    keeps_order = True

    def run(self, x: Array, shape: Array) -> Array:
        sizes = np.broadcast_shapes(x.shape, ints(shape))
        check_allocation(sizes, x.itemsize)  # the view needs no memory, but results computed from it do
        return np.broadcast_to(x, sizes)

    async def infer(self, s: Rules, x: Variable, shape: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims, target = await x.shape, await shape.elements
        for size in target:
            s.require(size >= 0, "a size cannot be negative")
        s.shaped(s.output, s.broadcast(dims, target))

    def dependence(self, y: Tensor, x: Tensor, shape: Tensor) -> list[Link]:
        return [broadcast(x, y)]

    def formula(self, y: Tensor, index: Index, x: Tensor, shape: Tensor) -> Expression:
        return x.broadcast_at(index)


class BroadcastTo(Op):
    """Broadcasts a tensor to a given shape.

    The tensor's axes are aligned with the last axes of that shape, or with those that a third operand lists.
    """

    identity = Expand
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
            raise OperandError(f"it needs {rank} increasing axes of a shape of rank {target}, but has {listed}")
        return listed

    def run(self, x: Array, shape: Array, axes: Array | None = None) -> Array:
        target = ints(shape)
        along = self._axes(None if axes is None else ints(axes), x.ndim, len(target))
        check_broadcasts_to("input", x, [target[axis] for axis in along])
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
        await broadcasts_to(s, "input", x, [target[axis] for axis in along])


class SameShapes(Wrapper):
    """An elementwise op whose operands must all have the same shape."""

    op: Elementwise

    def run(self, *operands: Array) -> Array:
        if any(not isinstance(each, np.ndarray) or each.shape != operands[0].shape for each in operands):
            raise OperandError(f"it needs tensors of one shape, but has {' and '.join(map(describe, operands))}")
        return self.op.function(*operands)

    async def infer(self, s: Rules, *operands: Variable) -> None:
        self.op.infer_dtypes(s, operands)
        for operand in operands:
            s.same_shape(s.output, operand)


class Unidirectional(Wrapper):
    """An elementwise op whose result has the shape of one operand, to which the others are broadcast."""

    symbolic = Op.symbolic  # the wrapped op's own method would align the operands as NumPy does

    op: Elementwise
    target: int = 0
    """The position of that operand."""
    axis: int | None = None
    """The axis of the result at which an operand of lower rank starts. By default the last axes are aligned."""
    exact: bool = False
    """Operands only gain axes: a size of 1 does not broadcast. A bias, with one number for each channel, needs this."""

    @property
    def elementwise(self) -> bool:  # type: ignore[override]
        return self.axis is None

    def _aligned_dims(self, rank: int, target: Sequence[Any]) -> list[Any]:
        """The dims of the target, from the first one that an operand of this rank is aligned with."""
        if rank > len(target):
            raise OperandError(f"an operand of rank {rank} does not broadcast to rank {len(target)}")
        return list(target[len(target) - rank if self.axis is None or rank == len(target) else self.axis :])

    def _aligned_shapes(self, *shapes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """The shape that each operand needs for NumPy to broadcast it correctly."""
        for shape in shapes:
            dims = self._aligned_dims(len(shape), shapes[self.target])
            for size, dim in zip(shape, dims + [1] * len(shape), strict=False):
                if size != dim and (self.exact or size != 1):
                    where = "" if self.axis is None else f" from axis {self.axis}"
                    raise OperandError(f"the shape {list(shape)} does not fit in {list(shapes[self.target])}{where}")
            yield (shape + (1,) * len(dims))[: len(dims)]

    def kernel(self) -> Callable[..., Array]:
        function, aligned = self.op.function, functools.lru_cache(8)(lambda *shapes: [*self._aligned_shapes(*shapes)])
        return lambda *operands: function(*map(np.ndarray.reshape, operands, aligned(*[x.shape for x in operands])))

    async def infer(self, s: Rules, *operands: Variable) -> None:
        self.op.infer_dtypes(s, operands)
        s.same_shape(s.output, target := operands[self.target])
        dims = await target.shape
        for operand in (operand for operand in operands if operand is not target):
            sizes = await operand.shape
            for size, dim in zip(sizes, self._aligned_dims(len(sizes), dims) + [1] * len(sizes), strict=False):
                if self.exact:
                    s.equals(size, dim, why="there must be one number for each channel")
                else:
                    fits = given(lambda size, dim: is_equal(size, 1) + is_equal(size, dim), size, dim)
                    s.require(fits >= 1, "each size that is broadcast must be 1 or match what it is applied to")

    def parts(self, do: Do, *operands: Tensor) -> Any:
        shapes = self._aligned_shapes(*(x.shape for x in operands))
        return do(self.op, *(with_shape(do, x, shape) for x, shape in zip(operands, shapes, strict=True)))
