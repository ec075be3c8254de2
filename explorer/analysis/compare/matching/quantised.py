"""Matches a float model with its quantised form layer by layer, whatever the names and however large the error."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable, Iterable, Iterator

from explorer.analysis.compare.matching.pairs import Pairs, loop_depth
from explorer.analysis.compare.matching.saved_weights import originals, weight_names
from explorer.analysis.compare.matching.weights import NEAR, is_clipping, is_reshape, layer_weights, weight_distance
from explorer.analysis.quantisation import quantised_values
from explorer.graph import Call, Category, Network, Node
from explorer.ops.math.arithmetic import ADD
from explorer.ops.nn.normalisation import BatchNorm

_CLEAR_LEAD = 0.9  # among layers that read one value, the weights must be this much nearer than the next best


def by_quantised_layers(ours: Network, theirs: Network, pairs: Pairs) -> list[tuple[str, str]]:
    """Extends `pairs` along the layers of two models, if at least one of them is quantised."""
    if not (quantised_values(ours) or quantised_values(theirs)):
        return []
    known = [(name, pair.other) for name, pair in pairs.items()]
    if quantised_values(theirs):
        return list(_LayerMatcher(ours, theirs, known))
    return [(name, other) for other, name in _LayerMatcher(theirs, ours, [pair[::-1] for pair in known])]


def fused_away(plain: Network, quantised: Network, matched: Container[str]) -> set[str]:
    """The unmatched values of a float model that only a matched Relu or Clip reads, or that a call is given.

    The quantiser has fused that activation with its layer. The rounding belongs to both, so they must stay one step.
    A call rounds nothing, so its arguments must not be paired with their rounded forms.
    """
    if quantised_values(plain) or not quantised_values(quantised):
        return set()
    clips = (node for node in plain.nodes if is_clipping(node) and node.reads and node.outputs[0] in matched)
    fused = {name for node in clips if plain.consumers[name := node.reads[0]] == [node]}
    arguments = {name for node in plain.nodes if isinstance(node.op, Call) for name in node.bodies[0].inputs}
    return {name for name in fused | arguments if name not in matched}


class _Layers:
    """A network without its conversions: a value is known by its origin, and read by the nodes after them."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.table = quantised_values(network)
        self._constants = weight_names(network)

    def origin(self, name: str) -> str:
        return self.table.origin(name)

    def operands(self, node: Node) -> list[str]:
        """The origins of the operands that depend on the inputs, without scales and zero points."""
        computed = (name for name in node.inputs if name and name not in self._constants)
        return [self.origin(name) for name in computed if name not in self.table.parameters]

    def weights(self, node: Node) -> list[str]:
        return layer_weights(self.network, node, self._constants)

    def readers(self, name: str) -> list[Node]:
        return list(dict.fromkeys(self.table.readers(name)))

    def next_step(self, name: str) -> Node | None:
        """The only reader of a value, if it reads no other computed value and has one result."""
        match self.readers(name):
            case [node] if len(self.operands(node)) == len(node.outputs) == 1 and not self._is_output(name):
                return node
        return None

    def flattened_layers(self, name: str) -> list[Node]:
        """The layers that read a value between two reshapes. Preprocessing makes a MatMul and its bias into that."""
        layers = (self.next_step(node.outputs[0]) for node in self.readers(name) if is_reshape(node))
        return [
            layer
            for layer in layers
            if layer and _kind(layer) is Category.LAYER and is_reshape(self.next_step(layer.outputs[0]))
        ]

    def _is_output(self, name: str) -> bool:
        return self.table.final(name) in self.network.graph.outputs


def _kind(node: Node) -> Hashable:
    """Quantisers turn one kind of layer into another, such as a Gemm into a MatMul, so all layers are of one kind."""
    return Category.LAYER if node.op.category is Category.LAYER else node.operation.real_identity


class _LayerMatcher:
    def __init__(self, plain: Network, quantised: Network, known: list[tuple[str, str]]) -> None:
        self._ours, self._theirs = _Layers(plain), _Layers(quantised)
        self._partners = {self._ours.origin(name): self._theirs.origin(other) for name, other in known}
        self._taken = set(self._partners.values())

    def __iter__(self) -> Iterator[tuple[str, str]]:
        ours, theirs = self._ours, self._theirs
        yield from self._inside_calls()
        layers = (node for node in ours.network.nodes if node.computes and node not in ours.table.conversions)
        for node in layers:
            for name, partner in self._results(node) if self._partners.keys().isdisjoint(node.outputs) else ():
                is_new = name and partner and name not in self._partners
                if is_new and loop_depth(ours.network, name) == loop_depth(theirs.network, partner):
                    self._partners[name] = partner
                    self._taken.add(partner)
                    yield ours.table.final(name), theirs.table.final(partner)

    def _inside_calls(self) -> Iterator[tuple[str, str]]:
        """A converter inlines calls. So the match of a call's result is also that of the value which the body makes."""
        network = self._ours.network
        for name, partner in list(self._partners.items()):
            source = originals(network, name)[-1]
            if network.values[source].owner != network.values[name].owner and source not in self._partners:
                self._partners[source] = partner
                yield source, self._theirs.table.final(partner)

    def _results(self, node: Node) -> Iterable[tuple[str, str]]:
        """Our values and theirs that correspond, if this node's operands are matched."""
        if (other := self._counterpart(node)) is None:
            return [(node.outputs[0], self._partner(node.inputs[0]))] if self._is_dropped(node) else []
        if len(node.outputs) > 1:
            return zip(node.outputs, other.outputs, strict=False)
        name, partner = self._ends(node, other)
        return [] if partner in self._taken else [(name, partner)]

    def _is_dropped(self, node: Node) -> bool:
        """Whether a Relu or Clip is gone although other nodes read its operand too. Its readers get that operand."""
        if not (is_clipping(node) and node.reads and (partner := self._partner(node.inputs[0]))):
            return False
        kinds = {_kind(other) for other in self._theirs.readers(partner) if other.computes}
        readers = self._ours.readers(node.outputs[0])
        is_bypassed = bool(readers) and all(reader.computes and _kind(reader) in kinds for reader in readers)
        return is_bypassed and not any(map(is_clipping, self._theirs.readers(partner)))

    def _partner(self, name: str) -> str:
        """The match of a value, or of the value that it copies, since quantisers drop copies. "" if there is none."""
        sources = map(self._ours.origin, originals(self._ours.network, name))
        return next((self._partners[each] for each in sources if each in self._partners), "")

    def _counterpart(self, node: Node) -> Node | None:
        """Their node that does the same to the same operands."""
        operands = list(map(self._partner, self._ours.operands(node)))
        if not operands or not all(operands):
            return None
        found = [
            other
            for other in self._theirs.readers(operands[0])
            if other.computes and _kind(other) == _kind(node) and self._taken.isdisjoint(other.outputs)
            if self._theirs.operands(other) == operands
        ]
        if node.op.category is not Category.LAYER and len(found) == 1:
            return found[0]
        if node.op.category is Category.LAYER and len(operands) == 1:
            found += filter(self._is_flattened, self._theirs.flattened_layers(operands[0]))
        if not self._ours.weights(node):
            found = [other for other in found if not self._theirs.weights(other)]
            return found[0] if len(found) == 1 else None
        return self._by_weights(node, found)

    def _by_weights(self, node: Node, candidates: list[Node]) -> Node | None:
        """The candidate that has this node's weights or, if a bad scale has changed them, the only one that is left."""
        distances = {other: self._distance(node, other) for other in candidates}
        fitting = sorted((other for other in distances if distances[other] < math.inf), key=distances.__getitem__)
        if fitting and distances[fitting[0]] < NEAR:
            is_clear = len(fitting) < 2 or distances[fitting[0]] < _CLEAR_LEAD * distances[fitting[1]]
            return fitting[0] if is_clear else None
        readers = self._ours.readers(self._ours.operands(node)[0])
        siblings = [each for each in readers if each is not node and _kind(each) == _kind(node)]
        left = [other for other in fitting if all(self._distance(each, other) >= NEAR for each in siblings)]
        return left[0] if len(left) == 1 else None

    def _distance(self, node: Node, other: Node) -> float:
        weights, others = self._ours.weights(node), self._theirs.weights(other)
        if not (weights and others):
            return math.inf
        return weight_distance(self._ours.network, weights[0], self._theirs.network, others[0])

    def _is_flattened(self, other: Node) -> bool:
        """Whether their layer reads a reshape that our model lacks."""
        return self._theirs.operands(other)[0] not in self._taken and self._taken.isdisjoint(other.outputs)

    def _ends(self, node: Node, other: Node) -> tuple[str, str]:
        """The two values that correspond, after the steps that one side has fused into its node. "" if none do."""
        name, partner = node.outputs[0], other.outputs[0]
        if self._is_flattened(other) and (reshape := self._theirs.next_step(partner)):
            partner = reshape.outputs[0]
        extra_weights = len(self._theirs.weights(other)) - len(self._ours.weights(node))
        if extra_weights < 0 and (step := self._theirs.next_step(partner)) and _kind(step) == ADD.identity:
            partner, extra_weights = step.outputs[0], 0  # their bias is a node of its own
        kinds = {_kind(reader) for reader in self._theirs.readers(partner) if reader.computes}
        while (step := self._ours.next_step(name)) and step.computes and name not in self._partners:
            is_bias = extra_weights > 0 and _kind(step) == ADD.identity
            is_fusible = is_clipping(step) or step.op.identity is BatchNorm or step.copied_input
            if not (is_bias or (is_fusible and _kind(step) not in kinds)):
                break
            name = step.outputs[0]
            if is_bias or step.op.identity is BatchNorm:
                extra_weights = 0
        return ("", "") if extra_weights and _kind(node) is Category.LAYER else (name, partner)
