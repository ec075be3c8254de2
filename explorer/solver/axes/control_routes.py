"""How axes pass through loops, branches, calls and gates, derived from the edges of each node."""

from __future__ import annotations

from collections.abc import Iterator

from explorer.dims import bounds
from explorer.graph import Container, Gate, Gathered, Loop, Node, Sliced
from explorer.graph.edges import Edge, EdgeKind, edges
from explorer.graph.tf_frames import first_input
from explorer.solver.axes import routes
from explorer.solver.axes.routes import AxisMap, Route, same, shuffled, then
from explorer.solver.engine.solution import Solution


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
            yield Route(
                node, edge.source, edge.target, then(axis_map, routes.stack(0)) if loop.batched else axis_map, index
            )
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
    merge, (leaving, staying) = network.producer(data), switch.outputs
    is_way_out = any(node.gate is Gate.EXIT for node in network.consumers[leaving])
    yield Route(switch, data, staying, same)
    if merge is None or merge.owner is None or not is_way_out or not merge.back_edges:
        yield Route(switch, data, leaving, same)
        return
    yield from (Route(switch, name, leaving, same) for name in merge.back_edges)
    yield Route(switch, first_input(merge), leaving, same, trips=_trips(solution, merge.owner))
