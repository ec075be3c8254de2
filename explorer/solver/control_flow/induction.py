"""Solves a loop's body again and again, until it bears out the guesses at its carried values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

from explorer.dims import Constraint, Size, substitute
from explorer.dims.algebra import may_divide_by_zero
from explorer.graph import Node
from explorer.solver.control_flow.carried import Guess, Slot
from explorer.solver.engine.scope import Scope, Violation
from explorer.solver.engine.symbols import Role, stem_of
from explorer.solver.engine.variables import Variable
from explorer.solver.facts import Fact

MAX_GUESSING_DEPTH = 6  # each level of nesting multiplies the passes; deeper bodies get one
_COUNTER_NAMES = "ijk"

Returning = Mapping[str, Sequence[Variable]]
"""For each carried value, by its name inside the loop, what may come round to it."""


class Induction:
    """`starts` holds what each carried value is in iteration 0, by its name inside the loop."""

    def __init__(self, scope: Scope, node: Node, starts: Mapping[str, Fact]) -> None:
        self.scope, self.node = scope, node
        self.guesses = {name: Guess(start) for name, start in starts.items()}
        self.symbols = scope.shared.symbols
        self._mark = self.symbols.mark()
        self.early_violations: list[Violation] = []
        """Those of the first pass, if that was not the last."""

    def solve(self, attempt: Callable[[Scope], Returning]) -> None:
        """`attempt` solves one iteration in the given scope. That of the last pass is kept as `inner`."""
        symbols, shared = self.symbols, self.scope.shared
        if symbols.loop_depth >= MAX_GUESSING_DEPTH:
            for guess in self.guesses.values():
                guess.give_up()
        symbols.loop_depth += 1
        try:
            for number in itertools.count(1):
                self.inner = Scope(shared, self.scope)
                self.iteration = symbols.fresh(_COUNTER_NAMES[: symbols.loop_depth][-1], Role.ITERATION, self.node)
                shared.counters[self.node.name] = str(self.iteration)
                if shared.journal:
                    shared.journal.guessing(self.node, number, self.guesses)
                returning = attempt(self.inner)
                wrong = {
                    name: result
                    for name, results in returning.items()
                    for result in results
                    if not self.guesses[name].survives(
                        result.fact(), self.iteration, result.scope.knowledge, self.outside
                    )
                }
                if shared.journal:
                    shared.journal.checked(self.node, returning, wrong)
                if not wrong:
                    return
                if number == 1:
                    # The first guess is exact for iteration 0. A mistake there may spoil it, and pass under a weaker.
                    sure = [self.inner, *(result.scope for results in returning.values() for result in results)]
                    self.early_violations = [
                        violation for violation in self.inner.violations if violation.scope in sure
                    ]
                if not self.early_violations:
                    symbols.forget_since(self._mark)
        finally:
            symbols.loop_depth -= 1

    def entering(self, name: str) -> Fact:
        """The guess at the carried value of that name, as the iteration starts."""

        def unknown(slot: Slot) -> Size:
            stem = f"{name}_{'length' if slot[1] is None else f'dim{slot[1]}'}"
            return self.symbols.fresh(stem, Role.DATA, self.node)

        return self.guesses[name].at(self.iteration, unknown)

    def fresh(self, noun: str, *limits: float) -> Size:
        """A size that only a run of the loop can tell."""
        return self.symbols.fresh(f"{stem_of(self.node)}_{noun}", Role.DATA, self.node, *limits)

    # Sizes of the body, as they can be said outside it

    def is_regular(self, *sizes: Size | None) -> bool:
        """Whether they speak of nothing in the loop but its iteration."""
        return self.symbols.born_since(self._mark, *sizes) <= {str(self.iteration)}

    def outside(self, size: Size | None) -> Size | None:
        """None unless it is the same in every iteration."""
        if size is None or self.symbols.born_since(self._mark, size):
            return None
        return self.scope.knowledge.simplify(self.symbols.widen(size))

    def at(self, iteration: Size, size: Size | None) -> Size | None:
        """What it is in that iteration, if that can be told."""
        if size is None or not self.is_regular(size):
            return None
        there = substitute(self.symbols.widen(size), {str(self.iteration): iteration})
        return self.scope.knowledge.simplify(self.symbols.widen(there))

    def lift(self, constraints: Sequence[Constraint], last: Size) -> None:
        """What is sure to run in each iteration up to `last` needs of the outside what the first and last need."""
        for constraint in constraints:
            sides = [self.symbols.widen(side) for side in (constraint.condition.left, constraint.condition.right)]
            for iteration in () if may_divide_by_zero(*sides) else (0, last):
                left, right = (self.at(iteration, side) for side in sides)
                if left is None or right is None:
                    break
                if not self.scope.learn(type(constraint.condition)(left, right), constraint.reason):
                    break
