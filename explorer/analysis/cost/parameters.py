"""Counts a model's parameters, and assigns them to nodes."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable

from explorer.errors import ModelError
from explorer.evaluator import Program
from explorer.graph import Call, Category, Network, Node, ValueType
from explorer.graph.dtypes import INT32, DType, is_float, is_integer
from explorer.graph.edges import edges, invariant_inputs
from explorer.model_runner import ModelRunner
from explorer.ops.array.creation import Constant, ShapeOf, SizeOf
from explorer.ops.state.variables import Declared


class Parameters:
    """A stored tensor counts once, at the first node that combines it with a value computed from the inputs."""

    def __init__(self, program: Program) -> None:
        self._program, self._network = program, program.network
        self.counts: dict[str, int] = {}
        self.stored: dict[str, frozenset[str]] = {}
        """For each value that does not depend on the inputs, the parameters that it is made of."""
        self._sizes: dict[str, int] = {}
        for name, value in self._network.values.items():
            if value.weight is not None:
                self._note(name, name, ValueType(value.weight.dtype, value.weight.shape))
        for node in program.main.nodes:
            self._visit(node)

    def _note(self, name: str, key: str, tensor: ValueType) -> None:
        counts = bool(tensor.shape) and tensor.dtype is not None and self._may_be_learned(name, tensor.dtype)
        sizes = [size if isinstance(size, int) else 0 for size in tensor.shape or ()]
        self._sizes.setdefault(key, math.prod(sizes) if counts else 0)
        self.stored[name] = frozenset([key])

    def _may_be_learned(self, name: str, dtype: DType) -> bool:
        """Wide integers are shapes and indices, unless they are the biases of a quantised layer."""
        if dtype == INT32:
            return any(map(self._is_quantised, self._network.consumers[name]))
        return is_float(dtype) or dtype.kind == "c" or _is_code(dtype)

    def _is_quantised(self, node: Node) -> bool:
        weights = (self._network.values[name].weight for name in node.inputs if name)
        return node.op.category is Category.QUANTISATION or any(each and _is_code(each.dtype) for each in weights)

    def _visit(self, node: Node) -> None:
        op, stored = node.op, self.stored
        if isinstance(op, Constant):
            self._note(node.outputs[0], node.outputs[0], ValueType(op.weight.dtype, op.weight.shape))
        elif isinstance(op, Declared):
            self._note(node.outputs[0], f"variable {op.handle.key}", op.handle.content)
        elif node.bodies:
            handed = set(self._visit_bodies(node))
            self._claim(node, [name for name in node.inputs if name not in handed])
        elif self._is_fixed(node):
            operands = () if isinstance(op, ShapeOf | SizeOf) else filter(stored.__contains__, node.inputs)
            made_of = frozenset(key for name in operands for key in stored[name])
            stored |= dict.fromkeys(filter(None, node.outputs), made_of)
        else:
            self._claim(node, list(node.inputs))

    def _is_fixed(self, node: Node) -> bool:
        operands = [edge.source for edge in edges(node)] or node.reads
        changes = node.op.category is Category.RANDOM or node.op.state_key
        return bool(operands) and not changes and all(name in self.stored for name in operands)

    def _visit_bodies(self, node: Node) -> Iterable[str]:
        """Returns the inputs that the node only hands on."""
        blocks = self._program.bodies.get(node, ())
        handed = invariant_inputs(self._network, node) if blocks else {}
        self.stored |= {inner: self.stored[outer] for inner, outer in handed.items() if outer in self.stored}
        for block in blocks:
            for inner in block.nodes:
                self._visit(inner)
        if isinstance(node.op, Call):
            results = (edge for edge in edges(node) if edge.passes_value and edge.source in self.stored)
            self.stored |= {edge.target: self.stored[edge.source] for edge in results}
        return handed.values()

    def _claim(self, node: Node, operands: list[str]) -> None:
        sizes = []
        for name in operands:
            keys = self.stored.get(name, ())
            sizes.append(sum(self._sizes[key] for key in keys))
            self._sizes |= dict.fromkeys(keys, 0)
        self.counts[node.name] = sum(sizes) if node.bodies else node.operation.parameters(sizes)


_counts: weakref.WeakKeyDictionary[Network, int] = weakref.WeakKeyDictionary()


def parameter_count(network: Network) -> int:
    """The number that `Cost.parameters` gives, or 0 if the model cannot be compiled."""
    if network not in _counts:
        try:
            program = ModelRunner(network).plain_program()
        except ModelError:
            return 0
        _counts[network] = sum(Parameters(program).counts.values())
    return _counts[network]


def _is_code(dtype: DType) -> bool:
    """Whether the dtype is an integer narrow enough to hold quantised weights."""
    return is_integer(dtype) and dtype.itemsize <= 2
