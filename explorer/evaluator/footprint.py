"""Keeps the total size of a run's live values within `limits.live_bytes`.

Adding up the live values is slow, so it is done only now and then, as in a garbage collector. Each new buffer is
charged to a credit: what was left below the limit at the last count. When the credit is used up, they are counted
again. The credit is stored in the slots, so a replay counts at the same steps.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from explorer.evaluator.instructions import COUNTED, CREDIT, FRAMES, MEMORY, SMALL_BYTES, Instruction, Slots, as_value
from explorer.graph import Array, prepared
from explorer.graph.memory_limit import CAPSULE, check_live, is_adopted
from explorer.graph.persistent_list import ListValue, PersistentList
from explorer.settings import limits_in_force

if TYPE_CHECKING:
    from explorer.evaluator.program import Program

_NUMBERS = frozenset(np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"])

OBJECT_BYTES = 100
"""The approximate overhead of an array or a container, apart from its elements."""
_LEAST_CREDIT_PER_OBJECT = 1024  # otherwise a run just below the limit would spend its time counting
_MOST_PINNED = 3  # a view is copied if its buffer is more than this many times its size; Q, K and V are not


def start_metering(slots: Slots) -> None:
    """Sets the first credit of a machine that has not started. A session's state is live from the start."""
    held = sum([getattr(data, "nbytes", 0) for data in slots[MEMORY].state.values()])
    slots[CREDIT], slots[COUNTED] = _headroom(held), {}


def _headroom(live: int) -> int:
    """How many more bytes may be allocated. Prepared weights count with their whole budget, until it is needed."""
    free, reserved = limits_in_force().live_bytes - live, prepared.budget()
    if free > reserved:
        return free - reserved
    prepared.discard_all()
    return free


def _buffer(array: Array) -> Array | None:
    """The array that owns its memory. None if no array does, as with a weight or a mapped file."""
    owner: Any = array
    while (base := getattr(owner, "base", None)) is not None and not is_adopted(owner):
        owner = base
    return owner if isinstance(owner, ndarray) else None


def is_exempt(result: Any) -> bool:
    """Whether a result is a read-only tensor that is never charged, being small or in memory that is not NumPy's."""
    if not isinstance(result, ndarray) or result.flags.writeable:
        return False
    return (buffer := _buffer(result)) is None or buffer.nbytes <= SMALL_BYTES


class Meter:
    """Charges the results of one node, given by its place in a block, against the memory limit."""

    __slots__ = ("_place", "_program")

    def __init__(self, program: Program, place: int) -> None:
        self._program, self._place = program, place

    def admit(self, slots: Slots, result: Any) -> Any:
        """The value to store for a kernel's result. A small view of a large buffer is copied, to let the buffer go."""
        if not isinstance(result, ndarray):
            return np.asarray(result) if result.__class__ in _NUMBERS else self._admit_other(slots, result)
        buffer: Any = result.base
        if buffer is None or buffer.__class__ is CAPSULE:
            buffer = result
        elif buffer.__class__ is not ndarray or buffer.base is not None:  # the call is rarely needed, and slow
            buffer = _buffer(result)
        if buffer is None or buffer.nbytes <= SMALL_BYTES:
            return result
        if buffer.nbytes > _MOST_PINNED * result.nbytes:
            result = buffer = result.copy("K")
        counted = slots[COUNTED].get(id(buffer))
        if counted is None or counted() is not buffer:
            self.charge(slots, buffer.nbytes, result)
        return result

    def _admit_other(self, slots: Slots, result: Any) -> Any:
        if type(result) is tuple:
            return self.admit(slots, result[0])
        if isinstance(result, ListValue):
            self.charge(slots, SMALL_BYTES, result)
        return as_value(result)

    def storing(self, instruction: Instruction, reads: Sequence[int]) -> Instruction:
        """Wraps a node that stores its operands, or copies of their parts, in a container, where many can add up."""

        def charged(slots: Slots) -> None:
            self.charge(slots, SMALL_BYTES + sum([getattr(slots[slot], "nbytes", 0) for slot in reads]))
            instruction(slots)

        return charged

    def charge(self, slots: Slots, size: int, newest: Any = None) -> None:
        """Raises TensorTooLargeError if the live values, with `newest` (not yet in a slot), pass the limit."""
        slots[CREDIT] -= size
        if slots[CREDIT] >= 0:
            return
        _, given = _reachable(slots[slot] for slot in self._program.given_slots)
        objects, buffers = _reachable([newest, *self._roots(slots)])
        live = objects * OBJECT_BYTES + sum(each.nbytes for key, each in buffers.items() if key not in given)
        check_live(live)
        slots[CREDIT] = max(_headroom(live), objects * _LEAST_CREDIT_PER_OBJECT)
        slots[COUNTED] = {key: weakref.ref(each) for key, each in buffers.items() if each.nbytes > SMALL_BYTES}

    def _roots(self, slots: Slots) -> Iterator[Any]:
        """The live values. Those that a debugger keeps only for display have a separate budget and are left out."""
        frames, values = slots[FRAMES], slots[: len(self._program.network.values)]
        if self._program.keep_bytes:
            for frame in frames:
                for slot in frame.block.dead_slots(self._program, self._place if frame is frames[-1] else frame.pc):
                    values[slot] = None
        yield from (values, slots[MEMORY].state, slots[MEMORY].scratch)
        yield from (frame.held() for frame in frames)


def _reachable(roots: Iterable[Any]) -> tuple[int, dict[int, Array]]:
    """How many arrays and containers the roots reach, and the arrays' buffers by id."""
    pending, seen, buffers = list(roots), set(), {}
    while pending:
        thing = pending.pop()
        if isinstance(thing, PersistentList):
            pending += thing.tree, thing.tail
        elif isinstance(thing, (ndarray, list, tuple, dict)) and id(thing) not in seen:
            seen.add(id(thing))
            if not isinstance(thing, ndarray):
                pending += thing.values() if isinstance(thing, dict) else thing
            elif (buffer := _buffer(thing)) is not None:
                buffers[id(buffer)] = buffer
    return len(seen), buffers
