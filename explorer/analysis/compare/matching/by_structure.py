"""Matches values by their place in the two graphs. This also matches a value whose content has changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.matching.node_diff import differing_attributes, kind_of, same_op_kind
from explorer.analysis.compare.matching.pairs import Basis, Pairs, loop_depth
from explorer.analysis.differences import Difference, difference
from explorer.analysis.stored_tensors import stored_tensor
from explorer.graph import Branch, Graph, Network, Node, Origin


def by_position(ours: Network, theirs: Network) -> Mapping[str, str]:
    """Pairs every value if the graphs are isomorphic, apart from names and a few changed ops. Otherwise none."""
    if len(ours.nodes) != len(theirs.nodes):
        return {}
    graphs = _graphs_alike(ours, theirs, ours.graph, theirs.graph)
    nodes = _nodes_of(graphs)
    if not graphs or sum(not same_op_kind(ours, theirs, one, other) for one, other in nodes) > max(1, len(nodes) // 20):
        return {}
    found: dict[str, str] = {}
    weights: dict[str, str] = {}
    parts: list[tuple[Graph, Graph] | tuple[Node, Node]] = [*graphs, *nodes]
    for one, other in parts:
        for names, others in ((one.inputs, other.inputs), (one.outputs, other.outputs)):
            if len(names) != len(others):
                return {}
            for name, partner in zip(names, others, strict=True):
                if _is_weight(ours, name) and _is_weight(theirs, partner):  # one side may share what the other repeats
                    weights.setdefault(name, partner)
                elif found.setdefault(name, partner) != partner or bool(name) != bool(partner):
                    return {}
    found.pop("", None)
    is_alike = all(loop_depth(ours, name) == loop_depth(theirs, other) for name, other in found.items())
    return found | weights if is_alike and len(set(found.values())) == len(found) else {}


def _graphs_alike(ours: Network, theirs: Network, graph: Graph, other: Graph) -> list[tuple[Graph, Graph]]:
    """Pairs two graphs and their bodies, if they nest alike. Branches are swapped if they match better so."""

    def changes(graphs: list[tuple[Graph, Graph]]) -> int:
        return sum(_is_changed(ours, theirs, *pair) for pair in _nodes_of(graphs))

    if [len(node.bodies) for node in graph.nodes] != [len(node.bodies) for node in other.nodes]:
        return []
    found = [(graph, other)]
    for one, two in zip(graph.nodes, other.nodes, strict=True):
        if not one.bodies:
            continue
        ways = []
        for bodies in (two.bodies, two.bodies[::-1]) if isinstance(one.op, Branch) else (two.bodies,):
            inner = [_graphs_alike(ours, theirs, *pair) for pair in zip(one.bodies, bodies, strict=True)]
            if all(inner):
                ways.append([pair for each in inner for pair in each])
        if not ways:
            return []
        found += ways[0] if len(ways) == 1 else min(ways, key=changes)
    return found


def _nodes_of(graphs: list[tuple[Graph, Graph]]) -> list[tuple[Node, Node]]:
    return [pair for one, other in graphs for pair in zip(one.nodes, other.nodes, strict=True)]


def _is_changed(ours: Network, theirs: Network, node: Node, other: Node) -> bool:
    if not same_op_kind(ours, theirs, node, other):
        return True
    is_set_anew = ours.format == theirs.format and not node.bodies and bool(differing_attributes(node, other))
    return is_set_anew or not all(each.agrees for each in _weight_differences(ours, theirs, node, other))


def _weight_differences(ours: Network, theirs: Network, node: Node, other: Node) -> Iterator[Difference]:
    for name, partner in zip(node.inputs, other.inputs, strict=False):
        yield difference(stored_tensor(theirs, partner), stored_tensor(ours, name))


def _is_weight(network: Network, name: str) -> bool:
    return bool(name) and network.values[name].origin is Origin.WEIGHT


class NeighbourMatcher:
    """Extends a matching in topological order: nodes that read matched values are matched too."""

    def __init__(self, ours: Network, theirs: Network, pairs: Pairs) -> None:
        self._ours, self._theirs, self._pairs = ours, theirs, pairs
        self._our_constants, self._their_constants = constant_names(ours), constant_names(theirs)

    def extend_pairs(self) -> None:
        for node in self._ours.nodes:
            paired = (self._source(self._pairs[name].other, node) for name in node.outputs if name in self._pairs)
            other = next(paired, None) or self._partner(node)
            if other is not None and (self._is_same_op(node, other) or self._pairs.keys().isdisjoint(node.outputs)):
                self._pair(node.outputs, other.outputs)
            if other is not None and self._is_same_op(node, other):
                self._pair_constants(node, other)
                for body, other_body in zip(node.bodies, other.bodies, strict=False):
                    self._pair(body.inputs, other_body.inputs)

    def _source(self, name: str, like: Node) -> Node | None:
        """The other model's node that computes a value, skipping Identity nodes unless `like` is one."""
        node = self._theirs.producer(name)
        while node is not None and node.op_type == "Identity" != like.op_type and node.name not in self._theirs.defects:
            node = self._theirs.producer(node.inputs[0]) if node.reads else None
        return node

    def _is_same_op(self, node: Node, other: Node) -> bool:
        """Whether the nodes have one format and op type, so that their operands correspond."""
        return self._ours.format == self._theirs.format and node.op_type == other.op_type

    def _pair(self, names: Sequence[str], others: Sequence[str]) -> None:
        for name, other in zip(names, others, strict=True) if len(names) == len(others) else ():
            if name and other and loop_depth(self._ours, name) == loop_depth(self._theirs, other):
                self._pairs.add_free([(name, other)], Basis.WIRING)

    def _pair_constants(self, node: Node, other: Node) -> None:
        """Pairs constants backwards from their readers, since no path leads to them from the inputs."""
        queue = [(node, other)]
        while queue:
            one, two = queue.pop()
            for name, partner in zip(one.inputs, two.inputs, strict=False):
                if name in self._our_constants and partner in self._their_constants and name not in self._pairs:
                    source, other_source = self._ours.producer(name), self._theirs.producer(partner)
                    if source and other_source and self._is_same_op(source, other_source):
                        self._pair([name], [partner])
                        if name in self._pairs:
                            queue.append((source, other_source))

    def _partner(self, node: Node) -> Node | None:
        pairs = self._pairs
        read = [name for name in node.inputs if name and name not in self._our_constants]
        if not read or any(name in pairs for name in node.outputs) or not all(name in pairs for name in read):
            return None
        partners = [pairs[name].other for name in read]
        ranked = [
            (self._likeness(node, other), other)
            for other in self._theirs.consumers[partners[0]]
            if pairs.taken.isdisjoint(other.outputs)
            and sorted(name for name in other.inputs if name and name not in self._their_constants) == sorted(partners)
        ]
        if not ranked:
            return None
        likeness, best = max(ranked, key=lambda each: each[0])
        is_twin, is_read_alike, _ = likeness
        is_alone = sum(each == likeness for each, _ in ranked) == 1
        return best if is_twin or (is_read_alike and is_alone) else None

    def _likeness(self, node: Node, other: Node) -> tuple[bool, bool, bool]:
        """Whether it is the same op with the same weights, is read by the same kinds of node, and is of one kind.

        A node that is not a twin must be read alike, or it may be a fusion of this node and those after it.
        """
        ours, theirs = self._ours, self._theirs
        is_one_kind = same_op_kind(ours, theirs, node, other)
        is_twin = is_one_kind and ours.format == theirs.format and not differing_attributes(node, other)
        is_twin = is_twin and all(each.relative < 0.01 for each in _weight_differences(ours, theirs, node, other))
        return is_twin, self._readers(node, ours) == self._readers(other, theirs), is_one_kind

    def _readers(self, node: Node, network: Network) -> Counter[Hashable]:
        readers = (reader for name in node.outputs if name for reader in network.consumers[name])
        return Counter(kind_of(reader, self._ours, self._theirs) for reader in readers)
