"""The reads and writes of stored tensors in a run: variables, TensorArrays and stacks alike."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator

from explorer.debugger.search import Search
from explorer.evaluator import Machine, Position, Stops
from explorer.evaluator.memory import NodeContext
from explorer.ops.base.effects import Cell, StateOp, Transfer


def transfers_at(machine: Machine) -> list[Transfer]:
    """The reads and writes of stored tensors that the machine's current node has just made."""
    node = machine.node
    if node is None or machine.failure or not isinstance(node.op, StateOp):
        return []
    return list(node.op.transfers(NodeContext(machine.memory, node.name), *machine.read_all(node.inputs)))


class WriteLog:
    """Finds the node that wrote a cell. Queries must go back in time, so each part of the run is replayed only once."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._stops = Stops([node for node in search.network.nodes if isinstance(node.op, StateOp)])
        self._writes: defaultdict[Cell, deque[Position]] = defaultdict(deque)
        """The writes to each cell, newest first."""
        self._logged_from: int | None = None

    def last_write(self, cell: Cell, before: int) -> Position | None:
        """The last node to write the cell before that step; None if no node of this run has."""
        writes = self._writes[cell]
        while writes and writes[0].step >= before:
            writes.popleft()

        def log_stretch(visits: Iterator[Machine]) -> Iterator[Position]:
            stretch = [(visit.position, [each.target for each in transfers_at(visit)]) for visit in visits]
            for position, targets in reversed(stretch):
                self._logged_from = position.step
                for target in filter(None, targets):
                    self._writes[target].append(position)
            if writes:
                yield writes[0]

        if writes:
            return writes[0]
        return self._search.last_before(min(before, self._logged_from or before), self._stops, log_stretch)
