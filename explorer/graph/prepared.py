"""Prepared weights: what kernels compute from a model's constants alone, kept from one run to the next.

A result is found by the identity of the read-only arrays that it came from. An edited or overridden weight is another
array, so it never finds a stale result. Any result may be discarded at any time, so a kernel must give the same bits
with it as without it.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from numpy import may_share_memory, ndarray

from explorer.graph.arena import BLOCK_BYTES, Arena
from explorer.graph.operation import Array, as_results
from explorer.settings import limits_in_force

_Result = TypeVar("_Result")

_lock = threading.RLock()  # the widget runs a model on a thread of its own
_holders: weakref.WeakKeyDictionary[PreparedWeights, None] = weakref.WeakKeyDictionary()
"""The stores that hold results, the least recently opened first."""


def budget() -> int:
    """How many bytes the prepared weights of all models may take together."""
    limits = limits_in_force()
    return min(limits.prepared_bytes, limits.live_bytes // 2)


def held_bytes() -> int:
    with _lock:
        return sum(store.nbytes for store in _holders)


def discard_all() -> None:
    """Frees the prepared weights of every model. Each prepares them again in its next run."""
    with _lock:
        for store in list(_holders):
            store.discard()


class PreparedWeights:
    """The prepared weights of one model, which are expected to take `expected_bytes`."""

    def __init__(self, expected_bytes: int) -> None:
        self.nbytes = 0
        self._expected_bytes = expected_bytes
        self._is_open = False
        self._arena = Arena()
        self._stored: dict[int, Array | None] = {id(None): None}  # an omitted operand is constant too
        self._derived: set[int] = set()
        self._results: dict[Hashable, tuple[Any, Sequence[Any]]] = {}
        """Each result with its operands, which are held so that their ids are not reused."""

    def add_constant(self, weight: Array) -> Array:
        self._stored[id(weight)] = weight
        return weight

    def open(self) -> None:
        """Makes room for a run, at the cost of other models.

        A model that does not fit the budget prepares nothing, since a part would take much memory and save little time.
        """
        with _lock:
            allowed, needed = budget(), max(self._expected_bytes, self.nbytes)
            if needed > allowed:
                self.discard()
                needed = 0
            else:
                self._is_open = True
            _holders.pop(self, None)
            for other in list(_holders):
                if held_bytes() + needed > allowed:
                    other.discard()
            if self._results:
                _holders[self] = None

    def discard(self) -> None:
        """Frees the results, and keeps no new ones until the next run."""
        with _lock:
            self._is_open, self.nbytes, self._arena = False, 0, Arena()
            self._derived.clear()
            self._results.clear()
            _holders.pop(self, None)

    def get(self, job: Hashable, make: Callable[..., _Result], operands: Sequence[Any], nbytes: int) -> _Result | None:
        """The result of `make(*operands)`, or None unless the operands are constant and `nbytes` fit the budget."""
        key = (job, *map(id, operands))
        if entry := self._results.get(key):
            return entry[0]
        if not self._is_open or not all(each in self._stored or each in self._derived for each in key[1:]):
            return None
        if nbytes and held_bytes() + nbytes > budget():
            return None
        return self._keep(key, make(*operands), operands)

    def _keep(self, key: Hashable, result: Any, operands: Sequence[Any]) -> Any:
        """Stores a result if there is room, and returns it as it is stored."""
        parts = as_results(result)
        size = sum(part.nbytes for part in parts if _is_new(part, operands))
        with _lock:
            if not self._is_open or key in self._results or held_bytes() + size > budget():
                return result
            parts = tuple(self._placed(part) if _is_new(part, operands) else part for part in parts)
            for part in parts:
                if isinstance(part, ndarray):
                    part.setflags(write=False)
                    self._derived.add(id(part))
            result = parts if type(result) is tuple else parts[0]
            self._results[key] = result, operands
            self.nbytes += size
            _holders[self] = None
        return result

    def _placed(self, array: Array) -> Array:
        """Moves an array of a large model to the arena, unless it would get another layout, which can change sums."""
        is_movable = array.flags.c_contiguous and not array.dtype.hasobject
        return self._arena.adopt(array) if is_movable and self._expected_bytes >= 2 * BLOCK_BYTES else array


def _is_new(part: Any, operands: Sequence[Any]) -> bool:
    """Whether a part of a result is an array with memory of its own, and not a view of an operand."""
    return isinstance(part, ndarray) and not any(may_share_memory(part, operand) for operand in operands)


current_store: ContextVar[PreparedWeights] = ContextVar("current_store", default=PreparedWeights(0))  # noqa: B039
"""The store of the model that is running. Outside a run, it is one that is never opened."""


def prepared(make: Callable[..., _Result], *operands: Array | None) -> _Result:
    """`make(*operands)`, which is computed only once if the operands are constant. Do not change the result.

    `make` is part of the key, so it is a function or a method of an op, and not a closure made for the call.
    """
    result = current_store.get().get(make, make, operands, 0)
    return make(*operands) if result is None else result


def prepared_if_kept(make: Callable[..., _Result], *operands: Array | None, nbytes: int) -> _Result | None:
    """Like `prepared`, but gives None if a result of `nbytes` would not be kept, so that a kernel can do without it."""
    return current_store.get().get(make, make, operands, nbytes)
