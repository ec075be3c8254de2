"""Comparisons, logic and selection. On sizes, a truth value is 1, 0 or a Dim that is one of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dims import Dim, Size, is_equal, is_less, select
from explorer.graph import Array, Category
from explorer.graph.dtypes import BOOL
from explorer.ops.elementwise import Elementwise, on_whole_floats
from explorer.solver import Rules, Variable


def _size(number: Any) -> Size:
    return number if isinstance(number, Dim) else int(number)


def _test(function: Callable[..., Any], description: str, on_sizes: Callable[..., Size] | None = None) -> Elementwise:
    on_numbers = on_sizes and (lambda *numbers: on_sizes(*map(_size, numbers)))
    on_ratios = on_sizes and on_whole_floats(on_sizes)
    return Elementwise(function, description, Category.LOGIC, BOOL, on_sizes=on_numbers, on_ratios=on_ratios)


EQUAL = _test(np.equal, "Whether two tensors are equal, element by element.", is_equal)
NOT_EQUAL = _test(np.not_equal, "Whether two tensors differ, element by element.", lambda a, b: 1 - is_equal(a, b))
LESS = _test(np.less, "Whether the first is less than the second.", is_less)
LESS_EQUAL = _test(np.less_equal, "Whether the first is at most the second.", lambda a, b: is_less(a, b + 1))
GREATER = _test(np.greater, "Whether the first is greater than the second.", lambda a, b: is_less(b, a))
GREATER_EQUAL = _test(np.greater_equal, "Whether the first is at least the second.", lambda a, b: is_less(b, a + 1))
AND = _test(np.logical_and, "True where both are true.", lambda a, b: a * b)
OR = _test(np.logical_or, "True where either is true.", lambda a, b: a + b - a * b)
XOR = _test(np.logical_xor, "True where exactly one is true.", lambda a, b: a + b - 2 * a * b)
NOT = _test(np.logical_not, "True where it is false.", lambda a: 1 - a)
IS_NAN = _test(np.isnan, "Whether each element is NaN.")


def is_infinite(negative: bool, positive: bool) -> Elementwise:
    def test(x: Array) -> Array:
        wide = x if x.dtype.kind == "f" else x.astype(np.float32)
        return ((wide == -np.inf) & negative) | ((wide == np.inf) & positive)

    return _test(test, "Whether each element is infinite.")


class _Where(Elementwise):
    moves = slice(1, None)

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        s.equals(operands[0].dtype, BOOL)  # type: ignore[union-attr]
        await super().infer(s, *operands)


WHERE = _Where(
    np.where,
    "Takes each element from the second tensor where the condition is true, and from the third where it is not.",
    Category.LOGIC,
    typed=(1, None),
    on_sizes=lambda *numbers: select(*map(_size, numbers)),
)
