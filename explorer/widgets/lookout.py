"""Finds what there is to show of a run, even where the debugger has not got to it or has left its loop."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from explorer.api.debugger import Debugger
from explorer.debugger.positions import Iterations, is_made
from explorer.debugger.ranges import Extent, Magnitudes, RangeSeries
from explorer.debugger.search import Search
from explorer.debugger.slices import Slice
from explorer.errors import ExplorerError
from explorer.graph import Node, Value

_COURSES_KEPT = 64


class ValueLookup(NamedTuple):
    is_found: bool
    remark: str
    """When in the run it is from, or why there is none."""
    data: Any = None


class Trips(NamedTuple):
    number: int
    is_final: bool
    """False if the loop goes on beyond where anyone has looked."""


class Lookout:
    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        self.network = debugger.model.network
        self.looks_ahead = True
        """Off once the user has cancelled, since the next refresh would start the same long run again."""
        self._search: Search | None = None

    @property
    def search(self) -> Search:
        """That of the run as it now is. An edit makes another run, of which nothing is known yet."""
        if self._search is not (search := self.debugger._cursor.search):
            self._search = search
            self._trips: dict[tuple[Node, Iterations], Trips] = {}
            self._courses: dict[Value, RangeSeries] = {}
            self._magnitudes = Magnitudes(search)
        return search

    def current_iterations(self) -> dict[str, int]:
        """For each loop that the debugger is in, by name."""
        return {frame.node: frame.iteration for frame in self.debugger.stack if frame.iteration is not None}

    def nearest_iteration(self, loop: Node) -> int:
        """The current iteration; the last of a loop that is over, and the first of one that is yet to come."""
        if (current := self.current_iterations().get(loop.name)) is not None:
            return current
        ending = self.debugger.ending(loop)
        return max((ending and ending.trips) or 0, 1) - 1

    def nearest_iterations(self, item: Node | Value) -> Iterations:
        return tuple(map(self.nearest_iteration, self.network.enclosing_loops(item)))

    def trips(self, loop: Node) -> Trips:
        """Of the nearest run of the loop."""
        debugger, current = self.debugger, self.current_iterations()
        if loop.name not in current and (ending := debugger.ending(loop)):
            return Trips(ending.trips or 0, True)
        so_far = Trips(current.get(loop.name, -1) + 1, False)
        key = loop, self.nearest_iterations(loop)
        search = self.search
        if key not in self._trips and self.looks_ahead:
            number = debugger.trips(*key)
            self._trips[key] = Trips(number, search.recording.furthest < search.horizon or self._ends(*key))
        known = self._trips.get(key, so_far)
        return known if known.is_final else max(known, so_far)

    def _ends(self, loop: Node, iterations: Iterations) -> bool:
        with contextlib.suppress(ExplorerError):
            return self.debugger.ending(loop, iterations) is not None
        return False

    def course(self, value: Value) -> dict[Iterations, Extent]:
        """Its extent in each iteration."""
        search = self.search
        if not self.looks_ahead:
            return {}
        self._courses[value] = course = self._courses.pop(value, None) or RangeSeries(search, value)
        if len(self._courses) > _COURSES_KEPT:
            del self._courses[next(iter(self._courses))]
        return course.extents()

    def magnitudes(self) -> dict[str, Extent]:
        _ = self.search
        return self._magnitudes.extents()

    def slices(self, loop: Node) -> tuple[str, list[Slice]]:
        """Which iteration of the loop is nearest, in words, and its slices."""
        iterations = (*self.nearest_iterations(loop), self.nearest_iteration(loop))
        if self.looks_ahead:
            with contextlib.suppress(ExplorerError):
                return f"iteration {', '.join(map(str, iterations))}", self.debugger.slices(loop, iterations)
        return "", []

    def sight(self, name: str) -> ValueLookup:
        debugger, value = self.debugger, self.network.values[name]
        iterations = self.nearest_iterations(value)
        when = f"in iteration {', '.join(map(str, iterations))}" if iterations else "in this run"
        with contextlib.suppress(ExplorerError):
            # A Merge reads what the iteration before has made, and an Exit what a frame has left.
            is_own = is_made(debugger._cursor.machine, value)
            return ValueLookup(True, when if is_own else "as the current node read it", debugger[name])
        if not self.looks_ahead:
            return ValueLookup(False, "The debugger has no value for it here.")
        try:
            data = debugger.value(name, iterations)
        except ExplorerError as error:
            return ValueLookup(False, str(error))
        machine = debugger._cursor.machine
        is_past = machine.program.order.key(value, iterations) < machine.program.order.key_of_machine(machine)
        return ValueLookup(True, f"{when}, looking {'back' if is_past else 'ahead'}", data)
