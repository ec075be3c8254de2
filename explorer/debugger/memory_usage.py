"""How many bytes a set of snapshots holds, counting what they share once."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from explorer.evaluator import Machine
from explorer.graph.memory_limit import is_adopted
from explorer.graph.persistent_list import PersistentList

_FRAME_BYTES = 600


def _parts(thing: Any) -> Iterable[Any]:
    if isinstance(thing, np.ndarray):
        return (thing.base,) if isinstance(thing.base, np.ndarray) else ()
    return thing.values() if isinstance(thing, dict) else thing


def _size(thing: Any) -> int:
    return sys.getsizeof(thing) + (thing.nbytes if isinstance(thing, np.ndarray) and is_adopted(thing) else 0)


class MemoryUsage:
    def __init__(self, given: Iterable[Any]) -> None:
        """`given` are the weights and inputs, which are in memory whatever is recorded."""
        self.bytes = 0
        self._holders: dict[int, int] = {}
        self._given = list(given)
        self._count(self._given, 1)
        self.bytes = 0

    def add(self, machine: Machine) -> None:
        self._count(_holdings(machine), 1)
        self.bytes += _FRAME_BYTES * len(machine.frames)

    def remove(self, machine: Machine) -> None:
        self._count(_holdings(machine), -1)
        self.bytes -= _FRAME_BYTES * len(machine.frames)

    def _count(self, things: Iterable[Any], change: int) -> None:
        pending, holders = list(things), self._holders
        while pending:
            thing = pending.pop()
            if isinstance(thing, PersistentList):
                pending += thing.tree, thing.tail
            if not isinstance(thing, np.ndarray | list | tuple | dict):
                continue
            before = holders.pop(id(thing), 0)
            if before + change > 0:
                holders[id(thing)] = before + change
            if 0 in (before, before + change):  # it got its first holder, or lost its last
                self.bytes += change * _size(thing)
                pending.extend(_parts(thing))


def _holdings(machine: Machine) -> list[Any]:
    # What the outermost loop has gathered is left out: it is one copy for all snapshots, and the run needs it too.
    loops = [frame for frame in machine.frames if frame.iteration is not None]
    return [
        machine.slots,
        machine.memory.state,
        machine.memory.scratch,
        *(part for frame in loops[1:] for part in frame.held()),
    ]
