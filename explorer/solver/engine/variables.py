"""A value as the solver sees it: a cell for each thing that can be known about it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.dims import Size
from explorer.graph import Array, Container, Node, Shape
from explorer.graph.dtypes import DType
from explorer.graph.types import common_shape
from explorer.solver.engine.terms import Aspect, Cell, Element, Term, given
from explorer.solver.facts import Fact, is_symbolic, map_value

if TYPE_CHECKING:
    from explorer.solver.engine.scope import Scope


class Items(NamedTuple):
    """The elements of a sequence. A size that may differ among them is None."""

    length: Size | None
    shape: Shape | None
    shapes: tuple[Shape | None, ...] | None = None
    """The shape of each, where they are known one by one."""

    @classmethod
    def of(cls, shapes: Sequence[Shape | None]) -> Items:
        return cls(len(shapes), common_shape(shapes), tuple(shapes))


class Variable:
    """A tensor uses `rank`, `dims` and `value`; a sequence uses `items`; `dtype` serves both."""

    __slots__ = ("container", "dims", "dtype", "is_alias", "items", "maker", "name", "rank", "scope", "value")

    def __init__(self, scope: Scope, name: str, maker: Node | None) -> None:
        self.scope = scope
        self.name = name
        """Empty for a result inside a fused op, and for an output that is left out."""
        self.maker = maker
        self.container: Cell[tuple[Container, bool]] = Cell(self, Aspect.CONTAINER)
        """The kind of container, and whether it is optional."""
        self.dtype: Cell[DType] = Cell(self, Aspect.DTYPE)
        self.rank: Cell[int] = Cell(self, Aspect.RANK)
        self.dims: list[Cell[Size]] = []
        self.value: Cell[Array] = Cell(self, Aspect.VALUE)
        self.items: Cell[Items] = Cell(self, Aspect.ITEMS)
        self.is_alias = False

    @property
    def title(self) -> str:
        return f"'{self.name}'" if self.name else "an intermediate result"

    @property
    def shape(self) -> Term[list[Any]]:
        """Await it for the list of dim terms."""
        return given(lambda rank: self.dims[:], self.rank)

    @property
    def constant(self) -> Term[Array]:
        """Await it for the value as a plain array. If that never becomes known, the rule stops there."""
        return given(lambda value: None if is_symbolic(value) else value, self.value)

    @property
    def ints(self) -> Term[list[int]]:
        """Await it for the value as a flat list of ints."""
        return given(lambda value: [int(element) for element in value.flat], self.constant)

    @property
    def elements(self) -> Term[list[Any]]:
        """Await it for a term for each element, as soon as it is known how many there are."""

        def listed(rank: int) -> list[Any] | None:
            count = self.static_size if self.value.content is None else self.value.content.size
            return None if count is None or count > 1024 else [Element(self.value, at) for at in range(count)]

        return given(listed, self.rank)

    @property
    def scalar(self) -> Term[Any]:
        """The term for its only element."""
        return given(lambda value, only: only if value.size == 1 else None, self.value, Element(self.value, 0))

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        sizes = tuple([size for dim in self.dims if isinstance(size := dim.peek(), int)])
        return sizes if len(sizes) == self.rank.content else None

    @property
    def static_size(self) -> int | None:
        shape = self.static_shape
        return None if shape is None else math.prod(shape)

    def cells(self) -> list[Cell[Any]]:
        return [self.container, self.dtype, self.rank, *self.dims, self.value, self.items]

    def counterpart(self, cell: Cell[Any]) -> Cell[Any] | None:
        """This variable's cell for the same aspect and axis as another's."""
        if cell.axis is None:
            return getattr(self, cell.aspect)
        return self.dims[cell.axis] if cell.axis < len(self.dims) else None

    def refresh(self, aspect: Aspect, content: Any) -> Any:
        """A cell's content, simplified by the constraints that were learned since it was filled."""
        simplify = self.scope.store.simplify
        if aspect is Aspect.DIM:
            return simplify(content)
        if aspect is Aspect.VALUE:
            return map_value(content, self.dtype.content, simplify)
        if aspect is Aspect.ITEMS:
            fact = Fact(shape=content.shape, length=content.length, element_shapes=content.shapes).map(simplify)
            return Items(fact.length, fact.shape, fact.element_shapes)
        return content

    def fact(self) -> Fact:
        container, optional = self.container.content or (None, False)
        dtype = self.dtype.content
        if container is Container.SEQUENCE:
            items = self.items.peek() or Items(None, None)
            return Fact(dtype, items.shape, container, optional, length=items.length, element_shapes=items.shapes)
        if self.rank.content is None:
            return Fact(dtype, None, container, optional)
        shape = tuple([dim.peek() for dim in self.dims])
        return Fact(dtype, shape, container or Container.TENSOR, optional, self.value.peek())
