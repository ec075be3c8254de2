"""How many iterations a loop makes, as its trip count, its slices and its condition decide."""

from __future__ import annotations

from typing import Any

from explorer.dims import AtMost, Dim, Equal, Size, bounds, ceil_div, maximum, minimum, substitute, symbols_of
from explorer.dims.algebra import as_atom, from_atom, terms_of
from explorer.dims.atoms import Kind
from explorer.graph import Container, Last, Loop, Node, Sliced
from explorer.graph.dtypes import DType, dtype_name
from explorer.graph.operation import axis_index
from explorer.graph.slices import extent, read_from, slice_count
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.terms import Cell, Variable

_NO_LIMIT = 2**63 - 1


def check_single(scope: Scope, node: Node, control: Variable, role: str, dtype: DType | None = None) -> None:
    """Requires that a condition or a trip count holds exactly one element."""
    found = control.dtype.content
    if dtype is not None and found is not None and found != dtype:
        reason = Reason(node, f"its {role} must be {dtype_name(dtype)}", ((control.dtype,),))
        scope.violation(reason, f"{control.title} is {dtype_name(found)}")
    for cell in control.dims:
        if (size := cell.peek()) is not None:
            scope.learn(Equal(size, 1), Reason(node, f"its {role} must be a single element", ((cell,),)))


def count_trips(enters: Size, again: Size, counter: str, limit: Size | None) -> Size | None:
    """A loop's trip count, if known. `enters` decides on iteration 0; `again`, in iteration `counter`, on the next."""
    if enters == 0:
        return 0
    if again == 0:
        return enters if limit is None else minimum(enters, limit)
    # A while loop makes the same test before iteration 0 as after each later one.
    tests_first = enters == substitute(again, {counter: -1})
    limits = [] if limit is None else [limit]
    for margin in _conjuncts(again):  # the loop goes on while `margin > 0`
        start = substitute(margin, {counter: 0})
        fall = start - substitute(margin, {counter: 1})
        if not isinstance(fall, int) or fall <= 0 or not _is_linear(margin, counter):
            return None
        limits.append(maximum(ceil_div(start, fall) + 1, 0 if tests_first else 1))
    if not limits:
        return None
    return minimum(*limits) * (1 if tests_first else enters)


def _conjuncts(truth: Size) -> list[Size]:
    """Sizes that are all positive exactly when `truth` is 1."""
    if opposite := as_atom(1 - truth, Kind.POSITIVE):
        return [1 - opposite.args[0]]
    terms = terms_of(truth)
    if list(terms.values()) != [1]:
        return [truth]
    return [atom.args[0] if atom.kind is Kind.POSITIVE else from_atom(atom) for atom in next(iter(terms))]


def _is_linear(size: Size, name: str) -> bool:
    mentions = [monomial for monomial in terms_of(size) if name in symbols_of(*map(from_atom, monomial))]
    return len(mentions) == 1 and [atom.name for atom in mentions[0]] == [name]


class TripLimits:
    def __init__(self, scope: Scope, node: Node, loop: Loop) -> None:
        self._scope, self._node, self._loop = scope, node, loop
        self._spanned: list[tuple[Sliced, Size, Cell[Size]]] = []
        """The ports that read an axis in parts, each with the length and the cell of that axis."""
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
        self._spanned.append((port, length, cell))
        self._require(0, extent(port, length), f"its slices of {cell} cannot end before they start", cell)
        return self._scope.store.simplify(slice_count(port, length))

    def _require_slices(self, trips: Size, port: Sliced, length: Size, cell: Cell[Size]) -> None:
        """Requires that there is a slice for every iteration."""
        count = self._scope.store.simplify(slice_count(port, length))
        self._require(trips, count, f"each iteration needs a slice of {cell}", cell)
        if port.span is None or not self._scope.store.decide(AtMost(1, trips)):
            return
        ends = [read_from(port, length, iteration) for iteration in (0, trips - 1)]
        lowest, highest = reversed(ends) if port.reverse else ends
        within = f"its slices must lie within {cell}"
        if port.span.low < 0:
            self._require(0, lowest[0], within, cell)
        if port.span.high >= 0:
            self._require(highest[1], length, within, cell)

    def _require(self, less: Size, more: Size, why: str, *cells: Cell[Any]) -> None:
        self._scope.learn(AtMost(less, more), Reason(self._node, why, (cells,)))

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
                self._require(0, self.signed_count, why, *self.cells())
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
        for port_and_axis in self._spanned:
            self._require_slices(trips, *port_and_axis)
        fed_back = {port.result for port in loop.carried}
        for port in loop.outputs:
            if isinstance(port, Last) and port.result not in fed_back:
                why = f"with no iteration, '{node.bodies[0].outputs[port.result]}' would have no value"
                self._require(1, trips, why, *self.cells())
        return self._scope.store.simplify(trips)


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
