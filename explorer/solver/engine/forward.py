"""The forward-only solve, whose facts may be written into a model.

An ordinary solve learns from every node's requirements, so its facts hold only if the whole model runs and succeeds.
Here the fact of a value rests only on the nodes that compute it, so it stays true when other nodes are removed.
It also does not assume that sizes are small.
"""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from explorer.dims import Dim, Real, bounds, substitute, symbol
from explorer.dims.algebra import symbols_in
from explorer.dims.guarantee import LARGEST_SIZE
from explorer.graph import Container, Node
from explorer.graph.dtypes import INT64, DType, integer_range, is_integer
from explorer.solver.engine.symbols import Role, Symbols, stem_of
from explorer.solver.engine.terms import How, Step, Variable
from explorer.solver.facts import Fact, is_symbolic

if TYPE_CHECKING:
    from explorer.solver.engine.scope import Scope


class Departure(enum.Enum):
    """The part of a node's results in which the runtime that will run the written model may differ from us."""

    ELEMENTS = enum.auto()
    SIZES = enum.auto()


FindDeparture = Callable[[Node, Callable[[str], Fact]], Departure | None]
"""Takes a node that has been solved, and a function that gives the fact of a value."""


def forget_if_runtime_departs(scope: Scope, node: Node, find: FindDeparture) -> list[Variable]:
    """Defines the node's results again, without what the runtime may give differently. Returns the new variables."""
    shared = scope.shared

    def fact_of(name: str) -> Fact:
        return scope.fact_of(shared.variables[name]) if name in shared.variables else Fact()

    if (departure := find(node, fact_of)) is None:
        return []
    shared.departures[node] = departure
    outputs = []
    for name in filter(None, node.outputs):
        known = fact_of(name)
        shape = known.shape if departure is Departure.ELEMENTS else known.shape and (None,) * len(known.shape)
        outputs.append(scope.define(name, node))
        scope.fill(outputs[-1], Fact(known.dtype, shape, known.container, known.optional), Step(How.COMPUTED, node))
    scope.settle()
    return outputs


def isolated(variable: Variable) -> Variable:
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


def forget_if_inexact(scope: Scope, node: Node, output: Variable) -> None:
    """Gives a new symbol to each element that may have wrapped around or been rounded, at a size however large."""
    value, dtype = output.value.peek(), output.dtype.content
    if value is None or not is_symbolic(value) or dtype is None or dtype.kind == "b" or node.moved_inputs:
        return
    symbols, is_whole = scope.shared.symbols, is_integer(dtype)
    is_exact = functools.partial(_fits, symbols, dtype) if is_whole else _is_exact_as_float
    inexact = [at for at, size in enumerate(value.flat) if isinstance(size, Dim | Real) and not is_exact(size)]
    if not inexact:
        return
    source = scope.variable(node.inputs[0]).dtype.content if node.op_type == "Cast" else None
    if not is_whole and (source is None or not is_integer(source)):
        output.value.content = None  # a symbol stands for a whole number, which this need not be
        return
    output.value.content = value = value.copy()
    for at in inexact:
        value.flat[at] = symbols.fresh(stem_of(node), Role.DATA, node, -math.inf)


def _is_exact_as_float(size: Dim | Real) -> bool:
    symbols = (each for part in (size.sizes if isinstance(size, Real) else [size]) for each in symbols_in(part))
    return all(abs(limit) <= LARGEST_SIZE for each in symbols for limit in bounds(each))


def _fits(symbols: Symbols, dtype: DType, size: Dim | Real) -> bool:
    if isinstance(size, Real):
        return False
    are_sizes = all(bounds(symbols.originals[name])[0] >= 0 for name in size.symbols)
    is_count = all(len(set(term)) == len(term) and abs(times) <= LARGEST_SIZE for term, times in size.terms.items())
    if are_sizes and is_count and dtype == INT64:  # as the number of elements of a tensor does
        return True
    least, most = integer_range(INT64)
    capped = {
        str(each): symbol(str(each), max(bounds(each)[0], least), min(bounds(each)[1], most))
        for each in symbols_in(size)
    }
    (low, high), (least, most) = bounds(substitute(size, capped)), integer_range(dtype)
    return least <= low and high <= most
