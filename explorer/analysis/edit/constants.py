"""Which values are constant, and which branches are sure to be taken, given the facts of one solve."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import numpy as np

from explorer.evaluator.instructions import as_value
from explorer.graph import Array, Branch, Call, Category, Container, Control, Graph, Loop, Node, Provider, Weight
from explorer.graph.dtypes import is_float
from explorer.graph.operation import Operation, as_results
from explorer.ops.array.creation import Constant
from explorer.solver.engine.solution import Solution
from explorer.solver.facts import is_symbolic

_FREE_BYTES = 1 << 20  # a result may be this large; beyond it, no larger than the constants that it is made from
_MEASURING = ("Shape", "Size")
_TOTAL = (Category.SHAPE, Category.ELEMENTWISE, Category.ACTIVATION, Category.CAST, Category.REDUCTION, Category.LAYER)
"""On floats of fitting shapes, ops of these kinds cannot fail."""

Pool = dict[Hashable, Weight]
"""The constants of all solves of one model. Equal constants are the same object."""


class Constants:
    def __init__(self, solution: Solution, pool: Pool) -> None:
        self._solution, self._pool = solution, pool
        network = solution.network
        self.values: dict[str, Weight] = {
            name: value.weight
            for name, value in network.values.items()
            if value.weight is not None and name not in solution.stated
        }
        self.taken: dict[str, int] = {}
        self.fallible = {*solution.shared.fallible, *filter(self._may_fail_on_data, network.nodes)}
        """The nodes that may fail for some inputs."""
        self._left_to_runtime: set[str] = set()
        """Values whose elements must be computed by the runtime, even if the solver knows them."""
        self._fold(network.graph)

    def _fold(self, graph: Graph) -> None:
        for node in graph.nodes:
            if node in self._solution.shared.skipped:
                continue
            test = self._condition(node) if self._can_inline(node) else None
            if test is not None and test.size == 1:
                self.taken[node.name] = 0 if test.item() else 1
                self._fold(node.bodies[self.taken[node.name]])
            elif not isinstance(node.op, Call):  # a function is shared among its calls, so it is left as it is
                for body in node.bodies:
                    self._fold(body)
            if self._is_for_runtime(node) or not self._evaluate(node):
                self._left_to_runtime.update(node.outputs)
                continue
            for name in filter(None, node.outputs):
                fact = self._solution.fact(name)
                is_known = fact.value is not None and not is_symbolic(fact.value) and not fact.optional
                if is_known and name not in self.values:
                    self.values[name] = self._pooled(name, np.asarray(fact.value, fact.dtype))

    def _condition(self, branch: Node) -> Array | None:
        """The condition of a branch, if it is a constant or an input whose value is assumed."""
        name = branch.inputs[0]
        if name in self.values:
            return self.values[name].array
        value = self._solution.fact(name).value if name in self._solution.stated else None
        return None if value is None or is_symbolic(value) else value

    def _may_fail_on_data(self, node: Node) -> bool:
        """The solver's conditions do not cover unknown indices, empty optionals, or what a loop stacks."""
        if node.bodies:
            return isinstance(node.op, Loop)
        operands = [self._solution.fact(name) for name in node.inputs if name]
        if any(fact.optional for fact in operands):
            return True
        return node.op.category is Category.INDEX and any(
            fact.value is None and fact.dtype is not None and fact.dtype.kind == "i" for fact in operands[1:]
        )

    def _can_inline(self, node: Node) -> bool:
        """An inlined branch hands on its results with Identity, which older opsets define only for tensors."""
        results = (self._solution.fact(name) for name in node.outputs if name)
        return isinstance(node.op, Branch) and all(fact.container is not Container.SEQUENCE for fact in results)

    def _is_for_runtime(self, node: Node) -> bool:
        if node.op_type in _MEASURING:
            return False
        if node in self._solution.shared.departures or not self._left_to_runtime.isdisjoint(node.reads):
            return True
        if node.bodies:
            return any(self._is_for_runtime(inner) for body in node.bodies for inner in body.nodes)
        # Runtimes differ on Dropout's mask, and onnx's reference kernels are wrong in places.
        is_uncertain = node.op.category is Category.RANDOM or node.op.kernel_provider is not Provider.OURS
        return is_uncertain or _is_quantising(node) or self._widens_weights(node)

    def _widens_weights(self, node: Node) -> bool:
        """Whether the node unpacks constants that are stored in 16 bits or fewer, as a Cast of float16 weights does."""
        operands = [self._solution.fact(name) for name in node.reads]
        widths = [
            fact.dtype.itemsize
            for name, fact in zip(node.reads, operands, strict=True)
            if fact.dtype is not None and fact.dtype.kind != "b" and fact.dtype.itemsize <= 2 and fact.shape != ()
            if name in self.values or (fact.value is not None and name not in self._solution.stated)
        ]
        results = [self._solution.fact(name).dtype for name in node.outputs if name]
        is_cast = node.op_type in ("Cast", "CastLike") and len(widths) > 0
        narrowest = min(widths, default=math.inf)
        return any(
            dtype is not None and (dtype.itemsize > narrowest or (is_cast and dtype != operands[0].dtype))
            for dtype in results
        )

    def _evaluate(self, node: Node) -> bool:
        """Runs a node whose operands are all constants. False if it fails or its result is undefined."""
        op, names = node.op, [name for name in node.outputs if name]
        if isinstance(op, Control) or op.stateful or not all(name in self.values for name in node.reads):
            return True
        operands = [self.values[name] if name else None for name in node.inputs]
        if isinstance(op, Constant) or node.op_type == "Identity":
            self.values |= dict.fromkeys(names, op.weight if isinstance(op, Constant) else self.values[node.inputs[0]])
            return True
        size = sum(map(self._result_bytes, names))
        if size > max(_FREE_BYTES, sum(_bytes(weight) for weight in operands if weight)):
            return True
        key = node, *operands
        if size > _FREE_BYTES and self._can_wait(node, op):
            fact = self._solution.fact(names[0])
            lazy = Weight(fact.dtype, fact.shape, lambda: _run(op, operands, "ignore")[0])  # type: ignore[arg-type]
            self.values[names[0]] = self._pool.setdefault(key, lazy)
            return True
        # Casting NaN to an integer, or dividing an integer by 0, gives different numbers in each runtime.
        dtypes = [self._solution.fact(name).dtype for name in names]
        is_integer = all(dtype is not None and dtype.kind in "iu" for dtype in dtypes)
        try:
            results = _run(op, operands, "raise" if is_integer else "ignore")
        except (ValueError, IndexError, ArithmeticError):  # the node stays, and does in the folded model what it did
            self.fallible.add(node)
            return False
        self.fallible.discard(node)
        for name, array in zip(node.outputs, results, strict=False):
            if name and isinstance(array, np.ndarray):
                is_small = array.nbytes <= _FREE_BYTES and array.dtype.kind != "O"
                weight = self._pooled(name, array) if is_small else self._pool.setdefault((name, key), Weight.of(array))
                self.values[name] = weight
        return True

    def _can_wait(self, node: Node, op: Operation) -> bool:
        """Whether the result can be computed when it is first read, so that folding reads no large weight."""
        dtypes = [self._solution.fact(name).dtype for name in (node.inputs[0], node.outputs[0]) if name]
        is_total = op.category is Category.SHAPE or all(dtype is not None and is_float(dtype) for dtype in dtypes)
        is_checked = node not in self.fallible and node.name not in self._solution.shared.faults
        return len(node.outputs) == 1 and op.category in _TOTAL and is_total and is_checked

    def _pooled(self, name: str, array: Array) -> Weight:
        return self._pool.setdefault((name, array.dtype, array.shape, array.tobytes()), Weight.of(array))

    def _result_bytes(self, name: str) -> float:
        fact = self._solution.fact(name)
        sizes = [size for size in fact.shape or () if isinstance(size, int)]
        if fact.container is not Container.TENSOR or fact.optional or fact.dtype is None or fact.shape is None:
            return math.inf
        return math.prod(sizes) * fact.dtype.itemsize if len(sizes) == len(fact.shape) else math.inf


def _is_quantising(node: Node) -> bool:
    """Runtimes fuse these nodes with their neighbours into integer kernels, and need to find them as they are."""
    return node.op.category is Category.QUANTISATION or "quantize" in node.op_type.lower()


def _run(op: Operation, operands: Sequence[Weight | None], on_invalid: str) -> list[Array]:
    with np.errstate(all="ignore"), np.errstate(invalid=on_invalid, divide=on_invalid):  # type: ignore[arg-type]
        results = op.kernel()(*(weight and weight.array for weight in operands))
    return [as_value(result) for result in as_results(results)]


def _bytes(weight: Weight) -> int:
    return math.prod(weight.shape) * weight.dtype.itemsize
