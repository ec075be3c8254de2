"""Sizes and conditions from text. The text is parsed, never evaluated."""

from __future__ import annotations

import ast
import itertools
import keyword
import math
import operator
import re
import warnings
from collections.abc import Callable, Iterable

from explorer.dims import floats
from explorer.dims.algebra import Size, ceil_div, symbol, terms_of, weight
from explorer.dims.choices import broadcast, is_equal, maximum, minimum
from explorer.dims.conditions import AtMost, Condition, Equal
from explorer.errors import InputError
from explorer.settings import limits, over_limit

_CHARACTERS_PER_ATOM = 10
_LARGEST_NUMBER = 2**64

Lookup = Callable[[str], Size]

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS = {"min": minimum, "max": maximum, "broadcast": broadcast, "Min": minimum, "Max": maximum}
_ROUNDED_DIVISIONS = {"floor": operator.floordiv, "ceil": ceil_div, "ceiling": ceil_div}
_FLOAT_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_COMPARISONS: dict[type, Callable[[Size, Size], Condition]] = {
    ast.Eq: Equal,
    ast.NotEq: lambda a, b: Equal(is_equal(a, b), 0),
    ast.LtE: AtMost,
    ast.Lt: lambda a, b: AtMost(a + 1, b),
    ast.GtE: lambda a, b: AtMost(b, a),
    ast.Gt: lambda a, b: AtMost(b + 1, a),
}
_RESERVED = frozenset({"min", "max", "broadcast", "floor", "ceil", "float32", *keyword.kwlist})


def parse_size(text: str, lookup: Lookup = symbol) -> Size:
    return _size(_parse(text), lookup, text)


def parse_conditions(text: str, lookup: Lookup = symbol) -> list[Condition]:
    """The comparisons in text such as `1 <= batch <= 8 and H % 32 == 0`."""
    tree = _parse(text)
    clauses = tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]
    conditions = []
    for clause in clauses:
        if not isinstance(clause, ast.Compare) or any(type(op) not in _COMPARISONS for op in clause.ops):
            raise InputError(f"{text!r} is not a comparison. Write one like 'seq <= 512' or 'H % 32 == 0'.")
        sides = [_size(side, lookup, text) for side in (clause.left, *clause.comparators)]
        for op, (left, right) in zip(clause.ops, itertools.pairwise(sides), strict=True):
            conditions.append(_COMPARISONS[type(op)](left, right))
    return conditions


def _parse(text: str) -> ast.expr:
    if len(text) > _CHARACTERS_PER_ATOM * max(limits.expression_size, 100):
        raise _too_large(text)
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's parser warns about text such as `1if`
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _unreadable(text) from None


def _too_large(text: str) -> InputError:
    return InputError(f"Multiplied out, the expression {text[:60]!r} is {over_limit('expression_size')}.")


def _unreadable(text: str) -> InputError:
    return InputError(
        f"Cannot read {text!r}. Use whole numbers, names, + - * // %, min, max and broadcast. "
        "Inside floor() and ceil(), you can also use fractions, / and float32()."
    )


def _size(tree: ast.expr, lookup: Lookup, text: str) -> Size:
    def read(node: ast.expr) -> Size:
        size = compute(node)
        if weight(size) > limits.expression_size:
            raise _too_large(text)
        if any(abs(number) > _LARGEST_NUMBER for number in terms_of(size).values()):
            raise InputError(f"{text[:60]!r} has a number that is too large for a size. Check it.")
        return size

    def compute(node: ast.expr) -> Size:
        match node:
            case ast.Constant(value=int(number)):
                return int(number)
            case ast.Name(id=name):
                return lookup(name)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -read(operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](read(left), read(right))
            case ast.Call(func=ast.Name(id=name), args=[_, _, *_], keywords=[]) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(read, node.args))
            case ast.Call(func=ast.Name(id=name), args=[ast.BinOp(op=ast.Div()) as ratio], keywords=[]) if (
                name in _ROUNDED_DIVISIONS and not _is_float(ratio.left) and not _is_float(ratio.right)
            ):
                return _ROUNDED_DIVISIONS[name](read(ratio.left), read(ratio.right))
            case ast.Call(func=ast.Name(id=name), args=[operand], keywords=[]) if name in _ROUNDED_DIVISIONS:
                return read_float(operand).floor() if name == "floor" else read_float(operand).ceil()
        raise _unreadable(text)

    def read_float(node: ast.expr) -> floats.Real:
        match node:
            case _ if not _is_float(node):
                return floats.real(read(node))
            case ast.Constant(value=float(number)) if math.isfinite(number):
                return floats.real(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return floats.calculate("*", floats.real(-1), read_float(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _FLOAT_OPERATORS:
                result = floats.calculate(_FLOAT_OPERATORS[type(op)], read_float(left), read_float(right))
                if result.weight > limits.expression_size:
                    raise _too_large(text)
                return result
            case ast.Call(args=[operand], keywords=[]):
                return floats.float32(read_float(operand))
        raise _unreadable(text)

    try:
        return read(tree)
    except ZeroDivisionError:
        raise InputError(f"{text!r} divides by zero.") from None
    except (RecursionError, OverflowError):
        raise _unreadable(text) from None


def _is_float(node: ast.expr) -> bool:
    """Whether Python would give this expression a float value."""
    match node:
        case ast.Constant(value=float()) | ast.BinOp(op=ast.Div()) | ast.Call(func=ast.Name(id="float32")):
            return True
        case ast.BinOp(left=left, right=right):
            return _is_float(left) or _is_float(right)
        case ast.UnaryOp(operand=operand):
            return _is_float(operand)
    return False


def identifier(text: str, taken: Callable[[str], bool] = lambda name: False) -> str:
    """A readable Python identifier made from `text`, with a suffix if it is taken."""
    stem = text
    if not (stem.isidentifier() and stem.isascii()):
        stem = re.sub(r"[^0-9A-Za-z]+", "_", text).strip("_") or "size"
    if stem[0].isdigit():
        stem = f"n{stem}"
    if stem in _RESERVED:
        stem += "_"
    candidates = itertools.chain([stem], (f"{stem}_{count}" for count in itertools.count(2)))
    return next(name for name in candidates if not taken(name))


class SymbolTable:
    """Turns the dim names of one file into sizes."""

    def __init__(self, dim_names: Iterable[str]) -> None:
        plain = {name for name in dim_names if identifier(name) == name}
        self._sizes: dict[str, Size | None] = {name: symbol(name) for name in plain}
        self._plain = plain
        self._taken = set(plain)

    def size(self, dim_name: str) -> Size | None:
        """The size for a dim name; None if the name only says that the size is unknown."""
        if dim_name not in self._sizes:
            self._sizes[dim_name] = self._read(dim_name)
        return self._sizes[dim_name]

    def _read(self, dim_name: str) -> Size | None:
        if dim_name.strip() in ("", "?", "None", "-1"):
            return None
        try:
            size = parse_size(dim_name, self._known)
        except InputError:
            name = identifier(dim_name, self._taken.__contains__)
            self._taken.add(name)
            return symbol(name)
        return None if isinstance(size, int) and size < 0 else size

    def _known(self, name: str) -> Size:
        # `batch-size` is a name, not a subtraction: arithmetic counts only over the file's other dims.
        if name not in self._plain:
            raise InputError(name)
        return symbol(name)
