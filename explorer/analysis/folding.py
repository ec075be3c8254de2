"""Which values can be constants, and which nodes are then still needed."""

from __future__ import annotations

import math

import numpy as np

from explorer.evaluator.instructions import as_value
from explorer.graph import Array, Branch, Call, Category, Container, Control, Graph, Node, Provider, Weight
from explorer.graph.operation import as_results
from explorer.graph.rewriting import Rewrite
from explorer.solver.facts import is_symbolic
from explorer.solver.solution import Solution

_FREE_BYTES = 1 << 20  # a result may be this large; beyond it, no larger than the constants that it is made from


def plan_folding(solution: Solution) -> Rewrite:
    folder = _Folder(solution)
    folder.fold(solution.network.graph)
    return Rewrite(solution.fact, folder.constants, folder.taken, prune=True, fixed_inputs=folder.fixed_inputs)


class _Folder:
    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._network = network = solution.network
        optional = set(network.graph.inputs).difference(network.required_inputs)
        self.fixed_inputs = frozenset(optional.difference(solution.stated))
        self.constants: dict[str, Weight] = {
            name: value.weight
            for name, value in network.values.items()
            if value.weight is not None and (name not in optional or name in self.fixed_inputs)
        }
        self.taken: dict[str, int] = {}

    def fold(self, graph: Graph) -> None:
        for node in graph.nodes:
            if not isinstance(node.op, Control):
                self._evaluate(node)
            elif isinstance(node.op, Branch) and node.inputs[0] in self.constants:
                self.taken[node.name] = 0 if self.constants[node.inputs[0]].array.item() else 1
                self.fold(node.bodies[self.taken[node.name]])
            elif not isinstance(node.op, Call):  # a function is shared among its calls, so it is left as it is
                for body in node.bodies:
                    self.fold(body)
            for name in filter(None, node.outputs):
                fact = self._solution.fact(name)
                if fact.value is not None and not is_symbolic(fact.value) and not fact.optional:
                    self.constants.setdefault(name, Weight.of(fact.value))

    def _evaluate(self, node: Node) -> None:
        """Runs a node whose inputs are constants that may be too large for the solver to follow."""
        op, names = node.op, [name for name in node.outputs if name]
        assert not isinstance(op, Control)
        if op.stateful or op.kernel_provider in (Provider.NONE, Provider.USER):
            return
        if not all(name in self.constants for name in node.reads):
            return
        room = max(_FREE_BYTES, sum(_bytes(self.constants[name]) for name in node.reads))
        if op.category is not Category.CONSTANT and sum(map(self._result_bytes, names)) > room:
            return
        operands = [self.constants[name].array if name else None for name in node.inputs]
        try:
            with np.errstate(all="ignore"):
                results = op.kernel()(*operands)
        except (ValueError, IndexError):  # the node stays, and fails in the folded model as it does in this one
            return
        for name, result in zip(node.outputs, as_results(results), strict=False):
            array: Array = as_value(result)
            if name and isinstance(array, np.ndarray):
                self.constants[name] = Weight.of(array)

    def _result_bytes(self, name: str) -> float:
        fact = self._solution.fact(name)
        sizes = [size for size in fact.shape or () if isinstance(size, int)]
        if fact.container is not Container.TENSOR or fact.optional or fact.dtype is None or fact.shape is None:
            return math.inf
        return math.prod(sizes) * fact.dtype.itemsize if len(sizes) == len(fact.shape) else math.inf


def _bytes(weight: Weight) -> int:
    return math.prod(weight.shape) * weight.dtype.itemsize
