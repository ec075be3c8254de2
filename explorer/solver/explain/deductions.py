"""The solver's work as steps that a person can follow, each with what it changed."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Literal

from explorer.graph import Node
from explorer.solver.engine import journal
from explorer.solver.engine.journal import Entry, Journal, Mark
from explorer.solver.engine.scope import Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.explain import narration
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.facts import NOTHING_KNOWN, Fact
from explorer.solver.inference import Inference

Kind = Literal[
    "given",
    "rule",
    "wait",
    "symbol",
    "requirement",
    "supposition",
    "guess",
    "check",
    "retraction",
    "conflict",
    "dismissal",
    "end",
]
Direction = Literal["forward", "backward"]


@dataclass(frozen=True, repr=False)
class Deduction:
    """One step of the solver. It prints as its sentence."""

    kind: Kind
    sentence: str
    node: str | None = None
    """The node whose rule took the step."""
    direction: Direction | None = None
    """Whether the information flowed from inputs to outputs, or the other way."""
    read: tuple[str, ...] = ()
    """The values that it looked at."""
    changes: Mapping[str, Fact] = field(default_factory=dict)
    """The new fact of each value that it changed."""
    passes: tuple[tuple[str, int], ...] = ()
    """The loops whose bodies are being solved, outermost first, and the number of the pass in each."""
    conflict: Conflict | None = field(default=None, compare=False)
    """The conflict that a step of that kind reports."""

    def __repr__(self) -> str:
        return self.sentence


def deductions(inference: Inference) -> tuple[Deduction, ...]:
    """The steps of a solve. Applying their changes in order gives the inference's facts."""
    unreported = list(inference.conflicts)
    steps = _Replay(inference.sure, unreported).steps
    if inference.hinted is not inference.sure:
        steps += _from_declarations(inference)
    steps += [Deduction("conflict", conflict.message, conflict.node, conflict=conflict) for conflict in unreported]
    steps.append(_ending(inference, steps))
    return tuple(dataclasses.replace(step, changes=MappingProxyType(step.changes)) for step in steps)


def _ending(inference: Inference, steps: list[Deduction]) -> Deduction:
    """The last step. It changes nothing, unless the replay differed, as when a rule was registered in between."""
    facts = {name: inference.fact(name) for name in inference.network.values}
    known = {name: fact for step in steps for name, fact in step.changes.items()}
    missed = {name: fact for name, fact in facts.items() if repr(fact) != repr(known.get(name, NOTHING_KNOWN))}
    return Deduction("end", narration.ending(list(facts.values()), len(inference.conflicts), missed), changes=missed)


def _from_declarations(inference: Inference) -> Iterator[Deduction]:
    """The steps of the solve with declarations that complete a fact which the first solve left open."""
    steps = _Replay(inference.hinted, []).steps
    last = {name: step for step in steps for name in step.changes}
    for step in steps:
        facts = {name: inference.fact(name) for name in step.changes if last[name] is step}
        if changes := {name: fact for name, fact in facts.items() if fact.declared}:
            yield dataclasses.replace(step, sentence=f"{narration.SECOND_SOLVE} {step.sentence}", changes=changes)


class _Replay:
    """Solves again with a journal, and makes steps of its entries. Removes the conflicts it meets from `unreported`."""

    def __init__(self, solution: Solution, unreported: list[Conflict]) -> None:
        record = Journal()
        self._solution, self._unreported = dataclasses.replace(solution, journal=record), unreported
        self._standing = {id(violation.reason) for violation in self._solution.scope.violations}
        self._failing = {conflict.node for conflict in unreported}
        self._known: dict[str, Fact] = {}
        self._last_changes: dict[str, dict[str, Fact]] = {}
        self._with_steps: set[Node | None] = set()
        self._suspended: set[Node | None] = set()
        self.steps: list[Deduction] = []
        for entry in record.entries:
            self._add(entry)

    def _add(self, entry: Entry) -> None:
        entry = dataclasses.replace(entry, changes=self._visible(entry.changes))
        if step := self._step(entry):
            node = entry.node.name if entry.node else None
            read = tuple(dict.fromkeys(cell.owner.name for cell in entry.read))
            passes = tuple((loop.name, number) for loop, number in entry.passes)
            self.steps.append(
                dataclasses.replace(
                    step, node=node, direction=_direction(entry), read=read, changes=entry.changes, passes=passes
                )
            )
            self._with_steps.add(entry.node)
        self._known |= entry.changes
        self._last_changes |= dict.fromkeys(entry.changes, entry.changes)
        if entry.event is Mark.VISITED:
            self._suspended.add(entry.node)
        elif isinstance(entry.event, journal.Guessing) and entry.node:
            inside = set(entry.node.walk()) - {entry.node}
            self._with_steps -= inside
            self._suspended -= inside

    def _visible(self, changes: Mapping[str, Fact]) -> dict[str, Fact]:
        """The changes that alter a fact's text. Any other, such as a tighter bound, is merged into the previous one."""
        visible = {}
        for name, raw in changes.items():
            fact, before = self._solution.presentable(raw), self._known.get(name, NOTHING_KNOWN)
            if (repr(fact), fact.value is None) != (repr(before), before.value is None):
                visible[name] = fact
            elif name in self._last_changes:
                self._last_changes[name][name] = fact
        return visible

    def _step(self, entry: Entry) -> Deduction | None:
        shared = self._solution.shared
        match event := entry.event:
            case Violation():
                return self._violation_step(event)
            case journal.Given() if entry.changes:
                return Deduction("given", narration.given(entry, event))
            case journal.Derived() if entry.changes or narration.confined(entry):
                return Deduction("rule", narration.derived(entry, event, is_woken=entry.node in self._suspended))
            case Mark.NAMED if entry.changes:
                return Deduction("symbol", narration.named(entry))
            case Mark.VISITED if entry.node and any(entry.node.outputs) and entry.node not in self._with_steps:
                return Deduction("wait", narration.silent(entry.node, self._known, shared.faults.get(entry.node.name)))
            case journal.Learned():
                is_supposed = event.is_supposed or entry.node is None
                return Deduction("supposition" if is_supposed else "requirement", narration.learned(entry, event))
            case journal.Guessing():
                return Deduction("guess", narration.guessing(entry, event))
            case journal.Checked():
                returning = {name: self._solution.presentable(fact) for name, fact in event.returning.items()}
                sentence = narration.checked(entry, event.is_wrong, self._known, returning)
                return Deduction("retraction" if event.is_wrong else "check", sentence)
            case Mark.SET_ASIDE if entry.changes:
                return Deduction("retraction", narration.set_aside(entry))
        return None

    def _violation_step(self, violation: Violation) -> Deduction | None:
        found = Conflict(violation)
        if id(violation.reason) in self._standing:
            for conflict in self._unreported:
                if conflict.key == found.key:
                    self._unreported.remove(conflict)
                    return Deduction("conflict", conflict.message, conflict=conflict)
            if found.node in self._failing:  # a rule may report one mistake twice
                return None
        return Deduction("dismissal", f"{found.message} {narration.NOT_REPORTED}")


def _direction(entry: Entry) -> Direction | None:
    if isinstance(entry.event, journal.Derived):
        return "backward" if entry.event.is_backward else "forward"
    if isinstance(entry.event, journal.Learned) and entry.node and entry.changes:
        return "forward" if entry.changes.keys() <= set(entry.node.outputs) else "backward"
    return None
