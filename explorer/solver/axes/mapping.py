"""The axis mapping of one node, derived from the equalities that its rule stated."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from explorer.dims import Equal, Size
from explorer.dims.algebra import exact_quotient
from explorer.graph import Category, Node, Operation, Shape
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Aspect, Cell, sources_of

Axis = tuple[str, int]


def axis_successors(solution: Solution) -> defaultdict[Axis, list[Axis]]:
    """For each axis, the axes that rules derived from it."""
    successors: defaultdict[Axis, list[Axis]] = defaultdict(list)
    for name, variable in solution.shared.variables.items():
        for axis, cell in enumerate(variable.dims):
            for parent in dict.fromkeys(_parents(cell)):
                successors[parent].append((name, axis))
    return successors


def _parents(cell: Cell[Any]) -> Iterator[Axis]:
    for source in (source.cell for term in cell.follows for source in sources_of(term)):
        if source.aspect is Aspect.DIM and source.axis is not None and source.owner is not cell.owner:
            yield from [(source.owner.name, source.axis)] if source.owner.name else _parents(source)


def map_axis(
    solution: Solution, node: Node, op: Operation, source: Axis, successors: defaultdict[Axis, list[Axis]]
) -> tuple[str, list[Axis]]:
    """What the node does to the axis ("" if nothing), and where it goes."""
    name, axis = source
    shape = solution.fact(name).shape or ()
    output = next(filter(None, node.outputs), name)
    result = solution.fact(output).shape
    if result is not None and op.lost_axis == "regrouped" and node.inputs[0] == name:
        what, axes = _regrouping(shape, result, axis)
        return what, [(output, at) for at in axes]
    into = [successor for successor in successors[source] if successor[0] in node.outputs]
    if not into and (result is None or op.category is Category.CONTAINER):
        return "lost", []
    if not into and result is not None:
        aligned = len(result) - len(shape) + axis
        if not (op.elementwise and aligned >= 0 and shape[axis] in (1, result[aligned])):
            return _unmapped(op, node.inputs.index(name), shape[axis], result), []
        into = [(output, aligned)]
    if any(successor in successors[name, other] for other in range(len(shape)) if other != axis for successor in into):
        return "merged", into
    there = solution.shared.variables[
        output
    ].scope.store  # a branch may know more about the size than the enclosing scope
    if all(there.decide(Equal((solution.fact(value).shape or ())[at] or 0, shape[axis] or 0)) for value, at in into):
        return "", into
    return "split" if len(into) > 1 else "broadcast" if op.elementwise else "resized", into


def _unmapped(op: Operation, operand: int, size: Size | None, result: Shape) -> str:
    """What happens to an axis that no rule maps into the result."""
    if size == 1:
        return "dropped"
    # `lost_axis` describes the op's main operands, not a bias or a table of settings.
    is_main = operand < (2 if op.lost_axis == "contracted" else 1)
    if is_main and (op.lost_axis != "reduced" or op.category in (Category.REDUCTION, Category.POOL)):
        return op.lost_axis
    may_live_on = size in result and (is_main or not isinstance(size, int))
    return "lost" if may_live_on else "consumed"


def _regrouping(before: Sequence[Any], after: Sequence[Any], axis: int) -> tuple[str, list[int]]:
    """Maps an axis through a reshape. Each axis spans a range of row-major strides; overlapping ones share elements."""
    old, new = ([1, *itertools.accumulate(shape, operator.mul)] for shape in (before, after))

    def divides(part: Size, whole: Size) -> bool:
        return part == whole or (part != 0 and exact_quotient(whole, part) is not None)

    same = [at for at in range(len(after)) if (new[at], new[at + 1]) == (old[axis], old[axis + 1])]
    if same or before[axis] == 1:
        return "" if same else "dropped", same[:1]
    axes = [
        at
        for at in range(len(after))
        if after[at] != 1 and not (divides(new[at + 1], old[axis]) or divides(old[axis + 1], new[at]))
    ]
    if len(axes) == 1:
        return "merged", axes
    return "split" if axes and (new[axes[0]], new[axes[-1] + 1]) == (old[axis], old[axis + 1]) else "regrouped", axes
