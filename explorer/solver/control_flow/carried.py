"""A guess at a loop-carried value's fact in iteration i, which is weakened until the body confirms it.

Each of its sizes is first taken to stay as it starts, then to move by a constant step, then to be
anything. A guess that holds for iteration i + 1 whenever it holds for i holds for all, by induction.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dims import AtMost, ConstraintStore, Dim, Equal, Size
from explorer.dims.algebra import symbols_in
from explorer.graph import Container
from explorer.graph.dtypes import BOOL, INT32, INT64
from explorer.solver.engine.terms import Aspect
from explorer.solver.engine.values import MAX_SYMBOLIC_SIZE
from explorer.solver.facts import Fact

Slot = tuple[Aspect, int | None]
"""One number in a fact: a dim, an element of its value, or a sequence's length."""

Outside = Callable[[Size], Size | None]
"""Rewrites a size from the body for use outside it. Gives None if the size mentions the body's own symbols."""

_LENGTH: Slot = (Aspect.ITEMS, None)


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
