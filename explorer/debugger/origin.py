"""Where a value, or one element of it, was made: back through copies, back edges, state and inherited NaNs."""

from __future__ import annotations

from dataclasses import dataclass

from explorer.debugger.backtracking import Backtracker, Initial, Place, Stored
from explorer.debugger.search import Search
from explorer.evaluator.machine import in_iteration
from explorer.phrases import count


@dataclass(frozen=True)
class Provenance:
    node: str | None
    """The node that made it; None for an input or a weight."""
    name: str
    """The value in which it first appeared, or the variable whose update made it."""
    iterations: tuple[int, ...]
    index: tuple[int, ...] | None
    path: tuple[str, ...]
    """The nodes that only forwarded it, nearest first, each named once."""
    state: str | None = None
    """The key of the state that held it before the run began. `node` is then the node that read that state."""

    def __str__(self) -> str:
        element = f"'{self.name}'{list(self.index) if self.index else ''}"
        where = f"was made by {self.node!r}{in_iteration(self.iterations)}" if self.node else "comes from outside"
        if self.state is not None:
            where = f"was in the state {self.state!r} before this run, and was read by {self.node!r}"
        relay = f", and handed on by {count(len(self.path), 'other node')}" if self.path else ""
        return f"It {where}, as {element}{relay}."

    __repr__ = __str__


def origin_of(search: Search, start: Place) -> Provenance:
    backtracker, values = Backtracker(search), search.network.values
    place: Place | Stored = start
    path: dict[str, None] = {}
    while (earlier := backtracker.back(place)) and not isinstance(earlier, Initial):
        if relay := place.node.name if isinstance(place, Stored) else values[place.name].producer:
            path[relay] = None
        place = earlier
    maker, name = (place.node, place.cell.key) if isinstance(place, Stored) else (backtracker.maker(place), place.name)
    index = place.element.position_in(backtracker.data(place)) if place.element else None
    state = earlier.cell.key if earlier and earlier.cell.position is None else None
    return Provenance(maker.name if maker else None, name, place.iterations, index, tuple(path), state)
