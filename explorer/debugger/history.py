"""All the values that one name takes in a run."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from explorer.debugger.search import Iterations, Search, defining_node
from explorer.evaluator.instructions import ABSENT
from explorer.graph import DEAD, Value
from explorer.graph.persistent_list import ListValue, added_items

_ENTRY_OVERHEAD = 200
_VERSION_OVERHEAD = 3000  # about the size of the path of a PersistentList that one change copies


def bytes_of(data: Any) -> int:
    if isinstance(data, ListValue):
        return sum(map(bytes_of, data))
    return getattr(data, "nbytes", 0) + _ENTRY_OVERHEAD


def bytes_added(data: Any, previous: Any) -> int:
    """The memory that keeping `data` takes, if `previous` is kept: versions of a sequence share most tensors."""
    if not isinstance(data, ListValue):
        return bytes_of(data)
    return (sys.getsizeof(data) if type(data) is list else _VERSION_OVERHEAD) + bytes_of(added_items(previous, data))


def occurrences(search: Search, value: Value) -> Iterator[tuple[Iterations, Any]]:
    """Replays the run, and gives each value that the name takes, with its iterations."""
    node = defining_node(search.network, value)
    if node is None:
        yield (), search.value(value, ())
        return
    last = None if value.owner else ()
    start = search.recording.checkpoints[0].copy() if value.owner else search.start_for(node, ())
    for machine in search.visits(node, start, last):
        if (data := search.read(machine, value)) is not ABSENT and data is not DEAD:
            yield machine.iterations, data


class ReplayedValues(Sequence[Any]):
    """Values that are kept if they fit in a budget of bytes, and otherwise computed again on each use."""

    def __init__(self, budget: int) -> None:
        self.iterations: list[Iterations] = []
        self._kept: list[Any] | None = []
        for iterations, data in self._replay():
            self.iterations.append(iterations)
            if self._kept is not None:
                budget -= bytes_added(data, self._kept[-1] if self._kept else None)
                self._kept.append(data)
            if budget < 0:
                self._kept = None

    @abstractmethod
    def _replay(self) -> Iterator[tuple[Iterations, Any]]:
        """Computes all the values in order, each with its iterations."""

    @abstractmethod
    def _find(self, iterations: Iterations) -> Any:
        """Computes one of the values."""

    def __len__(self) -> int:
        return len(self.iterations)

    def __iter__(self) -> Iterator[Any]:
        if self._kept is not None:
            return iter(self._kept)
        return (data for _, (_, data) in zip(self.iterations, self._replay(), strict=False))

    def __getitem__(self, index: Any) -> Any:
        if self._kept is not None:
            return self._kept[index]
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        return self._find(self.iterations[index])


class Values(ReplayedValues):
    """The values of one name in a run."""

    def __init__(self, search: Search, value: Value) -> None:
        self._search, self._value = search, value
        super().__init__(search.recording.budget // 2)

    def _replay(self) -> Iterator[tuple[Iterations, Any]]:
        return occurrences(self._search, self._value)

    def _find(self, iterations: Iterations) -> Any:
        return self._search.value(self._value, iterations)
