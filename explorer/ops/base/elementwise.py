"""Elementwise ops, on one tensor or on several that broadcast."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Category
from explorer.graph.dtypes import DType, is_float
from explorer.graph.elements import Expression, Index, Noted, Tensor
from explorer.ops.op import FunctionOp
from explorer.solver import Rules, Variable


class Elementwise(FunctionOp):
    """Applies `function` to operands that broadcast together; one operand is the simplest case.

    `on_sizes` is the same function on symbolic integers and truth values (ints or Dims). It does not wrap around,
    since the solver checks that the result fits. `on_floats` takes the dtype, then floats computed from sizes. Either
    returns None if the result has no formula.
    """

    elementwise = True

    category: Category = Category.ELEMENTWISE
    result_dtype: DType | None = None
    """The result's dtype, if it differs from that of the operands."""
    typed: tuple[int, int | None] = (0, None)
    """The range of operands that share a dtype."""
    on_sizes: Callable[..., Any] | None = None
    on_floats: Callable[..., Any] | None = None
    in_place: Callable[..., Any] | None = None
    """The kernel that `overwriting` gives. A ufunc needs none."""
    written: str = ""
    """Its notation: a template such as "1 / {}", an infix operator such as " + ", or a function's name."""

    def kernel(self) -> Callable[..., Any]:
        return self.function

    def overwriting(self) -> Callable[..., Any] | None:
        is_ufunc = isinstance(self.function, np.ufunc) and self.result_dtype is None
        return self.function if is_ufunc else self.in_place

    def infer_dtypes(self, s: Rules, operands: Sequence[Variable | None]) -> None:
        y = s.output
        dtypes = [operand.dtype for operand in operands[slice(*self.typed)] if operand is not None]
        if self.result_dtype is None:
            s.equals(dtypes[0], *dtypes[1:], y.dtype)
        else:
            s.equals(y.dtype, self.result_dtype)
            s.equals(*dtypes)

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        y, present = s.output, [operand for operand in operands if operand is not None]
        self.infer_dtypes(s, operands)
        if len(present) == 1:
            return s.same_shape(y, present[0])
        _infer_operand_rank(s, present)
        shapes = [await operand.shape for operand in present]
        return s.shaped(y, s.broadcast(*shapes))

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        dtype = dtypes[slice(*self.typed)][0]
        if dtype is None or any(value is None for value in values):
            return None
        function: Callable[..., Any] | None
        if is_float(dtype):
            function = self.on_floats and functools.partial(self.on_floats, dtype)
        else:
            function = self.on_sizes if dtype.kind in "biu" else None
        if function is None:
            return None
        return np.frompyfunc(function, len(values), 1)(*(value.astype(object) for value in values))

    def notation(self, operand_count: int) -> str:
        places = ["{}"] * operand_count
        written = self.written or (self.function.__name__ if isinstance(self.function, np.ufunc) else "f")
        if "{" in written:
            return written
        return f"{written}({', '.join(places)})" if written.isidentifier() else written.join(places)

    def formula(self, y: Tensor, index: Index, *operands: Any) -> Expression | None:
        formula = super().formula(y, index, *operands)
        if formula is None or self.written or isinstance(self.function, np.ufunc):
            return formula
        return Noted(formula, f"The function f: {self.summary}")


def _infer_operand_rank(s: Rules, operands: list[Variable]) -> None:
    """Infers backwards: the only operand of unknown rank has the result's rank, if all the others have less."""
    open_ranks = [operand for operand in operands if operand.rank.peek() is None]
    if len(open_ranks) == 1:
        others = max(operand.rank.peek() or 0 for operand in operands)

        def conclude() -> None:
            if (s.output.rank.peek() or 0) > others:
                s.equals(open_ranks[0].rank, s.output.rank)

        s.when(conclude, s.output.rank)


def folding(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Extends a function of two operands to any number, by folding from the left."""
    return lambda *operands: functools.reduce(function, operands)
