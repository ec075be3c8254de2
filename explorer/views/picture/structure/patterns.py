"""Recognises familiar computations by op identity and wiring, so that the same code serves every format.

Each matcher starts at one node, checks the computation that defines its pattern, and returns the pattern's nodes.
A search never visits more than `_REACH` nodes, which keeps the work linear.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from explorer.graph import Category, Node
from explorer.ops.math import arithmetic, special
from explorer.ops.math.einsum import Einsum
from explorer.ops.math.matrices import Gemm, MatMul
from explorer.ops.math.reductions import Reduce, mean_over
from explorer.ops.nn.attention import Attention, ScaledDotProductAttention
from explorer.ops.nn.convolution import Conv
from explorer.ops.nn.softmax import LogSoftmax, Softmax
from explorer.ops.quantised.layers import IntegerMatMul, QuantisedMatMul
from explorer.ops.quantised.packed import PackedMatMul
from explorer.ops.quantised.quantise import Dequantize, Quantize
from explorer.views.picture.structure.dataflow import Dataflow

ATTENTION, FEED_FORWARD, NORMALISATION = "attention", "feed-forward", "normalisation"
RESIDUAL, QUANTISE_DEQUANTISE = "residual block", "quantise–dequantise"

_REACH = 120
_MAX_BRANCH_LAYERS = 8
_ADD, _SUBTRACT, _MULTIPLY = arithmetic.ADD.identity, arithmetic.SUBTRACT.identity, arithmetic.MULTIPLY.identity
_DIVIDE, _MEAN = arithmetic.DIVIDE.identity, (Reduce, mean_over)
_PRODUCTS = MatMul, Gemm, Einsum, IntegerMatMul, QuantisedMatMul, PackedMatMul
_MOVING = Category.SHAPE, Category.INDEX, Category.CAST, Category.QUANTISATION
_LIGHT = *_MOVING, Category.ELEMENTWISE, Category.LOGIC


class Pattern(NamedTuple):
    label: str
    nodes: frozenset[Node]
    """The nodes that compute its data. Those that prepare its weights and sizes are not listed."""


def find_patterns(flow: Dataflow) -> list[Pattern]:
    """All patterns, each after those within it. Two patterns are either disjoint or nested."""
    matcher = _Matcher(flow)
    found: list[Pattern] = []
    outermost: dict[Node, Pattern] = {}
    for label, match, may_hold in (
        (QUANTISE_DEQUANTISE, matcher.quantise_dequantise, ()),
        (NORMALISATION, matcher.normalisation, (QUANTISE_DEQUANTISE,)),
        (ATTENTION, matcher.attention, (QUANTISE_DEQUANTISE,)),
        (FEED_FORWARD, matcher.feed_forward, (QUANTISE_DEQUANTISE,)),
        (RESIDUAL, matcher.residual, (QUANTISE_DEQUANTISE, NORMALISATION)),
    ):
        for nodes in filter(None, map(match, flow.operands)):
            inner = {outermost[node] for node in nodes if node in outermost}
            if all(pattern.label in may_hold for pattern in inner):
                found.append(Pattern(label, frozenset(nodes).union(*(pattern.nodes for pattern in inner))))
                outermost.update(dict.fromkeys(found[-1].nodes, found[-1]))
    return found


class _Matcher:
    def __init__(self, flow: Dataflow) -> None:
        self._flow, self._operands = flow, flow.operands
        self._identities = {node: node.op.identity for node in flow.operands}
        self._depths: dict[str, int] = {}  # the most layers on any path to each value
        for node, names in flow.operands.items():
            depth = max((self._depths.get(name, 0) for name in names), default=0)
            self._depths.update(dict.fromkeys(node.outputs, depth + (node.op.category is Category.LAYER)))

    def quantise_dequantise(self, node: Node) -> set[Node] | None:
        if not self._is(node, Quantize):
            return None
        readers = list(self._flow.readers(node))
        is_pair = readers and all(self._is(each, Dequantize) and each.inputs[0] in node.outputs for each in readers)
        return {node, *readers} if is_pair else None

    def normalisation(self, root: Node) -> set[Node] | None:
        """x, centred or not, divided by the root of its variance or mean square; then a scale and a shift."""
        if not self._is(root, arithmetic.SQRT.identity, special.RECIPROCAL_SQRT.identity):
            return None
        variance = self._source(root.inputs[0])
        while self._is(step := self._producer(variance), _ADD, arithmetic.MAXIMUM.identity) and self._is_unary(step):
            variance = self._source(self._data(step)[0])  # an epsilon
        if (x := self._spread_of(variance)) is None:
            return None
        is_inverse, last = not self._is(root, arithmetic.SQRT.identity), self._next(root)
        while last and self._is_unary(last):
            if self._is(last, arithmetic.RECIPROCAL.identity) or self._divides_by(last, self._data(last)[0]):
                is_inverse = not is_inverse
            elif not self._is(last, _MULTIPLY) and not self._is_copy(last):
                return None
            root, last = last, self._next(last)
        for last in self._flow.readers(root):
            others = [self._uncentred(name) for name in self._data(last) if name not in root.outputs]
            if others == [x] and (self._is(last, _MULTIPLY) if is_inverse else self._divides_by(last, root.outputs[0])):
                return self._back_to(x, self._after_scale_and_shift(last, x))
        return None

    def attention(self, node: Node) -> set[Node] | None:
        """softmax(Q Kᵀ) V with any scaling and masking, and the projections before and after it."""
        if self._is(node, Attention, ScaledDotProductAttention):
            nodes, product = {node}, node
        elif self._is(node, Softmax) and self._has_scores(node):
            nodes = {node}
            weighting = (each for each in self._grow_down(nodes, self._is_light) if self._is_product(each, 2))
            if (found := next(weighting, None)) is None:
                return None
            nodes.add(product := found)
            if (join := self._next(product)) and self._is(join, _ADD) and len(self._data(join)) == 2:
                # Relative positions: a second term is computed from the same weights.
                term = next((each for each in self._flow.producers(join) if each is not product), None)
                if term and (side := self._back_to(node.outputs[0], term)):
                    nodes.update(side, [product := join])
        else:
            return None
        for each in self._grow_down(nodes, lambda each: self._is_light(each) or self._is_projection(each), product):
            if self._is_projection(each) and each in nodes:
                nodes.update(self._bias(each))
                break
        self._grow_up(nodes, lambda each: self._is_light(each) or self._is_product(each) or self._is_projection(each))
        return self._without_side_inputs(nodes, node)

    def feed_forward(self, last: Node) -> set[Node] | None:
        """A projection to another width, an activation with or without a gate, and a projection back."""
        if not self._is_product(last, 1) or (widths := self._widths(last)) is None:
            return None
        nodes = {last}

        def belongs(node: Node) -> bool:
            if self._is_product(node, 1):
                return self._widths(node) == widths
            return self._is_light(node) or self._is_activation(node)

        self._grow_up(nodes, belongs, through=last)
        firsts = [node for node in nodes if node is not last and self._is_product(node)]
        made = {name for node in nodes for name in node.outputs}
        entries = {name for node in nodes for name in self._data(node) if name not in made}
        has_activation = any(map(self._is_activation, nodes))
        if firsts and has_activation and entries <= {name for node in firsts for name in node.inputs}:
            return nodes.union(self._bias(last))
        return None

    def residual(self, join: Node) -> set[Node] | None:
        """x + f(x), where f has more layers than the shortcut, which may have one; then an activation."""
        if not self._is(join, _ADD, arithmetic.SUM.identity) or len(set(self._data(join))) != 2:
            return None
        (low, shortcut), (high, _) = sorted((self._depths.get(name, 0), name) for name in set(self._data(join)))
        if not 0 < high - low <= _MAX_BRANCH_LAYERS:
            return None
        nodes, frontier = {join}, set(self._data(join))
        while len(frontier) > 1:  # back to the one value from which both operands come
            latest = max(filter(None, map(self._producer, frontier)), key=lambda node: node.index, default=None)
            if latest is None or len(nodes) > _REACH // 3 or not nodes.issuperset(self._flow.readers(latest)):
                return None
            if not latest.computes or latest.owner != join.owner or not self._data(latest):
                return None
            nodes.add(latest)
            frontier = frontier.difference(latest.outputs).union(self._data(latest))
        (fork,) = frontier
        if low - self._depths.get(fork, 0) > 1 or not self._is_shortcut(shortcut, fork):
            return None
        last = join
        while (after := self._next(last)) and len(nodes) < _REACH:
            # A copy with several readers may be where the next block forks, unless it ends a pair.
            is_inner_copy = self._is_copy(after) and (self._next(after) or self._is(after, Dequantize))
            if not is_inner_copy and not self._is_activation(after):
                break
            nodes.add(last := after)
        return nodes

    # Single nodes

    def _is(self, node: Node | None, *identities: object) -> bool:
        return node is not None and self._identities[node] in identities

    def _data(self, node: Node | None) -> list[str]:
        return [] if node is None else self._operands[node]

    def _is_unary(self, node: Node | None) -> bool:
        return len(self._data(node)) == 1

    def _is_light(self, node: Node) -> bool:
        return node.op.category in _LIGHT and node.computes

    def _is_activation(self, node: Node) -> bool:
        return node.op.category is Category.ACTIVATION and not self._is(node, Softmax, LogSoftmax)

    def _is_copy(self, node: Node | None) -> bool:
        """Whether the node passes on its operand, perhaps in another dtype."""
        if node is None or not node.computes:
            return False
        return bool(node.copied_input) or node.op.category is Category.CAST or self._is(node, Quantize, Dequantize)

    def _is_product(self, node: Node, operands: int | None = None) -> bool:
        """Whether the node multiplies matrices. With one operand of data it is a projection."""
        if not self._is(node, *_PRODUCTS):
            return False
        factors = node.inputs[::3][:2] if self._is(node, QuantisedMatMul) else node.inputs[:2]
        return operands in (None, sum(name in self._data(node) for name in factors))

    def _is_projection(self, node: Node) -> bool:
        return self._is_product(node, 1) or (self._is(node, Conv) and self._is_unary(node))

    def _divides_by(self, node: Node, name: str) -> bool:
        return self._is(node, _DIVIDE) and node.inputs[1] == name

    def _widths(self, projection: Node) -> list[int] | None:
        """The two sizes of a projection's weight, in ascending order, unless they are equal."""
        weights = filter(None, map(self._flow.weight, projection.inputs))
        shape = next((sorted(weight.shape) for weight in weights if len(weight.shape) == 2), None)
        return shape if shape and shape[0] != shape[1] else None

    # Chains of nodes

    def _producer(self, name: str) -> Node | None:
        producer = self._flow.network.producer(name) if name else None
        return producer if producer in self._operands else None

    def _next(self, node: Node) -> Node | None:
        """The node's reader, if it has only one."""
        readers = list(itertools.islice(self._flow.readers(node), 2))
        return readers[0] if len(readers) == 1 and readers[0].index > node.index else None

    def _source(self, name: str) -> str:
        """The value of which this one is a copy."""
        for _ in range(_REACH):
            if not self._is_copy(producer := self._producer(name)) or not self._data(producer):
                break
            name = self._data(producer)[0]
        return name

    def _operand_of(self, name: str, *identities: object) -> str | None:
        """The first operand of the node that makes the value, if that node is one of these ops."""
        node = self._producer(self._source(name))
        return self._source(node.inputs[0]) if node and self._is(node, *identities) else None

    def _uncentred(self, name: str) -> str:
        """x, given x - mean(x). Any other value stands for itself."""
        node = self._producer(name := self._source(name))
        if node and self._is(node, _SUBTRACT, special.SQUARED_DIFFERENCE.identity):
            x = self._source(node.inputs[0])
            return x if self._operand_of(node.inputs[1], _MEAN) == x else name
        return name

    def _squared(self, name: str | None) -> str | None:
        """x, given x² or (x - mean(x))²."""
        if name is None or (node := self._producer(name)) is None:
            return None
        if self._is(node, special.SQUARED_DIFFERENCE.identity):
            return x if (x := self._uncentred(name)) != name else None
        exponent = self._flow.setting(node.inputs[1]) if self._is(node, arithmetic.POWER.identity) else None
        is_square = (
            self._is(node, special.SQUARE.identity)
            or (self._is(node, _MULTIPLY) and node.inputs[0] == node.inputs[1])
            or (exponent is not None and exponent.ravel().tolist() == [2])
        )
        return self._uncentred(node.inputs[0]) if is_square else None

    def _spread_of(self, name: str) -> str | None:
        """x, given its mean square or its variance, which may be written as mean(x²) - mean(x)²."""
        node = self._producer(name)
        if node is None or not self._is(node, _SUBTRACT):
            return self._squared(self._operand_of(name, _MEAN))
        squared = self._squared(self._operand_of(node.inputs[0], _MEAN))
        mean = self._squared(self._source(node.inputs[1]))
        averaged = mean and self._operand_of(mean, _MEAN)
        return squared if averaged and self._uncentred(averaged) == squared else None

    def _after_scale_and_shift(self, last: Node, x: str) -> Node:
        for identity in (_MULTIPLY, _ADD):
            after = self._next(last)
            while after and self._is_copy(after):
                after = self._next(after)
            if after and self._is(after, identity):
                # TensorFlow folds the mean into the shift: x * scale + (beta - mean * scale).
                shifts = [self._producer(name) for name in self._data(after) if name not in last.outputs]
                if self._is_unary(after) or (
                    all(self._is(each, _SUBTRACT) for each in shifts) and self._back_to(x, after)
                ):
                    last = after
        return last

    def _bias(self, projection: Node) -> list[Node]:
        """The nodes that add a bias to a projection's result."""
        chain = [projection]
        while (after := self._next(chain[-1])) and len(chain) < _REACH:
            chain.append(after)
            if self._is(after, _ADD) and self._is_unary(after):
                return chain
            rescales = self._is(projection, IntegerMatMul) and self._is(after, _MULTIPLY)
            if after.op.category not in _MOVING and not rescales:
                break
        return []

    def _has_scores(self, softmax: Node) -> bool:
        """Whether the softmax is applied to a product of two operands of data, after scaling and masking."""
        axis = str(softmax.attributes.get("axis", -1))
        if axis == "0" or (axis.startswith("-") and axis != "-1"):
            return False
        queue = self._flow.producers(softmax)
        for node in queue:
            if self._is_product(node, 2):
                return True
            if self._is_light(node) and len(queue) < _REACH:
                queue += [each for each in self._flow.producers(node) if each not in queue]
        return False

    def _is_shortcut(self, name: str, fork: str) -> bool:
        """Whether the value comes from the fork along one path that has no activation."""
        while name != fork:
            node = self._producer(name)
            if node is None or not self._is_unary(node) or node.op.category is Category.ACTIVATION:
                return False
            name = self._data(node)[0]
        return True

    # Regions

    def _back_to(self, x: str, last: Node) -> set[Node] | None:
        """The nodes that compute `last` from x, or None if it needs any other data."""
        nodes = [last]
        for node in nodes:
            for name in self._data(node):
                producer = self._producer(name)
                if name != x and (producer is None or len(nodes) > _REACH):
                    return None
                if name != x and producer and producer not in nodes:
                    nodes.append(producer)
        return set(nodes)

    def _without_side_inputs(self, nodes: set[Node], centre: Node) -> set[Node]:
        """Leaves out what does not follow from a product, such as the making of a mask."""
        kept = {centre}
        for node in sorted(nodes, key=lambda node: node.index):
            if node.op.category is Category.LAYER or not kept.isdisjoint(self._flow.producers(node)):
                kept.add(node)
        return kept

    def _grow_down(
        self, nodes: set[Node], belongs: Callable[[Node], bool], start: Node | None = None
    ) -> Iterator[Node]:
        """Yields the readers of `nodes` in order, having added each that belongs and reads no other data."""
        queue = [
            (reader.index, reader) for node in ([start] if start else nodes) for reader in self._flow.readers(node)
        ]
        heapq.heapify(queue)
        while queue and len(nodes) < _REACH:
            _, node = heapq.heappop(queue)
            if node not in nodes and belongs(node) and all(self._producer(name) in nodes for name in self._data(node)):
                nodes.add(node)
                for reader in self._flow.readers(node):
                    heapq.heappush(queue, (reader.index, reader))
            yield node

    def _grow_up(self, nodes: set[Node], belongs: Callable[[Node], bool], through: Node | None = None) -> None:
        """Adds the producers that belong and that only `nodes` read. It stops at projections other than `through`."""
        queue = [(-node.index, node) for node in nodes]  # the latest first, so that a node's readers are decided
        heapq.heapify(queue)
        seen = set(nodes)
        while queue and len(nodes) < _REACH:
            _, node = heapq.heappop(queue)
            if node not in nodes and not (belongs(node) and nodes.issuperset(self._flow.readers(node))):
                continue
            nodes.add(node)
            if node is through or not self._is_projection(node):
                for producer in self._flow.producers(node):
                    if producer not in seen and producer.owner == node.owner:
                        seen.add(producer)
                        heapq.heappush(queue, (-producer.index, producer))
