"""Finds a value to show, even where the debugger has not got to it or has left its loop."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from explorer.api.debugger import Debugger
from explorer.debugger.places import loops_around
from explorer.debugger.slices import Slice
from explorer.errors import ExplorerError
from explorer.graph import Node


class Sighting(NamedTuple):
    is_found: bool
    remark: str
    """When in the run it is from, or why there is none."""
    data: Any = None


def current_iterations(debugger: Debugger) -> dict[str, int]:
    """For each loop that the debugger is in, by name."""
    return {frame.node: frame.iteration for frame in debugger.stack if frame.iteration is not None}


def nearest_iteration(debugger: Debugger, loop: Node) -> int:
    """The current iteration; the last of a loop that is over, and the first of one that is yet to come."""
    if (current := current_iterations(debugger).get(loop.name)) is not None:
        return current
    ending = debugger.ending(loop)
    return max((ending and ending.trips) or 0, 1) - 1


def sight_slices(debugger: Debugger | None, loop: Node) -> tuple[str, list[Slice]]:
    """Which iteration of the loop is nearest, in words, and its slices."""
    if debugger is not None:
        iterations = [nearest_iteration(debugger, each) for each in (*loops_around(debugger.model.network, loop), loop)]
        with contextlib.suppress(ExplorerError):
            return f"iteration {', '.join(map(str, iterations))}", debugger.slices(loop, tuple(iterations))
    return "", []


def sight(debugger: Debugger | None, name: str) -> Sighting:
    if debugger is None:
        return Sighting(False, "The model has not run, so there is no value.")
    network = debugger.model.network
    iterations = tuple(nearest_iteration(debugger, loop) for loop in loops_around(network, network.values[name]))
    when = f"in iteration {', '.join(map(str, iterations))}" if iterations else "in this run"
    with contextlib.suppress(ExplorerError):
        return Sighting(True, when, debugger[name])
    try:
        data = debugger.value(name, iterations)
    except ExplorerError as error:
        return Sighting(False, str(error))
    is_past = any(debugger.ending(outer) for outer in network.enclosing(network.values[name]))
    return Sighting(True, f"{when}, looking {'back' if is_past else 'ahead'}", data)
