"""How the loops and branches of a recorded run go: their iterations, and why they end."""

from __future__ import annotations

from typing import Any

from explorer.debugger.positions import Iterations, is_made
from explorer.debugger.search import Search
from explorer.evaluator import Machine
from explorer.evaluator.stack_frames import Ending
from explorer.graph import Node


def ending_of(machine: Machine, node: Node) -> Ending | None:
    """How a node with bodies ended in the current iteration. None if it has not finished, or is dead."""
    ending: Any = machine.slots[machine.program.ending_slot(node)] if is_made(machine, node) else None
    return ending if isinstance(ending, Ending) else None


def nearest_iteration(machine: Machine, loop: Node) -> int:
    """The current iteration of the loop, the last if the loop is over, or 0 if it has not started."""
    for frame in machine.frames:
        if frame.node is loop and frame.iteration is not None:
            return frame.iteration
    ending = ending_of(machine, loop)
    return ending.trips - 1 if ending and ending.trips else 0


def count_trips(search: Search, loop: Node, outer: Iterations) -> int:
    """How many iterations the loop starts in the `outer` iterations, up to a failure or the search's horizon."""
    machine = search.start_for(loop, outer)
    reached = any(visit.iterations >= outer for visit in search.visits(loop, machine, outer))
    if reached and machine.iterations == outer and not machine.failure:
        return getattr(machine.slots[machine.program.ending_slot(loop)], "trips", 0)
    if machine.failure and machine.node is loop:
        machine = search.recording.at(machine.step - 1)
    inside = [frame.iteration or 0 for frame in machine.frames if frame.node is loop]
    return inside[0] + 1 if inside and machine.iterations[: len(outer)] == outer else 0
