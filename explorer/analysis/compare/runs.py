"""A run that advances one move at a time, and gives the values that each move computes."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from explorer.debugger.search import Iterations
from explorer.evaluator import Machine
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.order import OrderKey
from explorer.evaluator.runner import Observer, report_progress
from explorer.evaluator.stack_frames import Ending
from explorer.graph import DEAD, Handle, Node


class Run:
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
