"""The axis mapping of one node, derived from its rule's equalities or, for control flow, from its edges."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from explorer.dims import Equal, Size, bounds
from explorer.dims.algebra import exact_quotient
from explorer.graph import Category, Container, Gate, Gathered, Loop, Node, Operation, Shape, Sliced
from explorer.graph.edges import Edge, EdgeKind, edges
from explorer.graph.tf_frames import first_input
from explorer.solver.axes import routes
from explorer.solver.axes.routes import AxisMap, Route, same, shuffled, then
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
        what, axes = regrouping(shape, result, axis)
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
    # A branch may know more about the size than the enclosing scope does.
    there = solution.shared.variables[output].scope.store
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


def regrouping(before: Sequence[Any], after: Sequence[Any], axis: int) -> tuple[str, list[int]]:
    """Maps an axis through a reshape. Each axis spans a range of row-major strides; overlapping ones share elements."""
    old, new = ([1, *itertools.accumulate(shape, operator.mul)] for shape in (before, after))

    def divides(part: Size, whole: Size) -> bool:
        return part == whole or (part != 0 and exact_quotient(whole, part) is not None)

    kept = [at for at in range(len(after)) if (new[at], new[at + 1]) == (old[axis], old[axis + 1])]
    if kept or before[axis] == 1:
        return "" if kept else "dropped", kept[:1]
    axes = [
        at
        for at in range(len(after))
        if after[at] != 1 and not (divides(new[at + 1], old[axis]) or divides(old[axis + 1], new[at]))
    ]
    if len(axes) == 1:
        return "merged", axes
    return "split" if axes and (new[axes[0]], new[axes[-1] + 1]) == (old[axis], old[axis + 1]) else "regrouped", axes


def control_routes(solution: Solution, node: Node) -> Iterator[Route]:
    if node.name in solution.network.defects:
        return
    if node.gate is Gate.SWITCH:
        yield from _through_switch(solution, node)
        return
    for edge in edges(node):
        if not edge.passes_value:
            continue
        if isinstance(node.op, Loop):
            yield from _through_loop(solution, node, node.op, edge)
        else:
            yield Route(node, edge.source, edge.target, shuffled if node.gate is Gate.MERGE else same)


def counter_of(solution: Solution, loop: Node) -> frozenset[str]:
    return frozenset(filter(None, [solution.shared.counters.get(loop.name)]))


def _trips(solution: Solution, loop: str) -> tuple[float, float]:
    trips = solution.trips(loop)
    return (0, float("inf")) if trips is None else bounds(trips)


def _rank(solution: Solution, name: str) -> int:
    return len(solution.fact(name).shape or ())


def _through_loop(solution: Solution, node: Node, loop: Loop, edge: Edge) -> Iterator[Route]:
    fewest, most = _trips(solution, node.name)
    if edge.kind is EdgeKind.BYPASS:
        yield Route(node, edge.source, edge.target, same, trips=(fewest, most))
    elif edge.kind is EdgeKind.BACK:
        if most > 1 or edge.body is not node.bodies[-1]:  # a While tests its condition after its last iteration too
            yield Route(node, edge.source, edge.target, shuffled)
    elif edge.kind in (EdgeKind.RESULT, EdgeKind.GATHER):
        if most > 0 and (axis_map := _map_out(solution, loop, edge)):
            index = counter_of(solution, node) if edge.kind is EdgeKind.GATHER else frozenset()
            axis_map = then(axis_map, routes.stack(0)) if loop.batched else axis_map
            yield Route(node, edge.source, edge.target, axis_map, index)
    elif axis_map := _map_in(solution, loop, edge):
        yield Route(node, edge.source, edge.target, then(_without(0), axis_map) if loop.batched else axis_map)


def _map_in(solution: Solution, loop: Loop, edge: Edge) -> AxisMap | None:
    if not isinstance(port := edge.port, Sliced):
        return same
    if port.axis is None:
        return routes.take(None) if solution.fact(edge.source).container is Container.SEQUENCE else same
    if port.span is not None:
        return same
    if (rank := _rank(solution, edge.source) - loop.batched) > 0:
        return _without(port.axis % rank)
    return _without(port.axis) if port.axis >= 0 else None


def _without(axis: int) -> AxisMap:
    return then(routes.unstack(axis), routes.take(None))


def _map_out(solution: Solution, loop: Loop, edge: Edge) -> AxisMap | None:
    if not isinstance(port := edge.port, Gathered):
        return same
    if port.axis is None:
        return routes.put(None)
    rank = _rank(solution, edge.target) - loop.batched
    return (routes.join if port.joined else routes.stack)(port.axis % rank) if rank > 0 else None


def _through_switch(solution: Solution, switch: Node) -> Iterator[Route]:
    """The output of a Switch that leaves a frame comes from the back edge, unless the loop makes no iteration."""
    network, data = solution.network, switch.inputs[0]
    if len(switch.outputs) != 2:
        yield from (Route(switch, data, name, same) for name in switch.outputs)
        return
    merge, (leaving, staying) = network.producer(data), switch.outputs
    is_way_out = any(node.gate is Gate.EXIT for node in network.consumers[leaving])
    yield Route(switch, data, staying, same)
    if merge is None or merge.owner is None or not is_way_out or not merge.back_edges:
        yield Route(switch, data, leaving, same)
        return
    yield from (Route(switch, name, leaving, same) for name in merge.back_edges)
    yield Route(switch, first_input(merge), leaving, same, trips=_trips(solution, merge.owner))
