"""Finds the numbers that equal a traced size and break no shape: a mean's divisor, a last index, a window, a padding.

At another size the model runs and gives wrong values. No solve can prove that such a number is a size, so the evidence
is that it equals one, at a node that sums, cuts or pools the axis of that size.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from explorer.dims import Dim, Size, evaluate, product, symbol
from explorer.graph import Category, Node
from explorer.graph.dtypes import is_float
from explorer.solver.blame import provenance
from explorer.solver.blame.fitting import fitting_sites
from explorer.solver.blame.sites import BakedSize
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Element
from explorer.solver.facts import is_symbolic

_REACH = 4  # how many nodes may lie between a sum and its divisor
_LARGEST_COMMON_NUMBER = 6  # activations use numbers up to this, as in x * relu6(x + 3) / 6
_MAX_INDICES = 8
_TOLERANCE = 1e-3  # float16 rounds a reciprocal by half as much


def silent_sizes(solution: Solution, traced: Mapping[str, int]) -> list[BakedSize]:
    """In running order. `solution` has the `traced` sizes as symbols that nothing fixes."""
    finder = _Finder(solution, traced)
    nodes = (node for node in solution.network.nodes if node.computes and finder.is_solved(node))
    return [replace(site, is_certain=False) for node in nodes for site in finder.sites(node)] if traced else []


class _Finder:
    def __init__(self, solution: Solution, traced: Mapping[str, int]) -> None:
        self._solution, self._network, self._traced = solution, solution.network, traced
        dims = {dim.peek() for variable in solution.shared.variables.values() for dim in variable.dims}
        self._distinctive = [
            symbol(name)
            for name, number in traced.items()
            if number > _LARGEST_COMMON_NUMBER and dims.isdisjoint((number, number**2))
        ]
        """The input sizes whose number is neither a fixed size of the model nor the root of one, as a scale is."""

    def is_solved(self, node: Node) -> bool:
        names = [*node.inputs[:1], *node.outputs[:1]]
        return len(names) == 2 and all(name in self._solution.shared.variables for name in names)

    def sites(self, node: Node) -> Iterable[BakedSize]:
        match node.op.category:
            case Category.ELEMENTWISE if len(node.inputs) == 2:
                return self._in_arithmetic(node)
            case Category.INDEX:
                return [*self._in_indices(node)] or fitting_sites(self._solution.shared, node, self._traced)
        return fitting_sites(self._solution.shared, node, self._traced)

    def _in_arithmetic(self, node: Node) -> Iterator[BakedSize]:
        for operand, (name, other) in enumerate((node.inputs, node.inputs[::-1])):
            numbers, data = self._numbers(name), self._solution.fact(other)
            is_real = data.dtype is not None and is_float(data.dtype)
            if len(set(numbers)) != 1 or not numbers[0] or (data.value is not None and not is_real):
                continue
            number = abs(numbers[0])
            summed = [size for each in self._nearby(node, self._makers) for size in self._counted(each)]
            to_sum = [size for each in self._nearby(node, self._readers) for size in self._counted(each)]
            candidates = [(size, power) for size in summed for power in (1, 0.5)]
            candidates += [(size, 1) for size in (*(size - 1 for size in summed), *to_sum)]
            candidates += [(size, 1) for size in self._distinctive if is_real]
            for size, power in candidates:
                count = self._number(size)
                if count > 1 and math.isclose(
                    max(number, 1 / number), count**power, rel_tol=min(_TOLERANCE, 0.4 / count)
                ):
                    yield self._site(node, operand, 0, size)
                    break

    def _in_indices(self, node: Node) -> Iterator[BakedSize]:
        """An index or a bound at the end of the axis. The first three operands are the data, and starts and ends."""
        sizes = [each for size in self._lost(node, node.inputs[0]) for each in (size, size - 1)]
        ends = {self._number(size): size for size in sizes if self._number(size) > 1}
        for operand, name in enumerate(node.inputs[1:3], 1):
            numbers = enumerate(map(int, filter(math.isfinite, self._numbers(name))))
            yield from (self._site(node, operand, at, ends[each]) for at, each in numbers if each in ends)
        for name in ("starts", "ends"):
            for at, each in enumerate(bounds if isinstance(bounds := node.attributes.get(name), list) else ()):
                if each in ends:
                    yield BakedSize(node=node.name, attribute=name, element=at, value=each, follows=ends[each])

    def _site(self, node: Node, operand: int, element: int, size: Size) -> BakedSize:
        name = node.inputs[operand]
        stored = provenance.stored_sources(
            self._network, [Element(self._solution.shared.variables[name].value, element)]
        )
        constant = stored[0].cell.owner.name if stored else name
        return BakedSize(
            node=node.name, operand=operand, element=element, constant=constant, value=self._number(size), follows=size
        )

    def _numbers(self, name: str) -> list[float]:
        """The elements of a short constant."""
        value = self._solution.fact(name).value if name in self._solution.shared.variables else None
        if value is None or is_symbolic(value) or value.size > _MAX_INDICES or value.dtype.kind in "OSUTbc":
            return []
        return [float(each) for each in value.flat]

    def _number(self, size: Size) -> int:
        return evaluate(size, self._traced) or 0

    def _varying(self, name: str) -> Counter[Size]:
        shape = self._solution.fact(name).shape if name else ()
        return Counter(size for size in shape or () if isinstance(size, Dim) and size.symbols <= self._traced.keys())

    def _lost(self, node: Node, name: str) -> list[Size]:
        """The varying sizes of an operand that the node's result does not have."""
        return list((self._varying(name) - self._varying(node.outputs[0])).elements())

    def _counted(self, node: Node) -> list[Size]:
        """The numbers of elements that a node sums, or of the positions that it generates."""
        if node.op.category in (Category.REDUCTION, Category.LAYER, Category.POOL):
            lost = max((self._lost(node, name) for name in node.inputs), key=len, default=[])
            return [*lost, product(lost)] if lost else []
        is_range = node.op.category is Category.SHAPE and all(self._solution.fact(n).shape == () for n in node.reads)
        return list(self._varying(node.outputs[0])) if is_range else []

    def _nearby(self, node: Node, neighbours: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
        """The nodes in one direction that only elementwise ops and rearrangements separate from this one."""
        frontier = [node]
        for _ in range(_REACH):
            found = dict.fromkeys(other for each in frontier for other in neighbours(each) if self.is_solved(other))
            yield from found
            frontier = [each for each in found if each.op.elementwise or each.op.category is Category.SHAPE]

    def _makers(self, node: Node) -> Iterable[Node]:
        return filter(None, map(self._network.producer, filter(None, node.inputs)))

    def _readers(self, node: Node) -> Iterable[Node]:
        return self._network.consumers[node.outputs[0]]
