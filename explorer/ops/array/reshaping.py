"""Ops that keep the elements in their order and change only the shape."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import AtMost, Equal, is_equal, product
from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import Do, Expression, Index, Link, Tensor, reshaped
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index, axis_indices
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable, given
from explorer.solver.engine.terms import peek


class _Reshaping(Op):
    category = Category.SHAPE
    moves = slice(1)
    keeps_order = True
    lost_axis = "removed"

    def dependence(self, y: Tensor, x: Tensor, *settings: Tensor | None) -> list[Link]:
        return [reshaped(x, y)]

    def formula(self, y: Tensor, index: Index, x: Tensor, *settings: Tensor | None) -> Expression:
        return x.flat(int(np.ravel_multi_index(index, y.shape)) if index else 0)


class Identity(_Reshaping):
    """Passes its input on unchanged."""

    elementwise = True

    def run(self, x: Any) -> Any:
        return x

    async def infer(self, s: Rules, x: Variable) -> None:
        s.alias(s.output, x)


class Reshape(_Reshaping):
    """Gives the same elements another shape. A size of -1 is inferred from the number of elements."""

    lost_axis = "regrouped"

    zero_copies: bool = True
    """A size of 0 stands for the input's size on that axis."""
    skips_copies: bool = False
    """As in OpenVINO, -1 is inferred without the copied axes, so those may be empty. The shape must be a constant."""

    def run(self, x: Array, shape: Array) -> Array:
        sizes = ints(shape)
        if self.zero_copies and 0 in sizes:
            if 0 in sizes[x.ndim :]:
                raise OperandError(f"the shape {sizes} copies an axis that its input does not have")
            if self.skips_copies and not x.size and (counts := _counts_without_copies(x.shape, sizes)):
                sizes[sizes.index(-1)] = -1 if counts[0] % counts[1] else counts[0] // counts[1]
            sizes = [size or x.shape[axis] for axis, size in enumerate(sizes)]
        if min(sizes, default=0) < -1:
            raise OperandError(f"the shape {sizes} has a size below -1")
        if not x.size:
            check_allocation([abs(size) for size in sizes], x.itemsize)
        try:
            return x.reshape(sizes)
        except ValueError:
            raise OperandError(f"{x.size} elements cannot take the shape {ints(shape)}") from None

    async def infer(self, s: Rules, x: Variable, shape: Variable) -> None:
        y = s.output
        s.equals(y.dtype, x.dtype)
        target = await shape.elements
        s.ranked(y, len(target))
        await shape.value
        certain = [size if s.is_certain(size >= int(self.zero_copies)) else None for size in target]
        s.shaped(y, certain)
        dims = await x.shape
        if self.skips_copies and (counts := _counts_without_copies(dims, listed := await shape.ints)):
            old, new = counts
            s.equals(old % new, 0, why=f"the sizes that are not copied must multiply to a multiple of {new}")
            s.shaped(y, [old // new if size < 0 else size or dims[axis] for axis, size in enumerate(listed)])
            return
        for dim in dims:
            await dim
        sizes = [self._size(s, axis, target, dims) for axis in range(len(target))]
        total = product(dims)
        open_axes = [axis for axis, size in enumerate(sizes) if size is None]
        if len(open_axes) == 1:
            (axis,) = open_axes
            rest = [size for size in sizes if size is not None]
            if target[axis].peek() == -1:
                for size in rest:
                    s.require(given(AtMost, 1, size), "it cannot infer -1 when another dimension is 0")
            if all(s.is_certain(given(AtMost, 1, size)) for size in rest):
                s.require(
                    given(Equal, total % product(rest), 0),
                    _count_must(f"be a multiple of {peek(product(rest))}", x, total),
                )
                sizes[axis] = total // product(rest)
        elif sum(size.peek() == -1 for size in target) > 1:
            raise OperandError("only one size of the new shape can be -1")
        if not open_axes:
            s.equals(total, product(sizes), why="the number of elements must stay the same")
        s.shaped(y, [size if known is None else None for size, known in zip(sizes, certain, strict=True)])

    def _size(self, s: Rules, axis: int, target: list[Any], dims: list[Any]) -> Any:
        """The size of one axis of the result; None if it may be -1."""
        size = target[axis]
        s.require(size >= -1, "a size cannot be below -1")
        if not s.is_certain(size >= 0):
            return None
        if not self.zero_copies or s.is_certain(size >= 1):
            return size
        if axis >= len(dims):
            s.require(size >= 1, "a 0 copies the input's size, and the input has no such axis")
            return size
        if size.peek() == 0:
            return dims[axis]
        is_zero = Equal(size.peek(), 0)
        if s.is_certain(given(Equal, dims[axis], 0), supposing=is_zero) or _copy_must_fail(
            s, is_zero, axis, target, dims
        ):
            return size
        s.allows_for_zero(size.peek(), f"axis {axis} copies the input's size, {dims[axis].peek()}")
        return given(lambda own, copied: own + copied * is_equal(own, 0), size, dims[axis])


def _counts_without_copies(dims: Sequence[Any], sizes: list[int]) -> tuple[Any, int] | None:
    """For a new shape with zeros and one -1: the products of the old sizes and of the stated ones, less the copies."""
    if 0 not in sizes or 0 in sizes[len(dims) :] or [size for size in sizes if size < 0] != [-1]:
        return None
    old = product(dim for axis, dim in enumerate(dims) if sizes[axis : axis + 1] != [0])
    return old, math.prod(size for size in sizes if size > 0)


def _count_must(need: str, x: Variable, total: Any) -> str:
    return f"the number of elements in {x.title}, {peek(total)}, must {need}"


def _copy_must_fail(s: Rules, is_zero: Equal, axis: int, target: list[Any], dims: list[Any]) -> bool:
    """Whether Reshape must fail if a 0 here copies a non-zero size: the input is empty, but the result is not."""
    if not s.is_certain(given(Equal, product(dims), 0), supposing=is_zero):
        return False
    copied = dims[axis].peek()
    for other, size in enumerate(target):
        may_copy = other < len(dims) and s.is_certain(size >= 0)
        candidates = [size.peek(), *([dims[other].peek()] if may_copy else [])]
        if other != axis and not any(s.is_certain(AtMost(1, n), supposing=AtMost(1, copied)) for n in candidates):
            return False
    return True


class Flatten(_Reshaping):
    """Makes a matrix: the axes before `axis` become its rows, and the rest its columns."""

    axis: int

    def _split(self, sizes: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        axis = self.axis if self.axis == len(sizes) else axis_index(self.axis, len(sizes))
        return sizes[:axis], sizes[axis:]

    def run(self, x: Array) -> Array:
        return x.reshape([math.prod(part) for part in self._split(x.shape)])

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        s.ranked(s.output, 2)
        s.shaped(s.output, [product(part) for part in self._split(await x.shape)])


class Squeeze(_Reshaping):
    """Removes axes of size 1: those given, or all of them."""

    skips_others: bool = False
    """A given axis whose size is not 1 stays, rather than being an error."""

    def run(self, x: Array, axes: Array | None = None) -> Array:
        if axes is None or axes.size == 0:
            return x.squeeze()
        removed = {axis_index(axis, x.ndim) for axis in ints(axes)}
        for axis in [axis for axis in removed if x.shape[axis] != 1]:
            if not self.skips_others:
                raise OperandError(f"axis {axis} has size {x.shape[axis]}, and only an axis of size 1 can be removed")
            removed.remove(axis)
        return x.squeeze(tuple(removed))

    async def infer(self, s: Rules, x: Variable, axes: Variable | None = None) -> None:
        y = s.output
        s.equals(y.dtype, x.dtype)
        listed = [] if axes is None else await axes.ints
        is_strict = bool(listed) and not self.skips_others
        if is_strict and (min(listed) >= 0 or max(listed) < 0):
            s.equals(x.rank, y.rank + len(set(listed)))
        dims = await x.shape
        removed = set()
        for axis in {axis_index(axis, len(dims)) for axis in listed} or range(len(dims)):
            if is_strict:
                s.equals(dims[axis], 1, why="only an axis of size 1 can be removed")
            is_one = 1 if is_strict else is_equal(await dims[axis], 1)
            if not isinstance(is_one, int):
                return  # the rank depends on the sizes
            if is_one:
                removed.add(axis)
        s.shaped(y, [dim for axis, dim in enumerate(dims) if axis not in removed])


def _inserted(sizes: Sequence[Any], axes: Sequence[int]) -> list[Any]:
    result = list(sizes)
    for axis in sorted(axis_indices(axes, len(sizes) + len(axes))):
        result.insert(axis, 1)
    return result


@functools.lru_cache(maxsize=256)
def _with_new_axes(shape: tuple[int, ...], *axes: int) -> tuple[int, ...]:
    return tuple(_inserted(shape, axes))


class Unsqueeze(_Reshaping):
    """Inserts axes of size 1."""

    def run(self, x: Array, axes: Array) -> Array:
        return x.reshape(_with_new_axes(x.shape, *ints(axes)))

    async def infer(self, s: Rules, x: Variable, axes: Variable) -> None:
        y = s.output
        s.equals(y.dtype, x.dtype)
        count = len(await axes.elements)
        s.equals(y.rank, x.rank + count)
        s.equals(x.rank, y.rank - count)
        s.shaped(y, _inserted(await x.shape, await axes.ints))


def with_shape(do: Do, x: Tensor, shape: Sequence[int]) -> Tensor:
    """A step for an op's `parts`, which adds or removes axes of size 1."""
    return x if x.shape == tuple(shape) else do(Reshape(), x, np.array(shape, np.int64))
