"""Steps back from an element to the place that it came from: through ops, bodies, back edges, gates and state."""

from __future__ import annotations

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from explorer.debugger.elements import Element, source_element
from explorer.debugger.history import bytes_added
from explorer.debugger.loop_queries import source_of
from explorer.debugger.recording import Edit
from explorer.debugger.search import Iterations, Search, defining_node
from explorer.debugger.stores import WriteLog, transfers_at
from explorer.evaluator import Machine
from explorer.evaluator.instructions import ABSENT
from explorer.graph import Control, Gate, Gathered, Loop, Node, Sliced
from explorer.graph.edges import EdgeKind, edges_into
from explorer.graph.persistent_list import ListValue
from explorer.graph.slices import read_from
from explorer.ops.base.effects import Cell, Source, StateOp, Transfer

_CACHE_BYTES_PER_NAME = 1 << 20


class Place(NamedTuple):
    name: str
    iterations: Iterations
    element: Element | None
    """None for the whole value."""
    read_at: float = math.inf
    """The step that read the value. Only edits before that step affect it."""


class Stored(NamedTuple):
    """An element of a cell, as one run of a node wrote it."""

    node: Node
    iterations: Iterations
    element: Element | None
    cell: Cell


class Initial(NamedTuple):
    """An element of a cell that no node of this run wrote."""

    cell: Cell
    element: Element | None


class Application(NamedTuple):
    """One run of a node, and the transfer that makes one of its results. An ordinary op has one from all its inputs."""

    node: Node
    iterations: Iterations
    step: int
    output: int
    transfer: Transfer


class Backtracker:
    """Follows one path backwards in time. Make a new Backtracker for each path."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._network = search.network
        self._recent: dict[Hashable, dict[Iterations, tuple[int, Any]]] = {}
        self._edges_into = functools.cache(functools.partial(edges_into, search.network))
        self._writes = WriteLog(search)

    def place(
        self, name: str, iterations: Iterations, element: Element | None = None, read_at: float = math.inf
    ) -> Place:
        depth = len(self._network.enclosing_loops(self._network.values[name]))
        return Place(name, iterations[:depth], element, read_at)

    def edit(self, place: Place) -> Edit | None:
        return self._search.recording.edit_of(place.name, place.iterations, place.read_at)

    def _step_if_edited(self, place: Place) -> float:
        """The step that made the value. It is only looked up if the run has edits."""
        return self._made(place)[0] if self._search.recording.edits else math.inf

    def data(self, place: Place | Stored) -> Any:
        """The whole value, or all that was written to the cell."""
        if isinstance(place, Place):
            return edit.value if (edit := self.edit(place)) else self._made(place)[1]
        application = self.application(place)
        assert application is not None
        return application.transfer.result if application.transfer.op else self.operands(application)[0]

    def maker(self, place: Place) -> Node | None:
        return None if self.edit(place) else self._network.maker(place.name)

    def remember(self, machine: Machine) -> None:
        """Keeps the operands and results of the machine's node, so that they need no replay."""
        node = machine.node
        if node is None or not node.is_pure or machine.failure or self._search.recording.edits:
            return
        for name in filter(None, (*node.inputs, *node.outputs)):
            if (data := machine.read(name)) is not ABSENT:
                iterations = self.place(name, machine.iterations).iterations
                self._recent[self._network.values[name]] = {iterations: (machine.step, data)}

    def _made(self, place: Place) -> tuple[int, Any]:
        """The step that made the value, and its data."""
        search, value = self._search, self._network.values[place.name]
        step, data = 0, ABSENT
        if node := defining_node(self._network, value):
            step, data = self._seen(value, node, place.iterations, lambda at: search.read(at, value, at.step))
        return step, search.value(value, place.iterations, 0) if data is ABSENT else data

    def _seen(
        self,
        topic: Hashable,
        node: Node,
        iterations: Iterations,
        read: Callable[[Machine], Any],
        measure: Callable[[Any, Any], int] = bytes_added,
    ) -> tuple[int, Any]:
        """The step of one run of the node, and what `read` gives there.

        It keeps the same for the iterations just before, since the trace goes there next.
        """
        if iterations not in self._recent.get(topic, ()):
            kept: deque[tuple[Iterations, int, Any, int]] = deque()
            total = 0
            for machine in self._search.visits(node, self._search.start_for(node, iterations), iterations):
                data = read(machine)
                size = measure(data, kept[-1][2] if kept else data)
                kept.append((machine.iterations, machine.step, data, size))
                total += size
                while total > _CACHE_BYTES_PER_NAME and len(kept) > 1:
                    total -= kept.popleft()[3]
                if machine.iterations >= iterations:
                    break
            self._recent[topic] = {at: (step, data) for at, step, data, _ in kept}
        return self._recent[topic].get(iterations, (0, ABSENT))

    def back(self, place: Place | Stored) -> Place | Stored | Initial | None:
        """The place that this one copies, or inherits a NaN or an infinity from. None if it was made here."""
        if application := self.application(place):
            return self._through(application, place)
        if isinstance(place, Stored) or (node := self.maker(place)) is None:
            return None
        earlier = None
        if place.name not in node.outputs:
            earlier = self._out_of_body(node, place)
        elif isinstance(node.op, Control):
            earlier = self._into_body(node, place)
        elif node.gate in (Gate.MERGE, Gate.EXIT) and place.name == node.outputs[0]:
            earlier = self._through_gate(node, place)
        return earlier and earlier._replace(read_at=min(earlier.read_at, self._step_if_edited(place)))

    def _through_gate(self, node: Node, place: Place) -> Place | None:
        source = source_of(
            self._search, node, place.iterations, lambda name: self.data(self.place(name, place.iterations))
        )
        return source and self.place(*source, place.element)

    def _transfer(self, node: Node, place: Place | Stored) -> tuple[int, Transfer | None]:
        """The step of the node, and its transfer that covers the place."""
        step, transfers = self._seen(("transfers", node), node, place.iterations, transfers_at, _bytes_of_transfers)
        target = place.cell if isinstance(place, Stored) else None
        found = [each for each in transfers if each.target == target] if transfers is not ABSENT else []
        if place.element is None:
            return step, found[0] if len(found) == 1 else None
        return step, next((each for each in reversed(found) if each.start <= place.element.flat), None)

    def application(self, place: Place | Stored) -> Application | None:
        """The kernel call, or the transfer of state, that made the place. None for control flow and given values."""
        node = place.node if isinstance(place, Stored) else self.maker(place)
        if node is None or isinstance(node.op, Control) or node.gate in (Gate.MERGE, Gate.EXIT, Gate.INPUT):
            return None
        output = 0 if isinstance(place, Stored) else node.outputs.index(place.name)
        if isinstance(node.op, StateOp):
            step, transfer = self._transfer(node, place)
            if transfer is None or (output and transfer.op is None):  # a copy fills the first output only
                return None
        else:
            assert isinstance(place, Place)
            step, transfer = self._made(place)[0], Transfer(None, tuple(map(Source, range(len(node.inputs)))), node.op)
        return Application(node, place.iterations, step, output, transfer)

    def operands(self, application: Application) -> list[Any]:
        """The data of its sources as they were read, without edits made while the debugger rested on the node."""
        node, iterations, step, _, transfer = application

        def as_read(source: Source) -> Any:
            is_known = source.data is not None and step not in self._search.recording.edits
            if isinstance(source.place, Cell) or is_known or not (name := node.inputs[source.place]):
                return source.data
            whole = self.data(self.place(name, iterations, None, step))
            return whole if source.data is None or np.shape(whole) == np.shape(source.data) else source.data

        return list(map(as_read, transfer.sources))

    def source(self, application: Application, at: int, element: Element | None) -> Place | Stored | Initial:
        """The place of an element of one of its sources."""
        node, iterations, step, _, transfer = application
        source = transfer.sources[at]
        element = element and element._replace(flat=element.flat - transfer.start + source.start)
        if not isinstance(source.place, Cell):
            return self.place(node.inputs[source.place], iterations, element, step)
        write = self._writes.last_write(source.place, step)
        if write is None or write.node is None:
            return Initial(source.place, element)
        return Stored(write.node, write.iterations, element, source.place)

    def _through(self, application: Application, place: Place | Stored) -> Place | Stored | Initial | None:
        node, _, step, output, transfer = application
        if transfer.op is None:
            return self.source(application, 0, place.element)
        if place.element is None:
            places = [source.place for source in transfer.sources]
            moved = [
                at for at in transfer.op.moved(len(places)) if isinstance(each := places[at], Cell) or node.inputs[each]
            ]
            return self.source(application, moved[0], None) if len(moved) == 1 else None
        recording = self._search.recording
        kernel = recording.checkpoints[0].program.engine_kernel(node) if transfer.op is node.op else None
        arguments = transfer.op, self.operands(application), output, self.data(place), place.element, kernel
        found = recording.context_of(step).run(source_element, *arguments)
        return found and self.source(application, *found)

    def _into_body(self, node: Node, place: Place) -> Place | None:
        _, ending = self._seen(node, node, place.iterations, lambda at: at.ending(node))
        if ending is ABSENT:
            return None
        edges, element = self._edges_into(place.name), place.element
        if not isinstance(node.op, Loop):
            return self.place(edges[ending.body].source, place.iterations, element)
        if node.op.batched:
            return element and self._into_batched_body(node, place, element)
        result, port = edges[0].source, edges[0].port
        if isinstance(port, Gathered):
            if element is None:
                return None
            if port.axis is None:  # a sequence with one tensor for each iteration
                return self.place(result, (*place.iterations, element.item or 0), Element(element.flat))
            shape, seams = list(self.data(place).shape), ending.seams(port)
            position = list(map(int, np.unravel_index(element.flat, shape)))
            # A stacked result lacks the axis, but an axis of size 1 makes no difference to a flat index.
            iteration, position[port.axis] = seams.writer_of(position[port.axis])
            start, stop = seams.written_by(iteration)
            shape[port.axis] = stop - start
            return self.place(result, (*place.iterations, iteration), Element.at(position, shape))
        if ending.trips:
            return self.place(result, (*place.iterations, ending.trips - 1), element)
        bypass = next((edge for edge in edges if edge.kind is EdgeKind.BYPASS and edge.passes_value), None)
        return bypass and self.place(bypass.source, place.iterations, element)

    def _out_of_body(self, node: Node, place: Place) -> Place | None:
        edges = self._edges_into(place.name)
        if not edges:
            return None
        if isinstance(node.op, Loop) and node.op.batched:
            return place.element and self._out_of_batched_body(node, place, place.element)
        if edges[-1].kind is EdgeKind.BACK and place.iterations[-1] > 0:
            return self.place(edges[-1].source, (*place.iterations[:-1], place.iterations[-1] - 1), place.element)
        if not edges[0].passes_value:
            return None
        entry = place._replace(iterations=(*place.iterations[:-1], 0)) if isinstance(node.op, Loop) else place
        outer, port = (
            self.place(edges[0].source, place.iterations, place.element, self._step_if_edited(entry)),
            edges[0].port,
        )
        if not isinstance(port, Sliced) or place.element is None:
            return outer
        whole, axis = self.data(outer), port.axis
        if axis is None:  # one tensor of a sequence, or all of an operand that is none
            item = place.iterations[-1] if isinstance(whole, ListValue) else None
            return outer._replace(element=Element(place.element.flat, item))
        shape = whole.shape
        start, stop = read_from(port, shape[axis], place.iterations[-1])
        part = list(shape)
        part[axis] = stop - start
        position = list(map(int, np.unravel_index(place.element.flat, part)))
        position[axis] += start
        return outer._replace(element=Element.at(position, shape))

    def batch_rows(self, node: Node, iterations: Iterations) -> tuple[int, list[range]]:
        """For a Scan of opset 8, the length of its sequence axis, and the iterations of each row of the batch."""
        loop = node.op
        assert isinstance(loop, Loop)
        rows, width = self.data(self.place(node.inputs[loop.sliced[0].outer], iterations)).shape[:2]
        is_ragged = loop.lengths is not None
        lengths = self.data(self.place(node.inputs[0], iterations)).tolist() if is_ragged else [width] * rows
        return width, list(itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(lengths)])))

    def _into_batched_body(self, node: Node, place: Place, element: Element) -> Place | None:
        edges, (width, rows) = self._edges_into(place.name), self.batch_rows(node, place.iterations)
        row_size = self.data(place).size // len(rows)
        row, flat = divmod(element.flat, row_size)
        if isinstance(edges[0].port, Gathered):
            at, flat = divmod(flat, row_size // width)
            if at >= len(rows[row]):  # padding
                return None
        elif (at := len(rows[row]) - 1) < 0:
            return self.place(edges[-1].source, place.iterations, element)
        return self.place(edges[0].source, (*place.iterations, rows[row][at]), Element(flat))

    def _out_of_batched_body(self, node: Node, place: Place, element: Element) -> Place:
        edges, (width, rows) = self._edges_into(place.name), self.batch_rows(node, place.iterations)
        *around, iteration = place.iterations
        row = next(at for at, each in enumerate(rows) if iteration in each)
        if isinstance(port := edges[0].port, Sliced):
            part = row * width + rows[row][:: -1 if port.reverse else 1].index(iteration)
        elif iteration > rows[row].start:
            return self.place(edges[-1].source, (*around, iteration - 1), element)
        else:
            part = row
        return self.place(edges[0].source, place.iterations, Element(part * self.data(place).size + element.flat))


def _bytes_of_transfers(transfers: list[Transfer], previous: object) -> int:
    tensors = (data for each in transfers for data in (each.result, *(source.data for source in each.sources)))
    return sum(bytes_added(data, data) for data in tensors)
