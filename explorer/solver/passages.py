"""What one node does to an axis of a tensor, read off the equalities that the rules stated."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from explorer.dims import Equal, Size
from explorer.dims.algebra import exact_quotient
from explorer.graph import Category, Control, Node
from explorer.solver.solution import Solution
from explorer.solver.terms import Aspect, Cell, sources_of

Axis = tuple[str, int]


def heirs_of(solution: Solution) -> defaultdict[Axis, list[Axis]]:
    """For each axis, those that a rule made from it."""
    heirs: defaultdict[Axis, list[Axis]] = defaultdict(list)
    for name, variable in solution.shared.variables.items():
        for axis, cell in enumerate(variable.dims):
            for parent in dict.fromkeys(_parents(cell)):
                heirs[parent].append((name, axis))
    return heirs


def _parents(cell: Cell[Any]) -> Iterator[Axis]:
    for source in (source.cell for term in cell.follows for source in sources_of(term)):
        if source.aspect is Aspect.DIM and source.axis is not None and source.owner is not cell.owner:
            yield from [(source.owner.name, source.axis)] if source.owner.name else _parents(source)


def passage(
    solution: Solution, node: Node, source: Axis, heirs: defaultdict[Axis, list[Axis]]
) -> tuple[str, list[Axis]]:
    """What the node does to the axis ("" if nothing), and where it goes."""
    name, axis = source
    shape = solution.fact(name).shape or ()
    assert not isinstance(node.op, Control)
    output = next(filter(None, node.outputs), name)
    result = solution.fact(output).shape
    if result is not None and node.op.lost_axis == "regrouped" and node.inputs[0] == name:
        what, axes = _regrouping(shape, result, axis)
        return what, [(output, at) for at in axes]
    into = [heir for heir in heirs[source] if heir[0] in node.outputs]
    if result is not None and not into and node.op.elementwise and len(result) >= len(shape) and shape[axis] == 1:
        into = [(output, len(result) - len(shape) + axis)]
    if not into:
        # An op's word for a lost axis is about its main operands, not about a bias or a table of settings.
        is_main = name in node.inputs[: 2 if node.op.lost_axis == "contracted" else 1]
        fate = "dropped" if shape[axis] == 1 else node.op.lost_axis if is_main else "consumed"
        return "lost" if result is None or node.op.category is Category.CONTAINER else fate, []
    if any(heir in heirs[name, other] for other in range(len(shape)) if other != axis for heir in into):
        return "merged", into
    there = solution.shared.variables[output].scope.knowledge  # a branch may know more of the size than its source
    if all(there.decide(Equal((solution.fact(value).shape or ())[at] or 0, shape[axis] or 0)) for value, at in into):
        return "", into
    return "split" if len(into) > 1 else "broadcast" if node.op.elementwise else "resized", into


def _regrouping(before: Sequence[Any], after: Sequence[Any], axis: int) -> tuple[str, list[int]]:
    """Row-major order makes each axis a span of the running product of sizes; spans that overlap share elements."""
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
