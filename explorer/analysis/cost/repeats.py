"""How often each node runs: sums over the iterations of loops, and the choices of branches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from explorer.analysis.cost.choices import Choice, Path, choice_on
from explorer.dims import Dim, Size, bounds, evaluate, product, substitute, symbols_of
from explorer.dims.algebra import terms_of
from explorer.graph import Branch, Case, Graph, Loop, Node, While
from explorer.graph.dtypes import BOOL
from explorer.solver.control_flow.liveness import ALWAYS, Liveness, Test
from explorer.solver.control_flow.switch_merge import has_gates
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.symbols import Role, stem_of

_MOST_TERMS = 2048  # of a sum that has no closed form


class Label(NamedTuple):
    stem: str
    """For the name of a symbol."""
    title: str


@dataclass(frozen=True)
class Level:
    """A part of a loop, or an option of a choice. It runs `times` times for each run of the enclosing level."""

    labels: Sequence[Label] = field(compare=False)
    """One for each part or option. This level is the one at `option`."""
    option: int
    times: Size | None
    loop: Node | None = None
    choice: Choice | None = None

    @property
    def label(self) -> Label:
        return self.labels[self.option]

    def is_on(self, path: Path) -> bool:
        return self.times != 0 and (self.choice is None or path.get(self.choice, self.option) == self.option)


class Repeats:
    """Counts the runs of each node. A count that only a run can tell gets a symbol."""

    def __init__(self, solution: Solution) -> None:
        self._solution, self._network, self._symbols = solution, solution.network, solution.symbols
        self.levels: dict[Node, tuple[Level, ...]] = {}
        """Outermost first."""
        self.sides: dict[str, Level] = {}
        """For each output of a Switch, when it is live."""
        self.meanings: dict[str, str] = {}
        """Of the symbols that stand for a number of runs."""
        self._runs: dict[tuple[Level, ...], Size] = {}
        self._counted: dict[str, tuple[Level, Size]] = {}
        """For each symbol that counts the runs of an option: its level, and how often the choice is made."""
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
        """How often the innermost level runs in all. The runs of a choice's options add up to those of the choice."""
        if levels in self._runs:
            return self._runs[levels]
        around, level = levels[:-1], levels[-1]
        made = (self._total(1, around) or 0) if level.choice else 0
        if level.choice and level.option == level.choice.options - 1:
            others = (self._runs_of((*around, replace(level, option=at, times=None))) for at in range(level.option))
            runs = made - sum(others)
        elif level.choice and level.times is not None:
            runs = self._runs_of((*around, replace(level, times=None)))
        else:
            runs = self._symbols.fresh(f"{level.label.stem}_runs", Role.DATA, None)
            self.meanings[str(runs)] = f"how often {level.label.title} runs in all"
            if level.choice:
                self._counted[str(runs)] = level, made
        self._runs[levels] = runs
        return runs

    def open_choices(self) -> dict[Choice, Path]:
        """The choices whose runs are counted by symbols, outermost first, each with the options that lead to it."""
        counted, routes = {level.choice for level, _ in self._counted.values()}, dict[Choice, Path]()
        for levels in sorted(self._runs, key=len):
            if (choice := levels[-1].choice) is not None and choice in counted:
                routes.setdefault(choice, {each.choice: each.option for each in levels[:-1] if each.choice})
        return routes

    def titles(self, path: Path) -> list[str]:
        """The branches that a path takes."""
        taken = {level.choice: level.labels[path[level.choice]] for level, _ in self._counted.values() if level.choice}
        return [label.title for label in taken.values()]

    def numbers_on(self, path: Path, sizes: Mapping[str, int]) -> dict[str, int]:
        """`sizes`, with the runs of each branch if every choice always goes as on `path`."""
        numbers = dict(sizes)
        for name, (level, made) in self._counted.items():
            numbers[name] = (evaluate(made, numbers) or 0) if level.is_on(path) else 0
        return numbers

    def _visit(self, graph: Graph, around: tuple[Level, ...], liveness: Liveness | None) -> None:
        if liveness is None and has_gates(self._network, graph):
            liveness = Liveness(self._network, graph)
        for node in graph.nodes:
            tests = liveness.nodes[node.name] if liveness else ALWAYS
            gated = self._gated(node, tests, liveness.again if liveness else None)
            levels = self.levels[node] = _nested(around, gated)
            if liveness:
                self.sides |= {
                    name: self._of_test(test) for name in node.outputs for test in liveness.values[name] - tests
                }
            for at, body in enumerate(node.bodies):
                if liveness and node.name in liveness.frames:
                    self._visit(body, levels, liveness.frames[node.name])
                else:
                    self._visit(body, _nested(levels, self._of_body(node, at)), None)

    def _gated(self, node: Node, tests: frozenset[Test], again: Test | None) -> Iterator[Level]:
        """A frame's condition runs once more than the nodes that it lets through."""
        if node.owner is not None and (frame := self._network.node(node.owner)).is_frame:
            yield self._of_loop(frame, is_condition=again not in tests, is_regular=again is not None)
        yield from map(self._of_test, sorted(tests - {again}, key=str))

    def _of_test(self, test: Test) -> Level:
        if test.number is not None:
            return self._of_index(test)
        sides = ("live", "dead") if test.outcome is None else ("true", "false")
        stem = test.name.removesuffix(":0")
        labels = [Label(f"{stem}_{side}", f"what needs '{test.name}' to be {side}") for side in sides]
        if test.outcome is None:
            return Level(labels, 0, None, choice=Choice(test.name))
        return self._of_condition(test.name, labels, int(not test.outcome))

    def _of_index(self, test: Test) -> Level:
        stem, index = test.name.removesuffix(":0"), self._scalar(test.name)
        claims = (test._replace(outcome=outcome).claim for outcome in (True, False))
        labels = [Label(f"{stem}_is_{claim}", f"what needs '{test.name}' to be {claim}") for claim in claims]
        times = int((index == test.number) == test.outcome) if isinstance(index, int) else None
        return Level(labels, int(not test.outcome), times, choice=Choice((test.name, test.number)))

    def _of_body(self, node: Node, at: int) -> Iterator[Level]:
        op = node.op
        if isinstance(op, Loop):
            yield self._of_loop(node, is_condition=isinstance(op, While) and at == 0, is_regular=not op.batched)
        elif isinstance(op, Branch):
            roles = (body.role for body in node.bodies)
            labels = [Label(f"{stem_of(node)}_{role}", f"the {role} branch of {node.title}") for role in roles]
            if isinstance(op, Case):
                index = self._scalar(node.inputs[0])
                choice, _ = choice_on(self._solution, node.inputs[0], is_bool=False, options=len(labels))
                yield Level(labels, at, int(op.pick(index) == at) if isinstance(index, int) else None, choice=choice)
            else:
                yield self._of_condition(node.inputs[0], labels, at, op.truthy)

    def _of_condition(self, name: str, labels: Sequence[Label], option: int, truthy: bool = False) -> Level:
        """The level that runs if the value is true (option 0) or false (option 1)."""
        truth = self._truth(name, truthy)
        times = truth if truth is None or option == 0 else 1 - truth
        is_bool = not truthy or self._solution.fact(name).shape == ()
        choice, is_negated = choice_on(self._solution, name, is_bool=is_bool)
        return Level(labels[::-1] if is_negated else labels, option ^ is_negated, times, choice=choice)

    def _of_loop(self, node: Node, *, is_condition: bool, is_regular: bool) -> Level:
        trips = self._solution.trips(node.name) if is_regular else None
        count = None if trips is None else self._symbols.widen(trips) + is_condition
        labels = [Label(f"{stem_of(node)}_{part}", f"the {part} of {node.title}") for part in ("body", "condition")]
        return Level(labels, int(is_condition), count, loop=node)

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


def _nested(around: tuple[Level, ...], inner: Iterator[Level]) -> tuple[Level, ...]:
    """The levels in order. A choice that an enclosing level has made already goes the same way again."""
    for level in inner:
        earlier = next((each for each in around if level.choice and each.choice == level.choice), None)
        if earlier is None:
            around += (level,)
        elif earlier.option != level.option:
            around += (replace(level, times=0),)
    return around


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
