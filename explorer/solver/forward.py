"""The forward-only solve, whose facts may be written into a model.

An ordinary solve learns from every node's requirements, so its facts hold only if the whole model runs and succeeds.
Here the fact of a value rests only on the nodes that compute it, so it stays true when other nodes are removed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from explorer.dims import Dim, Size, bounds, substitute, symbol
from explorer.dims.algebra import symbols_in
from explorer.graph import Container, Control, Node
from explorer.solver import values
from explorer.solver.facts import Fact, is_symbolic
from explorer.solver.symbols import Role
from explorer.solver.terms import How, Step
from explorer.solver.variables import Variable

if TYPE_CHECKING:
    from explorer.solver.scope import Scope

_LARGEST_SIZE = 2**31 - 1
_INT64 = np.iinfo(np.int64)


def shielded(variable: Variable) -> Variable:
    """The operand as one node sees it. If its rank is unknown, that is a copy, so other nodes learn nothing of it."""
    if variable.rank.content is not None or variable.items.content is not None:
        return variable
    copy = Variable(variable.scope, variable.name, variable.maker)
    copy.dtype, copy.container = variable.dtype, variable.container
    return copy


def overrule(scope: Scope, variable: Variable, stated: Fact) -> None:
    """Gives the value its stated shape, without concluding anything about the sizes that it was computed from."""
    if stated.shape is None or variable.rank.content not in (None, len(stated.shape)):
        return
    for cell, size in zip(variable.dims, stated.shape, strict=False):
        if size is not None and cell.content is not None and variable.value.content is None:
            cell.content = size
    scope.fill(variable, Fact(shape=stated.shape, container=Container.TENSOR), Step(How.STATED))


def forget_if_overflowing(scope: Scope, node: Node, output: Variable) -> None:
    """Replaces integer expressions by new symbols, if the node's arithmetic may wrap around."""
    value, dtype = output.value.peek(), output.dtype.content
    if value is None or not is_symbolic(value) or dtype is None or dtype.kind not in "iu":
        return
    if not isinstance(node.op, Control) and node.op.moved(len(node.inputs)):
        return
    if not all(_fits(scope, size, np.iinfo(dtype)) for size in value.flat if isinstance(size, Dim)):
        output.value.content = None
        values.name_unknown_integers(output, Role.DATA)


def _fits(scope: Scope, size: Dim, limits: np.iinfo) -> bool:  # type: ignore[type-arg]
    symbols = scope.shared.symbols
    integers = {name for name in size.symbols if bounds(symbols.originals[name])[0] < 0}
    if not integers and limits.max == _INT64.max:  # the sizes of tensors that exist multiply without overflow
        return True

    def capped(each: Size) -> Size:
        (low, high), name = bounds(each), str(each)
        return symbol(name, max(low, _INT64.min), min(high, _INT64.max if name in integers else _LARGEST_SIZE))

    low, high = bounds(substitute(size, {str(each): capped(each) for each in symbols_in(size)}))
    return limits.min <= low and high <= limits.max
