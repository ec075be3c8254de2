"""Separates a model's data from its weights and sizes, and tells whether two sets of nodes have the same structure."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection, Hashable, Iterable, Iterator

import numpy as np

from explorer.errors import ExplorerError
from explorer.graph import Array, Category, Network, Node
from explorer.graph.dtypes import is_float
from explorer.graph.network import Weight
from explorer.ops.array.creation import Constant

_MAX_SETTING_SIZE = 8


class Dataflow:
    """A value is *static* if it is computed from constants, variables and sizes alone. Any other value is *data*."""

    def __init__(self, network: Network, constants: Collection[str], results: Collection[str]) -> None:
        self.network = network
        self._is_quantised = any(node.op.category is Category.QUANTISATION for node in network.nodes)
        self._numbers: dict[Hashable, int] = {}
        self._static = {name: self._number(self._describe_constant(name)) for name in constants}
        """A value number for each static value. Equal numbers mean equal ops on constants of equal types."""
        self.operands: dict[Node, list[str]] = {}
        """For each node that computes data, the data that it reads. Back edges are left out, so there is no cycle."""
        self._tokens: dict[Node, int] = {}
        for node in network.nodes:
            if not node.outputs or node.outputs[0] not in constants:
                self._add(node)
        for node in reversed(list(self.operands)):  # a slice that is taken only to be measured is a part of a size
            if node.op.category in (Category.SHAPE, Category.INDEX) and self._is_only_measured(node, results):
                del self.operands[node], self._tokens[node]

    def producers(self, node: Node) -> list[Node]:
        """The nodes whose data the node reads."""
        return [producer for name in self.operands[node] if (producer := self.network.producer(name)) in self.operands]

    def readers(self, node: Node) -> Iterator[Node]:
        """The nodes that read the node's data, and not only its shape."""
        consumers = self.network.consumers
        return (reader for name in node.outputs if name for reader in consumers[name] if reader in self.operands)

    def token(self, nodes: Iterable[Node]) -> int:
        """A number that is equal for equal ops, attributes and static operands in equal order. It ignores wiring."""
        return self._number(tuple(self._tokens[node] for node in nodes if node in self._tokens))

    def fingerprint(self, nodes: Iterable[Node]) -> Hashable:
        """Like `token`, but equal only if the nodes are also wired in the same way, whatever their names."""
        places: dict[str, int] = {}
        described = []
        for node in filter(self._tokens.__contains__, nodes):
            ports = [name for body in node.bodies for name in (*body.inputs, *body.outputs)]
            wires = [
                places.setdefault(name, len(places)) if name not in self._static else -1 - self._static[name]
                for name in (*node.inputs, *ports, *node.outputs)
            ]
            described.append((self._tokens[node], *wires))
        return tuple(described)

    def weight(self, name: str) -> Weight | None:
        """The stored tensor that a static value comes from, through ops such as a cast or a transpose."""
        while name in self._static:
            node = self.network.producer(name)
            if node is None or isinstance(node.op, Constant):
                return self._stored(name)
            name = next(iter(node.inputs), "")
        return None

    def setting(self, name: str) -> Array | None:
        """The contents of a value that comes from a small stored tensor, such as an exponent or a list of axes."""
        return _small_array(self.weight(name))

    def _add(self, node: Node) -> None:
        static, op = self._static, node.op
        if node.copied_input in static and node.computes:
            static[node.outputs[0]] = static[node.inputs[0]]  # exporters put an Identity on weights that are equal
            return
        attributes = tuple(sorted((key, _text(each)) for key, each in node.attributes.items() if key[:1] != "_"))
        token = self._number((node.domain, node.op_type, attributes, tuple(map(static.get, node.inputs))))
        data = [name for name in node.reads if name not in static]
        reads_weights = op.category is Category.STATE and not op.has_effect
        if node.computes and (op.lost_axis == "measured" or (not data and (node.is_pure or reads_weights))):
            static.update((name, self._number((token, at))) for at, name in enumerate(node.outputs) if name)
        else:
            producers = zip(data, map(self.network.producer, data), strict=True)
            self.operands[node] = [name for name, producer in producers if not producer or producer.index < node.index]
            self._tokens[node] = token

    def _is_only_measured(self, node: Node, results: Collection[str]) -> bool:
        is_read = any(self.network.consumers[name] for name in node.outputs if name)
        return is_read and not any(self.readers(node)) and not any(name in results for name in node.outputs)

    def _number(self, description: Hashable) -> int:
        return self._numbers.setdefault(description, len(self._numbers))

    def _stored(self, name: str) -> Weight | None:
        node = self.network.producer(name)
        return node.op.weight if node and isinstance(node.op, Constant) else self.network.values[name].weight

    def _describe_constant(self, name: str) -> Hashable:
        """A weight is described by its type. A setting, such as a list of axes or an exponent, also by its contents."""
        if (weight := self._stored(name)) is None:
            return name
        # The float scalars of a quantised model are scales, which differ from layer to layer as weights do.
        is_number = is_float(weight.dtype) and not weight.shape and not self._is_quantised
        array = _small_array(weight) if is_number or weight.dtype in (np.int32, np.int64) else None
        return weight.dtype, weight.shape, None if array is None else array.tobytes()


def _small_array(weight: Weight | None) -> Array | None:
    if weight is not None and math.prod(weight.shape) <= _MAX_SETTING_SIZE:
        with contextlib.suppress(ExplorerError):  # a model is drawn even if its weights are missing
            return weight.array
    return None


def _text(attribute: object) -> str:
    return repr(attribute.tolist() if isinstance(attribute, np.ndarray) else attribute)
