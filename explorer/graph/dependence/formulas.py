"""The formula of one element of any op, through its parts."""

from __future__ import annotations

import numpy as np

from explorer.graph.dependence.parts import Computation, Intermediate
from explorer.graph.elements import Expression, Index, Noted, Read


def formula_of(computation: Computation, index: Index) -> Expression | None:
    """How the op makes one element; None if it cannot say. `definition` opens the reads of intermediate results."""
    op, operands, result = computation
    if not isinstance(result.data, np.ndarray):
        return None
    if (formula := op.formula(result, index, *operands)) is not None:
        return formula
    if (inner := computation.opened()) is None:
        return None
    return formula_of(Computation.behind(inner), index) if isinstance(inner, Intermediate) else Read(inner, index)


def definition(read: Read) -> Expression | None:
    """The formula of one element of an intermediate result. None for an operand, or if the part cannot say."""
    if not isinstance(read.tensor, Intermediate):
        return None
    return formula_of(Computation.behind(read.tensor), tuple(map(int, read.index)))


def copied_element(computation: Computation, index: Index) -> tuple[int, Index] | None:
    """For an op that moves elements, the position of the operand and the index of the element that it copies."""
    op, operands, _ = computation
    expression = formula_of(computation, index) if op.moved(len(operands)) else None
    while isinstance(expression, Noted | Read):
        if isinstance(expression, Noted):
            expression = expression.expression
        elif expression.tensor in operands:
            return operands.index(expression.tensor), tuple(map(int, expression.index))
        else:
            expression = definition(expression)
    return None
