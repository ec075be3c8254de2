"""How often each node runs, without running: sums over the iterations of loops, and the choices of branches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from explorer.dims import Dim, Size, bounds, product, substitute, symbols_of
from explorer.dims.algebra import terms_of
from explorer.graph import Branch, Case, Graph, Loop, Node, While
from explorer.graph.dtypes import BOOL
from explorer.solver.control_flow.liveness import ALWAYS, Liveness, Test
from explorer.solver.control_flow.switch_merge import has_gates
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.symbols import Role, stem_of

_MOST_TERMS = 2048  # of a sum that has no closed form


class Level(NamedTuple):
    """A loop or branch around a node. It runs `times` times for each run of the enclosing level."""

    stem: str
    title: str
    times: Size | None
    loop: Node | None = None


class Repeats:
    def __init__(self, solution: Solution) -> None:
        self._solution, self._network, self._symbols = solution, solution.network, solution.symbols
        self.levels: dict[Node, tuple[Level, ...]] = {}
        """Outermost first."""
        self.meanings: dict[str, str] = {}
        """Of the symbols that stand for a number of runs."""
        self.at_most_once: set[str] = set()
        self._runs: dict[tuple[Level, ...], Size] = {}
        self._visit(self._network.graph, (), None)

    def total(self, node: Node, size: Size | None) -> Size | None:
        """The sum of `size` over all runs of the node."""
        levels = self.levels[node]
        if size == 0 or any(level.times == 0 for level in levels):
            return 0
        return None if size is None or self._symbols.is_lost(size) else self._total(self._symbols.widen(size), levels)

    def largest(self, node: Node, size: Size | None) -> Size | None:
        """The most that `size` is in any iteration of the loops around the node."""
        for level in reversed(self.levels[node]):
            if size is not None and (counter := self._counter(level)) in symbols_of(size):
                size = self._symbols.widen(size)
                low, high = bounds(substitute(size, {counter: self._symbols.originals[counter] + 1}) - size)
                last = None if level.times is None else level.times - 1
                at = last if low >= 0 else 0 if high <= 0 else None
                size = None if at is None else substitute(size, {counter: at})
        return size

    def _total(self, size: Size, levels: tuple[Level, ...]) -> Size | None:
        if not levels:
            return size
        once = self._over(size, levels)
        if once is not None and (found := self._total(once, levels[:-1])) is not None:
            return found
        # The number of runs is unknown. A symbol for it is enough if the size is the same in every run.
        return None if self._changing(size, 1) else size * self._runs_of(levels)

    def _over(self, size: Size, levels: tuple[Level, ...]) -> Size | None:
        """The sum over the innermost level."""
        level = levels[-1]
        if level.times is None or self._symbols.is_lost(level.times):
            return None
        counter, depth = self._counter(level), sum(each.loop is not None for each in levels)
        if level.loop and self._changing(size, depth) - {counter}:
            return None
        return _series(size, counter, level.times)

    def _changing(self, size: Size, depth: int) -> set[str]:
        """The symbols in `size` that change with each iteration of a loop at that depth."""
        return {name for name in symbols_of(size) if self._symbols.origins[name].loop_depth >= depth}

    def _counter(self, level: Level) -> str:
        return self._solution.shared.counters.get(level.loop.name, "") if level.loop else ""

    def _runs_of(self, levels: tuple[Level, ...]) -> Size:
        if levels not in self._runs:
            runs = self._runs[levels] = self._symbols.fresh(f"{levels[-1].stem}_runs", Role.DATA, None)
            self.meanings[str(runs)] = f"how often {levels[-1].title} runs in all"
            if not any(level.loop for level in levels):
                self.at_most_once.add(str(runs))
        return self._runs[levels]

    def _visit(self, graph: Graph, around: tuple[Level, ...], liveness: Liveness | None) -> None:
        if liveness is None and has_gates(self._network, graph):
            liveness = Liveness(self._network, graph)
        for node in graph.nodes:
            tests = liveness.nodes[node.name] if liveness else ALWAYS
            levels = self.levels[node] = (*around, *self._gated(node, tests, liveness.again if liveness else None))
            for at, body in enumerate(node.bodies):
                if liveness and node.name in liveness.frames:
                    self._visit(body, levels, liveness.frames[node.name])
                else:
                    self._visit(body, (*levels, *self._of_body(node, at)), None)

    def _gated(self, node: Node, tests: frozenset[Test], again: Test | None) -> Iterator[Level]:
        """A frame's condition runs once more than the nodes that it lets through."""
        if node.owner is not None and (frame := self._network.node(node.owner)).is_frame:
            yield self._of_loop(frame, "body" if again in tests else "condition", is_regular=again is not None)
        for test in sorted(tests - {again}, key=str):
            truth = None if test.outcome is None else self._truth(test.name)
            side = {True: "true", False: "false", None: "live"}[test.outcome]
            count = truth if truth is None or test.outcome else 1 - truth
            yield Level(f"{test.name.removesuffix(':0')}_{side}", f"what needs '{test.name}' to be {side}", count)

    def _of_body(self, node: Node, at: int) -> Iterator[Level]:
        op, role = node.op, node.bodies[at].role
        if isinstance(op, Loop):
            yield self._of_loop(node, "condition" if isinstance(op, While) and at == 0 else "body", not op.batched)
        elif isinstance(op, Branch):
            if isinstance(op, Case):
                index = self._scalar(node.inputs[0])
                count: Size | None = int(op.pick(index) == at) if isinstance(index, int) else None
            else:
                truth = self._truth(node.inputs[0], op.truthy)
                count = truth if truth is None or at == 0 else 1 - truth
            yield Level(f"{stem_of(node)}_{role}", f"the {role} branch of {node.title}", count)

    def _of_loop(self, node: Node, part: str, is_regular: bool) -> Level:
        trips = self._solution.trips(node.name) if is_regular else None
        count = None if trips is None else self._symbols.widen(trips) + (part == "condition")
        return Level(f"{stem_of(node)}_{part}", f"the {part} of {node.title}", count, node)

    def _scalar(self, name: str) -> object:
        value = self._solution.fact(name).value
        return None if value is None or value.size != 1 else value.item()

    def _truth(self, name: str, truthy: bool = False) -> Size | None:
        fact, value = self._solution.fact(name), self._scalar(name)
        if truthy and fact.shape != ():
            return None
        if isinstance(value, Dim):
            return self._symbols.widen(value) if fact.dtype == BOOL else None
        return int(bool(value)) if isinstance(value, int | float) else None


def _series(size: Size, counter: str, count: Size) -> Size | None:
    """The sum of `size` for `counter` from 0 up to `count`."""
    if counter not in symbols_of(size):
        return size * count
    terms = [[atom for atom in monomial if counter in atom.symbols] for monomial in terms_of(size)]
    if all(atom.name == counter for atoms in terms for atom in atoms):
        # Newton's series: a polynomial's sum is made of its differences at 0 and binomial coefficients.
        values = [substitute(size, {counter: at}) for at in range(max(map(len, terms)) + 1)]
        return sum(first * _choose(count, order) for order, first in enumerate(_differences(values), 1))
    if isinstance(count, int) and count <= _MOST_TERMS:
        return sum(substitute(size, {counter: at}) for at in range(count))
    return None


def _differences(values: Sequence[Size]) -> Iterator[Size]:
    while values:
        yield values[0]
        values = [after - before for before, after in itertools.pairwise(values)]


def _choose(count: Size, order: int) -> Size:
    return product(count - less for less in range(order)) // math.factorial(order)
