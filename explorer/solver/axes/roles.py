"""Gives axes their roles. Rules state the roles at their own nodes, and those spread along the axis mapping.

A solve only records what the rules state. The rest is done here, when a role is first asked for.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from explorer.graph import Container, Node
from explorer.graph.axis_roles import AxisRole, AxisRoles
from explorer.graph.gc_pause import collector_paused
from explorer.graph.traversal import reachable
from explorer.solver.axes.attention import attention_roles
from explorer.solver.axes.links import AxisLinks
from explorer.solver.axes.mapping import Axis
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Cell
from explorer.solver.facts import Fact

_SIDES = (AxisRole.HEIGHT, AxisRole.WIDTH)


def roles_of(name: str, fact: Fact, roles: Mapping[Axis, AxisRole]) -> AxisRoles:
    """The roles of one value's axes. Only a tensor that has both a height and a width is said to have either."""
    shape = (fact.container is Container.TENSOR and fact.shape) or ()
    found = tuple(roles.get((name, axis)) for axis in range(len(shape)))
    is_picture = all(side in found for side in _SIDES)
    return found if is_picture else tuple(None if role in _SIDES else role for role in found)


@collector_paused()
def infer_roles(solution: Solution) -> dict[Axis, AxisRole]:
    """The role of each axis that has one. An axis that two different roles reach has none."""
    shared = solution.shared
    if not (shared.roles or shared.softmaxes):
        return {}
    statements = list(_statements(solution))
    links = AxisLinks(solution, unlinked={(node, axis) for node, axis, _ in statements})
    stated: defaultdict[Axis, set[AxisRole]] = defaultdict(set)
    for _, axis, role in statements:
        stated[axis].add(role)
    for name in dict.fromkeys(weights.name for weights in shared.softmaxes if weights.name):
        for axis, role in attention_roles(solution.network, links, name).items():
            stated[axis].add(role)

    def unstated_neighbours(axis: Axis) -> list[Axis]:
        return [neighbour for neighbour in links.neighbours[axis] if neighbour not in stated]

    reached: defaultdict[Axis, list[AxisRole]] = defaultdict(list)
    for role in AxisRole:
        for axis in reachable((axis for axis, roles in stated.items() if role in roles), unstated_neighbours):
            reached[axis].append(role)
    return {axis: roles[0] for axis, roles in reached.items() if len(roles) == 1}


def _statements(solution: Solution) -> Iterator[tuple[Node, Axis, AxisRole]]:
    """What the rules have stated. Inside a wrapper or a fused op, it is moved to the node's operands and results."""
    inner: defaultdict[Node, dict[Cell[Any], AxisRole]] = defaultdict(dict)
    for node, variable, roles in solution.shared.roles:
        if len(roles) != len(variable.dims):
            continue
        for axis, (dim, role) in enumerate(zip(variable.dims, roles, strict=True)):
            if role and variable.name:
                yield node, (variable.name, axis), role
            elif role:
                inner[node][dim] = role
    for node, by_dim in inner.items():
        for dim, role in by_dim.items():
            for source in copied_dims(dim):
                if source.owner.name in node.inputs and source.owner.name and source.axis is not None:
                    yield node, (source.owner.name, source.axis), role
        for result in filter(None, map(solution.shared.variables.get, node.outputs)):
            for axis, dim in enumerate(result.dims):
                yield from ((node, (result.name, axis), by_dim[each]) for each in copied_dims(dim) if each in by_dim)


def copied_dims(dim: Cell[Any]) -> list[Cell[Any]]:
    """A dim, and the dims that it is a plain copy of, back to the operands of its node."""

    def sources(cell: Cell[Any]) -> list[Cell[Any]]:
        is_operand = cell is not dim and cell.owner.name
        return [] if is_operand else [term for term in cell.follows if isinstance(term, Cell)]

    return reachable([dim], sources)
