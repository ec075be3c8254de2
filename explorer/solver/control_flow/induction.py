"""Solves a loop's body repeatedly, until the guesses at its carried values reach a fixed point."""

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
"""For each carried value, by its name inside the loop, the variables on its back edges."""


class Induction:
    """Finds a loop's invariants. `starts` holds each carried value's fact in iteration 0, by its inner name."""

    def __init__(self, scope: Scope, node: Node, starts: Mapping[str, Fact]) -> None:
        self.scope, self.node = scope, node
        self.guesses = {name: Guess(start) for name, start in starts.items()}
        self.symbols = scope.shared.symbols
        self._mark = self.symbols.mark()
        self.early_violations: list[Violation] = []
        """The violations of the first pass, if there were further passes."""

    def solve(self, attempt: Callable[[Scope], Returning]) -> None:
        """`attempt` solves one iteration in the given scope. The scope of the last pass is kept as `inner`."""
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
                    if not self.guesses[name].survives(result.fact(), self.iteration, result.scope.store, self.outside)
                }
                if shared.journal:
                    shared.journal.checked(self.node, returning, wrong)
                if not wrong:
                    return
                if number == 1:
                    # The first guess is exact for iteration 0, so keep its violations: a weaker guess may hide them.
                    sure = [self.inner, *(result.scope for results in returning.values() for result in results)]
                    self.early_violations = [each for each in self.inner.violations if each.scope in sure]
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
        """A new symbol for a size that depends on the data in the loop."""
        return self.symbols.fresh(f"{stem_of(self.node)}_{noun}", Role.DATA, self.node, *limits)

    # Rewriting sizes of the body for use outside it

    def is_regular(self, *sizes: Size | None) -> bool:
        """Whether the sizes mention no symbol of this loop except its counter."""
        return self.symbols.created_since(self._mark, *sizes) <= {str(self.iteration)}

    def outside(self, size: Size | None) -> Size | None:
        """The size as seen outside the loop; None unless it is the same in every iteration."""
        if size is None or self.symbols.created_since(self._mark, size):
            return None
        return self.scope.store.simplify(self.symbols.widen(size))

    def at(self, iteration: Size, size: Size | None) -> Size | None:
        """The value of a size in the given iteration; None if that is unknown."""
        if size is None or not self.is_regular(size):
            return None
        there = substitute(self.symbols.widen(size), {str(self.iteration): iteration})
        return self.scope.store.simplify(self.symbols.widen(there))

    def lift(self, constraints: Sequence[Constraint], last: Size) -> None:
        """Hoists constraints that hold in all iterations up to `last`, by learning them for the first and the last."""
        for constraint in constraints:
            sides = [self.symbols.widen(side) for side in (constraint.condition.left, constraint.condition.right)]
            for iteration in () if may_divide_by_zero(*sides) else (0, last):
                left, right = (self.at(iteration, side) for side in sides)
                if left is None or right is None:
                    break
                if not self.scope.learn(type(constraint.condition)(left, right), constraint.reason):
                    break
