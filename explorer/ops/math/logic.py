"""Comparisons, logic, bit operations and selection. In the solver, a truth value is 0, 1 or a Dim equal to one."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dims import Dim, Real, Size, is_equal, is_less, select
from explorer.dims.floats import Exact, is_below
from explorer.graph import Array, Category
from explorer.graph.dtypes import BOOL
from explorer.graph.elements import Expression, Index, Link, Noted, Tensor, broadcast
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.float_sizes import on_reals


def _size(number: Any) -> Size:
    return number if isinstance(number, Dim) else int(number)


def _test(
    function: Callable[..., Any], description: str, on_sizes: Callable[..., Size] | None = None, written: str = ""
) -> Elementwise:
    on_numbers = on_sizes and (lambda *numbers: on_sizes(*map(_size, numbers)))
    return Elementwise(function, description, Category.LOGIC, BOOL, on_sizes=on_numbers, written=written)


def _comparison(
    function: np.ufunc, description: str, on_sizes: Callable[[Size, Size], Size], written: str = ""
) -> Elementwise:
    def on_floats(a: Real, b: Real) -> Size | None:
        if isinstance(a, Exact) and isinstance(b, Exact):
            return on_sizes(a.numerator * b.denominator, b.numerator * a.denominator)
        below, above = is_below(a, b), is_below(b, a)
        if below is None or above is None:
            return None
        if_below, if_equal, if_above = (on_sizes(order, 0) for order in (-1, 0, 1))
        return if_equal + (if_below - if_equal) * below + (if_above - if_equal) * above

    return dataclasses.replace(_test(function, description, on_sizes, written), on_floats=on_reals(on_floats))


EQUAL = _comparison(np.equal, "Whether two tensors are equal, element by element.", is_equal, written=" == ")
NOT_EQUAL = _comparison(
    np.not_equal, "Whether two tensors differ, element by element.", lambda a, b: 1 - is_equal(a, b), written=" != "
)
LESS = _comparison(np.less, "Whether the first is less than the second.", is_less, written=" < ")
LESS_EQUAL = _comparison(
    np.less_equal, "Whether the first is at most the second.", lambda a, b: is_less(a, b + 1), written=" <= "
)
GREATER = _comparison(
    np.greater, "Whether the first is greater than the second.", lambda a, b: is_less(b, a), written=" > "
)
GREATER_EQUAL = _comparison(
    np.greater_equal, "Whether the first is at least the second.", lambda a, b: is_less(b, a + 1), written=" >= "
)
AND = _test(np.logical_and, "True where both are true.", lambda a, b: a * b, written=" and ")
OR = _test(np.logical_or, "True where either is true.", lambda a, b: a + b - a * b, written=" or ")
XOR = _test(np.logical_xor, "True where exactly one is true.", lambda a, b: a + b - 2 * a * b, written=" xor ")
NOT = _test(np.logical_not, "True where it is false.", lambda a: 1 - a, written="not")
IS_NAN = _test(np.isnan, "Whether each element is NaN.")


def is_infinite(negative: bool, positive: bool) -> Elementwise:
    def test(x: Array) -> Array:
        wide = x if x.dtype.kind == "f" else x.astype(np.float32)
        return ((wide == -np.inf) & negative) | ((wide == np.inf) & positive)

    return _test(test, "Whether each element is infinite.")


class _Where(Elementwise):
    moves = slice(1, None)

    def dependence(self, y: Tensor, condition: Tensor, if_true: Tensor, if_false: Tensor) -> list[Link]:
        is_true = condition.data.astype(bool)
        return [broadcast(condition, y), broadcast(if_true, y).where(is_true), broadcast(if_false, y).where(~is_true)]

    def formula(self, y: Tensor, index: Index, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Expression:
        test = condition.broadcast_at(index)
        truth, side, taken = ("true", "first", if_true) if test.value else ("false", "second", if_false)
        return Noted(taken.broadcast_at(index), f"The condition is {truth}, so the {side} side is taken.", (test,))


WHERE = _Where(
    np.where,
    "Takes each element from the second tensor where the condition is true, and from the third where it is not.",
    Category.LOGIC,
    typed=(1, None),
    on_sizes=lambda *numbers: select(*map(_size, numbers)),
)


BITWISE_AND = Elementwise(np.bitwise_and, "The bits that are set in both.", Category.LOGIC)
BITWISE_OR = Elementwise(np.bitwise_or, "The bits that are set in either.", Category.LOGIC)
BITWISE_XOR = Elementwise(np.bitwise_xor, "The bits that are set in exactly one.", Category.LOGIC)
BITWISE_NOT = Elementwise(np.invert, "Flips every bit.", Category.LOGIC)
# For an amount that is negative or at least the bit width, NumPy shifts out every bit, as these ops should.
SHIFT_LEFT = Elementwise(np.left_shift, "Shifts bits toward the high end.", Category.LOGIC)
SHIFT_RIGHT = Elementwise(np.right_shift, "Shifts bits toward the low end, keeping the sign.", Category.LOGIC)
