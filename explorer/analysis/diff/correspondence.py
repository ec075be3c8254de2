"""Pairs the nodes of two models without running them.

Matched values, from the methods of `compare`, are the starting points. From each, the pairing spreads to the nodes that
compute and read it: first to identical nodes, then to nodes of the same op type.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.matching.by_structure import by_position
from explorer.analysis.compare.matching.node_diff import kind_of, with_defaults
from explorer.analysis.compare.matching.pairs import by_name
from explorer.analysis.stored_tensors import stored_tensor
from explorer.graph import Array, Category, Graph, Network, Node, Weight
from explorer.graph.traversal import reachable

_SAMPLE = 64
_BLOCKED_SUFFIX = "_nchwc"  # onnxruntime names a node in its blocked layout after the value that the node stands for
_SERIAL_SUFFIX = re.compile(r"_token_\d+$")  # which onnxruntime adds to make a name unique

_Item = TypeVar("_Item")


class Side:
    """One of the two models, with what the pairing needs to know of it."""

    def __init__(self, network: Network, other: Network) -> None:
        self.network = network
        defaults = (name for name, value in network.values.items() if value.weight is not None)
        self.constants = constant_names(network).union(defaults)
        self.kinds = {node: kind_of(node, network, other) for node in network.file_nodes}
        self.labels = {node: self._label(node, network.format == other.format) for node in network.file_nodes}
        """Equal for nodes with the same op, attributes and stored operands. Large tensors count by a sample."""
        self.bodies: dict[Node, Graph] = {}
        """The graph that holds each node. A TensorFlow frame only groups nodes, so it does not count."""
        self._index_bodies(network.graph, network.graph)

    def _index_bodies(self, graph: Graph, holder: Graph) -> None:
        for node in graph.nodes:
            self.bodies[node] = holder
            for body in node.bodies:
                self._index_bodies(body, holder if node.synthetic else body)

    def _label(self, node: Node, with_attributes: bool) -> Hashable:
        attributes = sorted(with_defaults(self.network, node).items()) if with_attributes else ()
        stored = [self.tensor(name) for name in (node.inputs or node.outputs)]
        return self.kinds[node], node.domain, _summary(attributes), _summary(stored)

    def tensor(self, name: str) -> Array | None:
        """The contents of a weight or of a constant node's output. None for any other value."""
        if name not in self.constants:
            return None
        weight, node = self.network.values[name].weight, self.network.producer(name)
        if weight is not None:
            return weight.array
        is_literal = node is not None and node.op.category is Category.CONSTANT and not node.inputs
        return stored_tensor(self.network, name) if is_literal else None

    def computed(self, names: Iterable[str]) -> list[str]:
        """Those of the values that depend on the model's inputs."""
        return [name for name in names if name and name not in self.constants]


def _is_learned(tensor: Array | None) -> bool:
    """Whether a tensor is likely to identify its node. Scalars and shapes recur all over a model."""
    return tensor is not None and tensor.size > 1 and tensor.dtype != np.int64


def _summary(setting: object) -> Hashable:
    setting = setting.array if isinstance(setting, Weight) else setting
    if isinstance(setting, np.ndarray):
        return setting.dtype.name, setting.shape, repr(setting.flat[:: setting.size // _SAMPLE + 1].tolist())
    return tuple(map(_summary, setting)) if isinstance(setting, list | tuple) else repr(setting)


def paired_ports(names: Sequence[str], others: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs the inputs or the outputs of two models by name, and the rest in order if equally many are left."""
    shared = set(names) & set(others)
    left, other_left = ([name for name in each if name not in shared] for each in (names, others))
    in_order = zip(left, other_left, strict=True) if len(left) == len(other_left) else ()
    return [*((name, name) for name in names if name in shared), *in_order]


class Correspondence:
    """A one-to-one pairing of nodes, and the pairs of values that have the same place in both models."""

    def __init__(self, ours: Side, theirs: Side, *, trust_names: bool) -> None:
        self.ours, self.theirs = ours, theirs
        self.partners: dict[Node, Node] = {}
        self.originals: dict[Node, Node] = {}
        """The inverse of `partners`."""
        self.anchors: list[tuple[str, str]] = []
        """Values with the same name, or the same position at paired nodes. A value may be in several pairs."""
        self._known_anchors: set[tuple[str, str]] = set()
        self._bodies: dict[Graph, Graph] = {}
        self._spread_from = [0, 0]
        """How many anchors have been tried for identical nodes, and how many for nodes of one kind."""
        one, other = ours.network, theirs.network
        self._pair_graphs(one.graph, other.graph)
        if trust_names:
            self._pair_by_names()
            self._anchor_quantised_results()
        else:
            self._pair_producers(by_position(one, other).items())
        self._pair_by_weights()
        self._spread()
        for node in other.file_nodes:
            if node not in self.originals and (original := self._nearest_of_its_kind(node)):
                self.pair(original, node)
                self._spread()
        self._anchor_by_weights()

    def pair(self, node: Node, other: Node) -> None:
        self.partners[node], self.originals[other] = other, node
        self._anchor(zip(node.outputs, other.outputs, strict=False))
        self._anchor(zip(node.inputs, other.inputs, strict=False))
        for body, other_body in zip(node.bodies, other.bodies, strict=False):
            self._pair_graphs(body, other_body)

    def _pair_graphs(self, graph: Graph, other: Graph) -> None:
        self._bodies[graph] = other
        for names, others in ((graph.inputs, other.inputs), (graph.outputs, other.outputs)):
            is_positional = graph is not self.ours.network.graph and len(names) == len(others)
            self._anchor(zip(names, others, strict=True) if is_positional else paired_ports(names, others))

    def _anchor(self, pairs: Iterable[tuple[str, str]]) -> None:
        for pair in filter(all, pairs):
            if pair not in self._known_anchors:
                self._known_anchors.add(pair)
                self.anchors.append(pair)

    def may_pair(self, node: Node, other: Node) -> bool:
        """Whether both nodes are free, and lie in bodies that are paired."""
        is_free = node not in self.partners and other not in self.originals and not (node.synthetic or other.synthetic)
        return is_free and self._bodies.get(self.ours.bodies[node]) is self.theirs.bodies[other]

    def _try(self, node: Node | None, other: Node | None) -> None:
        """Pairs two nodes if they are of one kind and may be paired."""
        if node and other and self.may_pair(node, other) and self.ours.kinds[node] == self.theirs.kinds[other]:
            self.pair(node, other)

    def _pair_by_names(self) -> None:
        one, other = self.ours.network, self.theirs.network
        values = list(by_name(one, other))
        self._anchor(values)
        named = {node.name: node for node in other.file_nodes if node.file_name}
        makers = {one.producer(name): other.producer(partner) for name, partner in reversed(values)}
        for node in one.file_nodes:
            self._try(node, named.get(node.name))
            self._try(node, makers.get(node))
        for name, node in named.items():
            if name.endswith(_BLOCKED_SUFFIX) and (value := name.removesuffix(_BLOCKED_SUFFIX)) in one.values:
                for original in self._free_chain(value):
                    self._try(original, node)

    def _anchor_quantised_results(self) -> None:
        """onnxruntime's integer ops keep the name of the float node, and give the result of its QuantizeLinear."""
        one = self.ours.network
        named = {node.name: node for node in one.file_nodes if node.outputs and node.outputs[0]}
        for other in self.theirs.network.file_nodes:
            node = named.get(_SERIAL_SUFFIX.sub("", other.name))
            if node and other.op_type == f"QLinear{node.op_type}":
                readers = one.consumers[node.outputs[0]]
                quantised = (each.outputs[0] for each in readers if each.op_type == "QuantizeLinear")
                self._anchor(zip(quantised, other.outputs, strict=False))

    def _free_chain(self, name: str) -> Iterator[Node]:
        """The free nodes that lead to one of our values by their first computed operands, nearest first."""
        while (node := self.ours.network.producer(name)) and node.is_pure and node not in self.partners:
            yield node
            if node.name in self.ours.network.defects or not (read := self.ours.computed(node.inputs)):
                return
            name = read[0]

    def _pair_producers(self, values: Iterable[tuple[str, str]]) -> None:
        makers = {self.ours.network.producer(name): self.theirs.network.producer(other) for name, other in values}
        for node in self.ours.network.file_nodes:
            self._try(node, makers.get(node))

    def _pair_by_weights(self) -> None:
        """Pairs the identical nodes that a weight identifies, wherever they are."""
        for node, other in _unique_pairs(self.ours.labels.items(), self.theirs.labels.items()):
            if any(_is_learned(self.ours.tensor(name)) for name in node.inputs):
                self._try(node, other)

    def _anchor_by_weights(self) -> None:
        """Separates fusions that follow each other, by the free nodes that have the same weight in both models.

        A fused layer starts at the node with its matrix, and a fused normalisation ends at the last with its weights.
        """

        def weights(side: Side, paired: dict[Node, Node]) -> Iterator[tuple[tuple[Node, int], Hashable]]:
            for node in side.network.file_nodes:
                if node not in paired and side.computed(node.outputs):
                    stored = enumerate(map(side.tensor, node.inputs))
                    yield from (((node, at), _summary(each)) for at, each in stored if _is_learned(each))

        starts: dict[str, str] = {}
        ends: dict[str, str] = {}
        shared = _unique_pairs(weights(self.ours, self.partners), weights(self.theirs, self.originals))
        for (node, at), (other, other_at) in shared:
            if node.op.category is Category.LAYER:
                starts |= {other.inputs[0]: node.inputs[0]} if at == other_at == 1 else {}
            elif other.op.category in (Category.NORMALISATION, Category.LAYER):
                ends[other.outputs[0]] = node.outputs[0]
        anchored = {other for _, other in self.anchors}
        self._anchor((name, other) for other, name in (ends | starts).items() if other not in anchored)

    def _spread(self) -> None:
        """Tries each anchor. Identical nodes always go first, so that a looser match never takes their partners."""
        keys = (self.ours.labels, self.theirs.labels), (self.ours.kinds, self.theirs.kinds)
        while self._spread_from[-1] < len(self.anchors):
            level = 0 if self._spread_from[0] < len(self.anchors) else 1
            name, other = self.anchors[self._spread_from[level]]
            self._spread_from[level] += 1
            here = _neighbours(self.ours.network, name, keys[level][0].get, self.partners)
            there = _neighbours(self.theirs.network, other, keys[level][1].get, self.originals)
            for node, partner in _unique_pairs(here, there):
                self._try(node, partner)

    def _nearest_of_its_kind(self, other: Node) -> Node | None:
        """Our free node of the same kind that is nearest to the other's place, with only free nodes on the way."""
        ours, theirs = self.ours, self.theirs

        def is_candidate(node: Node) -> bool:
            return self.may_pair(node, other) and ours.kinds[node] == theirs.kinds[other]

        def readers(names: Iterable[str]) -> list[Node]:
            found = (node for name in names if name for node in ours.network.consumers[name])
            return [node for node in found if node not in self.partners]

        if not (read := theirs.computed(other.inputs)):
            unread = not any(theirs.network.consumers[name] for name in other.outputs if name)
            free = filter(is_candidate, ours.network.file_nodes if unread else ())
            return next((node for node in free if ours.labels[node] == theirs.labels[other]), None)
        nearby = reachable(readers(self._start_of(read[0])), lambda n: () if is_candidate(n) else readers(n.outputs))
        return max(filter(is_candidate, nearby), key=lambda node: self._likeness(node, other), default=None)

    def _start_of(self, name: str) -> Sequence[str]:
        """Our values at the nearest paired place before one of the other model's values."""
        theirs = self.theirs
        while (node := theirs.network.producer(name)) and node.is_pure and node not in self.originals:
            if node.name in theirs.network.defects or not (read := theirs.computed(node.inputs)):
                return ()
            name = read[0]
        if node is not None:
            return self.originals[node].outputs if node in self.originals else ()
        return [ours for ours, other in self.anchors if other == name]

    def _likeness(self, node: Node, other: Node) -> tuple[bool, int]:
        """Whether the nodes are identical, and how many of their stored operands have the same shape."""
        stored = zip(map(self.ours.tensor, node.inputs), map(self.theirs.tensor, other.inputs), strict=False)
        alike = sum(one is not None and two is not None and one.shape == two.shape for one, two in stored)
        return self.ours.labels[node] == self.theirs.labels[other], alike


def _neighbours(
    network: Network, name: str, key: Callable[[Node], Hashable], paired: dict[Node, Node]
) -> Iterator[tuple[Node, Hashable]]:
    """The free nodes that compute or read a value, each with its key and the position of the value at it."""
    if (node := network.producer(name)) and node not in paired:
        yield node, (key(node), "output", node.outputs.index(name))
    if network.values[name].weight is None:  # a weight may be shared by nodes that have nothing else in common
        for node in network.consumers[name]:
            if node not in paired:
                yield node, (key(node), "input", node.inputs.index(name))


def _unique_pairs(
    ours: Iterable[tuple[_Item, Hashable]], theirs: Iterable[tuple[_Item, Hashable]]
) -> list[tuple[_Item, _Item]]:
    """Pairs the items whose key occurs exactly once on each side."""
    groups: dict[Hashable, tuple[list[_Item], list[_Item]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((ours, theirs)):
        for item, key in items:
            groups[key][side].append(item)
    return [(here[0], there[0]) for here, there in groups.values() if len(here) == len(there) == 1]
