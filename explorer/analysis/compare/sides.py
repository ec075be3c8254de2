"""The sides of a comparison. Each gives values by name and iteration."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np

from explorer.analysis.compare.runs import Run
from explorer.debugger.search import Iterations
from explorer.evaluator import Machine, Memory, Program
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.runner import Observer, report_progress
from explorer.graph import Network
from explorer.graph.persistent_list import ListValue

IsAwaited: TypeAlias = Callable[[str, Iterations], bool]
"""Whether a value of the other side is yet to be asked for."""


class Source(Protocol):
    """One pass over the other side's values, which are asked for in the order that the model makes them."""

    def fetch(self, names: Collection[str], iterations: Iterations) -> dict[str, Any]:
        """Returns those of the named values that this side has."""


@dataclass(frozen=True)
class ModelSide:
    program: Program
    """It runs every node, not only those that the outputs need."""
    inputs: Mapping[str, Any]
    memory: Memory
    max_steps: int

    @classmethod
    def of(cls, start: Machine, max_steps: int) -> ModelSide:
        """The side that runs a machine from its start."""
        names = start.program.network.graph.inputs
        inputs = {name: data for name in names if (data := start.read(name)) is not ABSENT}
        return cls(start.program, inputs, start.memory, max_steps)

    @property
    def network(self) -> Network:
        return self.program.network

    def on(self, network: Network) -> ModelSide:
        """This side for a reordered network with the same values."""
        if network is self.network:
            return self
        return replace(self, program=Program(network, None, zero_trip_types=self.program.zero_trip_types))

    def begin(self) -> Machine:
        return Machine(self.program, self.inputs, self.memory.copy())

    def run(self, report: Observer = report_progress) -> Run:
        return Run(self.begin(), self.max_steps, report)


class Follower:
    """Runs a model lazily, and buffers only the values that it computes before they are requested."""

    def __init__(self, run: Run, is_awaited: IsAwaited) -> None:
        self.run = run
        self._is_awaited = is_awaited
        self._held: dict[tuple[str, Iterations], Any] = {}

    def fetch(self, names: Collection[str], iterations: Iterations) -> dict[str, Any]:
        run, found = self.run, {}
        for name in names:
            if run.network.maker(name) is None:
                found[name] = run.given(name)
                continue
            while not run.is_over and not run.has_reached(name, iterations):
                made, now = run.move(), run.machine.iterations
                for each, data in made.items():
                    if (each in names and now == iterations) or self._is_awaited(each, now):
                        self._held[each, now] = data
            take = self._held.get if self._is_awaited(name, iterations) else self._held.pop
            found[name] = take((name, iterations), ABSENT)
        return {name: data for name, data in found.items() if data is not ABSENT}


@dataclass(frozen=True)
class SavedSide:
    """Values by name. One that stands for a value in a loop is indexed by iteration first."""

    values: Mapping[str, Any]

    def fetch(self, names: Collection[str], iterations: Iterations) -> dict[str, Any]:
        found = {name: _in_iteration(self.values[name], iterations) for name in names}
        return {name: data for name, data in found.items() if data is not ABSENT}

    def length(self, name: str, outer: Iterations) -> int | None:
        """How many iterations of a value are saved, within the given iterations of the outer loops."""
        data = _in_iteration(self.values[name], outer)
        return len(data) if _is_indexed(data) else None

    def all_values(self) -> Iterator[tuple[str, Iterations, Any]]:
        return ((name, (), data) for name, data in self.values.items())


def _is_indexed(data: Any) -> bool:
    return isinstance(data, ListValue) or (isinstance(data, np.ndarray) and data.ndim > 0)


def _in_iteration(data: Any, iterations: Sequence[int]) -> Any:
    for at in iterations:
        if not _is_indexed(data) or at >= len(data):
            return ABSENT
        data = data[at] if isinstance(data, ListValue) else data[at, ...]
    return data
