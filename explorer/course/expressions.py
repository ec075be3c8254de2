"""Evaluates a learner's arithmetic exactly. It allows more than the solver's sizes do, such as `seq / 4 * 12`."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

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


def evaluate(text: str, sizes: Mapping[str, int]) -> Fraction | None:
    """The expression's value; None if it divides by zero. Raises ValueError if it is not arithmetic on the sizes."""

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
