"""The arithmetic of one element, as a small tree that can be both printed and evaluated.

A leaf may stand for many elements, such as a row. Operators then broadcast as in NumPy, and a `Fold` reduces the terms
to one number. So a sum of a million products is still four objects: `Fold("sum", a[i, :] * b[:, j])`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from explorer.graph.dtypes import is_float, is_integer

Index: TypeAlias = tuple[int, ...]


def wide(value: Any) -> Any:
    """The value in 64 bits, so that evaluating an expression adds no rounding or overflow of its own."""
    array = np.asarray(value)
    if is_float(array.dtype):
        return array.astype(np.float64)
    return array.astype(np.int64) if is_integer(array.dtype) and array.dtype.itemsize < 8 else array


class Expression:
    """A number, or an array of terms. The operators + - * / make larger expressions, also with plain numbers."""

    __array_ufunc__ = None  # so that a NumPy scalar on the left of an operator defers to this class

    if TYPE_CHECKING:

        @property
        def value(self) -> Any: ...

    def term(self, shape: tuple[int, ...], at: Index) -> Expression:
        """The single term at a position, after broadcasting to `shape`."""
        return self

    def __add__(self, other: Any) -> Apply:
        return apply("{} + {}", np.add, self, other)

    def __sub__(self, other: Any) -> Apply:
        return apply("{} - {}", np.subtract, self, other)

    def __mul__(self, other: Any) -> Apply:
        return apply("{}·{}", np.multiply, self, other)

    def __truediv__(self, other: Any) -> Apply:
        return apply("{} / {}", np.divide, self, other)

    def __radd__(self, other: Any) -> Apply:
        return Number(other) + self

    def __rsub__(self, other: Any) -> Apply:
        return Number(other) - self

    def __rmul__(self, other: Any) -> Apply:
        return Number(other) * self

    def __rtruediv__(self, other: Any) -> Apply:
        return Number(other) / self


def pick(array: Any, shape: tuple[int, ...], at: Index) -> Any:
    """One element of an array of terms, after broadcasting to `shape`."""
    return np.asarray(np.broadcast_to(array, shape)[at], np.asarray(array).dtype)


@dataclass(frozen=True, eq=False)
class Number(Expression):
    """A number, or an array of them, that is no element of an operand: an attribute, a count or padding."""

    number: Any
    label: str = ""
    """What it is, such as "padding". The formula shows this word in its place."""

    @property
    def value(self) -> Any:
        return self.number

    def term(self, shape: tuple[int, ...], at: Index) -> Expression:
        return replace(self, number=pick(self.number, shape, at))


@dataclass(frozen=True, eq=False)
class Apply(Expression):
    """A function of expressions, term by term. Make one with `apply`."""

    notation: str
    """A template with a `{}` for each argument, such as "{} + {}" or "exp({})". Brackets are added where needed."""
    function: Callable[..., Any]
    arguments: tuple[Expression, ...]

    @functools.cached_property
    def value(self) -> Any:
        with np.errstate(all="ignore"):
            return self.function(*(argument.value for argument in self.arguments))

    def term(self, shape: tuple[int, ...], at: Index) -> Expression:
        return replace(self, arguments=tuple(argument.term(shape, at) for argument in self.arguments))


def apply(notation: str, function: Callable[..., Any], *arguments: Any) -> Apply:
    """`function` of expressions or plain numbers, computed in 64 bits: `apply("exp({})", np.exp, x[i])`."""
    expressions = tuple(each if isinstance(each, Expression) else Number(each) for each in arguments)
    return Apply(notation, lambda *values: function(*map(wide, values)), expressions)


@dataclass(frozen=True, eq=False)
class Stack(Expression):
    """Single numbers side by side, as the terms of a `Fold`."""

    items: tuple[Expression, ...]

    @property
    def value(self) -> Any:
        return np.array([item.value for item in self.items])

    def term(self, shape: tuple[int, ...], at: Index) -> Expression:
        return self.items[at[-1]]


def as_dtype(expression: Expression, dtype: Any) -> Expression:
    """The expression, with a last step if an integer `dtype` cuts off its fraction or makes it wrap around."""
    exact = np.asarray(expression.value)
    with np.errstate(all="ignore"):
        is_changed = is_integer(dtype) and exact.astype(dtype) != exact
    return apply(f"{dtype}({{}})", lambda number: number.astype(dtype), expression) if is_changed else expression


_FOLDS: dict[str, np.ufunc] = {"sum": np.add, "product": np.multiply, "max": np.maximum, "min": np.minimum}


@dataclass(frozen=True, eq=False)
class Fold(Expression):
    """The sum, product, maximum or minimum of all the terms of an expression. The last two need at least one term."""

    kind: Literal["sum", "product", "max", "min"]
    terms: Expression
    last_wins: bool = False
    """Of equal extremes, the last one is reported as the winner, rather than the first."""

    @functools.cached_property
    def value(self) -> Any:
        with np.errstate(all="ignore"):
            return _FOLDS[self.kind].reduce(wide(self.terms.value), axis=None)


@dataclass(frozen=True, eq=False)
class Named(Expression):
    """A single intermediate number, such as a mean. It is shown by its name, and worked out on a line of its own."""

    name: str
    expression: Expression

    @property
    def value(self) -> Any:
        return self.expression.value


@dataclass(frozen=True, eq=False)
class Noted(Expression):
    """A single number with a sentence for the reader, such as "The code was clipped to 127."."""

    expression: Expression
    note: str
    because: tuple[Expression, ...] = ()
    """The elements that chose it, such as a condition or an index."""

    @property
    def value(self) -> Any:
        return self.expression.value
