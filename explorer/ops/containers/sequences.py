"""Sequences: lists of tensors that share a dtype but not always a shape. A TensorList is one too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import AtMost, Size, ceil_div, minimum
from explorer.graph import Array, Container, OperandError, Shape, describe
from explorer.graph.dtypes import INT64, DType
from explorer.graph.memory_limit import check_sequence
from explorer.graph.operation import axis_index
from explorer.graph.persistent_list import ListValue, PersistentList
from explorer.graph.types import common_shape
from explorer.ops.base.measures import Measure
from explorer.ops.containers import elements
from explorer.ops.containers.elements import ContainerOp, checked_position
from explorer.ops.op import ints
from explorer.solver import Items, Rules, Variable, given
from explorer.solver.axes import routes
from explorer.solver.engine.terms import peek

MAX_LISTED = 256
"""The longest sequence for which the solver keeps each element's shape."""

_UNKNOWN = Items(None, None)


def _items(s: Rules, sequence: Variable) -> Any:
    """The term for what is known of an operand that must be a sequence."""
    if not (sequence.container.peek() or (None, False))[1]:
        s.contains(sequence, Container.SEQUENCE)
    return _UNKNOWN if sequence.items.peek() is None else sequence.items


def _shape(tensor: Variable) -> Any:
    """The term for a tensor's shape as a tuple, or None if its rank is unknown."""
    return None if tensor.rank.peek() is None else given(lambda *sizes: sizes, *tensor.dims)


def _infer_output(s: Rules, dtype: Any, items: Any) -> None:
    s.contains(s.output, Container.SEQUENCE)
    s.equals(s.output.dtype, dtype)
    s.equals(s.output.items, items)


def _listed(shapes: Sequence[Shape | None]) -> Items:
    items = Items.of(shapes)
    return items if len(shapes) <= MAX_LISTED else items._replace(shapes=None)


def _require_position(s: Rules, items: Any, position: Any, *, may_be_end: bool = False) -> None:
    length = given(lambda known: known.length, items)
    if position is not None and length.peek() is not None:
        s.require(given(AtMost, position + int(not may_be_end), length), "the position must lie within the sequence")
        s.require(given(AtMost, -position, length), "the position must lie within the sequence")


def _known(position: Variable | None, default: Any) -> Any:
    """The term for a position: `default` if the operand is omitted, and None if its value is unknown."""
    return default if position is None else None if position.scalar.peek() is None else position.scalar


def _position(items: Any, at: Any) -> int | None:
    return routes.position(peek(at), peek(items).length)


def checked_list(operand: Any) -> ListValue:
    if not isinstance(operand, ListValue):
        raise OperandError(f"its first input must be a list, but is {describe(operand)}")
    return operand


def _persistent(sequence: ListValue) -> PersistentList:
    return sequence if isinstance(sequence, PersistentList) else PersistentList(sequence)


class SequenceConstruct(ContainerOp):
    """A sequence of the given tensors, if any."""

    moves = slice(None)

    dtype: DType | None = None
    """The dtype of an empty sequence."""

    def run(self, *tensors: Array) -> list[Array]:
        return list(tensors)

    async def infer(self, s: Rules, *tensors: Variable) -> None:
        for at, tensor in enumerate(tensors):
            s.routes(tensor, s.output, routes.put(at))
        dtypes: list[Any] = [tensor.dtype for tensor in tensors] or [self.dtype]
        s.equals(*dtypes)
        _infer_output(s, dtypes[0], given(lambda *shapes: _listed(shapes), *map(_shape, tensors)))


class SequenceInsert(ContainerOp):
    """A sequence with one more tensor: at the given position, or at the end."""

    moves = slice(2)

    def run(self, sequence: ListValue, tensor: Array, position: Array | None = None) -> PersistentList:
        length = len(sequence)
        if length and (dtype := sequence[-1].dtype) != tensor.dtype:
            raise OperandError(f"the sequence holds {dtype}, and cannot take {tensor.dtype}")
        at = length if position is None else checked_position(position.item(), length, from_end=True, may_be_end=True)
        result = _persistent(sequence).inserted(at, tensor)
        check_sequence(result, tensor)
        return result

    async def infer(self, s: Rules, sequence: Variable, tensor: Variable, position: Variable | None = None) -> None:
        items = _items(s, sequence)
        at = _known(position, peek(items).length)
        s.routes(tensor, s.output, routes.put(_position(items, at)), at)
        s.routes(sequence, s.output, routes.same if position is None else routes.making_room(_position(items, at)))
        s.equals(sequence.dtype, tensor.dtype, why="the tensors of a sequence must have one dtype")
        _require_position(s, items, _known(position, None), may_be_end=True)
        _infer_output(s, sequence.dtype, given(_inserted, items, _shape(tensor), at))


def _inserted(items: Items, shape: Shape | None, at: Size | None) -> Items:
    if items.length == 0:
        return Items.of([shape])
    if items.shapes is not None and isinstance(at, int):
        return _listed([*items.shapes[:at], shape, *items.shapes[at:]])
    return Items(None if items.length is None else items.length + 1, common_shape([items.shape, shape]))


class SequenceErase(ContainerOp):
    """A sequence without one of its tensors: that at the given position, or the last."""

    moves = slice(1)

    def run(self, sequence: ListValue, position: Array | None = None) -> PersistentList:
        at = checked_position(-1 if position is None else position.item(), len(sequence), from_end=True)
        return _persistent(sequence).replaced(at)

    async def infer(self, s: Rules, sequence: Variable, position: Variable | None = None) -> None:
        items, at = _items(s, sequence), _known(position, -1)
        s.routes(sequence, s.output, routes.closing_up(_position(items, at)))
        _require_position(s, items, at)
        _infer_output(s, sequence.dtype, given(_erased, items, at))


def _erased(items: Items, at: Size | None) -> Items:
    if items.shapes is not None and isinstance(at, int) and -len(items.shapes) <= at < len(items.shapes):
        shapes = list(items.shapes)
        del shapes[at]
        return Items.of(shapes)
    return Items(items.length - 1 if items.length not in (None, 0) else None, items.shape)


class SequenceAt(ContainerOp):
    """The tensor at one position of a sequence; a negative one counts from the end."""

    moves = slice(1)

    def run(self, sequence: ListValue, position: Array) -> Array:
        return sequence[checked_position(position.item(), len(sequence), from_end=True)]

    async def infer(self, s: Rules, sequence: Variable, position: Variable) -> None:
        s.equals(s.output.dtype, sequence.dtype)
        items, at = _items(s, sequence), _known(position, None)
        s.routes(sequence, s.output, routes.take(_position(items, at)), at)
        _require_position(s, items, at)
        s.shaped(s.output, await _sizes(given(_shape_at, items, at)))


def _shape_at(items: Items, at: Size | None) -> Shape | None:
    if items.shapes is not None and isinstance(at, int) and -len(items.shapes) <= at < len(items.shapes):
        return items.shapes[at]
    return items.shape


async def _sizes(shape: Any) -> list[Any]:
    """Splits the term for a whole shape into one term for each size."""
    return [given(lambda sizes, axis: sizes[axis], shape, axis) for axis in range(len(await shape))]


class SequenceLength(ContainerOp, Measure):
    """The number of tensors in a sequence."""

    lost_axis = "measured"

    dtype: DType = INT64

    def run(self, sequence: Any) -> Array:
        return np.array(len(checked_list(sequence)), self.dtype)

    async def infer(self, s: Rules, sequence: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.ranked(s.output, 0)
        length = given(lambda items: items.length, _items(s, sequence))
        s.lists(s.output, [s.data_dependent("length") if length.peek() is None else length])


class SplitToSequence(ContainerOp):
    """Cuts a tensor along one axis into a sequence: of single slices, of parts of one size, or of listed sizes."""

    fills_container = True
    moves = slice(1)

    axis: int = 0
    keep: bool = True
    """Single slices keep the axis."""

    def run(self, x: Array, split: Array | None = None) -> list[Array]:
        axis = axis_index(self.axis, x.ndim)
        size = x.shape[axis]
        if split is None and not self.keep:
            return elements.unstacked(x, axis)
        if split is None or split.ndim == 0:
            step = 1 if split is None else split.item()
            if step < 1:
                raise OperandError(f"it cannot cut parts of size {step}")
            return elements.split(x, [step] * elements.checked_length(-(-size // step)), axis)
        parts = ints(split)
        if sum(parts) != size or min(parts, default=0) < 0:
            raise OperandError(f"axis {axis}, of size {size}, cannot be cut into parts of sizes {parts}")
        return elements.split(x, parts, axis)

    async def infer(self, s: Rules, x: Variable, split: Variable | None = None) -> None:
        s.contains(s.output, Container.SEQUENCE)
        s.equals(s.output.dtype, x.dtype)
        dims = await x.shape
        axis = axis_index(self.axis, len(dims))
        s.routes(x, s.output, routes.unstack(axis) if split is None and not self.keep else routes.split(axis))
        if split is None or await split.rank == 0:
            step = 1 if split is None else split.scalar
            s.require(given(AtMost, 1, step), "a part must have at least one element")
            items = given(_equal_parts, _shape(x), axis, step, split is not None or self.keep)
        elif (parts := split.elements.peek()) is not None and split.value.peek() is not None:
            s.equals(dims[axis], s.total(parts), why="the parts must add up to the whole")
            items = given(lambda shape, *sizes: _listed([_with(shape, axis, n) for n in sizes]), _shape(x), *parts)
        else:
            items = given(lambda shape, count: Items(count, _with(shape, axis, None)), _shape(x), split.dims[0])
        s.equals(s.output.items, items)


def _with(shape: Shape, axis: int, *sizes: Size | None) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _equal_parts(shape: tuple[Size, ...], axis: int, step: Size, keep: bool) -> Items:
    if isinstance(step, int) and step < 1:
        return _UNKNOWN
    size = shape[axis]
    count = ceil_div(size, step)
    if not keep:
        return Items(count, _with(shape, axis))
    if isinstance(count, int) and 0 < count <= MAX_LISTED:
        return Items.of([_with(shape, axis, minimum(step, size - at * step)) for at in range(count)])
    return Items(count, _with(shape, axis, step if size % step == 0 else None))


class ConcatFromSequence(ContainerOp):
    """Joins the tensors of a sequence along one axis, which may be a new one."""

    moves = slice(1)

    axis: int
    new_axis: bool = False

    def run(self, sequence: ListValue) -> Array:
        if not sequence:
            raise OperandError("the sequence is empty, so there is nothing to join")
        return elements.joined(list(sequence), self.axis, new_axis=self.new_axis)

    async def infer(self, s: Rules, sequence: Variable) -> None:
        s.equals(s.output.dtype, sequence.dtype)
        items = _items(s, sequence)
        s.require(given(lambda known: known.length, items) >= 1, "there must be a tensor to join")
        s.shaped(s.output, await _sizes(given(self._joined, items)))
        axis = axis_index(self.axis, len(s.output.dims))
        s.routes(sequence, s.output, routes.stack(axis) if self.new_axis else routes.join(axis))
        others = [dim for at, dim in enumerate(s.output.dims) if at != axis]
        for shape in peek(items).shapes or ():
            for dim, size in zip(others, shape if self.new_axis else _with(shape, axis), strict=True):
                if size is not None:
                    s.equals(dim, size, why="the tensors must agree on every axis but the one they are joined along")

    def _joined(self, items: Items) -> Shape | None:
        shapes = items.shapes or (items.shape,)
        first = shapes[0]
        if first is None or items.shape is None:
            return None
        axis = axis_index(self.axis, len(first) + self.new_axis)
        if self.new_axis:
            return (*first[:axis], items.length, *first[axis:])
        sizes: list[Any] = [shape and shape[axis] for shape in shapes]
        if None in sizes or items.length is None:
            return _with(first, axis, None)
        return _with(first, axis, sum(sizes) if items.shapes else sizes[0] * items.length)
