"""Follows a value into and out of bodies."""

from __future__ import annotations

from explorer.graph.control import Branch, Call, Carried, Invariant, Loop, While
from explorer.graph.network import Graph, Network, Node
from explorer.graph.tf_frames import copied_input


def handed_in(network: Network, node: Node, body: Graph) -> dict[str, str]:
    """The body's inputs that are always the same as one of the node's inputs, each with that input."""
    op = node.op
    if isinstance(op, Call):
        return dict(zip(body.inputs, filter(None, node.inputs), strict=False))
    if isinstance(op, Branch):
        pairs = [(port.inner, port.outer) for port in op.inputs[node.bodies.index(body)]]
    elif isinstance(op, While):
        pairs = [(at, at) for at in range(len(node.inputs)) if _comes_back(network, node.bodies[1], at, at)]
    elif isinstance(op, Loop) and not op.batched:
        pairs = [
            (port.inner, port.outer)
            for port in op.inputs
            if port.outer is not None
            and (
                isinstance(port, Invariant)
                or (isinstance(port, Carried) and _comes_back(network, body, port.inner, port.result))
            )
        ]
    else:
        pairs = []
    return {body.inputs[inner]: node.inputs[outer] for inner, outer in pairs}


def _comes_back(network: Network, body: Graph, inner: int, result: int) -> bool:
    name = body.outputs[result]
    while (node := network.producer(name)) and node.name not in network.defects and (source := copied_input(node)):
        name = source
    return name == body.inputs[inner]
