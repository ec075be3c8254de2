"""Sizes for a loop that reads tensors in parts, or joins its results along an axis that they have."""

from __future__ import annotations

from explorer.dims import AtMost, Size, substitute
from explorer.graph import Node, Sliced
from explorer.graph.slices import extent, read_from, slice_count
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.terms import Cell


class SliceSource:
    """The slices that one axis of a loop's input provides."""

    def __init__(self, scope: Scope, node: Node, port: Sliced, length: Size, cell: Cell[Size]) -> None:
        self._scope, self._node, self._port, self._length, self._cell = scope, node, port, length, cell
        self._require(0, extent(port, length), f"its slices of {cell} cannot end before they start")
        self.count = scope.store.simplify(slice_count(port, length))

    def lasts_for(self, trips: Size) -> None:
        """Requires that there is a slice for every iteration."""
        span, length = self._port.span, self._length
        self._require(trips, self.count, f"each iteration needs a slice of {self._cell}")
        if span is None or not self._scope.store.decide(AtMost(1, trips)):
            return
        ends = [read_from(self._port, length, iteration) for iteration in (0, trips - 1)]
        lowest, highest = reversed(ends) if self._port.reverse else ends
        within = f"its slices must lie within {self._cell}"
        if span.low < 0:
            self._require(0, lowest[0], within)
        if span.high >= 0:
            self._require(highest[1], length, within)

    def _require(self, less: Size, more: Size, why: str) -> None:
        self._scope.learn(AtMost(less, more), Reason(self._node, why, ((self._cell,),)))


def joined_length(size: Size, iteration: Size, trips: Size) -> Size | None:
    """The sum of `size` over the iterations, if it moves by a constant step."""
    try:
        first, second = (substitute(size, {str(iteration): number}) for number in (0, 1))
    except ZeroDivisionError:
        return None
    step = second - first
    # Inside the loop the counter has gained bounds, which would make the two sides look different.
    is_regular = substitute(size, {str(iteration): iteration}) == first + iteration * step
    return trips * first + step * (trips * (trips - 1) // 2) if is_regular else None
