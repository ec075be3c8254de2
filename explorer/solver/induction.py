"""Facts round the back edges of a loop that tests before each trip, by guessing and checking as in `carried`."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence

from explorer.dims import AtMost, Contradiction, Dim, Equal, Lesson, Size, substitute
from explorer.graph import Container, Node
from explorer.solver.branches import SolveGraph, truth_of
from explorer.solver.carried import Guess, Slot
from explorer.solver.loops import MAX_GUESSING_DEPTH
from explorer.solver.scope import Clash, Demand, Scope
from explorer.solver.symbols import Role, stem_of
from explorer.solver.terms import How, Step
from explorer.solver.trips import count_trips
from explorer.solver.values import name_unknown_integers
from explorer.solver.variables import Variable


class Induction:
    """`starts` holds what each carried value is in iteration 0, by its name inside the loop."""

    def __init__(self, scope: Scope, node: Node, starts: Mapping[str, Variable]) -> None:
        self._scope, self._node, self._starts = scope, node, starts
        self._symbols = scope.shared.symbols
        self._mark = self._symbols.mark()
        self._guesses = {name: Guess(start.fact()) for name, start in starts.items()}
        self._outside: dict[Size, Size] = {}

    def solve(self, attempt: Callable[[Scope], Mapping[str, Sequence[Variable]]]) -> None:
        """`attempt` solves one iteration in the given scope, and gives what comes round for each carried value."""
        symbols, scope = self._symbols, self._scope
        if symbols.loop_depth >= MAX_GUESSING_DEPTH:
            for guess in self._guesses.values():
                guess.give_up()
        symbols.loop_depth += 1
        early: list[Clash] = []
        try:
            for number in itertools.count():
                self.inner = Scope(scope.shared, scope)
                self._iteration = symbols.fresh("ijk"[min(symbols.loop_depth, 3) - 1], Role.ITERATION, self._node)
                results = attempt(self.inner)
                verdicts = [self._survives(name, each) for name, returning in results.items() for each in returning]
                if all(verdicts):
                    break
                if number == 0:
                    # The first guess is exact for iteration 0. A mistake there may spoil it, and pass under a weaker.
                    sure = [self.inner, *(each.scope for returning in results.values() for each in returning)]
                    early = [clash for clash in self.inner.clashes if clash.scope in sure]
                if not early:
                    symbols.forget_since(self._mark)
        finally:
            symbols.loop_depth -= 1
        scope.shared.counters[self._node.name] = str(self._iteration)
        scope.clashes += self.inner.clashes or early

    def enter(self, name: str, variable: Variable) -> None:
        """Gives `variable` the guess for the carried value of that name."""

        def unknown(slot: Slot) -> Size:
            stem = f"{name}_{'length' if slot[1] is None else f'dim{slot[1]}'}"
            return self._symbols.fresh(stem, Role.DATA, self._node)

        guess, step = self._guesses[name], Step(How.COPIED, variable.maker or self._node)
        variable.scope.fill(variable, guess.at(self._iteration, unknown), step, [self._starts[name]], guess.notes())
        variable.scope.settle()
        name_unknown_integers(variable, Role.DATA)

    def _survives(self, name: str, result: Variable) -> bool:
        knowledge = result.scope.knowledge
        return result.scope.dead or self._guesses[name].survives(
            result.fact(), self._iteration, knowledge, self._shared
        )

    def _shared(self, size: Size) -> Size | None:
        return None if self._is_local(size) else self._as_outside(size)

    def _as_outside(self, size: Size) -> Size:
        return self._scope.knowledge.simplify(self._symbols.as_born(size))

    def _is_local(self, size: object) -> bool:
        return bool(self._symbols.born_since(self._mark, size))

    def _at(self, iteration: Size, size: Size) -> Size | None:
        """What `size` is in that iteration, in terms of the outside."""
        counter = str(self._iteration)
        if self._symbols.born_since(self._mark, size) - {counter}:
            return None
        return self._as_outside(substitute(self._symbols.as_born(size), {counter: iteration}))

    def count(self, test: Size | None) -> Size:
        """The number of trips, from the truth value that decides in each iteration whether to make one."""
        trips: Size | None = 0 if test == 0 else None
        if isinstance(test, Dim) and (enters := self._at(0, test)) is not None:
            again = self._at(self._iteration + 1, test)
            trips = None if again is None else count_trips(enters, again, str(self._iteration), None)
        if trips is None:
            trips = self._symbols.fresh(f"{stem_of(self._node)}_trips", Role.DATA, self._node)
        self.trips = self._scope.shared.trips[self._node.name] = self._scope.knowledge.simplify(trips)
        return self.trips

    def lift(self, test: Sequence[Lesson], body: Sequence[Lesson]) -> None:
        """The outside must meet the needs of the first and last test, and of the body if that is sure to run."""
        runs = self._scope.knowledge.decide(AtMost(1, self.trips))
        for lessons, last in ((test, self.trips), (body if runs else (), self.trips - 1)):
            for lesson in lessons:
                for iteration in (0, last):
                    left, right = (
                        self._at(iteration, side) for side in (lesson.condition.left, lesson.condition.right)
                    )
                    if left is None or right is None:
                        break
                    if not self._scope.learn(type(lesson.condition)(left, right), lesson.reason):
                        break

    def leave(self, output: Variable, source: Variable, *, at_the_end: bool = True) -> None:
        """`output` is what `source` is in the last iteration; or, if not `at_the_end`, in one or another."""

        def known(size: Size) -> Size | None:
            return self._at(self.trips, size) if at_the_end or not self._is_local(size) else None

        def named(size: Size | None) -> Size | None:
            if size is None or (found := known(size)) is not None:
                return None if size is None else found
            names = self._outside if at_the_end else {}  # sizes that are equal inside stay so
            if size not in names:
                names[size] = self._symbols.fresh(f"{stem_of(self._node)}_size", Role.DATA, self._node)
            return names[size]

        inside = source.fact()
        fact = inside.map(known)
        if inside.container is Container.TENSOR and inside.shape is not None:
            fact = dataclasses.replace(fact, shape=tuple(map(named, inside.shape)))
        output.scope.fill(output, fact, Step(How.COPIED, output.maker), [source])


def solve_while(scope: Scope, node: Node, solve_graph: SolveGraph) -> None:
    test, body = node.bodies
    induction = Induction(scope, node, dict(zip(test.inputs, map(scope.variable, node.inputs), strict=True)))
    arm, condition, given = scope, None, 0

    def attempt(inner: Scope) -> dict[str, list[Variable]]:
        nonlocal arm, condition, given
        for name in test.inputs:
            induction.enter(name, inner.define(name, None))
        solve_graph(inner, test)
        condition, arm = truth_of(inner.variable(test.outputs[0])), Scope(scope.shared, inner)
        if condition is not None:
            try:
                arm.knowledge.learn(Equal(condition, 1), Demand(node, "the body runs only while the condition holds"))
            except Contradiction:
                arm.dead = True
        given = len(arm.knowledge.lessons)
        for name, source in zip(body.inputs, map(inner.variable, test.inputs), strict=True):
            arm.fill(arm.define(name, None), source.fact(), Step(How.COPIED, node), [source])
        solve_graph(arm, body)
        inner.clashes += [] if arm.dead else arm.clashes
        return {name: [arm.variable(result)] for name, result in zip(test.inputs, body.outputs, strict=True)}

    earlier = len(scope.knowledge.lessons)
    induction.solve(attempt)
    induction.count(condition)
    induction.lift(induction.inner.knowledge.lessons[earlier:], arm.knowledge.lessons[given:])
    for output, name in zip(node.outputs, test.inputs, strict=True):
        induction.leave(scope.variable(output), induction.inner.variable(name))
