"""Things that may become known: a variable for each value, its cells, and formulas over them.

`await term` suspends a rule until the term is known. Arithmetic and `<`, `<=`, `>`, `>=` on terms give
further terms, which remember the cells they came from: that is all the provenance a rule has to write.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from explorer.dims import AtMost, Dim, Real, Size
from explorer.graph import Array, Container, Node, Shape
from explorer.graph.dtypes import DType
from explorer.graph.types import common_shape
from explorer.solver.facts import Fact, is_symbolic, map_value

T = TypeVar("T")

if TYPE_CHECKING:
    from explorer.solver.engine.scope import Scope


class Aspect(enum.StrEnum):
    CONTAINER = "container"
    DTYPE = "dtype"
    RANK = "rank"
    DIM = "dim"
    VALUE = "value"
    ITEMS = "items"


_SETTLED = (Aspect.CONTAINER, Aspect.DTYPE, Aspect.RANK)  # nothing learned later can change these


class How(enum.Enum):
    STATED = enum.auto()  # by the file or the user
    COPIED = enum.auto()
    COMPUTED = enum.auto()
    NAMED = enum.auto()  # not known, so given a symbol


class Step(NamedTuple):
    """Why a cell holds what it does."""

    how: How
    node: Node | None = None
    sources: tuple[Source, ...] = ()
    awaited: tuple[Source, ...] = ()
    """The cells that the rule had awaited by then."""
    note: str = ""
    trace: Callable[[int], Sequence[Source]] | None = None
    """For a value: where the element at a flat index came from."""


def _formula(function: Callable[[Any, Any], Any], swap: bool = False) -> Callable[[Any, Any], Term[Any]]:
    return lambda self, other: Formula(function, (other, self) if swap else (self, other))


class Term(Generic[T]):
    __slots__ = ()

    def peek(self) -> T | None:
        """The term's value, or None while that is unknown."""
        raise NotImplementedError

    def sources(self) -> tuple[Source, ...]:
        raise NotImplementedError

    def missing(self) -> Cell[Any] | None:
        """An empty cell that the term depends on, if there is one."""
        return next((source.cell for source in self.sources() if source.cell.content is None), None)

    def __await__(self) -> Generator[Term[T], Any, T]:
        return (yield self)

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value yet: await it, or use it in given()")

    __add__, __radd__ = _formula(operator.add), _formula(operator.add, swap=True)
    __sub__, __rsub__ = _formula(operator.sub), _formula(operator.sub, swap=True)
    __mul__, __rmul__ = _formula(operator.mul), _formula(operator.mul, swap=True)
    __floordiv__, __rfloordiv__ = _formula(operator.floordiv), _formula(operator.floordiv, swap=True)
    __mod__, __rmod__ = _formula(operator.mod), _formula(operator.mod, swap=True)
    __le__, __ge__ = _formula(AtMost), _formula(AtMost, swap=True)
    __lt__ = _formula(lambda a, b: AtMost(a + 1, b))
    __gt__ = _formula(lambda a, b: AtMost(b + 1, a))

    def __neg__(self) -> Term[Any]:
        return Formula(operator.neg, (self,))


class Cell(Term[T]):
    """One aspect of one variable. It is filled once; what is learned later shows when it is read."""

    __slots__ = ("aspect", "axis", "content", "follows", "owner", "step", "watchers")

    def __init__(self, owner: Variable, aspect: Aspect, axis: int | None = None) -> None:
        self.owner = owner
        self.aspect = aspect
        self.axis = axis
        self.content: T | None = None
        self.step: Step | None = None
        self.watchers: list[Callable[[], None]] | None = None
        self.follows: tuple[Any, ...] = ()
        """For an output's dim, the terms or sizes that its rule made it from: the op's axis mapping."""

    @property
    def cell(self) -> Cell[T]:
        return self

    def peek(self) -> T | None:
        """The content, simplified by the constraints that were learned since the cell was filled."""
        content: Any = self.content
        if content is None or self.aspect in _SETTLED or type(content) is int:
            return content
        simplify = self.owner.scope.store.simplify
        if self.aspect is Aspect.DIM:
            content = simplify(content)
        elif self.aspect is Aspect.VALUE:
            content = map_value(content, self.owner.dtype.content, simplify)
        else:
            fact = Fact(shape=content.shape, length=content.length, element_shapes=content.shapes).map(simplify)
            content = Items(fact.length, fact.shape, fact.element_shapes)
        return content

    def sources(self) -> tuple[Source, ...]:
        return (self,)

    def __repr__(self) -> str:
        name = self.owner.title
        if self.aspect is Aspect.DIM:
            return f"axis {self.axis} of {name}"
        return name if self.aspect in (Aspect.ITEMS, Aspect.CONTAINER) else f"the {self.aspect} of {name}"


class Element(Term[Any]):
    """One element of a small value: an int, a Dim, a float or a Real."""

    __slots__ = ("cell", "index")

    def __init__(self, cell: Cell[Any], index: int) -> None:
        self.cell = cell
        self.index = index

    def peek(self) -> Any:
        value = self.cell.content
        if value is None or self.index >= value.size:
            return None
        element = value.item(self.index)
        if isinstance(element, Dim):
            return self.cell.owner.scope.store.simplify(element)
        return self.cell.peek().item(self.index) if isinstance(element, Real) else element  # type: ignore[union-attr]

    def sources(self) -> tuple[Source, ...]:
        return (self,)

    def __repr__(self) -> str:
        whole = self.cell.content is None or self.cell.content.size == 1
        return repr(self.cell) if whole else f"element {self.index} of {self.cell.owner.title}"


Source = Cell[Any] | Element


class Formula(Term[T]):
    __slots__ = ("args", "function")

    def __init__(self, function: Callable[..., T | None], args: tuple[Any, ...]) -> None:
        self.function = function
        self.args = args

    def peek(self) -> T | None:
        values = []
        for arg in self.args:
            if isinstance(arg, Term) and (arg := arg.peek()) is None:
                return None
            values.append(arg)
        return self.function(*values)

    def sources(self) -> tuple[Source, ...]:
        found: list[Source] = []
        for arg in self.args:
            if isinstance(arg, Term):
                found += arg.sources()
        return tuple(found)


def given(function: Callable[..., T | None], *args: Any) -> Term[T]:
    """`function(*args)`, once the terms among the arguments are known. It may return None for "cannot say"."""
    return Formula(function, args)


def peek(term: Any) -> Any:
    return term.peek() if isinstance(term, Term) else term


def sources_of(term: Any) -> tuple[Source, ...]:
    return term.sources() if isinstance(term, Term) else ()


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
