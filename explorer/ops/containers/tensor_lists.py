"""TensorLists: sequences that declare their elements' shape, and in which an element may be unset (None).

An element size that the solver infers holds for every element that is set, and for the list's declared shape where
that is known. So it also holds for the zeros that stand in for an unset element.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from explorer.dims import Equal, Size, maximum
from explorer.graph import Array, Container, OperandError, Shape
from explorer.graph.dtypes import INT64, DType
from explorer.graph.memory_limit import check_sequence
from explorer.graph.persistent_list import PersistentList
from explorer.graph.types import common_shape
from explorer.ops.base.measures import Measure
from explorer.ops.containers import elements
from explorer.ops.containers.elements import ContainerOp, check_dtype, checked_length, checked_position, merged, zeros
from explorer.ops.containers.sequences import checked_list
from explorer.ops.op import ints
from explorer.solver import Fact, Items, Rules, Variable, given
from explorer.solver.axes import routes


class TensorList(PersistentList):
    def __init__(self, items: Iterable[Array | None], shape: Shape | None, capacity: int = -1) -> None:
        super().__init__(items)
        self.element_shape = shape
        self.capacity = capacity


def _shape(operand: Array) -> Shape | None:
    return tuple(None if size < 0 else size for size in ints(operand)) if operand.ndim else None


def _as_list(operand: Any) -> TensorList:
    """The operand as a TensorList. A list that the user gave declares no shape."""
    return operand if isinstance(operand, TensorList) else TensorList(checked_list(operand), None)


def _declared_shape(operand: Any) -> Shape | None:
    return getattr(checked_list(operand), "element_shape", None)


def _with_item(items: TensorList, index: int, tensor: Array, *, grows: bool) -> TensorList:
    """The list with a tensor at `index`. One that `grows` is first padded with unset elements to reach that far."""
    merged(items.element_shape, tensor.shape)
    length = len(items)
    if grows and index >= length:
        items = items.inserted(length, *[None] * (checked_length(index + 1) - length - 1), tensor)
    else:
        items = items.replaced(checked_position(index, length), tensor)
    check_sequence(items, tensor)
    return items


def _items(variable: Variable) -> Items:
    return variable.items.peek() or Items(None, None)


class ListOp(ContainerOp):
    """The base of TensorList ops that state the dtype of the elements."""

    dtype: DType

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> None:
        """The kernel takes elements of its own dtype only, so it cannot move symbols."""

    def _infer_output(self, s: Rules, items: Items, *sources: Variable) -> None:
        fact = Fact(self.dtype, items.shape, Container.SEQUENCE, length=items.length, element_shapes=items.shapes)
        s.states(s.output, fact, sources)

    def _infer_put(self, s: Rules, items: Variable, tensor: Variable, length: Size | None) -> None:
        known, new = _items(items), tensor.fact().shape
        shape = elements.completed(known.shape, new) if known.shapes == () else common_shape([known.shape, new])
        self._infer_output(s, Items(length, shape), items, tensor)

    def _read(self, items: Any, places: Sequence[int], request: Array) -> tuple[list[Array], Shape | None]:
        """The elements at these places, with zeros for unset ones, and all that is known of their shape."""
        shape, length = merged(_declared_shape(items), _shape(request)), len(items)
        source = items if len(places) < length else list(items)  # one pass is faster than looking up every element
        picked = [source[checked_position(at, length)] for at in places]
        for tensor in (tensor for tensor in picked if tensor is not None):
            check_dtype(self.dtype, tensor.dtype)
            shape = merged(shape, tensor.shape)
        if any(tensor is None for tensor in picked) and (shape is None or None in shape):
            shape = merged(shape, *(tensor.shape for tensor in items if tensor is not None))
        return [zeros(shape, self.dtype) if tensor is None else tensor for tensor in picked], shape

    def _infer_read(self, s: Rules, y: Variable, items: Variable, request: Variable, *lead: Size | None) -> None:
        shape, sizes = _items(items).shape, request.elements.peek()
        if request.rank.peek() != 0:
            known = shape if shape is not None and len(shape) == len(sizes or ()) else [None] * len(sizes or ())
            shape = None if sizes is None else tuple(map(_requested, [s] * len(sizes), sizes, known))
        s.states(y, Fact(self.dtype, None if shape is None else (*lead, *shape)), [items, request])


def _requested(s: Rules, size: Any, own: Size | None) -> Size | None:
    return size.peek() if s.is_certain(size >= 0) else own if s.is_certain(size < 0) else None


class NewList(ListOp):
    """A list in which no element is set."""

    empty: bool = False
    """The list starts empty, and the second operand is its capacity instead of its length."""

    def run(self, shape: Array, size: Array) -> TensorList:
        if self.empty:
            return TensorList([], _shape(shape), int(size))
        return TensorList([None] * checked_length(size), _shape(shape))

    async def infer(self, s: Rules, shape: Variable, size: Variable) -> None:
        if not self.empty:
            s.require(size.scalar >= 0, "a length cannot be negative")
        sizes = shape.elements.peek() if shape.rank.peek() == 1 else None
        own = None if sizes is None else tuple(_requested(s, each, None) for each in sizes)
        is_plain = shape.rank.peek() == 0 or shape.constant.peek() is not None
        length = 0 if self.empty else size.scalar.peek()
        self._infer_output(s, Items(length, own, () if is_plain else None), shape, size)


class FromTensor(ListOp):
    """A list of a tensor's rows."""

    fills_container = True
    moves = slice(1)

    def run(self, x: Array, shape: Array) -> TensorList:
        merged(_shape(shape), x.shape[1:])
        return TensorList(elements.unstacked(x), _shape(shape))

    async def infer(self, s: Rules, x: Variable, shape: Variable) -> None:
        s.routes(x, s.output, routes.unstack(0))
        known = x.fact().shape
        self._infer_output(s, Items(known[0], known[1:]) if known else Items(None, None), x)


class SetItem(ListOp):
    """The list with one element replaced."""

    moves = slice(0, 3, 2)

    grows: bool

    def run(self, items: Any, index: Array, tensor: Array) -> TensorList:
        return _with_item(_as_list(items), int(index), tensor, grows=self.grows)

    async def infer(self, s: Rules, items: Variable, index: Variable, tensor: Variable) -> None:
        length, at = _items(items).length, routes.position(index.scalar.peek())
        s.routes(tensor, s.output, routes.put(at), index.scalar)
        s.routes(items, s.output, routes.overwritten(at))
        if self.grows and length is not None:
            length = given(maximum, length, index.scalar + 1).peek()
        self._infer_put(s, items, tensor, length)


class Scatter(ListOp):
    """The list with a tensor's rows at the given positions."""

    fills_container = True
    moves = slice(2)

    def run(self, items: Any, x: Array, indices: Array) -> TensorList:
        items, rows = _as_list(items), elements.scattered(x, indices.ravel())
        length = checked_length(max([len(items), *(index + 1 for index, _ in rows)]))
        result = [*items, *[None] * (length - len(items))]
        for index, row in rows:
            merged(items.element_shape, row.shape)
            result[checked_position(index, length)] = row
        check_sequence(result, rows[0][1] if rows else None)
        return TensorList(result, items.element_shape, items.capacity)

    async def infer(self, s: Rules, items: Variable, x: Variable, indices: Variable) -> None:
        s.routes(x, s.output, routes.unstack(0))
        s.routes(items, s.output)
        self._infer_output(s, Items(None, None))


class PushBack(ListOp):
    """The list with one more element at its end."""

    moves = slice(2)

    def run(self, items: Any, tensor: Array) -> TensorList:
        items = _as_list(items)
        if (length := len(items)) == items.capacity:
            raise OperandError(f"the list is full, with {length} elements")
        return _with_item(items, length, tensor, grows=True)

    async def infer(self, s: Rules, items: Variable, tensor: Variable) -> None:
        length = _items(items).length
        s.routes(tensor, s.output, routes.put(routes.position(length)), length)
        s.routes(items, s.output)
        self._infer_put(s, items, tensor, None if length is None else length + 1)


class PopBack(ListOp):
    """The list without its last element, and that element."""

    moves = slice(1)

    def run(self, items: Any, request: Array) -> tuple[TensorList, Array]:
        items = _as_list(items)
        (last,), _ = self._read(items, [len(items) - 1], request)
        return items.replaced(len(items) - 1), last

    async def infer(self, s: Rules, items: Variable, request: Variable) -> None:
        known = _items(items)
        last = routes.position(-1, known.length)
        s.routes(items, s.output, routes.overwritten(last))
        s.routes(items, s.outputs[1], routes.take(last))
        self._infer_output(
            s, known._replace(length=None if known.length is None else maximum(known.length - 1, 0)), items
        )
        self._infer_read(s, s.outputs[1], items, request)


class GetItem(ListOp):
    """One element of a list."""

    moves = slice(1)

    def run(self, items: Any, index: Array, request: Array) -> Array:
        return self._read(items, [int(index)], request)[0][0]

    async def infer(self, s: Rules, items: Variable, index: Variable, request: Variable) -> None:
        s.routes(items, s.output, routes.take(routes.position(index.scalar.peek())), index.scalar)
        self._infer_read(s, s.output, items, request)


class Gather(ListOp):
    """The elements of a list, all or those at the given positions, as the rows of a tensor."""

    moves = slice(1)

    length: int | None = None
    """The length that the list must have."""

    def run(self, items: Any, *operands: Array) -> Array:
        *indices, request = operands
        if self.length not in (None, len(items)):
            raise OperandError(f"it expects {self.length} elements, but the list has {len(items)}")
        places = ints(indices[0]) if indices else range(len(items))
        return elements.stacked(*self._read(items, places, request), self.dtype)

    async def infer(self, s: Rules, items: Variable, *operands: Variable) -> None:
        *indices, request = operands
        s.routes(items, s.output, routes.stack(0))
        count = s.ranked(indices[0], 1)[0].peek() if indices else _items(items).length
        if count is not None and self.length is not None:
            s.require(Equal(count, self.length), "the list must have the stated length")
        self._infer_read(s, s.output, items, request, count if self.length is None else self.length)


class Concat(ListOp):
    """All elements of a list, joined along their first axis, and the length of each."""

    moves = slice(1)

    def run(self, items: Any, request: Array, lengths: Array) -> tuple[Array, Array]:
        own, asked = _declared_shape(items), _shape(request)
        shapes = [own, asked, *(tensor.shape for tensor in items if tensor is not None)]
        if () in shapes:
            raise OperandError("scalars cannot be joined")
        rest = merged(*(shape and shape[1:] for shape in shapes))
        stated = own[0] if own else None
        firsts = dict(enumerate(ints(lengths))) if stated is None else {}

        def unset(first: Size | None) -> Array:
            return zeros(None if rest is None else (first, *rest), self.dtype)

        parts = [unset(firsts.get(at, stated)) if tensor is None else tensor for at, tensor in enumerate(items)]
        for dtype in {part.dtype for part in parts}:
            check_dtype(self.dtype, dtype)
        return elements.concatenated(parts, rest, self.dtype)

    async def infer(self, s: Rules, items: Variable, request: Variable, lengths: Variable) -> None:
        known = _items(items)
        s.routes(items, s.output, routes.join(0))
        shape = (None, *known.shape[1:]) if known.shape else None
        s.states(s.output, Fact(self.dtype, shape), [items])
        s.states(s.outputs[1], Fact(INT64, (known.length,)), [items])


class Resize(ContainerOp):
    """The list cut to a length, or padded to it with unset elements."""

    moves = slice(1)

    def run(self, items: Any, length: Array) -> TensorList:
        return TensorList(
            [*items, *[None] * (checked_length(length) - len(items))][: int(length)], _declared_shape(items)
        )

    async def infer(self, s: Rules, items: Variable, length: Variable) -> None:
        s.routes(items, s.output)
        known = Fact(items.dtype.peek(), _items(items).shape, Container.SEQUENCE, length=length.scalar.peek())
        s.states(s.output, known, [items, length])


class ElementShape(ListOp, Measure):
    """The element shape that a list declares, with -1 for what is unknown."""

    lost_axis = "measured"

    def run(self, items: Any) -> Array:
        shape = _declared_shape(items)
        return np.array(-1 if shape is None else [-1 if size is None else size for size in shape], self.dtype)

    async def infer(self, s: Rules, items: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
