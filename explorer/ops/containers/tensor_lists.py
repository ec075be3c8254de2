"""TensorLists: sequences that know something of their elements' shape, and in which an element may be unset (None).

What the solver holds as the elements' size on an axis is true of each element that is set, and of the list's own
size for that axis if it has one. It is then true of the zeros that an unset element reads as.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from explorer.dims import Equal, Size, maximum
from explorer.graph import Array, Category, Container, OperandError, Shape, ValueType, describe
from explorer.graph.dtypes import INT32, INT64, DType
from explorer.graph.memory_limit import check_allocation, check_sequence, check_total
from explorer.graph.types import common_shape
from explorer.ops.array.padding import zero_value
from explorer.ops.base.op import Op, ints
from explorer.solver import Fact, Items, Rules, Variable, given
from explorer.solver.axes import routes

_POINTER_BYTES = 8


class TensorList(list[Array | None]):
    def __init__(self, items: Iterable[Array | None], shape: Shape | None, capacity: int = -1) -> None:
        super().__init__(items)
        self.element_shape = shape
        self.capacity = capacity


def merged(one: Shape | None, other: Shape | None) -> Shape | None:
    """All that two partly known shapes say."""
    if one is None or other is None:
        return other if one is None else one
    if len(one) != len(other) or any(None not in pair and pair[0] != pair[1] for pair in zip(one, other, strict=True)):
        raise OperandError(f"its elements cannot be both {ValueType(None, one)} and {ValueType(None, other)}")
    return tuple(second if first is None else first for first, second in zip(one, other, strict=True))


def zeros(shape: Shape | None, dtype: DType) -> Array:
    """What an element that was never set reads as."""
    if shape is None or None in shape:
        raise OperandError(
            f"it reads an element that is not set, or none, and the shape {ValueType(dtype, shape)} is open"
        )
    check_allocation(shape, dtype.itemsize)  # type: ignore[arg-type]
    return np.broadcast_to(zero_value(dtype), shape)  # type: ignore[arg-type]


def _shape(operand: Array) -> Shape | None:
    return tuple(None if size < 0 else size for size in ints(operand)) if operand.ndim else None


def _own_shape(items: Any) -> Shape | None:
    if not isinstance(items, list):
        raise OperandError(f"its first input must be a list, but is {describe(items)}")
    return getattr(items, "element_shape", None)


def _capacity(items: Any) -> int:
    return getattr(items, "capacity", -1)


def _copy(items: Any) -> TensorList:
    shape = _own_shape(items)
    return TensorList(items, shape, _capacity(items))


def _place(items: Sequence[Any], index: int) -> int:
    if not 0 <= index < len(items):
        raise OperandError(f"position {index} is outside a list of {len(items)}")
    return index


def _items(variable: Variable) -> Items:
    return variable.items.peek() or Items(None, None)


class ListOp(Op):
    category = Category.CONTAINER
    lost_axis = "stored"

    dtype: DType

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> None:
        """The kernel takes elements of its own dtype only, so it cannot move symbols."""

    def _gives(self, s: Rules, items: Items, *sources: Variable) -> None:
        fact = Fact(self.dtype, items.shape, Container.SEQUENCE, length=items.length, element_shapes=items.shapes)
        s.states(s.output, fact, sources)

    def _with(self, result: Any, placed: dict[int, Array], length: int) -> Any:
        """Fills the list up to that length and puts the tensors in, in place."""
        shape = _own_shape(result)
        check_allocation([length], _POINTER_BYTES)
        result += [None] * (length - len(result))
        for index, tensor in placed.items():
            merged(shape, tensor.shape)
            result[_place(result, index)] = tensor
        check_sequence(result, next(iter(placed.values()), None))
        return result

    @staticmethod
    def _shape_with(items: Items, shape: Shape | None) -> Shape | None:
        if items.shapes != ():
            return common_shape([items.shape, shape])
        if items.shape is None or shape is None or len(shape) != len(items.shape):
            return shape if items.shape is None else items.shape
        return tuple(new if own is None else own for own, new in zip(items.shape, shape, strict=True))

    def _read(self, items: Any, places: Sequence[int], request: Array) -> tuple[list[Array], Shape | None]:
        shape, picked = merged(_own_shape(items), _shape(request)), [items[_place(items, at)] for at in places]
        for tensor in (tensor for tensor in picked if tensor is not None):
            if tensor.dtype != self.dtype:
                raise OperandError(f"it reads {self.dtype}, but the list holds {tensor.dtype}")
            shape = merged(shape, tensor.shape)
        if any(tensor is None for tensor in picked) and (shape is None or None in shape):
            for tensor in (tensor for tensor in items if tensor is not None):
                shape = merged(shape, tensor.shape)
        return [zeros(shape, self.dtype) if tensor is None else tensor for tensor in picked], shape

    def _stacked(self, items: Any, places: Sequence[int], request: Array) -> Array:
        tensors, shape = self._read(items, places, request)
        check_total(sum(tensor.nbytes for tensor in tensors))
        return np.stack(tensors) if tensors else zeros(shape, self.dtype)[None][:0]

    def _infer_read(self, s: Rules, y: Variable, items: Variable, request: Variable, *lead: Size | None) -> None:
        shape, sizes = _items(items).shape, request.elements.peek()
        if request.rank.peek() != 0:
            known = shape if shape is not None and len(shape) == len(sizes or ()) else [None] * len(sizes or ())
            shape = None if sizes is None else tuple(map(_requested, [s] * len(sizes), sizes, known))
        s.states(y, Fact(self.dtype, None if shape is None else (*lead, *shape)), [items, request])


def _requested(s: Rules, size: Any, own: Size | None) -> Size | None:
    return size.peek() if s.is_certain(size >= 0) else own if s.is_certain(size < 0) else None


class Reserve(ListOp):
    """A list of the given length, in which no element is set."""

    def run(self, shape: Array, length: Array) -> TensorList:
        if length < 0:
            raise OperandError(f"a list cannot have {length} elements")
        check_allocation([int(length)], _POINTER_BYTES)
        return TensorList([None] * int(length), _shape(shape))

    async def infer(self, s: Rules, shape: Variable, length: Variable) -> None:
        s.require(length.scalar >= 0, "a length cannot be negative")
        self._infer(s, shape, length.scalar.peek(), length)

    def _infer(self, s: Rules, shape: Variable, length: Size | None, *sources: Variable) -> None:
        sizes = shape.elements.peek() if shape.rank.peek() == 1 else None
        own = None if sizes is None else tuple(_requested(s, size, None) for size in sizes)
        is_plain = shape.rank.peek() == 0 or shape.constant.peek() is not None
        self._gives(s, Items(length, own, () if is_plain else None), shape, *sources)


class Empty(Reserve):
    """A list with nothing in it."""

    def run(self, shape: Array, most: Array) -> TensorList:
        return TensorList([], _shape(shape), int(most))

    async def infer(self, s: Rules, shape: Variable, most: Variable) -> None:
        self._infer(s, shape, 0)


class FromTensor(ListOp):
    """A list of a tensor's rows."""

    moves = slice(1)

    def run(self, x: Array, shape: Array) -> TensorList:
        merged(_shape(shape), x.shape[1:])
        return TensorList((x[at, ...] for at in range(len(x))), _shape(shape))

    async def infer(self, s: Rules, x: Variable, shape: Variable) -> None:
        s.routes(x, s.output, routes.unstack(0))
        known = x.fact().shape
        self._gives(s, Items(known[0], known[1:]) if known else Items(None, None), x)


class SetItem(ListOp):
    """The list with one element replaced."""

    moves = slice(0, 3, 2)

    grows: bool

    def run(self, items: Any, index: Array, tensor: Array) -> TensorList:
        return self._update(_copy(items), index, tensor)

    def updating(self) -> Callable[..., Any]:
        return self._update

    def _update(self, items: Any, index: Array, tensor: Array) -> TensorList:
        return self._with(items, {int(index): tensor}, int(index) + 1 if self.grows else 0)

    async def infer(self, s: Rules, items: Variable, index: Variable, tensor: Variable) -> None:
        known, at = _items(items), routes.position(index.scalar.peek())
        s.routes(tensor, s.output, routes.put(at), index.scalar)
        s.routes(items, s.output, routes.overwritten(at))
        length = known.length
        if self.grows and length is not None:
            length = given(maximum, length, index.scalar + 1).peek()
        self._gives(s, Items(length, self._shape_with(known, tensor.fact().shape)), items, tensor)


class Scatter(ListOp):
    """The list with a tensor's rows at the given positions."""

    moves = slice(2)

    def run(self, items: Any, x: Array, indices: Array) -> TensorList:
        rows = {index: x[at, ...] for at, index in zip(range(len(x)), ints(indices), strict=True)}
        return self._with(_copy(items), rows, max(rows, default=-1) + 1)

    async def infer(self, s: Rules, items: Variable, x: Variable, indices: Variable) -> None:
        s.routes(x, s.output, routes.unstack(0))
        s.routes(items, s.output)
        self._gives(s, Items(None, None))


class PushBack(ListOp):
    """The list with one more element at its end."""

    moves = slice(2)

    def run(self, items: Any, tensor: Array) -> TensorList:
        return self._update(_copy(items), tensor)

    def updating(self) -> Callable[..., Any]:
        return self._update

    def _update(self, items: Any, tensor: Array) -> TensorList:
        if len(items) == _capacity(items):
            raise OperandError(f"the list is full, with {len(items)} elements")
        return self._with(items, {len(items): tensor}, len(items) + 1)

    async def infer(self, s: Rules, items: Variable, tensor: Variable) -> None:
        known = _items(items)
        s.routes(tensor, s.output, routes.put(routes.position(known.length)), known.length)
        s.routes(items, s.output)
        length = None if known.length is None else known.length + 1
        self._gives(s, Items(length, self._shape_with(known, tensor.fact().shape)), items, tensor)


class PopBack(ListOp):
    """The list without its last element, and that element."""

    moves = slice(1)

    def run(self, items: Any, request: Array) -> tuple[TensorList, Array]:
        return self._update(_copy(items), request)

    def updating(self) -> Callable[..., Any]:
        return self._update

    def _update(self, items: Any, request: Array) -> tuple[TensorList, Array]:
        (last,), _ = self._read(items, [len(items) - 1], request)
        items.pop()
        return items, last

    async def infer(self, s: Rules, items: Variable, request: Variable) -> None:
        known = _items(items)
        last = routes.position(-1, known.length)
        s.routes(items, s.output, routes.overwritten(last))
        s.routes(items, s.outputs[1], routes.take(last))
        self._gives(s, known._replace(length=None if known.length is None else maximum(known.length - 1, 0)), items)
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
    """The elements at the given positions, as the rows of a tensor."""

    moves = slice(1)

    def run(self, items: Any, indices: Array, request: Array) -> Array:
        return self._stacked(items, ints(indices), request)

    async def infer(self, s: Rules, items: Variable, indices: Variable, request: Variable) -> None:
        s.routes(items, s.output, routes.stack(0))
        self._infer_read(s, s.output, items, request, s.ranked(indices, 1)[0].peek())


class Stack(ListOp):
    """All elements of a list, as the rows of a tensor."""

    moves = slice(1)

    length: int | None

    def run(self, items: Any, request: Array) -> Array:
        if self.length not in (None, len(items)):
            raise OperandError(f"it expects {self.length} elements, but the list has {len(items)}")
        return self._stacked(items, range(len(items)), request)

    async def infer(self, s: Rules, items: Variable, request: Variable) -> None:
        s.routes(items, s.output, routes.stack(0))
        length = _items(items).length
        if length is not None and self.length is not None:
            s.require(Equal(length, self.length), "the list must have the stated length")
        self._infer_read(s, s.output, items, request, length if self.length is None else self.length)


class Concat(ListOp):
    """All elements of a list, joined along their first axis, and the length of each."""

    moves = slice(1)

    def run(self, items: Any, request: Array, lengths: Array) -> tuple[Array, Array]:
        own, asked = _own_shape(items), _shape(request)
        shapes = [own, asked, *(tensor.shape for tensor in items if tensor is not None)]
        if () in shapes:
            raise OperandError("scalars cannot be joined")
        rest = functools.reduce(merged, (shape and shape[1:] for shape in shapes))
        stated = own[0] if own else None
        firsts = dict(enumerate(ints(lengths))) if stated is None else {}

        def unset(first: Size | None) -> Array:
            return zeros(None if rest is None else (first, *rest), self.dtype)

        parts = [unset(firsts.get(at, stated)) if tensor is None else tensor for at, tensor in enumerate(items)]
        if any(part.dtype != self.dtype for part in parts):
            raise OperandError(f"it reads {self.dtype}, but the list holds another type")
        check_total(sum(part.nbytes for part in parts))
        return np.concatenate(parts or [unset(0)]), np.array(list(map(len, parts)), INT64)

    async def infer(self, s: Rules, items: Variable, request: Variable, lengths: Variable) -> None:
        known = _items(items)
        s.routes(items, s.output, routes.join(0))
        shape = (None, *known.shape[1:]) if known.shape else None
        s.states(s.output, Fact(self.dtype, shape), [items])
        s.states(s.outputs[1], Fact(INT64, (known.length,)), [items])


class Resize(Op):
    """The list cut to a length, or filled up to it with unset elements."""

    category = Category.CONTAINER
    moves = slice(1)

    def run(self, items: Any, length: Array) -> TensorList:
        if length < 0:
            raise OperandError(f"a list cannot have {length} elements")
        check_allocation([int(length)], _POINTER_BYTES)
        return TensorList([*items, *[None] * (int(length) - len(items))][: int(length)], _own_shape(items))

    async def infer(self, s: Rules, items: Variable, length: Variable) -> None:
        s.routes(items, s.output)
        known = Fact(items.dtype.peek(), _items(items).shape, Container.SEQUENCE, length=length.scalar.peek())
        s.states(s.output, known, [items, length])


class Length(Op):
    """The number of elements in a list."""

    category = Category.CONTAINER
    lost_axis = "measured"

    def run(self, items: Any) -> Array:
        _own_shape(items)
        return np.array(len(items), INT32)

    async def infer(self, s: Rules, items: Variable) -> None:
        s.equals(s.output.dtype, INT32)
        s.ranked(s.output, 0)
        s.lists(s.output, [given(lambda known: known.length, items.items)])


class ElementShape(ListOp):
    """What a list knows of its elements' shape, with -1 for what it does not."""

    lost_axis = "measured"

    def run(self, items: Any) -> Array:
        shape = _own_shape(items)
        return np.array(-1 if shape is None else [-1 if size is None else size for size in shape], self.dtype)

    async def infer(self, s: Rules, items: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
