"""Ops that only TensorFlow has."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import Equal, product
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import BOOL, STRING, DType, is_float
from explorer.graph.elements import Do, Tensor
from explorer.graph.memory_limit import check_allocation
from explorer.ops.array.layout import Transpose
from explorer.ops.array.padding import zero_value
from explorer.ops.array.reshaping import with_shape
from explorer.ops.base.checks import check_shape
from explorer.ops.base.composites import Composite
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.wrappers import Wrapper
from explorer.ops.math import logic
from explorer.ops.op import Op
from explorer.solver import Rules, Variable, given


class SelectRows(Composite):
    """Chooses between two tensors of one shape: as a whole, row by row, or element by element."""

    identity = logic.WHERE.identity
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

    def parts(self, do: Do, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Any:
        rows = with_shape(do, condition, condition.shape + (1,) * (if_true.ndim - condition.ndim))
        return do(logic.WHERE, rows, if_true, if_false)


class CompareAnyShapes(Wrapper):
    """A comparison that gives one fixed `answer` for shapes that do not broadcast, instead of failing."""

    elementwise = False

    op: Elementwise
    answer: bool

    def run(self, a: Array, b: Array) -> Array:
        return self.op.function(a, b) if self._fit(a.shape, b.shape) else np.array(self.answer)

    @staticmethod
    def _fit(a: Sequence[int], b: Sequence[int]) -> bool:
        return all(one == other or 1 in (one, other) for one, other in zip(a[::-1], b[::-1], strict=False))

    def parts(self, do: Do, a: Tensor, b: Tensor) -> Any:
        return do(self.op, a, b) if self._fit(a.shape, b.shape) else None

    async def infer(self, s: Rules, a: Variable, b: Variable) -> None:
        s.equals(s.output.dtype, BOOL)
        pairs = zip((await a.shape)[::-1], (await b.shape)[::-1], strict=False)
        options = [[(one, other), (one, 1), (other, 1)] for one, other in pairs]
        if all(any(s.is_certain(given(Equal, *option)) for option in each) for each in options):
            await self.op.infer(s, a, b)


class DynamicStitch(Op):
    """Merges slices of several tensors into one. The first half of its operands gives the row for each slice."""

    category = Category.INDEX
    lost_axis = "scattered"

    def moved(self, operand_count: int) -> range:
        return range(operand_count // 2, operand_count)

    def run(self, *operands: Array) -> Array:
        indices, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        if any((rows < 0).any() for rows in indices):
            raise OperandError("its indices cannot be negative")
        rest = parts[0].shape[indices[0].ndim :]
        shape = (max(int(rows.max(initial=-1)) for rows in indices) + 1, *rest)
        check_allocation(shape, parts[0].itemsize)
        result = np.full(shape, zero_value(parts[0].dtype))
        for rows, part in zip(indices, parts, strict=True):
            check_shape("data", part, rows.shape + rest)
            result[rows, ...] = part
        return result

    async def infer(self, s: Rules, *operands: Variable) -> None:
        indices, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        rest, known = (await parts[0].shape)[await indices[0].rank :], [rows.constant.peek() for rows in indices]
        tops = [int(rows.max(initial=-1)) for rows in known if rows is not None]
        s.shaped(s.output, [max(tops) + 1 if len(tops) == len(known) else s.data_dependent("rows"), *rest])
        for rows, part in zip(indices, parts, strict=True):
            s.shaped(part, [*await rows.shape, *rest], why="each data tensor must have one slice for each index")


class DynamicPartition(Op):
    """Deals the slices of a tensor out to its outputs. Its second input gives the output for each slice."""

    category = Category.INDEX
    moves = slice(1)
    lost_axis = "scattered"

    count: int

    def run(self, x: Array, parts: Array) -> tuple[Array, ...]:
        check_shape("partitions", parts, x.shape[: parts.ndim])
        if ((parts < 0) | (parts >= self.count)).any():
            raise OperandError(f"its partitions must be from 0 to {self.count - 1}")
        return tuple(x[parts == at] for at in range(self.count))

    async def infer(self, s: Rules, x: Variable, parts: Variable) -> None:
        dims, rank, known = await x.shape, await parts.rank, parts.constant.peek()
        s.shaped(parts, dims[:rank], why="there must be one partition for each slice")
        for at, output in enumerate(s.outputs):
            rows = s.data_dependent("rows", at_most=product(dims[:rank])) if known is None else int((known == at).sum())
            s.shaped(output, [rows, *dims[rank:]])


class FlatIndicesLast(Wrapper):
    """A max pool over images with their channels last, whose indices also count in that layout."""

    counts_batch: bool
    index_dtype: DType

    def run(self, x: Array) -> tuple[Array, Array]:
        y, found = super().run(x)
        return y, np.moveaxis(self._recounted(x.shape, found), 1, -1)

    def _recounted(self, shape: Sequence[int], found: Array) -> Array:
        batch, height, width, channels = shape
        image, channel, pixel = np.unravel_index(found, (batch, channels, height * width))
        indices = (image * self.counts_batch * height * width + pixel) * channels + channel
        return np.asarray(indices, self.index_dtype)

    def parts(self, do: Do, x: Tensor) -> Any:
        results = super().parts(do, x)
        recount = Elementwise(
            functools.partial(self._recounted, x.shape), "Counts with the channels last.", written="channels_last({})"
        )
        return results(0), do(Transpose((0, 2, 3, 1)), do(recount, results(1)))

    async def infer(self, s: Rules, x: Variable) -> None:
        y, indices = s.outputs_up_to(2)
        s.alias(y, s.apply(self.op, x))
        s.same_shape(indices, y)


class SameBatch(Wrapper):
    """A product of two stacks of matrices whose batch axes must be equal, and do not broadcast."""

    def run(self, a: Array, b: Array) -> Array:
        check_shape("second operand", b, a.shape[:-2] + b.shape[-2:])
        return super().run(a, b)

    async def infer(self, s: Rules, a: Variable, b: Variable) -> None:
        s.equals(a.rank, b.rank)
        s.shaped(b, [*(await a.shape)[:-2], None, None], why="the batch sizes must be equal")
        await super().infer(s, a, b)


class StringFormat(Op):
    """Fills each placeholder of a template with a summary of a tensor, as TensorFlow prints it."""

    template: str
    placeholder: str
    ends: int
    """How many elements to show at each end of an axis; -1 for all."""

    def run(self, *tensors: Array) -> Array:
        first, *pieces = self.template.split(self.placeholder)
        if len(pieces) != len(tensors):
            raise OperandError(f"its template has {len(pieces)} places for {len(tensors)} tensors")
        filled = (self._summarise(x, 1) + piece for x, piece in zip(tensors, pieces, strict=True))
        return np.array(first + "".join(filled), STRING)

    def _summarise(self, x: Array, depth: int) -> str:
        if not x.ndim:
            return _element(x[()], x.dtype, quoted=depth > 1)
        if not x.size:
            return "" if x.dtype == bool else "[]"
        is_cut = 0 <= 2 * self.ends < len(x)
        places = [*range(self.ends), None, *range(len(x) - self.ends, len(x))] if is_cut else range(len(x))
        gap = " " if x.ndim == 1 else "\n" * (x.ndim - 1) + " " * depth
        return f"[{gap.join('...' if at is None else self._summarise(x[at, ...], depth + 1) for at in places)}]"

    async def infer(self, s: Rules, *tensors: Variable) -> None:
        s.ranked(s.output, 0)


def _element(value: Any, dtype: Any, quoted: bool) -> str:
    if dtype == STRING:
        return f'"{value}"' if quoted else value
    if not is_float(dtype):
        return str(value) if dtype.kind == "c" else str(int(value))
    real, digits = (np.float64, (15, 17)) if dtype == np.float64 else (np.float32, (6, 9))
    short, exact = (f"{float(value):.{count}g}" for count in digits)
    return short if real(short) == real(value) else exact
