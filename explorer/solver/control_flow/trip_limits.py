"""The limits on a loop's iterations that are known without its body: its trip count and its slices."""

from __future__ import annotations

from typing import Any

from explorer.dims import AtMost, Dim, Equal, Size, bounds, maximum
from explorer.graph import Container, Last, Loop, Node, Sliced
from explorer.graph.operation import axis_index
from explorer.solver.control_flow.sliced_ports import SliceSource
from explorer.solver.control_flow.trip_counts import check_single
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.variables import Variable

_NO_LIMIT = 2**63 - 1


class TripLimits:
    def __init__(self, scope: Scope, node: Node, loop: Loop) -> None:
        self._scope, self._node, self._loop = scope, node, loop
        self._slice_sources: list[SliceSource] = []
        self.signed_count: Size | None = None
        """A trip count that may be negative, and would then set no limit."""
        lengths = [length for port in loop.sliced if (length := self._length(port)) is not None]
        self.most = self._scanned(lengths) if loop.trip_count is None else self._counted(self._outer(loop.trip_count))
        """An upper bound on the number of iterations."""

    @property
    def binding(self) -> Size | None:
        """`most`, or None if that is so large that it means "no limit". Exporters write 2**63 - 1 for this."""
        return self.most if self.most is not None and bounds(self.most)[0] < 2**62 else None

    def _outer(self, position: int) -> Variable:
        return self._scope.variable(self._node.inputs[position])

    def _length(self, port: Sliced) -> Size | None:
        whole = self._outer(port.outer)
        if port.axis is None or whole.rank.content is None:
            return fact.length if (fact := whole.fact()).container is Container.SEQUENCE else None
        dims = whole.dims[self._loop.batched :]
        cell = dims[axis_index(port.axis, len(dims))]
        if (length := cell.peek()) is None or port.span is None:
            return length
        self._slice_sources.append(SliceSource(self._scope, self._node, port, length, cell))
        return self._slice_sources[-1].count

    def _scanned(self, lengths: list[Size]) -> Size | None:
        for other in lengths[1:]:
            self._scope.learn(Equal(lengths[0], other), Reason(self._node, "all that it scans must have one length"))
        return self._scope.store.simplify(lengths[0]) if lengths else self._loop.fixed_trips

    def _counted(self, trip_count: Variable) -> Size | None:
        count = trip_count.scalar.peek()
        if not isinstance(count, int | Dim):
            return None
        if not self._loop.negative_is_endless or (is_limit := self._scope.store.decide(AtMost(0, count))):
            return maximum(count, 0)
        self.signed_count = count if is_limit is None else None
        return None if is_limit is None else _NO_LIMIT

    def only_the_count_ends_it(self, is_sure_to_start: bool) -> None:
        """For a loop whose condition stays true: with a negative count, it either never starts or never ends."""
        if self.signed_count is not None:
            if is_sure_to_start:
                why = "a negative trip count sets no limit, and its condition is never false"
                self._scope.learn(AtMost(0, self.signed_count), Reason(self._node, why, (self.cells(),)))
            self.most, self.signed_count = maximum(self.signed_count, 0), None

    def cells(self) -> tuple[Any, ...]:
        """The cells that the number of iterations comes from."""
        if self._loop.trip_count is not None:
            return (self._outer(self._loop.trip_count).value,)
        scanned = [(self._outer(port.outer).dims[self._loop.batched :], port.axis) for port in self._loop.sliced]
        return tuple(dims[axis] for dims, axis in scanned[:1] if dims and axis is not None)

    def allow(self, trips: Size) -> Size:
        """Learns the requirements for making `trips` iterations, and returns that number simplified."""
        loop, node = self._loop, self._node
        for role, position in (("trip count", loop.trip_count), ("condition", loop.condition)):
            if position is not None:
                check_single(self._scope, node, self._outer(position), role)
        for source in self._slice_sources:
            source.lasts_for(trips)
        fed_back = {port.result for port in loop.carried}
        for port in loop.outputs:
            if isinstance(port, Last) and port.result not in fed_back:
                why = f"with no iteration, '{node.bodies[0].outputs[port.result]}' would have no value"
                self._scope.learn(AtMost(1, trips), Reason(node, why, (self.cells(),)))
        return self._scope.store.simplify(trips)
