"""Costs as expressions in the symbols of the inputs, without running."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from explorer.analysis.cost.costs import Costs, Share, nodes_of, peak_bytes, written_by
from explorer.analysis.cost.parameters import Parameters
from explorer.dims import Dim, Size, bounds, product, substitute, symbols_of
from explorer.dims.algebra import terms_of
from explorer.evaluator import Program
from explorer.graph import Branch, Case, Container, Graph, Loop, Node, While
from explorer.graph.dtypes import BOOL
from explorer.notes import Note
from explorer.solver import Fact
from explorer.solver.control_flow.liveness import ALWAYS, Liveness, Test
from explorer.solver.control_flow.switch_merge import has_gates
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.symbols import Role, stem_of
from explorer.solver.inference import Inference
from explorer.solver.macs import multiply_accumulates

_EXAMPLE_SIZE = 128
_MOST_TERMS = 2048  # of a sum that has no closed form


class _NotANumber(Exception):
    pass


def estimate(program: Program, inference: Inference) -> Costs:
    """It adds symbols to the inference, which must not be used for anything else."""
    network, solution = program.network, inference.hinted
    parameters, repeats = Parameters(program), Repeats(solution)

    def facts(names: tuple[str, ...]) -> list[Fact | None]:
        return [solution.fact(name) if name else None for name in names]

    def bytes_of(name: str, *, sequences: bool) -> Size | None:
        return 0 if name in parameters.stored else _bytes(solution.fact(name), sequences)

    own = {}
    for node in nodes_of(program):
        each = multiply_accumulates(network, node, facts(node.inputs), facts(node.outputs))
        sizes = [bytes_of(name, sequences=False) for name in written_by(node)]
        written = None if None in sizes else sum(filter(None, sizes))
        macs, written, runs = (repeats.total(node, amount) for amount in (each, written, 1))
        own[node] = Share.of_node(parameters.counts.get(node.name, 0), macs, written, None, runs)

    def number_of_bytes(node: Node, name: str) -> int:
        if isinstance(size := repeats.largest(node, bytes_of(name, sequences=True)), int):
            return size
        raise _NotANumber

    try:
        costs = Costs(own, peak_bytes(program, number_of_bytes, lambda node: own[node].runs != 0))
    except _NotANumber:
        costs = Costs(own, None)
    used = symbols_of(*(size for share in own.values() for size in (share.macs, share.activation_bytes, share.runs)))
    for name in filter(used.__contains__, solution.symbols.origins):
        costs.examples[name] = 1 if name in repeats.at_most_once else _example(solution, name)
        if not solution.symbols.is_input(name):
            costs.symbols[name] = repeats.meanings.get(name) or _meaning(solution, name)
    if any(inference.fact(name).declared for node in own for name in node.outputs if name):
        sentence = "Some sizes rest on shapes that the file declares, and so are only the file's word."
        costs.notes.append(Note(sentence, "declared_shapes_used"))
    return costs


def _bytes(fact: Fact, sequences: bool) -> Size | None:
    """A sequence only refers to tensors, though it keeps them from being freed."""
    is_sequence = fact.container is Container.SEQUENCE
    if fact.container in (Container.MAP, Container.RESOURCE) or (is_sequence and not sequences):
        return 0
    if fact.dtype is None or fact.shape is None or None in fact.shape or (is_sequence and fact.length is None):
        return None
    return product(fact.shape) * fact.dtype.itemsize * (fact.length if is_sequence else 1)


def _meaning(solution: Solution, name: str) -> str:
    role, node, *_ = solution.symbols.origins[name]
    if role is Role.DECLARED or node is None:
        return "a size that the file declares"
    if str(solution.trips(node.name)) == name:
        return f"the number of iterations of {node.title}, which only a run can tell"
    return f"a number that {node.title} gives, which only a run can tell"


def _example(solution: Solution, name: str) -> int:
    """A first axis is taken for a batch."""
    shapes = [fact.shape for fact in solution.inputs.values() if fact.shape]
    is_batch = any(len(shape) > 1 and str(shape[0]) == name for shape in shapes)
    low, high = bounds(solution.scope.store.simplify(solution.symbols.originals[name]))
    return int(min(max(1 if is_batch else _EXAMPLE_SIZE, low), high))


class Level(NamedTuple):
    """A loop or branch around a node. It runs `times` times for each run of the enclosing level."""

    stem: str
    title: str
    times: Size | None
    loop: Node | None = None


class Repeats:
    """How often each node runs: sums over the iterations of loops, and the choices of branches."""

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
