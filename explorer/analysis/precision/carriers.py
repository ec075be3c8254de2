"""The loops and branches that a value comes through. Their ports have a dtype, which a converter narrows too."""

from __future__ import annotations

from collections import defaultdict

from explorer.graph import Call, Network, Node
from explorer.graph.edges import EdgeKind, edges
from explorer.graph.traversal import reachable


class Carriers(dict[str, list[Node]]):
    """For each value, the loops and branches that it passes through, nearest first. Calls and frames do not count."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network = network
        self._sources: dict[str, list[str]] = defaultdict(list)
        for node in network.nodes:
            for edge in edges(node) if node.bodies and node.name not in network.defects else ():
                if edge.passes_value and edge.kind is not EdgeKind.BYPASS:
                    self._sources[edge.target].append(edge.source)

    def __missing__(self, name: str) -> list[Node]:
        names = reachable([name], self._sources.__getitem__)
        nodes = dict.fromkeys(self._network.maker(each) for each in names if self._sources[each])
        self[name] = [node for node in nodes if node and not isinstance(node.op, Call)]
        return self[name]
