"""Inference through a loop. Facts inside it use the iteration counter, and facts outside use the trip count."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from explorer.dims import AtMost, Dim, Equal, Size, bounds, is_less, maximum, minimum, select
from explorer.dims.algebra import may_divide_by_zero
from explorer.graph import Carried, Container, Gathered, Invariant, Last, Loop, Node, Sliced
from explorer.graph.dtypes import BOOL, dtype_name
from explorer.graph.operation import axis_index
from explorer.solver.control_flow.induction import Induction, Returning, Slot, slots_of
from explorer.solver.control_flow.trip_counts import TripLimits, check_single, count_trips, joined_length
from explorer.solver.engine.scope import Reason, Scope, SolveGraph
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import Aspect, How, Step, Variable
from explorer.solver.engine.values import name_unknown_integers
from explorer.solver.facts import Fact


class LoopSolver:
    def __init__(self, scope: Scope, node: Node, loop: Loop, solve_graph: SolveGraph) -> None:
        self.scope, self.node, self.loop, self.solve_graph = scope, node, loop, solve_graph
        (self.body,) = node.bodies
        self.batch: Size | None = None
        self.limits = TripLimits(scope, node, loop)
        starts = {self._name(port): self._outer_fact(port.outer) for port in loop.carried}
        self.induction = Induction(scope, node, starts)

    def solve(self) -> None:
        self.induction.solve(self._attempt)
        self._check_carried_dtypes()
        if self.loop.again is not None:
            check_single(self.inner, self.node, self._result(self.loop.again), "body's condition", BOOL)
        trips = self.scope.shared.trips[self.node.name] = self.limits.allow(self._trips())
        self.inner.dead |= trips == 0
        if not self.inner.dead:
            # A loop over an empty tensor is meant to make no iteration.
            is_idle = bounds(trips)[0] == 0 and any(self._is_empty(name) for name in self.node.reads)
            self.scope.inherit_violations(self.inner, is_sure_to_run=bounds(trips)[0] > 0, is_avoidable=is_idle)
            if self.loop.lengths is None and not self.loop.batched and self._is_sure_to_run(trips):
                self.induction.lift(self.inner.store.constraints[self.given_constraints :], trips - 1)
        for port, name in zip(self.loop.outputs, self.node.outputs, strict=True):
            if name and isinstance(port, Last):
                self._give_last(port, name, trips)
            elif name and isinstance(port, Gathered):
                self._give_gathered(port, name, trips)

    def _is_empty(self, name: str) -> bool:
        return any(dim.peek() == 0 for dim in self.scope.variable(name).dims)

    def _is_sure_to_run(self, trips: Size) -> bool:
        return bool(self.scope.store.decide(AtMost(1, trips)))

    # Before the body

    def _name(self, port: Carried) -> str:
        return self.body.inputs[port.inner]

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

    def _attempt(self, inner: Scope) -> Returning:
        self.inner, iteration = inner, self.induction.iteration
        if (limit := self.limits.binding) is not None:
            inner.suppose(AtMost(iteration + 1, limit), Reason(self.node, "the iteration stays below the trip count"))
        self.given_constraints = len(inner.store.constraints)
        if self.loop.counter is not None:
            form = self.loop.counter_type
            counter = Fact(form.dtype, form.shape, value=np.array(iteration, object, ndmin=len(form.shape or ())))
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
        if inner.failure:  # every guess is right for iteration 0, and no later iteration is reached
            return {}
        return {self._name(port): [self._result(port.result)] for port in self.loop.carried}

    def _enter(self, position: int, fact: Fact, outer: int | None, notes: dict[Slot, str] | None = None) -> None:
        like = [] if outer is None or self.loop.batched else [self._outer(outer)]
        variable = self.inner.define(self.body.inputs[position], None)
        self.inner.fill(variable, fact, Step(How.COPIED, self.node), like, notes)

    def _enter_carried(self, port: Carried) -> None:
        guess, fact = self.induction.guesses[self._name(port)], self.induction.entering(self._name(port))
        if port.result == self.loop.again and port.outer == self.loop.condition:
            # An iteration runs only if the condition that it is handed is true.
            guess.steps = {slot: None if slot[0] is Aspect.VALUE else step for slot, step in guess.steps.items()}
            if fact.shape in ((), (1,)):
                fact = dataclasses.replace(fact, value=np.ones((1,) * len(fact.shape), BOOL))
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
            axis = axis_index(port.axis, len(dims))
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
            if size is not None:
                scope.assign(cell, size, step)

    def _result(self, position: int) -> Variable:
        return self.inner.variable(self.body.outputs[position])

    # After the body

    def _check_carried_dtypes(self) -> None:
        for port in self.loop.carried:
            enters, leaves = self.inner.variable(self._name(port)), self._result(port.result)
            before, after = enters.dtype.content, leaves.dtype.content
            if before is not None and after is not None and before != after:
                reason = Reason(self.node, "a carried value must keep its dtype", ((leaves.dtype,), (enters.dtype,)))
                detail = f"{enters.title} enters as {dtype_name(before)}"
                detail += f" and comes back as {leaves.title}, {dtype_name(after)}"
                self.inner.violation(reason, detail)

    def _trips(self) -> Size:
        loop, induction = self.loop, self.induction
        enters = 1 if loop.condition is None else self._outer(loop.condition).scalar.peek()
        again = 1 if loop.again is None else self._result(loop.again).scalar.peek()
        enters, again = (truth if truth is None or isinstance(truth, Dim) else int(truth) for truth in (enters, again))
        if enters == 0 or self.limits.most == 0:
            return 0
        if again == 1:
            self.limits.only_the_count_ends_it(is_sure_to_start=enters == 1)
        signed, limit = self.limits.signed_count, self.limits.binding
        limit_is_known = self.limits.most is not None or (loop.trip_count is None and not loop.sliced)
        is_regular = (limit_is_known or signed is not None) and induction.is_regular(again)
        if enters is not None and again is not None and is_regular:
            trips = count_trips(enters, induction.symbols.widen(again), str(induction.iteration), limit)
            if trips is not None and signed is not None:
                trips = select(is_less(signed, 0), trips, minimum(trips, maximum(signed, 0)))
            if trips is not None:
                return self.scope.store.simplify(trips)
        least = 0 if enters is None or not limit_is_known else bounds(minimum(enters, 1 if limit is None else limit))[0]
        most = math.inf if limit is None else bounds(limit)[1]
        trips = induction.fresh("trips", least, most)
        if limit is not None:
            self.scope.take(AtMost(trips, limit), Reason(self.node, "it stops at its trip count"))
        return trips

    def _give_last(self, port: Last, name: str, trips: Size) -> None:
        output, result = self.scope.variable(name), self._result(port.result)
        carried = next((carried for carried in self.loop.carried if carried.result == port.result), None)
        if carried is None:
            fact = Fact(result.dtype.content)
            if self._is_sure_to_run(trips):
                fact = result.fact().map(lambda size: self.induction.at(trips - 1, size))
            return self.scope.fill(output, fact, Step(How.COPIED, self.node), [result])
        guess, found = self.induction.guesses[self._name(carried)], slots_of(result.fact())

        def unknown(slot: Slot) -> Size:
            first, last = slots_of(guess.start).get(slot), self.induction.at(trips - 1, found.get(slot))
            if first is not None and last is not None and not may_divide_by_zero(last):
                return select(is_less(0, trips), last, first)
            return self.induction.fresh("size")

        fact = guess.at(trips, unknown)
        if self.loop.batched:
            fact = Fact(fact.dtype, None if fact.shape is None else (self.batch, *fact.shape))
        like = [] if carried.outer is None or self.loop.batched else [self._outer(carried.outer)]
        return self.scope.fill(output, fact, Step(How.COPIED, self.node), [*like, result], guess.notes(trips))

    def _give_gathered(self, port: Gathered, name: str, trips: Size) -> None:
        output, result = self.scope.variable(name), self._result(port.result)

        def even_with_no_trip(size: Size) -> Size | None:
            """Without an iteration, a size of the body is unchecked: it may be negative, undefined or in conflict."""
            is_doubtful = self.inner.violations or (may_divide_by_zero(size) and bounds(trips)[0] == 0)
            return None if is_doubtful else maximum(size, 0)

        each = result.fact().map(self.induction.outside).map(even_with_no_trip)
        step = Step(How.COPIED, self.node)
        if port.axis is None:
            sequence = Fact(each.dtype, each.shape, Container.SEQUENCE, length=trips)
            return self.scope.fill(output, sequence, step, [result])
        self.scope.fill(output, Fact(each.dtype), step, [result])
        if port.joined and each.shape:
            self._give_joined(port, output, result, trips)
        elif each.shape is not None:
            dims: list[tuple[Any, Any]] = list(zip(each.shape, result.dims, strict=True))
            dims.insert(axis_index(port.axis, len(dims) + 1), (trips, None))
            self._shape_from(self.scope, output, [(self.batch, None), *dims] if self.loop.batched else dims)
        return None

    def _give_joined(self, port: Gathered, output: Variable, result: Variable, trips: Size) -> None:
        dims: list[tuple[Any, Any]] = [(self.induction.outside(dim.peek()), dim) for dim in result.dims]
        axis = axis_index(port.axis or 0, len(dims))
        cell, size = result.dims[axis], result.dims[axis].peek()
        if port.size is not None and size is not None:
            if not self.inner.dead and self.inner.store.decide(Equal(size, port.size)) is False:
                reason = Reason(self.node, f"{cell} must be the part size, {port.size}", ((cell,),))
                self.scope.violation(reason, f"it is {size}")
            else:
                size = port.size
        induction, length = self.induction, None
        if size is not None and induction.is_regular(size):
            length = joined_length(induction.symbols.widen(size), induction.iteration, trips)
        if length is None:
            length = induction.fresh("length")
        dims[axis] = None, None
        self._shape_from(self.scope, output, dims)
        step = Step(How.COMPUTED, self.node, (*self.limits.cells(), cell), note=f"it joins {trips} parts")
        self.scope.assign(output.dims[axis], length, step)
