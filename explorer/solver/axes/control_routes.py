"""The routes of axes into, round and out of bodies, read off the descriptions of their nodes."""

from __future__ import annotations

from collections.abc import Iterator

from explorer.dims import bounds
from explorer.graph import Branch, Call, Container, Gate, GatedLoop, Gathered, Loop, Node, Sliced, While
from explorer.graph.tf_frames import back_edges, first_input
from explorer.solver.axes import routes
from explorer.solver.axes.routes import Route, Way, same, shuffled, then
from explorer.solver.engine.solution import Solution


def control_routes(solution: Solution, node: Node) -> Iterator[Route]:
    op = node.op
    if node.name in solution.network.defects:
        return
    if isinstance(op, Call | Branch):
        for at, body in enumerate(node.bodies):
            if isinstance(op, Branch):
                given = [(node.inputs[port.outer], body.inputs[port.inner]) for port in op.inputs[at]]
            else:
                given = list(zip(filter(None, node.inputs), body.inputs, strict=False))
            yield from (Route(node, *pair, same) for pair in (*given, *zip(body.outputs, node.outputs, strict=False)))
    elif isinstance(op, Loop) and not isinstance(op, GatedLoop):
        yield from _into_loop(solution, node, op)
        yield from _out_of_loop(solution, node, op)
    elif node.gate is Gate.MERGE:
        yield from (Route(node, name, node.outputs[0], shuffled) for name in node.inputs)
    elif node.gate in (Gate.NEXT, Gate.EXIT):
        yield Route(node, node.inputs[0], node.outputs[0], same)
    elif node.gate is Gate.SWITCH:
        yield from _through_switch(solution, node)


def counter_of(solution: Solution, loop: Node) -> frozenset[str]:
    return frozenset(filter(None, [solution.shared.counters.get(loop.name)]))


def _trips(solution: Solution, loop: str) -> tuple[float, float]:
    trips = solution.trips(loop)
    return (0, float("inf")) if trips is None else bounds(trips)


def _rank(solution: Solution, name: str) -> int:
    return len(solution.fact(name).shape or ())


def _into_loop(solution: Solution, node: Node, loop: Loop) -> Iterator[Route]:
    _, most = _trips(solution, node.name)
    for port in loop.inputs:
        if port.outer is None:
            continue
        outer = node.inputs[port.outer]
        way: Way = same
        if isinstance(port, Sliced) and port.axis is None:
            way = routes.take(None) if solution.fact(outer).container is Container.SEQUENCE else same
        elif isinstance(port, Sliced) and port.span is None:
            if (rank := _rank(solution, outer) - loop.batched) < 1 and (port.axis or 0) < 0:
                continue
            way = _without((port.axis or 0) % rank if rank > 0 else port.axis or 0)
        for body in node.bodies:
            yield Route(node, outer, body.inputs[port.inner], then(_without(0), way) if loop.batched else way)
    for port in loop.carried:
        result = node.bodies[-1].outputs[port.result]
        # A While's test comes after its last trip too.
        for body in node.bodies if most > 1 else node.bodies[:1] if isinstance(loop, While) else ():
            yield Route(node, result, body.inputs[port.inner], shuffled)


def _without(axis: int) -> Way:
    return then(routes.unstack(axis), routes.take(None))


def _out_of_loop(solution: Solution, node: Node, loop: Loop) -> Iterator[Route]:
    fewest, most = _trips(solution, node.name)
    for port, output in zip(loop.outputs, node.outputs, strict=False):
        if not output:
            continue
        way: Way = same
        if isinstance(port, Gathered) and port.axis is None:
            way = routes.put(None)
        elif isinstance(port, Gathered):
            if (rank := _rank(solution, output) - loop.batched) < 1:
                continue
            way = (routes.join if port.joined else routes.stack)((port.axis or 0) % rank)
        if most > 0:
            result = node.bodies[-1].outputs[port.result]
            index = counter_of(solution, node) if isinstance(port, Gathered) else frozenset()
            yield Route(node, result, output, then(way, routes.stack(0)) if loop.batched else way, index)
        for carried in loop.carried if not isinstance(port, Gathered) else ():
            if carried.result == port.result and carried.outer is not None:
                yield Route(node, node.inputs[carried.outer], output, same, trips=(fewest, most))


def _through_switch(solution: Solution, switch: Node) -> Iterator[Route]:
    """What leaves a frame has come round its back edge, unless there is no trip."""
    network, data = solution.network, switch.inputs[0]
    merge, (leaving, staying) = network.producer(data), switch.outputs
    is_way_out = any(node.gate is Gate.EXIT for node in network.consumers[leaving])
    yield Route(switch, data, staying, same)
    if merge is None or merge.owner is None or not is_way_out or not back_edges(network, merge):
        yield Route(switch, data, leaving, same)
        return
    yield from (Route(switch, name, leaving, same) for name in back_edges(network, merge))
    yield Route(switch, first_input(network, merge), leaving, same, trips=_trips(solution, merge.owner))
