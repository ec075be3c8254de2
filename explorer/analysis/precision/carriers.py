"""The loops and branches that a value comes through. Their ports have a dtype, which a converter narrows too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from explorer.graph import Branch, Call, GatedLoop, Loop, Network, Node
from explorer.graph.ports import handed_in


class Carriers(dict[str, list[Node]]):
    """By a value's name, the nearest first. Calls and TensorFlow's frames take on the dtype of what passes through."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._sources: dict[str, list[tuple[str, Node]]] = defaultdict(list)
        for node in network.nodes:
            if node.bodies and not isinstance(node.op, GatedLoop) and node.name not in network.defects:
                for name, source in _ports(network, node):
                    self._sources[name].append((source, node))

    def __missing__(self, name: str) -> list[Node]:
        found: dict[Node, None] = {}
        names = [name]
        for each in names:
            for source, node in self._sources.get(each, ()):
                found[node] = None
                names += [source] * (source not in names)
        self[name] = [node for node in found if not isinstance(node.op, Call)]
        return self[name]


def _ports(network: Network, node: Node) -> Iterator[tuple[str, str]]:
    """Each value that the node gives out or hands to a body, with one that it is taken from."""
    if isinstance(op := node.op, Loop):
        results = node.bodies[-1].outputs
        yield from ((name, results[port.result]) for name, port in zip(node.outputs, op.outputs, strict=False))
        for body in node.bodies:
            yield from ((body.inputs[port.inner], results[port.result]) for port in op.carried)
            yield from ((body.inputs[p.inner], node.inputs[p.outer]) for p in op.inputs if p.outer is not None)
    elif isinstance(op, Branch | Call):
        for body in node.bodies:
            yield from zip(node.outputs, body.outputs, strict=False)
            yield from handed_in(network, node, body).items()
