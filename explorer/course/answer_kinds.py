"""The kinds of answer: how each is read, and how two of them differ."""

from __future__ import annotations

import ast
import contextlib
import itertools
import math
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, Node
from explorer.phrases import count

FEWEST_SIZES = 3
"""At how many sizes a graph or an expression must at least be judged."""

_MAX_CHARACTERS = 300
_FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": abs, "max": max, "min": min}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class Unreadable(InputError):
    """What was given is not this kind of answer."""


class Kind(ABC):
    shows_evidence: ClassVar[bool] = False
    """Whether feedback shows the difference even for a known mistake."""

    @property
    @abstractmethod
    def form(self) -> str:
        """What an answer looks like, to follow "Give"."""

    @abstractmethod
    def read(self, given: Any) -> Any:
        """The answer in the form that `difference` takes. Raises `Unreadable`."""

    @abstractmethod
    def difference(self, attempt: Any, answer: Any) -> str | None:
        """None if they agree; otherwise where they do not, without giving the answer away."""

    def validate(self, answer: Any) -> None:  # noqa: B027 - optional
        """Raises InputError if attempts cannot be judged fairly against this answer, which `read` gave."""

    def written(self, answer: Any) -> str:
        """The answer as a learner would type it."""
        return f'"{answer}"' if isinstance(answer, str) else repr(answer)


@dataclass(frozen=True)
class Choice(Kind):
    options: Sequence[str]

    @property
    def form(self) -> str:
        return "one of " + ", ".join(f"`{self.written(option)}`" for option in self.options)

    def read(self, given: Any) -> str:
        if isinstance(given, bool | np.bool_):
            given = "yes" if given else "no"
        word = str(given.name if isinstance(given, Node) else given).strip().casefold()
        for option in self.options:
            if option.casefold() == word:
                return option
        raise Unreadable

    def difference(self, attempt: str, answer: str) -> str | None:
        return None if attempt == answer else f"It is not `{attempt}`."


@dataclass(frozen=True)
class Number(Kind):
    tolerance: float = 1e-6
    too_low: str = ""
    too_high: str = ""

    form = "a number"

    def read(self, given: Any) -> float:
        array = _numbers(given)
        if array.size != 1:
            raise Unreadable
        return array.item()

    def difference(self, attempt: float, answer: float) -> str | None:
        if math.isclose(attempt, answer, rel_tol=self.tolerance, abs_tol=1e-9):
            return None
        side, why = ("less", self.too_high) if answer < attempt else ("more", self.too_low)
        return f"It is {side} than {attempt:g}. {why}".rstrip()


class Shape(Kind):
    form = "a shape as a list of whole numbers, such as `[6, 9]`"

    def read(self, given: Any) -> list[int]:
        array = _numbers(re.sub(r"^\s*\w+(?=\[)", "", given) if isinstance(given, str) else given)  # float32[6, 9]
        if array.ndim > 1 or not np.isfinite(array).all() or (array % 1).any():
            raise Unreadable
        return [int(size) for size in array.flat]

    def difference(self, attempt: list[int], answer: list[int]) -> str | None:
        if len(attempt) != len(answer):
            more = "more" if len(answer) > len(attempt) else "fewer"
            return f"Your shape has rank {len(attempt)}, and the real one has {more} axes."
        wrong = [axis for axis, size in enumerate(attempt) if size != answer[axis]]
        return f"The rank is right, but axis {wrong[0]} does not have size {attempt[wrong[0]]}." if wrong else None


class Values(Kind):
    form = "the elements as a list, such as `[6, 9]`, or as a list of rows"

    def read(self, given: Any) -> Array:
        return np.atleast_1d(_numbers(given).squeeze())  # a batch of one may be written with or without its axis

    def difference(self, attempt: Array, answer: Array) -> str | None:
        if attempt.size != answer.size:
            more = "more" if answer.size > attempt.size else "fewer"
            return f"You gave {count(attempt.size, 'element')}, and there are {more}."
        if attempt.shape != answer.shape:
            return f"The number of elements is right, but they do not have the shape {list(attempt.shape)}."
        is_whole = all((each == each.round()).all() for each in (attempt, answer))  # then compare exactly
        index = first_difference(*(each.astype(object) if is_whole else each for each in (attempt, answer)))
        return None if index is None else f"The element at {list(index)} is wrong."


@dataclass(frozen=True)
class Size(Kind):
    """An expression. It is judged by its values, so it may be written in any way."""

    symbols: Mapping[str, Sequence[int]]
    """The values at which each symbol is tested."""

    shows_evidence = True

    @property
    def form(self) -> str:
        names = " and ".join(f"`{name}`" for name in self.symbols)
        example = f'`"7 * {next(iter(self.symbols))} - 9"`'
        return f"an expression over {names} in quotes, such as {example}; it may use `+ - * / // %`, `min` and `max`"

    def read(self, given: Any) -> list[Fraction | None]:
        """The expression's value in each trial, or None where it divides by zero."""
        try:
            return [evaluate(str(given), sizes) for sizes in self._trials]
        except ValueError:
            raise Unreadable from None

    def difference(self, attempt: list[Fraction | None], answer: list[Fraction | None]) -> str | None:
        for sizes, yours, real in zip(self._trials, attempt, answer, strict=True):
            if yours != real:
                where = " and ".join(f"`{name} = {value}`" for name, value in sizes.items())
                outcome = "divides by zero" if yours is None else f"gives {yours}"
                return f"With {where} your expression {outcome}, but a run gives {real}."
        return None

    def validate(self, answer: list[Fraction | None]) -> None:
        if not self.symbols or any(len(set(values)) < FEWEST_SIZES for values in self.symbols.values()):
            raise InputError(f"Give each symbol at least {FEWEST_SIZES} values in `symbols`, and a large one too.")
        if None in answer:
            raise InputError("The answer itself divides by zero at some of the values in `symbols`.")

    @property
    def _trials(self) -> list[dict[str, int]]:
        return [dict(zip(self.symbols, values, strict=True)) for values in itertools.product(*self.symbols.values())]


def first_difference(attempt: Array, answer: Array) -> tuple[int, ...] | None:
    """Where two arrays of one shape first differ. Floats may differ by rounding, and other elements not at all."""
    is_exact = answer.dtype.kind in "biuO"
    equal = attempt == answer if is_exact else np.isclose(attempt, answer, rtol=1e-3, atol=1e-4, equal_nan=True)
    wrong = np.argwhere(np.logical_not(equal))
    return tuple(map(int, wrong[0])) if len(wrong) else None


def _numbers(given: Any) -> Array:
    with contextlib.suppress(TypeError, ValueError, SyntaxError, OverflowError):
        array = np.asarray(ast.literal_eval(given.strip()) if isinstance(given, str) else given, np.float64)
        if not np.isnan(array).any():  # NumPy converts None to NaN
            return array
    raise Unreadable


def evaluate(text: str, sizes: Mapping[str, int]) -> Fraction | None:
    """The exact value of a learner's arithmetic; None if it divides by zero. Raises ValueError for other text.

    It allows more than the solver's sizes do, such as `seq / 4 * 12`.
    """

    def value(node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(int() | float() as number):
                return Fraction(str(number))
            case ast.Name(name):
                return Fraction(sizes[name])
            case ast.UnaryOp(op, operand):
                return Fraction(_OPERATORS[type(op)](value(operand)))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return Fraction(_OPERATORS[type(op)](value(left), value(right)))
            case ast.Call(ast.Name(name), arguments, []):
                return Fraction(_FUNCTIONS[name](*map(value, arguments)))
            case ast.IfExp(test, then, otherwise):
                return value(then if value(test) else otherwise)
        raise ValueError(text)

    if len(text) > _MAX_CHARACTERS:
        raise ValueError(text)
    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except ZeroDivisionError:
        return None
    except (KeyError, SyntaxError, TypeError):
        raise ValueError(text) from None
