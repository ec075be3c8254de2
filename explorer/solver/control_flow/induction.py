"""Solves a loop's body repeatedly, weakening a guess at each carried value until the body confirms it.

Each size in a guess is first taken to stay as it starts, then to move by a constant step, then to be
anything. A guess that holds for iteration i + 1 whenever it holds for i holds for all, by induction.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.dims import AtMost, Constraint, ConstraintStore, Dim, Equal, Size, substitute
from explorer.dims.algebra import may_divide_by_zero, symbols_in
from explorer.graph import Container, Node
from explorer.graph.dtypes import BOOL, INT32, INT64
from explorer.solver.engine.scope import Scope, Violation
from explorer.solver.engine.symbols import Role, stem_of
from explorer.solver.engine.terms import Aspect, Variable
from explorer.solver.engine.values import MAX_SYMBOLIC_SIZE
from explorer.solver.facts import Fact

Slot = tuple[Aspect, int | None]
"""One number in a fact: a dim, an element of its value, or a sequence's length."""

Outside = Callable[[Size], Size | None]
"""Rewrites a size from the body for use outside it. Gives None if the size mentions the body's own symbols."""

_LENGTH: Slot = (Aspect.ITEMS, None)

MAX_GUESSING_DEPTH = 6  # each level of nesting multiplies the passes; deeper bodies get one
_COUNTER_NAMES = "ijk"

Returning = Mapping[str, Sequence[Variable]]
"""For each carried value, by its name inside the loop, the variables on its back edges."""


def slots_of(fact: Fact) -> dict[Slot, Size]:
    slots: dict[Slot, Any] = {(Aspect.DIM, axis): size for axis, size in enumerate(fact.shape or ())}
    slots[_LENGTH] = fact.length
    if fact.value is not None and fact.dtype in (INT32, INT64, BOOL) and fact.value.size <= MAX_SYMBOLIC_SIZE:
        for index, element in enumerate(fact.value.flat):
            slots[Aspect.VALUE, index] = element if isinstance(element, Dim) else int(element)
    return {slot: size for slot, size in slots.items() if size is not None}


def _holds(store: ConstraintStore, claim: Equal, step: Size) -> bool:
    """Whether the claim holds. A step such as `min(seq, 1)` is checked separately for size 0 and for other sizes."""
    if store.decide(claim):
        return True
    sizes = symbols_in(step)[:2]
    return any(all(store.implies(case, claim) for case in (AtMost(size, 0), AtMost(1, size))) for size in sizes)


class Guess:
    def __init__(self, start: Fact) -> None:
        self.start = start
        self.steps: dict[Slot, Size | None] = dict.fromkeys(slots_of(start), 0)
        """How much each number changes in one iteration; None if that is not constant."""

    def give_up(self) -> None:
        self.start = Fact(self.start.dtype, container=None)
        self.steps = {}

    def at(self, iteration: Size, unknown: Callable[[Slot], Size | None]) -> Fact:
        """The fact on entering that iteration; `unknown` supplies the numbers that follow no rule."""
        start, initial = self.start, slots_of(self.start)
        is_sequence = start.container is Container.SEQUENCE

        def number(slot: Slot) -> Size | None:
            step = self.steps.get(slot)
            if step is not None:
                return initial[slot] + iteration * step
            # One symbol cannot stand for the differing sizes of a sequence's elements.
            return None if is_sequence and slot != _LENGTH else unknown(slot)

        shape = None if start.shape is None else tuple(number((Aspect.DIM, axis)) for axis in range(len(start.shape)))
        if is_sequence:
            return dataclasses.replace(start, shape=shape, length=number(_LENGTH))
        value = None
        if start.value is not None and shape == start.shape:
            slots: list[Slot] = [(Aspect.VALUE, index) for index in range(start.value.size)]
            if all(self.steps.get(slot) is not None for slot in slots):
                value = np.array([number(slot) for slot in slots], object).reshape(start.value.shape)
        return dataclasses.replace(start, shape=shape, value=value)

    def moving(self) -> dict[Slot, Size | None]:
        """The step of each number that changes. All elements of a value share one slot."""
        steps = self.steps.items()
        return {(aspect, index if aspect is Aspect.DIM else None): step for (aspect, index), step in steps if step != 0}

    def notes(self, trips: Size | None = None) -> dict[Slot, str]:
        """For explanations: how each number changes, over that many `trips` if they are given."""
        return {slot: f"it {describe_step(step, trips)}" for slot, step in self.moving().items()}

    def survives(self, result: Fact, iteration: Size, store: ConstraintStore, outside: Outside) -> bool:
        """Whether the body's `result` confirms the guess. If not, the guess is weakened."""
        if not self._form_survives(result, outside):
            return False
        initial, found, survived = slots_of(self.start), slots_of(result), True
        for slot, step in self.steps.items():
            if step is None:
                continue
            if slot in found and _holds(store, Equal(found[slot], initial[slot] + (iteration + 1) * step), step):
                continue
            survived = False
            may_move = step == 0 and slot in found and self._may_move(slot)
            self.steps[slot] = (outside(store.simplify(found[slot] - initial[slot])) or None) if may_move else None
        return survived

    def _may_move(self, slot: Slot) -> bool:
        """Neither a truth value nor a size shared by all of a sequence's elements can move by a step."""
        if slot[0] is Aspect.DIM:
            return self.start.container is not Container.SEQUENCE
        return slot == _LENGTH or self.start.dtype != BOOL

    def _form_survives(self, result: Fact, outside: Outside) -> bool:
        start = self.start
        if start.container is None:
            return True
        if result.container != start.container:
            self.give_up()
            return False
        weaker = dataclasses.replace(start, optional=start.optional or result.optional)
        if start.element_shapes is not None and result.element_shapes != start.element_shapes:
            weaker = dataclasses.replace(weaker, element_shapes=None)
            if not start.element_shapes and result.shape is not None:
                # Any shape is true of the elements of an empty sequence, so take the shape of the added elements.
                weaker = dataclasses.replace(weaker, shape=result.map(outside).shape)
        elif start.shape is not None and (result.shape is None or len(result.shape) != len(start.shape)):
            weaker = dataclasses.replace(weaker, shape=None, value=None)
        if weaker == start and weaker.element_shapes == start.element_shapes:
            return True
        self.start = weaker
        self.steps = {slot: self.steps.get(slot, 0) for slot in slots_of(weaker)}
        return False


def describe_step(step: Size | None, trips: Size | None = None) -> str:
    """How a carried number changes, as the predicate of a sentence."""
    if step is None:
        return "changes, but not by a fixed step"
    return f"moves by {step} in each iteration" + ("" if trips is None else f", and the loop makes {trips} of them")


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
