"""Finds the nodes of the other model that each stand in the place of several of the model's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable

from explorer.analysis.compare.fusion import Fusion
from explorer.analysis.diff.correspondence import Correspondence, Side
from explorer.graph import Category, Node
from explorer.graph.traversal import reachable

_ADAPTERS = Category.SHAPE, Category.CAST
_LAYOUT_CONVERSIONS = "ReorderInput", "ReorderOutput"  # onnxruntime adds them, and they replace nothing
_EPILOGUES = Category.ELEMENTWISE, Category.NORMALISATION, Category.ACTIVATION


class FusionFinder:
    """Groups the nodes that a correspondence left free. One node in the place of one other is paired with it."""

    def __init__(self, found: Correspondence) -> None:
        self._found, self._ours, self._theirs = found, found.ours, found.theirs
        self._members: dict[Node, list[Node]] = defaultdict(list)
        self._fused_into: dict[Node, Node] = {}
        self._anchored = {name for name, _ in found.anchors}, {other for _, other in found.anchors}

    def fusions(self) -> list[Fusion]:
        self._pair_renamed_ops()
        self._find_replacements()
        for node in self._ours.network.file_nodes:
            if self._is_free(node) and (into := self._absorber_before(node) or self._absorber_after(node)):
                self._fuse([node], into)
        groups = []
        for into, nodes in self._members.items():
            kept = [self._found.originals[into]] if into in self._found.originals else []
            groups.append((sorted([*kept, *nodes], key=lambda node: node.index), into))
        groups.sort(key=lambda group: group[0][-1].index)
        return [Fusion(tuple(node.name for node in nodes), into.name, into.op_type) for nodes, into in groups]

    def _fuse(self, nodes: list[Node], into: Node) -> None:
        self._members[into] += nodes
        self._fused_into |= dict.fromkeys(nodes, into)

    def _is_free(self, node: Node) -> bool:
        is_taken = node in self._found.partners or node in self._fused_into
        return not is_taken and node.computes and bool(self._ours.computed(node.outputs))

    def _is_new(self, other: Node) -> bool:
        is_taken = other in self._found.originals or other in self._members
        is_taken = is_taken or other.op_type in _LAYOUT_CONVERSIONS
        return not is_taken and other.computes and bool(self._theirs.computed(other.outputs))

    def _pair_renamed_ops(self) -> None:
        """Pairs the nodes that keep their name, and the names of their values, but not their op."""
        named = {node.name: node for node in self._theirs.network.file_nodes if node.file_name}
        for node in self._ours.network.file_nodes:
            other = named.get(node.name)
            if other and self._found.may_pair(node, other) and node.outputs[:1] == other.outputs[:1]:
                operands = set(self._ours.computed(node.inputs)) & set(other.inputs)
                if operands or node.inputs == other.inputs:
                    self._found.pair(node, other)

    def _find_replacements(self) -> None:
        """For each new node with an anchored output, compares the nodes that lead to that value in the two models."""
        ours, theirs = self._ours, self._theirs
        ends: dict[Node, list[Node]] = defaultdict(list)
        for name, other in self._found.anchors:
            node, last = ours.network.producer(name), theirs.network.producer(other)
            if node and last and self._found.may_pair(node, last):
                ends[last].append(node)
        for last in filter(self._is_new, sorted(ends, key=lambda node: node.index)):
            old = _region(ours, filter(self._is_free, ends[last]), self._anchored[0], self._is_free)
            new = _region(theirs, [last], self._anchored[1], self._is_new)
            only_adapts = all(node.op.category in _ADAPTERS for node in old)
            main = [node for node in new if only_adapts or node.op.category not in _ADAPTERS]
            if len(old) == len(new) == 1 or [len(each.inputs) for each in old] == [len(each.inputs) for each in new]:
                for pair in zip(old, new, strict=True):
                    self._found.pair(*pair)
            elif len(old) > 1 and len(main) == 1:
                self._fuse(old, main[0])
            elif len(old) > len(new) and last.domain and all(map(_prepares_operands, new[1:])):
                self._fuse(old, last)

    def _absorber_before(self, node: Node) -> Node | None:
        """The changed node that has taken in this reader of its result, as a Conv does a BatchNormalization."""
        network, found = self._ours.network, self._found
        candidates = []
        for name in self._ours.computed(node.inputs):
            source = network.producer(name)
            into = source and (found.partners.get(source) or self._fused_into.get(source))
            if into in found.originals and network.consumers[name] == [node]:
                candidates.append(into)
        if not candidates:
            return None
        into = max(candidates, key=lambda each: each.index)  # a sum goes into the operand that is computed last
        original = found.originals[into]
        if into.domain != original.domain:
            return into if node.op.category in _EPILOGUES else None
        is_scale_or_shift = node.op.category is Category.ELEMENTWISE and len(node.inputs) == 2
        is_linear = is_scale_or_shift or node.op.category is Category.NORMALISATION
        is_in_weights = is_linear and len(self._ours.computed(node.inputs)) == 1
        has_weights = original.op.category is Category.LAYER
        return into if is_in_weights and has_weights and self._is_changed(original) else None

    def _absorber_after(self, node: Node) -> Node | None:
        """The changed node that has taken in this rearrangement of its operand, as a Conv does a Pad."""
        readers = [reader for name in node.outputs if name for reader in self._ours.network.consumers[name]]
        if len(readers) != 1 or node.op.elementwise or not node.moved_inputs or readers[0] not in self._found.partners:
            return None
        into = self._found.partners[readers[0]]
        is_gone = not any(name in into.inputs for name in node.outputs)
        is_settable = readers[0].op.category in (Category.LAYER, Category.POOL) or readers[0].op_type == node.op_type
        return into if is_gone and is_settable and self._is_changed(readers[0]) else None

    def _is_changed(self, node: Node) -> bool:
        return self._ours.labels[node] != self._theirs.labels[self._found.partners[node]]


def _prepares_operands(node: Node) -> bool:
    """Whether a new node may only serve a fused op, as a mask's ReduceSum does, and is no fusion itself."""
    return not node.domain and node.op.category not in (Category.LAYER, Category.NORMALISATION, Category.ACTIVATION)


def _region(side: Side, ends: Iterable[Node], stops: Container[str], is_free: Callable[[Node], bool]) -> list[Node]:
    """The nodes `ends`, and the free nodes that lead to them from the values `stops`."""

    def sources(node: Node) -> list[Node]:
        producers = (side.network.producer(name) for name in node.reads if name not in stops)
        return [each for each in producers if each and is_free(each) and side.bodies[each] is side.bodies[node]]

    return reachable(ends, sources)
