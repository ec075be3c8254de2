"""The sides of a comparison. Each gives values by name and iteration."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from explorer.debugger.search import Iterations
from explorer.evaluator import Machine, Memory, Program
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.order import OrderKey
from explorer.evaluator.runner import Observer, report_progress
from explorer.evaluator.stack_frames import Ending
from explorer.graph import DEAD, Handle, Network, Node
from explorer.graph.persistent_list import ListValue

IsAwaited: TypeAlias = Callable[[str, Iterations], bool]
"""Whether a value of the other side is yet to be asked for."""


class Run:
    """A run that advances one move at a time, and gives the values that each move computes."""

    def __init__(self, machine: Machine, limit: int, report: Observer = report_progress) -> None:
        self.machine = machine
        self.network = machine.program.network
        self.limit = limit
        self.moves = 0
        self.endings: dict[tuple[Node, Iterations], Ending] = {}
        """How each run of a loop or branch ended."""
        self._report = report
        self._order = machine.program.order
        self._reached: OrderKey = []

    def fork(self) -> Run:
        twin = copy.copy(self)
        twin.machine, twin.endings = self.machine.copy(), {}
        return twin

    @property
    def is_over(self) -> bool:
        return self.machine.finished or self.machine.failure is not None or self.moves >= self.limit

    def move(self) -> dict[str, Any]:
        """Runs one node or begins one body, and gives the values that this makes."""
        machine = self.machine
        machine.micro_step()
        self.moves += 1
        if not machine.finished:
            self._report(machine)
        if machine.failure:
            return {}
        frame = machine.frames[-1]
        self._reached = self._order.key_of_machine(machine)
        if frame.pc:
            node = frame.block.nodes[frame.pc - 1]
            names = node.outputs
            if node.bodies and isinstance(ending := machine.slots[machine.program.ending_slot(node)], Ending):
                self.endings[node, machine.iterations] = ending
        else:
            names = frame.block.graph.inputs
        made = ((name, machine.read(name)) for name in names if name)
        return {name: data for name, data in made if not (data is ABSENT or data is DEAD or isinstance(data, Handle))}

    def all_values(self) -> Iterator[tuple[str, Iterations, Any]]:
        """Runs to the end, and yields each value with its name and iterations."""
        while not self.is_over:
            for name, data in self.move().items():
                yield name, self.machine.iterations, data

    def given(self, name: str) -> Any:
        """An input or a weight, or ABSENT."""
        data, weight = self.machine.read(name), self.network.values[name].weight
        return weight.array if data is ABSENT and weight is not None else data

    def has_reached(self, name: str, iterations: Iterations) -> bool:
        """Whether the value is made by now, or never will be."""
        return self._reached >= self._order.key(self.network.values[name], iterations)

    def write(self, name: str, data: Any) -> None:
        self.machine.slots[self.network.values[name].index] = data


@dataclass(frozen=True)
class ModelSide:
    program: Program
    """It runs every node, not only those that the outputs need."""
    inputs: Mapping[str, Any]
    memory: Memory
    max_steps: int

    @property
    def network(self) -> Network:
        return self.program.network

    @property
    def engine_settings(self) -> tuple[str, Mapping[str, Any]] | None:
        """The name and options of an external engine. Sides with equal settings compute and draw alike."""
        engine = self.program.engine
        return (engine.name, engine.options) if engine and engine.is_external else None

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

    @property
    def title(self) -> str:
        return "the saved tensors"

    def twin_of(self, label: str, among: Collection[str]) -> str | None:
        """Another tensor among these that equals the one called `label`."""
        if not isinstance(tensor := self.values.get(label), np.ndarray):
            return None
        others = ((name, data) for name, data in self.values.items() if name in among and name != label)
        return next(
            (name for name, data in others if isinstance(data, np.ndarray) and np.array_equal(data, tensor)), None
        )

    def fetch(self, names: Collection[str], iterations: Iterations) -> dict[str, Any]:
        found = {name: _in_iteration(self.values[name], iterations) for name in names}
        return {name: data for name, data in found.items() if data is not ABSENT}

    def length(self, name: str, outer: Iterations) -> int | None:
        """How many iterations of a value are saved, within the given iterations of the outer loops."""
        data = _in_iteration(self.values[name], outer)
        return len(data) if _is_indexed(data) else None

    def all_values(self) -> Iterator[tuple[str, Iterations, Any]]:
        return ((name, (), data) for name, data in self.values.items())


class UncachedSide(SavedSide):
    """A decoder's values for all tokens, cut to those that a decoder with a cache is given. They include the scores."""

    @property
    def title(self) -> str:
        return "the model without a cache"


def _is_indexed(data: Any) -> bool:
    return isinstance(data, ListValue) or (isinstance(data, np.ndarray) and data.ndim > 0)


def _in_iteration(data: Any, iterations: Sequence[int]) -> Any:
    for at in iterations:
        if not _is_indexed(data) or at >= len(data):
            return ABSENT
        data = data[at] if isinstance(data, ListValue) else data[at, ...]
    return data
