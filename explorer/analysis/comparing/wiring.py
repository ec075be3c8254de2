"""Pairs values by where they stand in the two graphs, which finds the one whose content has changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from explorer.analysis.comparing.causes import differing_attributes
from explorer.analysis.comparing.constants import constant_names, stored_tensor
from explorer.analysis.comparing.pairs import Basis, Pairs, loop_depth
from explorer.analysis.differences import Difference, difference
from explorer.graph import Graph, Network, Node


def by_position(ours: Network, theirs: Network) -> Mapping[str, str]:
    """Every value, if one graph is the other under new names, with at most a few ops changed. Otherwise none."""
    if len(ours.nodes) != len(theirs.nodes):
        return {}
    nodes = list(zip(ours.nodes, theirs.nodes, strict=True))
    if sum(_kind(one, ours, theirs) != _kind(other, ours, theirs) for one, other in nodes) > max(1, len(nodes) // 20):
        return {}
    if any(len(one.bodies) != len(other.bodies) for one, other in nodes):
        return {}
    graphs = [(ours.graph, theirs.graph), *(p for one, other in nodes for p in zip(one.bodies, other.bodies))]  # noqa: B905
    found: dict[str, str] = {}
    parts: list[tuple[Graph, Graph] | tuple[Node, Node]] = [*graphs, *nodes]
    for one, other in parts:
        for names, others in ((one.inputs, other.inputs), (one.outputs, other.outputs)):
            if len(names) != len(others):
                return {}
            for name, partner in zip(names, others, strict=True):
                if found.setdefault(name, partner) != partner or bool(name) != bool(partner):
                    return {}
    found.pop("", None)
    is_alike = all(loop_depth(ours, name) == loop_depth(theirs, other) for name, other in found.items())
    return found if is_alike and len(set(found.values())) == len(found) else {}


def _kind(node: Node, ours: Network, theirs: Network) -> str:
    """Formats have their own names for an op, but share what it does."""
    return node.op_type if ours.format == theirs.format else node.op.summary


class Wiring:
    """Goes through the model's nodes in order, and pairs each with a node that reads the same values."""

    def __init__(self, ours: Network, theirs: Network, pairs: Pairs) -> None:
        self._ours, self._theirs, self._pairs = ours, theirs, pairs
        self._our_constants, self._their_constants = constant_names(ours), constant_names(theirs)

    def extend_pairs(self) -> None:
        for node in self._ours.nodes:
            if (other := self._partner(node)) is not None:
                self._pairs.add_free(self._ports(node, other), Basis.WIRING)

    def _ports(self, node: Node, other: Node) -> Iterator[tuple[str, str]]:
        ports = [(node.outputs, other.outputs)]
        if node.op_type == other.op_type and self._ours.format == self._theirs.format:  # bodies list theirs alike
            ports += [(one.inputs, two.inputs) for one, two in zip(node.bodies, other.bodies, strict=False)]
        for names, others in ports:
            for name, partner in zip(names, others, strict=True) if len(names) == len(others) else ():
                if name and partner and loop_depth(self._ours, name) == loop_depth(self._theirs, partner):
                    yield name, partner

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
        is_kin = _kind(node, ours, theirs) == _kind(other, ours, theirs)
        is_twin = is_kin and ours.format == theirs.format and not differing_attributes(node, other)
        is_twin = is_twin and all(each.relative < 0.01 for each in self._weight_differences(node, other))
        return is_twin, self._readers(node, ours) == self._readers(other, theirs), is_kin

    def _weight_differences(self, node: Node, other: Node) -> Iterator[Difference]:
        for name, partner in zip(node.inputs, other.inputs, strict=False):
            if name in self._our_constants or partner in self._their_constants:
                tensors = (
                    stored_tensor(self._theirs, partner) if partner else None,
                    stored_tensor(self._ours, name) if name else None,
                )
                yield difference(*tensors)

    def _readers(self, node: Node, network: Network) -> Counter[str]:
        readers = (reader for name in node.outputs if name for reader in network.consumers[name])
        return Counter(_kind(reader, self._ours, self._theirs) for reader in readers)
