"""Nodes that only convert weights, such as their DequantizeLinear. They still run as steps, but compute only once."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from explorer.evaluator.instructions import as_value
from explorer.graph import Category, Network, Node, Weight
from explorer.graph.dtypes import INT64, DType
from explorer.graph.operation import Provider
from explorer.graph.prepared import PreparedWeights
from explorer.settings import limits_in_force

_CONVERSIONS = frozenset((Category.CAST, Category.QUANTISATION, Category.ELEMENTWISE, Category.SHAPE))
_WIDE_BYTES = 4  # kernels compute in float32

_stores: weakref.WeakKeyDictionary[Network, PreparedWeights] = weakref.WeakKeyDictionary()


def _held_weight(node: Node) -> Weight | None:
    """The weight that a Constant node gives."""
    return getattr(node.op, "weight", None) if node.op.category is Category.CONSTANT and node.outputs else None


def _is_conversion(node: Node) -> bool:
    op = node.op
    if op.category not in _CONVERSIONS or not node.inputs or len(node.outputs) != 1:
        return False
    generates = op.category is Category.SHAPE and not node.moved_inputs  # such as a fill, which may have any size
    return node.is_pure and op.kernel_provider is Provider.OURS and not generates


def _widened_bytes(network: Network) -> int:
    """How much the weights of under 32 bits take as float32, without tables in which rows are only looked up."""
    weights: list[tuple[str, Weight | None]]
    weights = [(value.name, value.weight) for value in network.values.values() if value.weight]
    weights += [(node.outputs[0], _held_weight(node)) for node in network.nodes if not node.inputs and node.outputs]
    sizes = {name: math.prod(each.shape) for name, each in weights if each and each.dtype.itemsize < _WIDE_BYTES}
    readers = [node for node in network.nodes if not sizes.keys().isdisjoint(node.inputs)] if sizes else []
    return _WIDE_BYTES * sum(
        node.operation.parameters([sizes.get(name, 0) for name in node.inputs])
        for node in readers
        if node.computes and node.op.category is not Category.INDEX and node.name not in network.defects
    )


def _store_of(network: Network) -> PreparedWeights:
    if network not in _stores:
        _stores[network] = PreparedWeights(_widened_bytes(network))
    return _stores[network]


def reordered(network: Network, nodes: tuple[Node, ...]) -> Network:
    """The network with its main graph's nodes in another order. The two share their prepared weights."""
    copy = replace(network, graph=replace(network.graph, nodes=nodes))
    _stores[copy] = _store_of(network)
    return copy


class ConstantNodes:
    """Finds the nodes of one program that depend only on weights, as they are compiled in running order."""

    def __init__(self, network: Network) -> None:
        self.store = _store_of(network)
        self._values = network.values
        self._dtypes: dict[str, DType | None] = {"": None}
        """The constants that are known so far, each with its dtype if it is stored."""

    def memoised(self, node: Node, kernel: Callable[..., Any]) -> Callable[..., Any]:
        """The node's own kernel, which reuses its result if the node only converts weights."""
        store = self.store
        if not node.inputs and (weight := _held_weight(node)):
            self._dtypes[node.outputs[0]] = weight.dtype
            return lambda: store.add_constant(kernel())
        if not all(map(self._is_constant, node.inputs)) or not _is_conversion(node):
            return kernel
        if self._dtypes[node.inputs[0]] == INT64:  # arithmetic on sizes takes less time than storing its result
            return kernel
        self._dtypes[node.outputs[0]] = None

        def make(*operands: Any) -> Any:
            return as_value(kernel(*operands))

        def run(*operands: Any) -> Any:
            result = store.get(node, make, operands, 0)
            # If the limit has been lowered since, the kernel must get the chance to refuse.
            is_usable = result is not None and getattr(result, "nbytes", 0) <= limits_in_force().tensor_bytes
            return result if is_usable else kernel(*operands)

        return run

    def _is_constant(self, name: str) -> bool:
        if name not in self._dtypes and (weight := self._values[name].weight):
            self._dtypes[name] = weight.dtype
        return name in self._dtypes
