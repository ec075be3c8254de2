"""A run that is watched value by value, and can say which values are behind it."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from explorer.debugger.positions import Iterations, graph_of
from explorer.evaluator import Machine
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.stack_frames import Ending
from explorer.graph import DEAD, Graph, Handle, Loop, Node

ProgressCallback: TypeAlias = Callable[[Machine], None]
"""Called after every move. It may show progress, or raise to cancel."""

_Place: TypeAlias = list[tuple[float, float]]
"""For each body around, its node and iteration; then the node within. Places sort as a run meets them."""


class Run:
    def __init__(self, machine: Machine, progress: ProgressCallback, limit: int) -> None:
        self.machine = machine
        self.network = machine.program.network
        self.limit = limit
        self.moves = 0
        self.endings: dict[tuple[Node, Iterations], Ending] = {}
        """How each run of a loop or branch ended."""
        self._progress = progress
        self._turns = {node: turn for turn, node in enumerate(self.network.nodes)}
        self._place: _Place = []
        self._paths: dict[str, tuple[list[tuple[int, bool]], tuple[float, float]]] = {}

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
        machine.nudge()
        self.moves += 1
        if not machine.finished:
            self._progress(machine)
        if machine.failure:
            return {}
        frame = machine.frames[-1]
        self._place = [(self._turns[each.node], each.iteration or 0) for each in machine.frames if each.node]
        if frame.pc:
            node = frame.block.nodes[frame.pc - 1]
            names = node.outputs
            if node.bodies and isinstance(ending := machine.slots[machine.program.ending_slot(node)], Ending):
                self.endings[node, machine.iterations] = ending
            self._place.append((self._turns[node], math.inf))
        else:
            body = frame.block.graph
            names = body.inputs
            self._place.append(self._start_of(body))
        made = ((name, machine.read(name)) for name in names if name)
        return {name: data for name, data in made if not (data is ABSENT or data is DEAD or isinstance(data, Handle))}

    def sightings(self) -> Iterator[tuple[str, Iterations, Any]]:
        while not self.is_over:
            for name, data in self.move().items():
                yield name, self.machine.iterations, data

    def has_reached(self, name: str, iterations: Iterations) -> bool:
        """Whether the value is made by now, or never will be."""
        return self._place >= self._place_of(name, iterations)

    def write(self, name: str, data: Any) -> None:
        self.machine.slots[self.network.values[name].index] = data

    def _start_of(self, body: Graph) -> tuple[float, float]:
        return self._turns[body.nodes[0]] if body.nodes else -1, -1

    def _place_of(self, name: str, iterations: Iterations) -> _Place:
        if name not in self._paths:
            network, value = self.network, self.network.values[name]
            if (producer := network.producer(name)) is not None:
                end: tuple[float, float] = self._turns[producer], math.inf
            else:
                end = self._start_of(graph_of(network, value))
            self._paths[name] = (
                [(self._turns[node], isinstance(node.op, Loop)) for node in network.enclosing(value)],
                end,
            )
        around, last = self._paths[name]
        counts = iter(iterations)
        return [*((index, next(counts, 0) if is_loop else 0) for index, is_loop in around), last]
