"""What is known of one value."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.dims import Dim, Real, Size, parse_size, symbol, symbols_of
from explorer.dims.floats import Exact
from explorer.errors import InputError
from explorer.graph import Array, Container, Shape, ValueType
from explorer.graph.dtypes import DType, parse_dtype


@dataclass(frozen=True, eq=False)
class Fact(ValueType):
    """What is true of a value in every run that reaches it and succeeds. Whatever is not known is None.

    Args:
        dtype: The NumPy dtype. For a sequence, that of every element.
        shape: A tuple of numbers and symbolic sizes. For a sequence, that of every element.

    >>> explorer.Fact("float32", (2, None))
    float32[2, ?]
    """

    value: Array | None = None
    """A small tensor's contents: an array of its dtype, or an object array if it holds a Dim."""
    length: Size | None = None
    """The number of elements of a sequence."""
    declared: bool = False
    """Whether the fact rests on a shape or dtype that the file declares, and so is not proved."""
    element_shapes: tuple[Shape | None, ...] | None = field(default=None, repr=False)
    """For a sequence whose elements are known one by one, the shape of each."""

    def __post_init__(self) -> None:
        if self.dtype is not None and not isinstance(self.dtype, np.dtype):  # users write np.float32 or "float32"
            object.__setattr__(self, "dtype", np.dtype(self.dtype))

    @classmethod
    def of(cls, known: ValueType) -> Fact:
        """Returns the fact that a type states.

        Args:
            known: A declared type, or a fact.
        """
        return known if isinstance(known, Fact) else cls(known.dtype, known.shape, known.container, known.optional)

    @property
    def symbols(self) -> frozenset[str]:
        """The names of the symbols in the shape and the length."""
        return symbols_of(*(self.shape or ()), self.length)

    @property
    def formulas(self) -> list[Dim]:
        """The symbolic sizes in the shape, the length and the value."""
        elements = self.value.flat if self.value is not None and is_symbolic(self.value) else ()
        return [size for size in (*(self.shape or ()), self.length, *elements) if isinstance(size, Dim)]

    def map(self, change: Callable[[Size], Size | None]) -> Fact:
        """Returns the fact with each size replaced.

        Args:
            change: Maps a size to its replacement.
        """

        def shape(sizes: Shape | None) -> Shape | None:
            return None if sizes is None else tuple(None if size is None else change(size) for size in sizes)

        return dataclasses.replace(
            self,
            shape=shape(self.shape),
            value=None if self.value is None else map_value(self.value, self.dtype, change),
            length=None if self.length is None else change(self.length),
            element_shapes=self.element_shapes and tuple(map(shape, self.element_shapes)),
        )

    def _key(self) -> tuple[Any, ...]:
        value = None if self.value is None else repr(self.value.tolist())
        return self.dtype and self.dtype.name, self.shape, self.container, self.optional, self.length, value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fact) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        text = str(self) if self.length is None else f"{self} of {self.length}"
        return text if self.value is None or self.value.size > 16 else f"{text} = {self.value_text}"

    @property
    def value_text(self) -> str:
        """The value as text, or "?" if it is not known."""
        return "?" if self.value is None else format_value(self.value)


NOTHING_KNOWN = Fact(container=None)


def format_value(value: Array) -> str:
    if value.ndim == 0:
        return str(value[()])
    shown = [format_value(value[index, ...]) for index in range(min(len(value), 16))]
    return f"[{', '.join(shown)}{', …' if len(value) > 16 else ''}]"


def is_symbolic(value: Array) -> bool:
    return value.dtype.kind == "O"  # the solver holds no strings


def map_value(value: Array, dtype: DType | None, change: Callable[[Size], Size | None]) -> Array | None:
    """`value` with each Dim changed, as a plain array once no symbol is left."""
    if not is_symbolic(value):
        return value
    # Most often nothing has been learned about these sizes.
    flat = value.ravel().tolist()
    kinds = set(map(type, flat))
    if kinds in ({Dim}, {Dim, int}) and all(type(item) is int or change(item) == item for item in flat):
        return value
    elements: list[Any] = []
    for element in value.flat:
        if isinstance(element, Real):
            element = _map_float(element, change)
        elif isinstance(element, Dim):
            element = change(element)
        if element is None:
            return None
        elements.append(element)
    plain = dtype is not None and not any(isinstance(element, Dim | Real) for element in elements)
    try:
        return np.array(elements, dtype if plain else object).reshape(value.shape)
    except OverflowError:
        return None


def _map_float(number: Real, change: Callable[[Size], Size | None]) -> Real | float | None:
    changed: dict[Size, Size] = {}
    for size in number.sizes:
        if (new := size if isinstance(size, int) else change(size)) is None:
            return None
        changed[size] = new
    if any(size != new for size, new in changed.items()):
        try:
            number = number.map(changed.__getitem__)
        except ZeroDivisionError:
            return None
    return number.constant if isinstance(number, Exact) and number.constant is not None else number


_FACT = re.compile(r"\s*(?P<dtype>\w+|\?)?\s*(?:\[(?P<sizes>.*)\])?\s*", re.DOTALL)
_WRAPPED = re.compile(r"\s*(sequence|optional)\s*<(.*)>\s*", re.DOTALL)


def parse_fact(text: str, lookup: Callable[[str], Size] = symbol) -> Fact:
    """Reads what `str(fact)` writes, such as `float32[batch, 3, H // 2, ?]`."""
    if (wrapped := _WRAPPED.fullmatch(text)) and text.count("<") <= 2:
        inner = parse_fact(wrapped[2], lookup)
        if wrapped[1] == "optional":
            return dataclasses.replace(inner, optional=True)
        return dataclasses.replace(inner, container=Container.SEQUENCE)
    match = _FACT.fullmatch(text)
    if not match or not text.strip():
        raise InputError(f"Cannot read the fact {text!r}. Write one like 'float32[batch, 3, 224, 224]'.")
    dtype = None if match["dtype"] in (None, "?") else parse_dtype(match["dtype"])
    if match["sizes"] is None or match["sizes"].strip() == "...":
        return Fact(dtype)
    unknown = ("?", "-1", "None")
    shape = tuple(None if part in unknown else parse_size(part, lookup) for part in _split(match["sizes"]))
    if any(isinstance(size, int) and size < 0 for size in shape):
        raise InputError(f"The fact {text!r} has a negative size. Write ? for a size that is not known.")
    return Fact(dtype, shape)


def _split(sizes: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    parts, depth = [""], 0
    for character in sizes:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in (parts if parts[-1].strip() else parts[:-1])]
