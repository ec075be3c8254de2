"""Inference through a loop that tests its condition before each iteration: TensorFlow's While, and its frames."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from explorer.dims import AtMost, Constraint, Dim, Equal, Size
from explorer.graph import Container, Node
from explorer.solver.control_flow.branches import truth_of
from explorer.solver.control_flow.induction import Induction, Returning
from explorer.solver.control_flow.trip_counts import count_trips
from explorer.solver.engine.scope import Reason, Scope, SolveGraph
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import How, Step, Variable
from explorer.solver.engine.values import name_unknown_integers


class WhileInduction(Induction):
    def __init__(self, scope: Scope, node: Node, starts: Mapping[str, Variable]) -> None:
        super().__init__(scope, node, {name: start.fact() for name, start in starts.items()})
        self._starts = starts
        self._earlier_constraints = len(scope.store.constraints)
        self._final_sizes: dict[Size, Size] = {}

    def solve(self, attempt: Callable[[Scope], Returning]) -> None:
        def live(inner: Scope) -> Returning:
            return {name: [each for each in back if not each.scope.dead] for name, back in attempt(inner).items()}

        super().solve(live)
        self.scope.violations += self.inner.violations or self.early_violations

    def enter(self, name: str, variable: Variable) -> None:
        """Gives `variable` the guess for the carried value of that name."""
        step = Step(How.COPIED, variable.maker or self.node)
        variable.scope.fill(variable, self.entering(name), step, [self._starts[name]], self.guesses[name].notes())
        variable.scope.settle()
        name_unknown_integers(variable, Role.DATA)

    def conclude(self, test: Size | None, needs_of_body: Sequence[Constraint]) -> None:
        """Derives the trip count from the loop's condition, and hoists the constraints of its iterations."""
        trips: Size | None = 0 if test == 0 else None
        if isinstance(test, Dim) and (enters := self.at(0, test)) is not None:
            again = self.at(self.iteration + 1, test)
            trips = None if again is None else count_trips(enters, again, str(self.iteration), None)
        store = self.scope.store
        self._trips = store.simplify(self.fresh("trips") if trips is None else trips)
        self.scope.shared.trips[self.node.name] = self._trips
        body_runs = store.decide(AtMost(1, self._trips))
        self.lift(self.inner.store.constraints[self._earlier_constraints :], self._trips)
        self.lift(needs_of_body if body_runs else (), self._trips - 1)

    def leave(self, output: Variable, source: Variable, *, at_the_end: bool = True) -> None:
        """Gives `output` the fact of `source` in the last iteration; or, if not `at_the_end`, in any iteration."""

        def known(size: Size) -> Size | None:
            return self.at(self._trips, size) if at_the_end else self.outside(size)

        def named(size: Size | None) -> Size | None:
            if size is None or (found := known(size)) is not None:
                return None if size is None else found
            names = self._final_sizes if at_the_end else {}  # sizes that are equal inside stay so
            if size not in names:
                names[size] = self.fresh("size")
            return names[size]

        inside = source.fact()
        fact = inside.map(known)
        if inside.container is Container.TENSOR and inside.shape is not None:
            fact = dataclasses.replace(fact, shape=tuple(map(named, inside.shape)))
        output.scope.fill(output, fact, Step(How.COPIED, output.maker), [source])


def solve_while(scope: Scope, node: Node, solve_graph: SolveGraph) -> None:
    test, body = node.bodies
    loop = WhileInduction(scope, node, dict(zip(test.inputs, map(scope.variable, node.inputs), strict=True)))
    arm, condition, given = scope, None, 0

    def attempt(inner: Scope) -> Returning:
        nonlocal arm, condition, given
        for name in test.inputs:
            loop.enter(name, inner.define(name, None))
        solve_graph(inner, test)
        condition, arm = truth_of(inner.variable(test.outputs[0])), Scope(scope.shared, inner)
        if condition is not None:
            arm.suppose(Equal(condition, 1), Reason(node, "the body runs only while the condition holds"))
        given = len(arm.store.constraints)
        for name, source in zip(body.inputs, map(inner.variable, test.inputs), strict=True):
            arm.hand_in(name, source, node)
        solve_graph(arm, body)
        if not arm.dead:
            inner.violations += arm.violations
        return {name: [arm.variable(result)] for name, result in zip(test.inputs, body.outputs, strict=True)}

    loop.solve(attempt)
    loop.conclude(condition, arm.store.constraints[given:])
    for output, name in zip(node.outputs, test.inputs, strict=True):
        loop.leave(scope.variable(output), loop.inner.variable(name))
