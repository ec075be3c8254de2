"""Follows an axis through the graph, from node to node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from explorer.graph import Container, Control, Gate, Loop, Node
from explorer.graph.traversal import reachable
from explorer.phrases import as_paragraphs, count, listed
from explorer.solver.axes.mapping import axis_successors, control_routes, counter_of, map_axis
from explorer.solver.axes.routes import AxisRef, Route, same
from explorer.solver.engine.scope import Scope
from explorer.solver.engine.solution import Solution

Axis = tuple[str, int | None]
"""A value and an axis of it, or of the tensors in it. None stands for the order of a sequence's elements."""


class AxisEvent(NamedTuple):
    node: str
    what: str
    """Such as "merged", "split", "resized", "reduced", "contracted", "indexed" or "replaced"."""
    source: Axis
    into: tuple[Axis, ...]
    proviso: str = ""

    def __str__(self) -> str:
        into = f" into {listed(list(map(_named, self.into)))}" if self.into else ""
        return f"At {self.node!r}, {_named(self.source)} is {self.what}{into}{self.proviso and f', {self.proviso}'}."


@dataclass(frozen=True)
class AxisTrace:
    axes: tuple[tuple[str, int], ...]
    """Every (value, axis) that the axis goes into, starting with itself."""
    events: tuple[AxisEvent, ...]
    """The nodes at which the axis does not simply pass through."""
    nodes: tuple[str, ...]
    outputs: tuple[Axis, ...]
    """The axes of the model's outputs that it reaches."""

    @property
    def sentences(self) -> list[str]:
        (name, axis), others = self.axes[0], len({name for name, _ in self.axes}) - 1
        ends = listed(list(map(_named, self.outputs)), 8) if self.outputs else "no output"
        opening = f"Axis {axis} of {name!r} goes into {count(others, 'other value')}."
        reach = "If the loops run, it" if any(event.proviso for event in self.events) else "It"
        reach = "As far as it can be followed, it" if any(event.what == "lost" for event in self.events) else reach
        return [opening, *map(str, self.events), f"{reach} reaches {ends}."]

    def __str__(self) -> str:
        return "\n".join(self.sentences)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_paragraphs(str(self))


def _named(axis: Axis) -> str:
    return f"the order of {axis[0]!r}" if axis[1] is None else f"axis {axis[1]} of {axis[0]!r}"


def trace_axis(solution: Solution, name: str, axis: int) -> AxisTrace:
    tracer = _Tracer(solution)
    reached = list(dict.fromkeys((value, ref.axis) for value, ref in tracer.follow((name, AxisRef(axis)))))
    return AxisTrace(
        tuple((value, at) for value, at in reached if at is not None),
        tuple(sorted(tracer.events, key=lambda event: solution.network.node(event.node).index)),
        tuple(node.name for node in sorted(tracer.nodes, key=lambda node: node.index)),
        tuple(place for place in reached if place[0] in solution.network.graph.outputs),
    )


_Place = tuple[str, AxisRef]


class _Tracer:
    def __init__(self, solution: Solution) -> None:
        self._solution, self._successors = solution, axis_successors(solution)
        self._routes: defaultdict[str, list[Route]] = defaultdict(list)
        for route in all_routes(solution):
            if route.target:
                self._routes[route.source].append(route)
        self.events: dict[AxisEvent, None] = {}
        self.nodes: set[Node] = set()

    def follow(self, start: _Place) -> list[_Place]:
        bypasses: list[tuple[Route, AxisRef]] = []

        def onward(place: _Place) -> Iterator[_Place]:
            name, ref = place
            by_node: dict[Node, list[Route]] = {node: [] for node in self._readers(name, start)}
            for route in self._routes[name]:
                if route.trips is not None and route.trips[1] > 0:
                    bypasses.append((route, ref))
                elif self._runs_alike(name, route.target):
                    by_node.setdefault(route.node, []).append(route)
            for node, routes in by_node.items():
                self.nodes.add(node)
                what, into = self._along(routes, node, name, ref) if routes else self._through(node, name, ref)
                if what:
                    axes = tuple(dict.fromkeys((value, there.axis) for value, there in into))
                    self.events[AxisEvent(node.name, what, (name, ref.axis), axes)] = None
                yield from into

        places = reachable([start], onward)
        reached = {(name, ref.axis) for name, ref in places}
        for route, ref in bypasses:
            if route.trips and (route.target, ref.axis) not in reached:
                proviso = "unless the loop makes no trip" if route.trips[0] == 0 else ""
                self.events[AxisEvent(route.node.name, "replaced", (route.source, ref.axis), (), proviso)] = None
        return places

    def _readers(self, name: str, start: _Place) -> list[Node]:
        """The nodes that read a value. The axes of a resource's contents do not follow its handle."""
        kinds = [self._solution.fact(each).container is Container.RESOURCE for each in (start[0], name)]
        if kinds == [False, True]:
            return []
        readers = self._solution.network.consumers[name]
        return [node for node in readers if any(self._runs_alike(name, made) for made in node.outputs or [name])]

    def _runs_alike(self, source: str, target: str) -> bool:
        """Whether both values are reachable or both unreachable. No axis enters or leaves a body that never runs."""
        one, other = map(self._solution.shared.variables.get, (source, target))
        return one is None or other is None or _is_dead(one.scope) == _is_dead(other.scope)

    def _along(self, routes: list[Route], node: Node, name: str, ref: AxisRef) -> tuple[str, list[_Place]]:
        into = [(route.target, there) for route in routes for there in route.axis_map(ref)]
        if isinstance(node.op, Loop) and self._is_scanned(node, node.op, name, ref.axis):
            return "scanned", into + self._gathered(counter_of(self._solution, node))
        if ref.axis is None and not into:
            counters = routes[0].symbols.intersection(self._solution.shared.counters.values())
            return ("scanned", self._gathered(counters)) if counters else ("indexed", [])
        orders = [there.axis is None for _, there in into]
        if ref.axis is not None and any(orders):
            return "unstacked" if all(orders) else "split", into
        if ref.axis is None and not all(orders):
            return "gathered", into
        return "", into

    def _gathered(self, counters: frozenset[str]) -> list[_Place]:
        """The axes that the loops with these counters build up, by one position in each iteration."""
        writes = (route for routes in self._routes.values() for route in routes if route.symbols & counters)
        return [(route.target, there) for route in writes for there in route.axis_map(AxisRef(None))]

    def _is_scanned(self, node: Node, loop: Loop, name: str, axis: int | None) -> bool:
        rank = len(self._solution.fact(name).shape or ())
        scanned = [port.axis for port in loop.sliced if node.inputs[port.outer] == name]
        return axis in [at if at is None else at + rank if at < 0 else at + loop.batched for at in scanned]

    def _through(self, node: Node, name: str, ref: AxisRef) -> tuple[str, list[_Place]]:
        """Maps an axis through a node that has no route from the value `name`."""
        fact = self._solution.fact(name)
        if isinstance(node.op, Control):
            return "", []
        if ref.axis is None or fact.container is Container.SEQUENCE or ref.axis >= len(fact.shape or ()):
            if node.op.lost_axis != "measured":
                return "lost", []
            return "measured" if ref.axis is None else "", []
        what, into = map_axis(self._solution, node, node.op, (name, ref.axis), self._successors)
        return what, [(value, AxisRef(axis)) for value, axis in into]


def all_routes(solution: Solution) -> Iterator[Route]:
    shared = solution.shared
    for node in solution.network.nodes:
        yield from control_routes(solution, node)
        for output in filter(None, map(shared.variables.get, node.outputs)):
            yield from shared.routes.get(output, ())
            step = output.container.step
            if output.is_alias and step and not node.bodies and node.gate is not Gate.SWITCH:
                sources = (source.cell.owner.name for source in step.sources)
                yield from (Route(node, name, output.name, same) for name in sources if name in node.inputs)


def _is_dead(scope: Scope | None) -> bool:
    return scope is not None and (scope.dead or _is_dead(scope.parent))
