"""Facts through a loop: inside in terms of the iteration, outside in terms of the trip count."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np

from explorer.dims import AtMost, Contradiction, Dim, Equal, Size, bounds, is_less, maximum, minimum, select, substitute
from explorer.dims.algebra import may_divide_by_zero
from explorer.graph import Carried, Container, Gathered, Invariant, Last, Loop, Node, Sliced
from explorer.graph.dtypes import BOOL, dtype_name
from explorer.graph.slices import check_axis
from explorer.solver.branches import SolveGraph
from explorer.solver.carried import Guess, Slot, slots_of
from explorer.solver.facts import Fact
from explorer.solver.limits import Limits
from explorer.solver.parts import joined_length
from explorer.solver.scope import Demand, Scope
from explorer.solver.symbols import Role, stem_of
from explorer.solver.terms import Aspect, How, Step
from explorer.solver.trips import check_single, count_trips
from explorer.solver.values import name_unknown_integers
from explorer.solver.variables import Variable

MAX_GUESSING_DEPTH = 6  # each level of nesting multiplies the passes; deeper bodies get one
_COUNTER_NAMES = "ijk"


def solve_loop(scope: Scope, node: Node, loop: Loop, solve_graph: SolveGraph) -> None:
    _LoopSolver(scope, node, loop, solve_graph).solve()


class _LoopSolver:
    def __init__(self, scope: Scope, node: Node, loop: Loop, solve_graph: SolveGraph) -> None:
        self.scope, self.node, self.loop, self.solve_graph = scope, node, loop, solve_graph
        self.symbols = scope.shared.symbols
        (self.body,) = node.bodies
        self.batch: Size | None = None
        self.guesses = {port: Guess(self._outer_fact(port.outer)) for port in loop.carried}
        self.limits = Limits(scope, node, loop)
        self.mark = self.symbols.mark()

    def solve(self) -> None:
        if self.scope.depth >= MAX_GUESSING_DEPTH:
            for guess in self.guesses.values():
                guess.give_up()
        self.symbols.loop_depth += 1
        try:
            while not self._try_guesses():
                self.symbols.forget_since(self.mark)
        finally:
            self.symbols.loop_depth -= 1
        self._check_carried_dtypes()
        if self.loop.again is not None:
            check_single(self.inner, self.node, self._result(self.loop.again), "body's condition", BOOL)
        trips = self.scope.shared.trips[self.node.name] = self.limits.allow(self._trips())
        self.inner.dead |= trips == 0
        if not self.inner.dead:
            # A loop over something empty is meant to make no trip.
            is_idle = bounds(trips)[0] == 0 and any(self._is_empty(name) for name in self.node.reads)
            self.scope.inherit_clashes(self.inner, is_sure_to_run=bounds(trips)[0] > 0, is_avoidable=is_idle)
            self._lift_lessons(trips)
        for port, name in zip(self.loop.outputs, self.node.outputs, strict=True):
            if name and isinstance(port, Last):
                self._give_last(port, name, trips)
            elif name and isinstance(port, Gathered):
                self._give_gathered(port, name, trips)

    def _is_empty(self, name: str) -> bool:
        return any(dim.peek() == 0 for dim in self.scope.variable(name).dims)

    # Before the body

    def _outer(self, position: int) -> Variable:
        return self.scope.variable(self.node.inputs[position])

    def _outer_fact(self, position: int | None) -> Fact:
        if position is None:
            return Fact(BOOL, (), value=np.array(True))
        fact = self._outer(position).fact()
        if self.loop.batched and fact.shape:
            self.batch = fact.shape[0]
            return Fact(fact.dtype, fact.shape[1:])
        return fact

    # The body

    def _try_guesses(self) -> bool:
        inner = self.inner = Scope(self.scope.shared, self.scope)
        self.iteration = self.symbols.fresh(
            _COUNTER_NAMES[min(self.symbols.loop_depth, 3) - 1], Role.ITERATION, self.node
        )
        self.scope.shared.counters[self.node.name] = str(self.iteration)
        if self.limits.most is not None and bounds(self.limits.most)[0] < 2**62:  # exporters write 2**63 - 1 for "none"
            try:
                inner.knowledge.learn(
                    AtMost(self.iteration + 1, self.limits.most),
                    Demand(self.node, "the iteration stays below the trip count"),
                )
            except Contradiction:
                inner.dead = True
        self.given_lessons = len(inner.knowledge.lessons)
        if self.loop.counter is not None:
            form = self.loop.counter_type
            counter = Fact(form.dtype, form.shape, value=np.array(self.iteration, object, ndmin=len(form.shape or ())))
            self._enter(self.loop.counter, counter, None, {(Aspect.VALUE, None): "it counts the iterations from 0"})
        for port in self.loop.inputs:
            if isinstance(port, Carried):
                self._enter_carried(port)
            elif isinstance(port, Invariant):
                self._enter(port.inner, self._outer_fact(port.outer), port.outer)
            else:
                self._enter_slice(port)
        inner.settle()
        for name in self.body.inputs:
            name_unknown_integers(inner.variable(name), Role.DATA)
        self.solve_graph(inner, self.body)
        if inner.failure:  # every guess is right about iteration 0, and no other is reached
            return True
        verdicts = [
            guess.survives(self._result(port.result).fact(), self.iteration, inner.knowledge, self._outside)
            for port, guess in self.guesses.items()
        ]
        return all(verdicts)

    def _enter(self, position: int, fact: Fact, outer: int | None, notes: dict[Slot, str] | None = None) -> None:
        like = [] if outer is None or self.loop.batched else [self._outer(outer)]
        variable = self.inner.define(self.body.inputs[position], None)
        self.inner.fill(variable, fact, Step(How.COPIED, self.node), like, notes)

    def _enter_carried(self, port: Carried) -> None:
        def unknown(slot: Slot) -> Size:
            stem = f"{self.body.inputs[port.inner]}_{'length' if slot[1] is None else f'dim{slot[1]}'}"
            return self.symbols.fresh(stem, Role.DATA, self.node)

        guess = self.guesses[port]
        fact = guess.at(self.iteration, unknown)
        if port.result == self.loop.again and port.outer == self.loop.condition:
            # An iteration runs only if the condition that it is handed is true.
            guess.steps = {slot: None if slot[0] is Aspect.VALUE else step for slot, step in guess.steps.items()}
            if fact.shape in ((), (1,)):
                fact = dataclasses.replace(fact, value=np.ones(len(fact.shape) * (1,), BOOL))
        self._enter(port.inner, fact, port.outer, guess.notes())

    def _enter_slice(self, port: Sliced) -> None:
        whole = self._outer_fact(port.outer)
        if port.axis is None:
            is_sequence = whole.container is Container.SEQUENCE
            return self._enter(port.inner, Fact(whole.dtype, whole.shape) if is_sequence else whole, port.outer)
        variable = self.inner.define(self.body.inputs[port.inner], None)
        self.inner.fill(variable, Fact(whole.dtype), Step(How.COPIED, self.node), [self._outer(port.outer)])
        if whole.shape is not None:
            dims = self._outer(port.outer).dims[self.loop.batched :]
            axis = check_axis(port.axis, len(dims))
            sizes: list[tuple[Any, Any]] = [(dim.peek(), dim) for dim in dims]
            sizes[axis : axis + 1] = [] if port.span is None else [(None, dims[axis])]
            self._shape_from(self.inner, variable, sizes)
            if port.span is not None:
                step = Step(How.COMPUTED, self.node, note="it is the size of the part that each iteration reads")
                self.inner.assign(variable.dims[axis], port.span.size, step)
        return None

    def _shape_from(self, scope: Scope, variable: Variable, dims: list[tuple[Any, Any]]) -> None:
        """Gives `variable` these sizes, each credited to a cell if it has one."""
        scope.assign(variable.rank, len(dims), Step(How.COMPUTED, self.node))
        for cell, (size, source) in zip(variable.dims, dims, strict=True):
            if source is None:
                step = Step(How.COMPUTED, self.node, self.limits.cells(), note="it is the number of iterations")
            else:
                step = Step(How.COPIED, self.node, (source,))
            cell.follows = () if source is None else (source,)
            if size is not None:
                scope.assign(cell, size, step)

    def _result(self, position: int) -> Variable:
        return self.inner.variable(self.body.outputs[position])

    def _outside(self, size: Size | None) -> Size | None:
        if size is None or self.symbols.born_since(self.mark, size):
            return None
        return self.scope.knowledge.simplify(self.symbols.as_born(size))

    # After the body

    def _check_carried_dtypes(self) -> None:
        for port in self.guesses:
            enters, leaves = self.inner.variable(self.body.inputs[port.inner]), self._result(port.result)
            before, after = enters.dtype.content, leaves.dtype.content
            if before is not None and after is not None and before != after:
                demand = Demand(self.node, "a carried value must keep its dtype", ((leaves.dtype,), (enters.dtype,)))
                detail = f"{enters.title} enters as {dtype_name(before)}"
                detail += f" and comes back as {leaves.title}, {dtype_name(after)}"
                self.inner.clash(demand, detail)

    def _trips(self) -> Size:
        loop, counter = self.loop, str(self.iteration)
        enters = 1 if loop.condition is None else self._outer(loop.condition).scalar.peek()
        again = 1 if loop.again is None else self._result(loop.again).scalar.peek()
        enters, again = (truth if truth is None or isinstance(truth, Dim) else int(truth) for truth in (enters, again))
        if enters == 0 or self.limits.most == 0:
            return 0
        if again == 1:
            self.limits.only_the_count_ends_it(is_sure_to_start=enters == 1)
        signed = self.limits.signed_count
        limit = self.limits.most if self.limits.most is not None and bounds(self.limits.most)[0] < 2**62 else None
        limit_is_known = self.limits.most is not None or (loop.trip_count is None and not loop.sliced)
        is_regular = (limit_is_known or signed is not None) and self.symbols.born_since(self.mark, again) <= {counter}
        if enters is not None and again is not None and is_regular:
            trips = count_trips(enters, self.symbols.as_born(again), counter, limit)
            if trips is not None and signed is not None:
                trips = select(is_less(signed, 0), trips, minimum(trips, maximum(signed, 0)))
            if trips is not None:
                return self.scope.knowledge.simplify(trips)
        least = 0 if enters is None or not limit_is_known else bounds(minimum(enters, 1 if limit is None else limit))[0]
        most = math.inf if limit is None else bounds(limit)[1]
        trips = self.symbols.fresh(f"{stem_of(self.node)}_trips", Role.DATA, self.node, least, most)
        if limit is not None:
            with contextlib.suppress(Contradiction):
                self.scope.knowledge.learn(AtMost(trips, limit), Demand(self.node, "it stops at its trip count"))
        return trips

    def _lift_lessons(self, trips: Size) -> None:
        """A body that is sure to run needs of the outside what its first and last iterations need."""
        if self.loop.lengths is not None or self.loop.batched or not self.scope.knowledge.decide(AtMost(1, trips)):
            return
        counter = str(self.iteration)
        for lesson in self.inner.knowledge.lessons[self.given_lessons :]:
            condition = lesson.condition
            sides = [self.symbols.as_born(side) for side in (condition.left, condition.right)]
            if self.symbols.born_since(self.mark, *sides) <= {counter} and not may_divide_by_zero(*sides):
                for iteration in (0, trips - 1):
                    there = condition.map(
                        lambda size, at=iteration: substitute(self.symbols.as_born(size), {counter: at})  # type: ignore[misc]
                    )
                    if not self.scope.learn(there, lesson.reason):
                        break

    def _in_last_iteration(self, size: Size | None, trips: Size) -> Size | None:
        if size is None or self.symbols.born_since(self.mark, size) - {str(self.iteration)}:
            return None
        return substitute(self.symbols.as_born(size), {str(self.iteration): trips - 1})

    def _give_last(self, port: Last, name: str, trips: Size) -> None:
        output, result = self.scope.variable(name), self._result(port.result)
        carried = next((carried for carried in self.guesses if carried.result == port.result), None)
        if carried is None:
            ran = self.scope.knowledge.decide(AtMost(1, trips))
            fact = (
                result.fact().map(lambda size: self._in_last_iteration(size, trips))
                if ran
                else Fact(result.dtype.content)
            )
            return self.scope.fill(output, fact, Step(How.COPIED, self.node), [result])
        guess, found = self.guesses[carried], slots_of(result.fact())

        def unknown(slot: Slot) -> Size:
            first, last = slots_of(guess.start).get(slot), self._in_last_iteration(found.get(slot), trips)
            if first is not None and last is not None and not may_divide_by_zero(last):
                return select(is_less(0, trips), last, first)
            return self.symbols.fresh(f"{stem_of(self.node)}_size", Role.DATA, self.node)

        fact = guess.at(trips, unknown)
        if self.loop.batched:
            fact = Fact(fact.dtype, None if fact.shape is None else (self.batch, *fact.shape))
        like = [] if carried.outer is None or self.loop.batched else [self._outer(carried.outer)]
        notes = {
            slot: f"{note}, and the loop makes {trips} of them" if "each" in note else note
            for slot, note in guess.notes().items()
        }
        return self.scope.fill(output, fact, Step(How.COPIED, self.node), [*like, result], notes)

    def _give_gathered(self, port: Gathered, name: str, trips: Size) -> None:
        output, result = self.scope.variable(name), self._result(port.result)

        def even_with_no_trip(size: Size) -> Size | None:
            """Nothing then vouches for a size: it may be negative, undefined, or spoilt by a conflict."""
            is_doubtful = self.inner.clashes or (may_divide_by_zero(size) and bounds(trips)[0] == 0)
            return None if is_doubtful else maximum(size, 0)

        each = result.fact().map(self._outside).map(even_with_no_trip)
        step = Step(How.COPIED, self.node)
        if port.axis is None:
            return self.scope.fill(
                output, Fact(each.dtype, each.shape, Container.SEQUENCE, length=trips), step, [result]
            )
        self.scope.fill(output, Fact(each.dtype), step, [result])
        if port.joined and each.shape:
            self._give_joined(port, output, result, trips)
        elif each.shape is not None:
            dims: list[tuple[Any, Any]] = list(zip(each.shape, result.dims, strict=True))
            dims.insert(check_axis(port.axis, len(dims) + 1), (trips, None))
            self._shape_from(self.scope, output, [(self.batch, None), *dims] if self.loop.batched else dims)
        return None

    def _give_joined(self, port: Gathered, output: Variable, result: Variable, trips: Size) -> None:
        dims: list[tuple[Any, Any]] = [(self._outside(dim.peek()), dim) for dim in result.dims]
        axis = check_axis(port.axis or 0, len(dims))
        cell, size = result.dims[axis], result.dims[axis].peek()
        if port.size is not None and size is not None:
            if not self.inner.dead and self.inner.knowledge.decide(Equal(size, port.size)) is False:
                demand = Demand(self.node, f"{cell} must be the part size, {port.size}", ((cell,),))
                self.scope.clash(demand, f"it is {size}")
            else:
                size = port.size
        length = None
        if size is not None and self.symbols.born_since(self.mark, size) <= {str(self.iteration)}:
            length = joined_length(self.symbols.as_born(size), self.iteration, trips)
        if length is None:
            length = self.symbols.fresh(f"{stem_of(self.node)}_length", Role.DATA, self.node)
        dims[axis] = None, None
        self._shape_from(self.scope, output, dims)
        step = Step(How.COMPUTED, self.node, (*self.limits.cells(), cell), note=f"it joins {trips} parts")
        self.scope.assign(output.dims[axis], length, step)
