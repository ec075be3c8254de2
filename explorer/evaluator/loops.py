"""Stack frames for Loop and Scan nodes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.evaluator.footprint import OBJECT_BYTES, Meter
from explorer.evaluator.instructions import ABSENT, CREDIT, SMALL_BYTES, Slots
from explorer.evaluator.program import Program
from explorer.evaluator.sliced_ports import Parts, join
from explorer.evaluator.stack_frames import Ending, Frame, single
from explorer.graph import Array, Gathered, Invariant, Last, Loop, Node, OperandError, Sliced, describe
from explorer.graph.dtypes import FLOAT32, INT64
from explorer.graph.memory_limit import check_total
from explorer.graph.operation import axis_index
from explorer.graph.persistent_list import ListValue
from explorer.settings import limits_in_force

_NO_LIMIT = 2**63 - 1  # what exporters write for a while loop
_TRUE = np.array(True)
_TRUE.flags.writeable = False


def _reader(places: Sequence[int]) -> Callable[[Slots], tuple[Any, ...]]:
    """A function that reads these slots. `itemgetter` is faster, but gives a tuple only for two or more."""
    return operator.itemgetter(*places) if len(places) > 1 else lambda slots: tuple([slots[at] for at in places])


class _Plan:
    """The slots of a loop's ports, which are looked up once for each loop node."""

    def __init__(self, program: Program, node: Node, loop: Loop) -> None:
        (block,) = program.bodies[node]
        self.operands = program.slots_of(node.inputs)
        self.meter = Meter(program, block.size)
        self.carried = loop.carried
        self.carried_in = [block.inputs[port.inner] for port in self.carried]
        self.read_carried = _reader([block.outputs[port.result] for port in self.carried])
        self.gathered = [port for port in loop.outputs if isinstance(port, Gathered)]
        self.read_gathered = _reader([block.outputs[port.result] for port in self.gathered])
        self.sliced = loop.sliced
        self.counter = None if loop.counter is None else block.inputs[loop.counter]
        dtype, rank = loop.counter_type.dtype, len(loop.counter_type.shape or ())
        self.count: Callable[[int], Array] = np.array
        if (dtype, rank) != (INT64, 0):  # keywords would slow every iteration of the usual loop
            self.count = functools.partial(np.array, dtype=dtype, ndmin=rank)
        self.again = None if loop.again is None else block.outputs[loop.again]


class LoopFrame(Frame):
    iteration: int
    limit: float

    def __init__(self, program: Program, node: Node, loop: Loop, slots: Slots) -> None:
        super().__init__(node, program.bodies[node][0])
        if node not in program.plans:
            program.plans[node] = _Plan(program, node, loop)
        self._program, self._node, self._loop = program, node, loop
        self._plan: _Plan = program.plans[node]
        self.iteration = 0
        self._begin([slots[slot] for slot in self._plan.operands], slots)

    def _begin(self, operands: Sequence[Any], slots: Slots) -> None:
        loop, plan = self._loop, self._plan
        self.ending = None
        self._first = self.iteration
        self._gathered: Any = None  # a linked list of each iteration's results, which snapshots share
        self._next_check = self.iteration
        self._charged = 0
        self._initial = tuple(_TRUE if port.outer is None else operands[port.outer] for port in plan.carried)
        self._scanned = tuple(_scan_order(operands[port.outer], port) for port in plan.sliced)
        self.limit = self._first + self._trip_limit(operands)
        for port in loop.inputs:
            if isinstance(port, Invariant):
                slots[self.block.inputs[port.inner]] = operands[port.outer]
        if self.limit == self._first:
            self._end("its trip count is 0" if loop.trip_count is not None else "there is nothing to scan")
        elif loop.condition is not None and not single(operands[loop.condition], "condition", "b"):
            self._end("its condition was false from the start")
        else:
            self._feed(self._initial, slots)

    def _trip_limit(self, operands: Sequence[Any]) -> float:
        ports = zip(self._plan.sliced, self._scanned, strict=True)
        lengths = {len(items) for port, items in ports if port.axis is not None or isinstance(items, ListValue)}
        loop = self._loop
        if loop.trip_count is not None:
            count = single(operands[loop.trip_count], "trip count", "iu")
            return math.inf if count == _NO_LIMIT or (count < 0 and loop.negative_is_endless) else max(count, 0)
        if len(lengths) > 1:
            raise OperandError(f"all that it scans must have one length, but the lengths are {sorted(lengths)}")
        return lengths.pop() if lengths else math.inf if loop.fixed_trips is None else loop.fixed_trips

    def _feed(self, carried: Sequence[Any], slots: Slots) -> None:
        plan = self._plan
        for slot, value in zip(plan.carried_in, carried):  # noqa: B905 - `strict` is slow, and this is the hot path
            slots[slot] = value
        if plan.counter is not None:
            slots[plan.counter] = plan.count(self.iteration)
        if plan.sliced:
            index = self.iteration - self._first
            for port, items in zip(plan.sliced, self._scanned, strict=True):
                if isinstance(items, np.ndarray):
                    part = items if port.axis is None else items[index, ...]
                else:
                    part = items[index]
                slots[self.block.inputs[port.inner]] = part

    def repeat(self, slots: Slots) -> bool:
        if self.ending is not None:
            return False
        plan = self._plan
        carried = plan.read_carried(slots)
        if plan.gathered:
            self._gathered = (plan.read_gathered(slots), self._gathered)
            if self.iteration >= self._next_check:
                self._check_gathered(slots)
        if self.iteration == self._first:
            self._check_first_results(carried, slots)
        self.iteration += 1
        if plan.again is not None and not slots[plan.again]:
            return self._end("its condition became false")
        if self.iteration >= self.limit:
            return self._end(
                "it reached its trip count" if self._loop.trip_count is not None else "it scanned all there was"
            )
        self._feed(carried, slots)
        return True

    def _check_gathered(self, slots: Slots) -> None:
        """Checks the gathered results against the limits, and schedules the next check.

        If every iteration adds as much as this one, the next check comes halfway to the nearer limit.
        """
        sizes = [getattr(part, "nbytes", 0) for part in self._gathered[0]]
        count, limits = self.iteration - self._first + 1, limits_in_force()
        check_total(count * max(sizes))
        each = sum(min(size, SMALL_BYTES) + OBJECT_BYTES for size in sizes)  # large ones were charged when made
        self._plan.meter.charge(slots, (count - self._charged) * each)
        self._charged = count
        trips = min(limits.tensor_bytes // max(*sizes, 1) - count, slots[CREDIT] // each)
        self._next_check = self.iteration + max(trips // 2, 1)

    def _end(self, reason: str) -> bool:
        self.ending = Ending(reason, trips=self.iteration)
        return False

    def _check_first_results(self, carried: Sequence[Any], slots: Slots) -> None:
        if self._plan.again is not None:
            single(slots[self._plan.again], "body's condition", "b")
        body = self.block.graph
        for port, before, after in zip(self._plan.carried, self._initial, carried, strict=True):
            if isinstance(before, np.ndarray) and isinstance(after, np.ndarray) and before.dtype != after.dtype:
                raise OperandError(
                    f"a carried value must keep its dtype, but '{body.inputs[port.inner]}' enters as "
                    f"{describe(before)} and comes back as '{body.outputs[port.result]}', {describe(after)}"
                )

    def results(self, slots: Slots) -> list[Any]:
        iterations = []
        link = self._gathered
        while link is not None:
            newest, link = link
            iterations.append(newest)
        results = []
        for position, port in enumerate(self._loop.outputs):
            if isinstance(port, Last):
                results.append(self._last(port, slots))
                continue
            column = self._plan.gathered.index(port)
            parts = [values[column] for values in (iterations if port.reverse else reversed(iterations))]
            if port.axis is None:
                results.append(parts)
            elif port.joined and parts:
                results.append(self._join(parts, port))
            else:
                results.append(self._stack(parts, port) if parts else self._empty_result(position, port, slots))
        return [self._plan.meter.admit(slots, result) for result in results]

    def _last(self, port: Last, slots: Slots) -> Any:
        if self.iteration > self._first:
            return slots[self.block.outputs[port.result]]
        for carried, initial in zip(self._plan.carried, self._initial, strict=True):
            if carried.result == port.result:
                return initial
        raise OperandError(f"it made no iteration, so '{self.block.graph.outputs[port.result]}' has no value")

    def _stack(self, parts: list[Array], port: Gathered) -> Array:
        if any(part.shape != parts[0].shape for part in parts):
            shapes = sorted({part.shape for part in parts})
            name = self.block.graph.outputs[port.result]
            raise OperandError(
                f"it stacks '{name}' over the iterations, but its shape changes: {shapes[0]} and {shapes[1]}"
            )
        return (
            np.moveaxis(np.array(parts), 0, port.axis or 0)
            if parts[0].dtype.kind != "O"
            else np.stack(parts, port.axis or 0)
        )

    def _join(self, parts: list[Array], port: Gathered) -> Array:
        check_total(sum(part.nbytes for part in parts))
        whole, edges = join(parts, port, self.block.graph.outputs[port.result])
        assert self.ending is not None
        self.ending = self.ending._replace(edges={**self.ending.edges, port: edges})
        return whole

    def _empty_result(self, position: int, port: Gathered, slots: Slots) -> Array:
        """The empty result of a loop with no iterations. Its dtype and shape come from the solver."""
        node, program = self._node, self._program
        names = [*program.network.graph.inputs, *node.reads]
        found = zip(names, program.slots_of(names), strict=True)
        read = {name: slots[slot] for name, slot in found if slots[slot] is not ABSENT}
        known = program.zero_trip_types(node, read)[position]
        shape = [size if isinstance(size, int) else 0 for size in known.shape or (0,)][self._loop.batched :]
        shape[port.axis or 0] = 0
        return np.empty(shape, FLOAT32 if known.dtype is None else known.dtype)

    def held(self) -> Any:
        return self._gathered, self._initial


class BatchedLoopFrame(LoopFrame):
    """Scan of opset 8: runs the loop for each index of axis 0 in turn, and numbers the iterations continuously."""

    def _begin(self, operands: Sequence[Any], slots: Slots) -> None:
        sizes = {len(operands[port.outer]) for port in self._loop.inputs if port.outer is not None}
        if len(sizes) != 1 or 0 in sizes:
            raise OperandError(f"its operands must share a batch size of at least 1, but have {sorted(sizes)}")
        self._operands, self._rows = tuple(operands), sizes.pop()
        self._done: tuple[list[Any], ...] = ()
        self._begin_row(slots)

    def _begin_row(self, slots: Slots) -> None:
        while len(self._done) < self._rows:
            row = [None if operand is None else operand[len(self._done), ...] for operand in self._operands]
            if self._loop.lengths is not None:
                for port in self._plan.sliced:
                    row[port.outer] = row[port.outer][: int(row[self._loop.lengths])]  # type: ignore[index, arg-type]
            super()._begin(row, slots)
            if self.ending is None:
                return
            self._done += (super().results(slots),)

    def repeat(self, slots: Slots) -> bool:
        if self.ending is None and not super().repeat(slots):
            self._done += (super().results(slots),)
            self._begin_row(slots)
        return self.ending is None

    def results(self, slots: Slots) -> list[Any]:
        length = self._operands[self._plan.sliced[0].outer].shape[1]
        results = []
        for port, rows in zip(self._loop.outputs, zip(*self._done, strict=True), strict=True):
            if isinstance(port, Gathered):
                rows = tuple(np.pad(row, [(0, length - len(row))] + [(0, 0)] * (row.ndim - 1)) for row in rows)
            results.append(np.stack(rows))
        return results

    def held(self) -> Any:
        return super().held(), self._done


def _scan_order(whole: Any, port: Sliced) -> Any:
    if port.axis is None:
        return whole
    if port.span is not None:
        return Parts(whole, port)
    return np.moveaxis(whole, axis_index(port.axis, whole.ndim), 0)[:: -1 if port.reverse else 1]
