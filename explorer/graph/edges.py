"""How values pass through control flow: one description for calls, branches, loops and TensorFlow's gates."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from explorer.graph.control import Branch, Call, Carried, Gate, Gathered, Invariant, Last, Loop, Sliced, While
from explorer.graph.network import Graph, Network, Node
from explorer.graph.traversal import copy_chain


class EdgeKind(enum.Enum):
    ARGUMENT = enum.auto()  # into a body, the same in every iteration
    INITIAL = enum.auto()  # into a body, for iteration 0
    SLICE = enum.auto()  # into a body, one slice in each iteration
    BACK = enum.auto()  # from one iteration into the next
    RESULT = enum.auto()  # out of a call, the branch that was taken, or the last iteration
    GATHER = enum.auto()  # out of a loop, from all iterations together
    BYPASS = enum.auto()  # past a loop that makes no iteration
    FORWARD = enum.auto()  # unchanged through a gate
    # The other kinds steer a loop, and pass no value on.
    TRIP_COUNT = enum.auto()  # limits the iterations; the target is the counter, if there is one
    COUNTER = enum.auto()  # gives the body the number of the iteration
    START = enum.auto()  # decides whether iteration 0 runs
    CONTINUE = enum.auto()  # decides whether the next iteration runs


_KINDS = {
    Invariant: EdgeKind.ARGUMENT,
    Carried: EdgeKind.INITIAL,
    Sliced: EdgeKind.SLICE,
    Last: EdgeKind.RESULT,
    Gathered: EdgeKind.GATHER,
}


class Edge(NamedTuple):
    """`source` and `target` are value names. One is "" if it is left out, or if that end is the node itself."""

    source: str
    target: str
    kind: EdgeKind
    body: Graph | None = None
    """The body that the edge enters, or else the one that it leaves."""
    port: Invariant | Carried | Sliced | Last | Gathered | None = None
    """For a loop, the details, such as the axis of a slice."""

    @property
    def passes_value(self) -> bool:
        return bool(self.source and self.target) and self.kind is not EdgeKind.TRIP_COUNT


def edges(node: Node) -> Iterator[Edge]:
    """The edges through a node. A node that computes has none, and those of a frame belong to its gates."""
    op = node.op
    if isinstance(op, Loop):
        yield from _loop_edges(node, op)
    elif isinstance(op, Call | Branch):
        for at, body in enumerate(node.bodies):
            if isinstance(op, Branch):
                arguments = [(node.inputs[port.outer], body.inputs[port.inner]) for port in op.inputs[at]]
            else:  # a function's body has no input for one that the call leaves out
                arguments = list(zip(filter(None, node.inputs), body.inputs, strict=False))
            yield from (Edge(outer, inner, EdgeKind.ARGUMENT, body) for outer, inner in arguments)
            results = itertools.zip_longest(body.outputs, node.outputs, fillvalue="")
            yield from (Edge(inner, outer, EdgeKind.RESULT, body) for inner, outer in results)
    elif node.gate is Gate.MERGE:
        entering = EdgeKind.INITIAL if node.back_edges else EdgeKind.RESULT
        for name in node.inputs:
            yield Edge(name, node.outputs[0], EdgeKind.BACK if name in node.back_edges else entering)
    elif node.gate not in (None, Gate.INPUT):
        kind = EdgeKind.RESULT if node.gate is Gate.EXIT else EdgeKind.FORWARD
        yield from (Edge(node.inputs[0], name, kind) for name in node.outputs)


def _loop_edges(node: Node, loop: Loop) -> Iterator[Edge]:
    def outer(position: int | None) -> str:
        return "" if position is None else node.inputs[position]

    first, last = node.bodies[0], node.bodies[-1]  # they differ in a While, whose first body is its condition
    counter = "" if loop.counter is None else last.inputs[loop.counter]
    if loop.trip_count is not None:
        yield Edge(outer(loop.trip_count), counter, EdgeKind.TRIP_COUNT, last if counter else None)
    if loop.condition is not None:
        yield Edge(outer(loop.condition), "", EdgeKind.START)
    if counter:
        yield Edge("", counter, EdgeKind.COUNTER, last)
    for body in node.bodies:
        for port in loop.inputs:
            yield Edge(outer(port.outer), body.inputs[port.inner], _KINDS[type(port)], body, port)
        for port in loop.carried:
            yield Edge(last.outputs[port.result], body.inputs[port.inner], EdgeKind.BACK, body, port)
    if isinstance(loop, While):
        yield from (Edge(name, "", EdgeKind.CONTINUE, first) for name in first.outputs)
    elif loop.again is not None:
        yield Edge(last.outputs[loop.again], "", EdgeKind.CONTINUE, last)
    for output, name in zip(loop.outputs, itertools.chain(node.outputs, itertools.repeat("")), strict=False):
        yield Edge(last.outputs[output.result], name, _KINDS[type(output)], last, output)
        for port in loop.carried:
            if isinstance(output, Last) and port.result == output.result:
                yield Edge(outer(port.outer), name, EdgeKind.BYPASS, port=port)


def edges_into(network: Network, name: str) -> list[Edge]:
    """The edges whose target is the value `name`."""
    node = network.maker(name)
    return [edge for edge in edges(node) if edge.target == name] if node else []


def invariant_inputs(network: Network, node: Node) -> dict[str, str]:
    """The inputs of the node's bodies that always equal one of the node's own inputs, each with that input."""

    def is_invariant(edge: Edge) -> bool:
        if edge.kind is EdgeKind.INITIAL and isinstance(port := edge.port, Carried):
            body = node.bodies[-1]
            return copy_chain(network, body.outputs[port.result])[-1] == body.inputs[port.inner]
        return edge.kind is EdgeKind.ARGUMENT

    if isinstance(node.op, Loop) and node.op.batched:
        return {}
    return {edge.target: edge.source for edge in edges(node) if edge.passes_value and is_invariant(edge)}


def iteration_results(loop: Node) -> list[str]:
    """The values that an iteration of a loop leaves for the loop's outputs. For a frame, those that it carries on."""
    if loop.is_frame:
        return [node.outputs[0] for node in loop.bodies[0].nodes if node.gate is Gate.NEXT]
    return [edge.source for edge in edges(loop) if edge.kind in (EdgeKind.RESULT, EdgeKind.GATHER)]
