"""A record of all events in one solve, in order. Only a replay keeps one; an ordinary solve does not."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.dims import Constraint, Real, Size, symbols_of
from explorer.graph import Category, Node
from explorer.solver.control_flow.induction import Guess, Slot
from explorer.solver.engine.scope import Reason, Scope, Violation
from explorer.solver.engine.terms import Cell, How, Source, Variable
from explorer.solver.explain.explanation import causes_of
from explorer.solver.facts import NOTHING_KNOWN, Fact, is_symbolic

Pass = tuple[Node, int]
"""A loop, and which pass through its body it is making, from 1."""


@dataclass(frozen=True)
class Given:
    """A fact that the file or the user gives."""

    note: str


@dataclass(frozen=True)
class Derived:
    is_backward: bool


class Mark(enum.Enum):
    """An event that has no details."""

    NAMED = enum.auto()  # a size that stayed unknown got a symbol
    VISITED = enum.auto()  # the node's rule was started, and has finished or is waiting
    SET_ASIDE = enum.auto()  # a cell was emptied after a conflict


@dataclass(frozen=True)
class Learned:
    constraints: Sequence[Constraint] | None
    """None if the condition cannot hold."""
    reason: Reason
    is_supposed: bool


@dataclass(frozen=True)
class Guessing:
    guesses: Mapping[str, tuple[Fact, Mapping[Slot, Size | None]]]
    """For each carried value, its form, and the step of each number that changes."""


@dataclass(frozen=True)
class Checked:
    returning: Mapping[str, Fact]
    """The fact on each carried value's back edge. If a guess is wrong, only for the values that were guessed wrong."""
    is_wrong: bool


Event = Given | Derived | Mark | Learned | Violation | Guessing | Checked


@dataclass
class Entry:
    event: Event
    node: Node | None
    passes: tuple[Pass, ...]
    read: list[Cell[Any]] = field(default_factory=list)
    changes: dict[str, Fact] = field(default_factory=dict)
    notes: dict[Cell[Any], str] = field(default_factory=dict)
    confined: dict[str, Fact] = field(default_factory=dict)
    """Facts about outer values that were learned in a body, and hold only inside it."""


class Journal:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._passes: dict[Pass, int] = {}
        """The passes in progress, each with the number of values that had a fact before it."""
        self._mentions: defaultdict[str, dict[Variable, None]] = defaultdict(dict)
        """For each symbol, the variables whose facts have mentioned it."""
        self._latest: dict[str, Variable] = {}
        """The variable that stands for each value now; each pass makes new ones."""

    def follow(self, outermost: Scope) -> None:
        self._scope = outermost

    # Events from the solver

    def filled(self, cell: Cell[Any]) -> None:
        variable, step = cell.owner, cell.step
        assert step is not None
        node = step.node
        if not variable.name or (step.how is How.COPIED and node is None and not self._is_original(variable)):
            return  # a result inside a fused op, or a body's copy of an outer value
        event: Event
        if step.how is How.STATED:
            event = Given(step.note)
        elif step.how is How.NAMED:
            event = Mark.NAMED
        else:
            event = Derived(node is not None and not _is_downstream(variable.name, node))
        entry = self._continue(event, node)
        entry.read += [read for read in _named_cells([*causes_of(cell), *step.awaited]) if not _is_own(read, node)]
        if step.note and variable.maker is node is not None:
            entry.notes[cell] = step.note
        self._note(entry, variable)

    def emptied(self, cell: Cell[Any]) -> None:
        self._note(self._continue(Mark.SET_ASIDE, cell.owner.maker), cell.owner)

    def visited(self, node: Node) -> None:
        self._end_passes(node)  # a malformed loop may fail in the middle of a pass
        if node.op.category is not Category.CONSTANT or node.inputs:
            self._begin(Mark.VISITED, node)

    def learned(self, constraints: Sequence[Constraint] | None, reason: Reason, is_supposed: bool) -> None:
        if constraints or is_supposed:
            entry = self._begin(Learned(constraints, reason, is_supposed), reason.node, reason.sides)
            symbols = sorted({name for constraint in constraints or () for name in constraint.condition.symbols})
            for variable in {variable: None for name in symbols for variable in self._mentions[name]}:
                if self._latest.get(variable.name) is variable:
                    self._note(entry, variable)

    def violated(self, violation: Violation) -> None:
        self._begin(violation, violation.node, violation.reason.sides)

    def guessing(self, loop: Node, number: int, guesses: Mapping[str, Guess]) -> None:
        self._passes[loop, number] = len(self._latest)
        self._begin(Guessing({name: (guess.start, guess.moving()) for name, guess in guesses.items()}), loop)

    def checked(self, loop: Node, returning: Mapping[str, Sequence[Variable]], wrong: Mapping[str, Variable]) -> None:
        results = wrong or {name: back[0] for name, back in returning.items() if back}
        entry = self._begin(Checked({name: result.fact() for name, result in results.items()}, bool(wrong)), loop)
        earlier = self._end_passes(loop)
        for name in list(self._latest)[earlier:] if wrong else ():
            entry.changes[name] = NOTHING_KNOWN
            del self._latest[name]

    # Recording entries

    def _begin(self, event: Event, node: Node | None, sides: Iterable[Iterable[Source]] = ()) -> Entry:
        read = _named_cells(source for side in sides for source in side)
        self.entries.append(Entry(event, node, tuple(self._passes), read))
        return self.entries[-1]

    def _continue(self, event: Event, node: Node | None) -> Entry:
        """Extends the last entry if it is of the same event and node, or a run of constants. Else begins a new one."""
        last = self.entries[-1] if self.entries else None
        if last is None or last.event != event or (last.node is not node and not isinstance(event, Given)):
            return self._begin(event, node)
        last.node = node if last.node is node else None
        return last

    def _note(self, entry: Entry, variable: Variable) -> None:
        if not self._is_original(variable):
            entry.confined[variable.name] = variable.fact()
            return
        fact = entry.changes[variable.name] = self._scope.fact_of(variable)
        self._latest[variable.name] = variable
        numbers = fact.value.flat if fact.value is not None and is_symbolic(fact.value) else ()
        elements = [size for number in numbers for size in (number.sizes if isinstance(number, Real) else [number])]
        sizes = [size for shape in fact.element_shapes or () for size in shape or ()]
        for name in fact.symbols | symbols_of(*elements, *sizes):
            self._mentions[name][variable] = None

    def _is_original(self, variable: Variable) -> bool:
        return self._scope.shared.variables.get(variable.name) is variable

    def _end_passes(self, loop: Node) -> int | None:
        """Ends the pass of this loop and of its inner loops. Returns the number of values that had a fact before it."""
        start = None
        while any(under_way is loop for under_way, _ in self._passes):
            _, start = self._passes.popitem()
        return start


def _is_downstream(name: str, node: Node) -> bool:
    """Whether the value is an output of the node, or an input of one of its bodies."""
    return name in node.outputs or any(name in body.inputs for body in node.bodies)


def _is_own(cell: Cell[Any], node: Node | None) -> bool:
    """Whether the cell belongs to one of the node's results, and the node itself filled it."""
    return cell.step is not None and cell.owner.maker is cell.step.node is node is not None


def _named_cells(sources: Iterable[Source]) -> list[Cell[Any]]:
    """The cells of these sources, with the unnamed results inside a fused op replaced by their causes."""
    seen: dict[Cell[Any], None] = {}
    pending = list(sources)[::-1]
    while pending:
        source = pending.pop()
        if source.cell not in seen:
            seen[source.cell] = None
            pending += [] if source.cell.owner.name else causes_of(source.cell)[::-1]
    return [cell for cell in seen if cell.owner.name]
