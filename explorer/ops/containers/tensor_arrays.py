"""TensorArrays: arrays of tensors that are written in place. The scalar `flow` only orders the accesses."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from explorer.graph import Array, Context, Handle, OperandError, Shape, ValueType
from explorer.graph.dtypes import FLOAT32, INT32, INT64, DType
from explorer.graph.memory_limit import check_allocation
from explorer.graph.types import static_shape
from explorer.ops.base.effects import REPLACED, Cell, Source, Transfer, copy
from explorer.ops.containers.elements import (
    check_dtype,
    completed,
    concatenated,
    merged,
    scattered,
    split,
    stacked,
    zeros,
)
from explorer.ops.containers.stacks import ResourceOp, create, header_of, stored_in
from explorer.ops.math.arithmetic import ADD
from explorer.ops.op import ints
from explorer.ops.state.variables import infer_handle
from explorer.solver import Fact, Rules, Variable
from explorer.solver.axes import routes

_FLOW = Fact(FLOAT32, ())


class _Header(NamedTuple):
    size: int
    shape: Shape | None
    grows: bool
    read_once: bool
    uniform: bool
    """The first write fixes the elements' shape."""
    adds: bool = False
    """A second write to an element adds to it."""
    gradient_of: tuple[str, ...] = ()
    """The key of the array whose gradients this one accumulates, and so on up to an ordinary array."""


class _Element(NamedTuple):
    """One element. It has a scratch entry of its own, (array key, index), so that a write takes constant time."""

    shape: tuple[int, ...]
    tensor: Array | None
    """None if the element is unwritten, which reads as zeros, or was cleared by a read."""
    was_read: bool = False


def entries_of(scratch: Mapping[Any, Any], handle: Handle) -> dict[Any, Any]:
    """The entries of the scratch memory that make up a stack, or an array with its elements and its gradient arrays."""
    keys = {key for key, entry in scratch.items() if isinstance(entry, _Header) and handle.key in entry.gradient_of}
    keys.add(handle.key)
    return {key: entry for key, entry in scratch.items() if (key[0] if isinstance(key, tuple) else key) in keys}


def _read(context: Context, handle: Handle, index: int, dtype: DType, request: Shape | None = None) -> Array:
    header = header_of(context, handle, _Header)
    check_dtype(dtype, handle.content.dtype)
    if not 0 <= index < header.size:
        raise OperandError(f"it reads element {index} of an array of {header.size}")
    element = context.scratch.get((handle.key, index))
    if element and element.was_read and header.read_once:
        raise OperandError(
            f"element {index} was cleared when it was first read; make the array with clear_after_read=False"
        )
    tensor = element.tensor if element else None
    if tensor is None:
        tensor = zeros(element.shape if element else merged(header.shape, request), dtype)
    context.scratch[handle.key, index] = _Element(tensor.shape, None if header.read_once else tensor, True)
    return tensor


def _infer_elements(s: Rules, handle: Variable, request: Shape | None = None) -> Shape | None:
    """The element shape. Declared sizes hold for unwritten elements too, and the others come from the writes."""
    own = merged(static_shape(handle.fact().shape), request)
    return completed(own, stored_in(s, NewArray).shape)


class NewArray(ResourceOp):
    """An array of tensors that lasts until the end of the run."""

    content: ValueType
    grows: bool
    read_once: bool
    uniform: bool

    def run(self, context: Context, size: Array) -> tuple[Handle, Array]:
        if size < 0:
            raise OperandError(f"an array cannot have {size} elements")
        check_allocation([int(size)], self.content.dtype.itemsize if self.content.dtype else 1)
        header = _Header(int(size), self.content.shape, self.grows, self.read_once, self.uniform)
        return create(context, "array", self.content, header), np.zeros((), FLOAT32)

    async def infer(self, s: Rules, size: Variable) -> None:
        s.require(size.scalar >= 0, "a size cannot be negative")
        infer_handle(s, s.output, self.content)
        s.states(s.outputs[1], _FLOW)


class GradientArray(ResourceOp):
    """The array that accumulates the gradients of another's elements, for one computation of gradients."""

    source: str

    def run(self, context: Context, handle: Handle, flow: Array) -> tuple[Handle, Array]:
        header, own = header_of(context, handle, _Header), Handle(f"{handle.key} of {self.source}", handle.content)
        context.scratch[handle.key] = header._replace(grows=False)
        if own.key not in context.scratch:
            context.scratch[own.key] = header._replace(
                grows=False, read_once=True, adds=True, gradient_of=(handle.key, *header.gradient_of)
            )
            for index in range(header.size):
                if element := context.scratch.get((handle.key, index)):
                    context.scratch[own.key, index] = _Element(element.shape, None)
        return own, flow

    async def infer(self, s: Rules, handle: Variable, flow: Variable) -> None:
        s.alias(s.output, handle)
        s.states(s.outputs[1], _FLOW)


class Write(ResourceOp):
    """Writes one element of an array."""

    fills_container = True
    data_operand: ClassVar[int] = 2

    def _parts(self, index: Array, tensor: Array, /) -> Iterable[tuple[int, Array]]:
        """The tensors to write, which lie one after another in the data operand, and their positions."""
        return [(int(index), tensor)]

    def stores(self, operands: Sequence[Fact]) -> list[Fact]:
        return [Fact(None, operands[2].shape)]

    def run(self, context: Context, handle: Handle, first: Array, second: Array, flow: Array) -> Array:
        header = header_of(context, handle, _Header)
        replaced = {}
        for index, tensor in self._parts(first, second):
            check_dtype(tensor.dtype, handle.content.dtype)
            if index < 0 or (index >= header.size and not header.grows):
                raise OperandError(f"it writes element {index} of an array of {header.size} that cannot grow")
            shape, old = merged(header.shape, tensor.shape), context.scratch.get((handle.key, index))
            if old and (old.was_read or not header.adds):
                raise OperandError(f"element {index} has been {'read' if old.was_read else 'written'} already")
            if old:
                merged(old.shape, tensor.shape)
            if old and old.tensor is not None:
                replaced[Cell(handle.key, index)] = old.tensor
                tensor = np.asarray(old.tensor + tensor)
            context.scratch[handle.key, index] = _Element(tensor.shape, tensor)
            header = header._replace(size=max(header.size, index + 1), shape=shape if header.uniform else header.shape)
        context.scratch[handle.key] = header
        context.scratch[REPLACED] = replaced
        return flow

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        key, start = operands[0].key, 0
        for index, tensor in self._parts(*operands[1:3]):
            cell, part = Cell(key, index), Source(self.data_operand, tensor, start)
            if (old := context.scratch[REPLACED].get(cell)) is None:
                yield Transfer(cell, (part,))
            else:
                yield Transfer(cell, (Source(cell, old), part), ADD, context.scratch[key, index].tensor)
            start += tensor.size

    async def infer(self, s: Rules, handle: Variable, index: Variable, tensor: Variable, flow: Variable) -> None:
        s.routes(tensor, s.resource(), routes.put(routes.position(index.scalar.peek())), index.scalar)
        s.states(s.output, _FLOW)


class Scatter(Write):
    """Writes a tensor's rows to the given elements of an array."""

    def _parts(self, indices: Array, x: Array, /) -> Iterable[tuple[int, Array]]:
        return scattered(x, indices)

    def stores(self, operands: Sequence[Fact]) -> list[Fact]:
        return [Fact(None, operands[2].shape[1:] if operands[2].shape else None)]

    async def infer(self, s: Rules, handle: Variable, indices: Variable, x: Variable, flow: Variable) -> None:
        s.routes(x, s.resource(), routes.unstack(0))
        s.states(s.output, _FLOW)


class Split(Write):
    """Cuts a tensor along its first axis into parts of the given lengths, and writes them as an array's elements."""

    data_operand = 1

    def _parts(self, x: Array, lengths: Array, /) -> Iterable[tuple[int, Array]]:
        return enumerate(split(x, ints(lengths)))

    def stores(self, operands: Sequence[Fact]) -> list[Fact]:
        return [Fact(None, (None, *operands[1].shape[1:]) if operands[1].shape else None)]

    def run(self, context: Context, handle: Handle, x: Array, lengths: Array, flow: Array) -> Array:
        header = header_of(context, handle, _Header)
        if sum(ints(lengths)) != len(x) or (lengths < 0).any() or lengths.size < header.size:
            raise OperandError(f"the lengths {ints(lengths)} do not share {len(x)} rows among {header.size} elements")
        return super().run(context, handle, x, lengths, flow)

    async def infer(self, s: Rules, handle: Variable, x: Variable, lengths: Variable, flow: Variable) -> None:
        s.routes(x, s.resource(), routes.split(0))
        s.states(s.output, _FLOW)


class _Reading(ResourceOp):
    """The base of ops whose result holds elements of an array one after another."""

    dtype: DType

    def _indices(self, context: Context, handle: Handle, *operands: Array) -> Iterable[int]:
        return ints(operands[0])

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        key, start = operands[0].key, 0
        for index in self._indices(context, *operands):
            yield copy(Cell(key, index))._replace(start=start)
            start += math.prod(context.scratch[key, index].shape)


class Read(_Reading):
    """Reads one element of an array."""

    def run(self, context: Context, handle: Handle, index: Array, flow: Array) -> Array:
        return _read(context, handle, int(index), self.dtype)

    async def infer(self, s: Rules, handle: Variable, index: Variable, flow: Variable) -> None:
        s.routes(s.resource(), s.output, routes.take(routes.position(index.scalar.peek())), index.scalar)
        s.states(s.output, Fact(self.dtype, _infer_elements(s, handle)))


class Gather(_Reading):
    """Reads the given elements of an array, as the rows of a tensor."""

    shape: Shape | None

    def run(self, context: Context, handle: Handle, indices: Array, flow: Array) -> Array:
        shape = merged(header_of(context, handle, _Header).shape, self.shape)
        tensors = [_read(context, handle, index, self.dtype, shape) for index in ints(indices)]
        return stacked(tensors, shape, self.dtype)

    async def infer(self, s: Rules, handle: Variable, indices: Variable, flow: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.routes(s.resource(), s.output, routes.stack(0))
        if (shape := _infer_elements(s, handle, self.shape)) is not None:
            s.shaped(s.output, [*s.ranked(indices, 1), *shape])


class Concat(_Reading):
    """Joins all elements of an array along their first axis, and gives their lengths on it."""

    rest: Shape | None
    """The elements' shape after the first axis."""

    def _indices(self, context: Context, handle: Handle, *operands: Array) -> Iterable[int]:
        return range(header_of(context, handle, _Header).size)

    def run(self, context: Context, handle: Handle, flow: Array) -> tuple[Array, Array]:
        tensors = [_read(context, handle, at, self.dtype) for at in self._indices(context, handle)]
        return concatenated(tensors, self.rest, self.dtype)

    async def infer(self, s: Rules, handle: Variable, flow: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.routes(s.resource(), s.output, routes.join(0))
        s.states(s.outputs[1], Fact(INT64, (s.data_dependent("size"),)))
        if self.rest is not None:
            s.shaped(s.output, [s.data_dependent("rows"), *self.rest])


class Size(ResourceOp):
    """The number of elements in an array."""

    def run(self, context: Context, handle: Handle, flow: Array) -> Array:
        return np.array(header_of(context, handle, _Header).size, INT32)

    async def infer(self, s: Rules, handle: Variable, flow: Variable) -> None:
        maker: Any = next(iter(s.accesses()), None)
        is_fixed = maker and isinstance(maker.op, NewArray) and not maker.op.grows and maker.operands[0].shape == ()
        s.states(s.output, Fact(INT32, (), value=maker.operands[0].value if is_fixed else None))
