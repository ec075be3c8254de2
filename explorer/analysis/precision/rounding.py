"""Runs a model as if it had been converted to a narrower float, but for some nodes.

A node's operands and results are rounded, and it computes in their own dtype in between, as most hardware does.
"""

from __future__ import annotations

import copy
from collections import ChainMap, defaultdict
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

import numpy as np

from explorer.evaluator import Kernel, Machine
from explorer.graph import Array, Call, Network, Node
from explorer.graph.dtypes import FLOAT32, FLOAT64, DType
from explorer.graph.edges import EdgeKind, edges
from explorer.graph.operation import Context, as_results
from explorer.graph.traversal import reachable
from explorer.ops.array.creation import Constant, ShapeOf, SizeOf

_CACHE_BYTES = 2 * 2**20

OnOverflow: TypeAlias = Callable[[Node, str, Array], None]
"""Is given a node, the name of a value, and the elements that rounding has made infinite."""


class Carriers(dict[str, list[Node]]):
    """For each value, the loops and branches that it passes through, nearest first.

    Their ports have a dtype, which a converter narrows too. Calls and frames do not count.
    """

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


def is_wide(data: Any) -> bool:
    """Whether a value is a float32 or float64 tensor."""
    return isinstance(data, np.ndarray | np.generic) and data.dtype in (FLOAT32, FLOAT64)


def computes(node: Node) -> bool:
    """Whether a node computes its result. The values of constants and control flow are rounded by their readers."""
    return node.computes and not isinstance(node.op, Constant)


def reads_only_shape(node: Node) -> bool:
    return node.op.identity in (ShapeOf, SizeOf)


def overflowed(exact: Array, rounded: Array) -> Array | None:
    """Which elements have become infinite, if any."""
    if not (infinite := np.isinf(rounded)).any():
        return None
    return new if (new := infinite & np.isfinite(exact)).any() else None


def checked(node: Node, name: str, exact: Any, rounded: Any, on_overflow: OnOverflow) -> Any:
    if rounded is not exact and (lost := overflowed(exact, rounded)) is not None:
        on_overflow(node, name, np.asarray(exact)[lost])
    return rounded


class Rounding:
    def __init__(self, network: Network, dtype: DType) -> None:
        self._network, self.dtype = network, dtype
        self.carriers = Carriers(network)
        self._outputs = set(network.graph.outputs)
        self._weights: dict[str, Any] = {}
        self._cached_bytes = 0

    def __call__(self, data: Any) -> Any:
        with np.errstate(all="ignore"):
            return data.astype(self.dtype).astype(data.dtype) if is_wide(data) else data

    def operand(self, name: str, data: Any) -> Any:
        """Small weights are rounded only once. Large ones are rounded at each use, so that they stay on disk."""
        if name in self._weights:
            return self._weights[name]
        rounded = self(data)
        if rounded is not data and self.is_stored(name) and self._cached_bytes + rounded.nbytes <= _CACHE_BYTES:
            self._weights[name] = rounded
            self._cached_bytes += rounded.nbytes
        return rounded

    def is_stored(self, name: str) -> bool:
        maker = self._network.producer(name)
        return self._network.values[name].weight is not None if maker is None else isinstance(maker.op, Constant)

    @staticmethod
    def rounded_inputs(node: Node) -> list[int]:
        """Not those that the format wants in float32 whatever the rest is, such as the scales of a Resize."""
        if reads_only_shape(node):
            return []
        formal = dict(enumerate(node.signature.inputs))
        fixed = {at for at, each in formal.items() if each.allowed == frozenset([FLOAT32])}
        return [at for at, name in enumerate(node.inputs) if name and at not in fixed]

    def holders(self, name: str) -> list[Node]:
        """The nodes that round a value although they compute nothing: its carriers, or the Constant of an output."""
        maker = self._network.producer(name)
        is_constant_output = maker is not None and isinstance(maker.op, Constant) and name in self._outputs
        return [maker] if maker and is_constant_output else self.carriers[name]

    def machine(self, start: Machine, kept: Container[Node], on_overflow: OnOverflow) -> Machine:
        def is_rounded(node: Node | None) -> bool:
            return node is not None and computes(node) and node not in kept

        def is_to_round(name: str, reader: Node) -> bool:
            if reader in kept:  # a loop or branch may still round the value on its way
                return any(node not in kept for node in self.carriers[name])
            return not is_rounded(self._network.producer(name))

        def wrap(node: Node, kernel: Kernel) -> Kernel:
            places = [at for at in self.rounded_inputs(node) if is_to_round(node.inputs[at], node)]
            if not computes(node) or (node in kept and not places):
                return kernel
            first, names = int(node.op.stateful), node.inputs
            if node not in kept:  # a Gather's result is rounded, so its whole table need not be
                moved = node.operation.moved(len(names))
                places = [at for at in places if not (at in moved and self.is_stored(names[at]))]
                kernel = self._rounding_state(node, kernel, on_overflow) if node.op.stateful else kernel

            def run(*arguments: Any) -> Sequence[Any]:
                operands = list(arguments)
                for at in places:
                    exact = operands[first + at]
                    operands[first + at] = checked(node, names[at], exact, self.operand(names[at], exact), on_overflow)
                results = zip(node.outputs, as_results(kernel(*operands)), strict=False)
                return tuple(
                    checked(node, name, exact, self(exact), on_overflow) if name and node not in kept else exact
                    for name, exact in results
                )

            return run

        return start.with_kernels(wrap)

    def _rounding_state(self, node: Node, kernel: Kernel, on_overflow: OnOverflow) -> Kernel:
        """Wraps a kernel so that what it stores is rounded too, such as the sum that an AssignAdd leaves."""
        name = next(filter(None, (*node.outputs, *node.inputs)), node.name)

        def run(context: Context, *operands: Any) -> Any:
            written: dict[str, Any] = {}
            watched: Any = copy.copy(context)
            watched.state = ChainMap(written, context.state)
            results = kernel(watched, *operands)
            for key, stored in written.items():
                context.state[key] = checked(node, name, stored, self(stored), on_overflow)
            return results

        return run

    def output(self, name: str, data: Any, kept: Container[Node], on_overflow: OnOverflow) -> Any:
        holder = next((node for node in self.holders(name) if node not in kept), None)
        return data if holder is None else checked(holder, name, data, self(data), on_overflow)
