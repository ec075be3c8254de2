"""Reads what the widget's parts show from a debugger, and runs ahead for it only while that is allowed."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from explorer.api.debugger import Debugger
from explorer.debugger.loop_queries import Slice
from explorer.debugger.ranges import Extent
from explorer.debugger.search import Iterations
from explorer.errors import ExplorerError
from explorer.graph import Node, Quantisation, Value

_REMARKS = {
    "here": "{}",
    "operand": "as the current node read it",
    "earlier": "{}, looking back",
    "later": "{}, looking ahead",
}


class ShownValue(NamedTuple):
    is_found: bool
    remark: str
    """Where in the run the value is from, or why there is none."""
    data: Any = None
    quantisation: Quantisation | None = None
    iterations: Iterations = ()
    """Those in which the value was made."""


class Trips(NamedTuple):
    number: int
    is_final: bool
    """False if the loop goes on beyond the part of the run that is known."""


class RunReader:
    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        self.network = debugger.model.network
        self.looks_ahead = True
        """Turned off by Cancel, since the next refresh would otherwise start the same long run again."""
        self._trips: dict[tuple[int, Node, Iterations], tuple[Trips, int]] = {}
        """Each count of a loop's iterations, with the step up to which it was made."""

    @property
    def run_id(self) -> tuple[RunReader, int]:
        """Changes whenever the values of the run do: with new inputs, an edit or an undo."""
        return self, self.debugger.revision

    def current_iterations(self) -> dict[str, int]:
        """The iteration of each loop that the debugger is in, by the loop's name."""
        return {frame.node: frame.iteration for frame in self.debugger.stack if frame.iteration is not None}

    def nearest_iterations(self, item: Node | Value) -> Iterations:
        return tuple(map(self.debugger.nearest_iteration, self.network.enclosing_loops(item)))

    def trips(self, loop: Node) -> Trips:
        """The number of iterations in the nearest run of the loop. After Cancel, it counts those that have run."""
        debugger, current, outer = self.debugger, self.current_iterations(), self.nearest_iterations(loop)
        if loop.name not in current and (ending := debugger.ending(loop)):
            return Trips(ending.trips or 0, True)
        key = debugger.revision, loop, outer
        horizon = max(debugger.furthest_step, debugger.max_steps if self.looks_ahead else 0)
        known, counted_to = self._trips.get(key, (Trips(0, False), 0))
        if not known.is_final and counted_to < horizon:
            number = debugger.trips(loop, outer, look_ahead=self.looks_ahead)
            is_final = self.looks_ahead and (debugger.furthest_step < debugger.max_steps or self._ends(loop, outer))
            known = Trips(number, is_final)
            self._trips[key] = known, horizon
        return known

    def _ends(self, loop: Node, iterations: Iterations) -> bool:
        with contextlib.suppress(ExplorerError):
            return self.debugger.ending(loop, iterations) is not None
        return False

    def ranges(self, name: str) -> Mapping[Iterations, Extent]:
        return self.debugger.ranges(name) if self.looks_ahead else {}

    def slices(self, loop: Node) -> tuple[str, list[Slice]]:
        """The loop's nearest iteration in words, and its slices."""
        iterations = (*self.nearest_iterations(loop), self.debugger.nearest_iteration(loop))
        if self.looks_ahead:
            with contextlib.suppress(ExplorerError):
                return f"iteration {', '.join(map(str, iterations))}", self.debugger.slices(loop, iterations)
        return "", []

    def value(self, name: str) -> ShownValue:
        try:
            if not self.looks_ahead and not self.debugger.available([name]):
                return ShownValue(False, "The debugger has no value for it here.")
            data, iterations, source = self.debugger.lookup(name)
        except ExplorerError as error:
            return ShownValue(False, str(error))
        when = f"in iteration {', '.join(map(str, iterations))}" if iterations else "in this run"
        made = (*iterations[:-1], max(iterations[-1] - 1, 0)) if source == "operand" and iterations else iterations
        return ShownValue(True, _REMARKS[source].format(when), data, self._quantisation(name, data, iterations), made)

    def labels(self, name: str, data: Any) -> Mapping[int, Sequence[str]]:
        """Empty if a tokenizer or a config.json is damaged, since the value can be shown without them."""
        with contextlib.suppress(ExplorerError):
            return self.debugger.labels(name, data)
        return {}

    def _quantisation(self, name: str, data: Any, iterations: Iterations) -> Quantisation | None:
        """None if the run has no scale for the value, or one that does not fit it, as in a model that fails there."""
        with contextlib.suppress(ExplorerError):
            ask = (
                self.debugger.quantisation
                if self.looks_ahead
                else lambda name, _: self.debugger.model.quantisation(name)
            )
            found = ask(name, iterations or None)
            return found if found and found.fits(data) else None
        return None
