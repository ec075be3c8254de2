"""Where a value, or one element of it, was made: back through copies, back edges, state and inherited NaNs."""

from __future__ import annotations

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.debugger.elements import Element, source_element
from explorer.debugger.float_tensors import float_tensors
from explorer.debugger.history import bytes_added
from explorer.debugger.loop_queries import source_of
from explorer.debugger.recording import Edit
from explorer.debugger.search import Iterations, Search, defining_node
from explorer.debugger.stores import WriteLog, transfers_at
from explorer.errors import InputError
from explorer.evaluator import Machine
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.graph import Control, Gate, Gathered, Loop, Node, Operation, Sliced, describe
from explorer.graph.edges import EdgeKind, edges_into
from explorer.graph.persistent_list import ListValue
from explorer.graph.slices import read_from
from explorer.ops.base.effects import Cell, Source, StateOp, Transfer
from explorer.phrases import count

_CACHE_BYTES_PER_NAME = 1 << 20


@dataclass(frozen=True)
class Provenance:
    node: str | None
    """The node that made it; None for an input or a weight."""
    name: str
    """The value in which it first appeared, or the variable whose update made it."""
    iterations: tuple[int, ...]
    index: tuple[int, ...] | None
    path: tuple[str, ...]
    """The nodes that only forwarded it, nearest first, each named once."""
    state: str | None = None
    """The key of the state that held it before the run began. `node` is then the node that read that state."""

    def __str__(self) -> str:
        element = f"'{self.name}'{list(self.index) if self.index else ''}"
        where = f"was made by {self.node!r}{in_iteration(self.iterations)}" if self.node else "comes from outside"
        if self.state is not None:
            where = f"was in the state {self.state!r} before this run, and was read by {self.node!r}"
        relay = f", and handed on by {count(len(self.path), 'other node')}" if self.path else ""
        return f"It {where}, as {element}{relay}."

    __repr__ = __str__


class _Place(NamedTuple):
    name: str
    iterations: Iterations
    element: Element | None
    """None for the whole value."""
    read_at: float = math.inf
    """The step that read the value. Only edits before that step affect it."""


class _Stored(NamedTuple):
    """An element of a cell, as one run of a node wrote it."""

    node: Node
    iterations: Iterations
    element: Element | None
    cell: Cell


class Tracer:
    """Traces one element back to the node that made it. Make a new Tracer for each trace."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._network = search.network
        self._recent: dict[Hashable, dict[Iterations, tuple[int, Any]]] = {}
        self._edges_into = functools.cache(functools.partial(edges_into, search.network))
        self._writes = WriteLog(search)
        self._initial_state: str | None = None

    def trace(self, name: str, iterations: Iterations, element: Element | None) -> Provenance:
        place: _Place | _Stored = _Place(name, iterations, element)
        path: dict[str, None] = {}
        while earlier := self._back(place):
            if relay := place.node.name if isinstance(place, _Stored) else self._network.values[place.name].producer:
                path[relay] = None
            if isinstance(earlier, _Place) and isinstance(place, _Place):
                earlier = earlier._replace(read_at=min(earlier.read_at, self._step(place)))
            place = earlier
        if isinstance(place, _Stored):
            maker: str | None = place.node.name
            name, data = place.cell.key, getattr(self._transfer(place.node, place)[1], "result", None)
        else:
            maker, name, data = self._maker(place), place.name, place.element and self._data(place)
        index = None if place.element is None or data is None else place.element.position_in(data)
        return Provenance(maker, name, place.iterations, index, tuple(path), self._initial_state)

    def _maker(self, place: _Place) -> str | None:
        node = None if self._edit(place) else self._network.maker(place.name)
        return node.name if node else None

    def _place(
        self, name: str, iterations: Iterations, element: Element | None = None, read_at: float = math.inf
    ) -> _Place:
        depth = len(self._network.enclosing_loops(self._network.values[name]))
        return _Place(name, iterations[:depth], element, read_at)

    def _edit(self, place: _Place) -> Edit | None:
        return self._search.recording.edit_of(place.name, place.iterations, place.read_at)

    def _step(self, place: _Place) -> float:
        """The step that made the value. It is only looked up if the run has edits."""
        return self._made(place)[0] if self._search.recording.edits else math.inf

    def _data(self, place: _Place) -> Any:
        return edit.value if (edit := self._edit(place)) else self._made(place)[1]

    def _made(self, place: _Place) -> tuple[int, Any]:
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

    def _back(self, place: _Place | _Stored) -> _Place | _Stored | None:
        if isinstance(place, _Stored):
            return self._through_state(place.node, 0, place)
        if self._edit(place):
            return None
        if (node := self._network.maker(place.name)) is None:
            return None
        if place.name not in node.outputs:
            return self._out_of_body(node, place)
        output = node.outputs.index(place.name)
        if node.gate in (Gate.MERGE, Gate.EXIT):
            return self._through_gate(node, place) if output == 0 else None
        if isinstance(node.op, Control):
            return self._into_body(node, place)
        if isinstance(node.op, StateOp):
            return self._through_state(node, output, place)
        return self._through_op(node, node.op, output, place)

    def _through_gate(self, node: Node, place: _Place) -> _Place | None:
        source = source_of(
            self._search, node, place.iterations, lambda name: self._data(self._place(name, place.iterations))
        )
        return source and self._place(*source, place.element)

    def _through_op(self, node: Node, op: Operation, output: int, place: _Place) -> _Place | None:
        if place.element is None:
            moved = [at for at in op.moved(len(node.inputs)) if node.inputs[at]]
            return self._place(node.inputs[moved[0]], place.iterations) if len(moved) == 1 else None
        step, result = self._made(place)
        operands = [
            self._data(self._place(name, place.iterations, None, step)) if name else None for name in node.inputs
        ]
        recording = self._search.recording
        kernel = recording.checkpoints[0].program.engine_kernel(node)
        found = recording.context_of(step).run(source_element, op, operands, output, result, place.element, kernel)
        return found and self._place(node.inputs[found[0]], place.iterations, found[1])

    def _transfer(self, node: Node, place: _Place | _Stored) -> tuple[int, Transfer | None]:
        """The step of the node, and its transfer that covers the place."""
        step, transfers = self._seen(("transfers", node), node, place.iterations, transfers_at, _bytes_of_transfers)
        target = place.cell if isinstance(place, _Stored) else None
        found = [each for each in transfers if each.target == target] if transfers is not ABSENT else []
        if place.element is None:
            return step, found[0] if len(found) == 1 else None
        return step, next((each for each in reversed(found) if each.start <= place.element.flat), None)

    def _through_state(self, node: Node, output: int, place: _Place | _Stored) -> _Place | _Stored | None:
        step, transfer = self._transfer(node, place)
        if transfer is None or (output and transfer.op is None):  # a copy fills the first output only
            return None
        element = place.element
        if transfer.op is None:
            (source,) = transfer.sources
        elif element is None:
            if len(moved := transfer.op.moved(len(transfer.sources))) != 1:
                return None
            source = transfer.sources[moved[0]]
        else:
            operands = [self._as_read(node, place.iterations, step, source) for source in transfer.sources]
            result = transfer.result if isinstance(place, _Stored) else self._made(place)[1]
            context = self._search.recording.context_of(step)
            if (found := context.run(source_element, transfer.op, operands, output, result, element)) is None:
                return None
            source, element = transfer.sources[found[0]], found[1]
        element = element and element._replace(flat=element.flat - transfer.start + source.start)
        if not isinstance(source.place, Cell):
            return self._place(node.inputs[source.place], place.iterations, element, step)
        write = self._writes.last_write(source.place, step)
        if write is None or write.node is None:
            self._initial_state = source.place.key if source.place.position is None else None
            return None
        return _Stored(write.node, write.iterations, element, source.place)

    def _as_read(self, node: Node, iterations: Iterations, step: int, source: Source) -> Any:
        """The source's data, without an edit that was made to the operand while the debugger rested on its reader."""
        if isinstance(source.place, Cell) or step not in self._search.recording.edits:
            return source.data
        whole = self._data(self._place(node.inputs[source.place], iterations, None, step))
        return whole if np.shape(whole) == np.shape(source.data) else source.data

    def _into_body(self, node: Node, place: _Place) -> _Place | None:
        _, ending = self._seen(node, node, place.iterations, lambda at: at.ending(node))
        if ending is ABSENT:
            return None
        edges, element = self._edges_into(place.name), place.element
        if not isinstance(node.op, Loop):
            return self._place(edges[ending.body].source, place.iterations, element)
        if node.op.batched:
            return element and self._into_batched_body(node, place, element)
        result, port = edges[0].source, edges[0].port
        if isinstance(port, Gathered):
            if element is None:
                return None
            if port.axis is None:  # a sequence with one tensor for each iteration
                return self._place(result, (*place.iterations, element.item or 0), Element(element.flat))
            shape, seams = list(self._data(place).shape), ending.seams(port)
            position = list(map(int, np.unravel_index(element.flat, shape)))
            # A stacked result lacks the axis, but an axis of size 1 makes no difference to a flat index.
            iteration, position[port.axis] = seams.writer_of(position[port.axis])
            start, stop = seams.written_by(iteration)
            shape[port.axis] = stop - start
            return self._place(result, (*place.iterations, iteration), _element(position, shape))
        if ending.trips:
            return self._place(result, (*place.iterations, ending.trips - 1), element)
        bypass = next((edge for edge in edges if edge.kind is EdgeKind.BYPASS and edge.passes_value), None)
        return bypass and self._place(bypass.source, place.iterations, element)

    def _out_of_body(self, node: Node, place: _Place) -> _Place | None:
        edges = self._edges_into(place.name)
        if not edges:
            return None
        if isinstance(node.op, Loop) and node.op.batched:
            return place.element and self._out_of_batched_body(node, place, place.element)
        if edges[-1].kind is EdgeKind.BACK and place.iterations[-1] > 0:
            return self._place(edges[-1].source, (*place.iterations[:-1], place.iterations[-1] - 1), place.element)
        if not edges[0].passes_value:
            return None
        entry = place._replace(iterations=(*place.iterations[:-1], 0)) if isinstance(node.op, Loop) else place
        outer, port = self._place(edges[0].source, place.iterations, place.element, self._step(entry)), edges[0].port
        if not isinstance(port, Sliced) or place.element is None:
            return outer
        whole, axis = self._data(outer), port.axis
        if axis is None:  # one tensor of a sequence, or all of an operand that is none
            item = place.iterations[-1] if isinstance(whole, ListValue) else None
            return outer._replace(element=Element(place.element.flat, item))
        shape = whole.shape
        start, stop = read_from(port, shape[axis], place.iterations[-1])
        part = list(shape)
        part[axis] = stop - start
        position = list(map(int, np.unravel_index(place.element.flat, part)))
        position[axis] += start
        return outer._replace(element=_element(position, shape))

    def _batch_rows(self, node: Node, iterations: Iterations) -> tuple[int, list[range]]:
        """For a Scan of opset 8, the length of its sequence axis, and the iterations of each row of the batch."""
        loop = node.op
        assert isinstance(loop, Loop)
        rows, width = self._data(self._place(node.inputs[loop.sliced[0].outer], iterations)).shape[:2]
        is_ragged = loop.lengths is not None
        lengths = self._data(self._place(node.inputs[0], iterations)).tolist() if is_ragged else [width] * rows
        return width, list(itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(lengths)])))

    def _into_batched_body(self, node: Node, place: _Place, element: Element) -> _Place | None:
        edges, (width, rows) = self._edges_into(place.name), self._batch_rows(node, place.iterations)
        row_size = self._data(place).size // len(rows)
        row, flat = divmod(element.flat, row_size)
        if isinstance(edges[0].port, Gathered):
            at, flat = divmod(flat, row_size // width)
            if at >= len(rows[row]):  # padding
                return None
        elif (at := len(rows[row]) - 1) < 0:
            return self._place(edges[-1].source, place.iterations, element)
        return self._place(edges[0].source, (*place.iterations, rows[row][at]), Element(flat))

    def _out_of_batched_body(self, node: Node, place: _Place, element: Element) -> _Place:
        edges, (width, rows) = self._edges_into(place.name), self._batch_rows(node, place.iterations)
        *around, iteration = place.iterations
        row = next(at for at, each in enumerate(rows) if iteration in each)
        if isinstance(port := edges[0].port, Sliced):
            part = row * width + rows[row][:: -1 if port.reverse else 1].index(iteration)
        elif iteration > rows[row].start:
            return self._place(edges[-1].source, (*around, iteration - 1), element)
        else:
            part = row
        return self._place(edges[0].source, place.iterations, Element(part * self._data(place).size + element.flat))


def _element(position: Any, shape: Any) -> Element:
    return Element(int(np.ravel_multi_index(position, shape, mode="wrap")) if len(position) else 0)


def _bytes_of_transfers(transfers: list[Transfer], previous: object) -> int:
    tensors = (data for each in transfers for data in (each.result, *(source.data for source in each.sources)))
    return sum(bytes_added(data, data) for data in tensors)


def element_meant(name: str, data: Any, index: Any) -> Element | None:
    """The element at the user's index; with no index, the first NaN or infinity, if there is one.

    In a sequence, the index begins with the position of a tensor.
    """
    tensors: dict[int | None, Any] = dict(enumerate(data)) if isinstance(data, ListValue) else {None: data}
    if index is None:
        for test in (np.isnan, np.isinf):
            for item, tensor in tensors.items():
                if float_tensors([tensor]) and (mask := test(tensor)).any():
                    return Element(int(mask.argmax()), item)
        return None
    position = tuple(index) if isinstance(index, tuple | list) or np.ndim(index) else (index,)
    item, tensor = None, data
    if isinstance(data, ListValue) and _is_within(position[:1], (len(data),)):
        item, position = int(position[0]) % len(data), position[1:]
        tensor = data[item]
    if not isinstance(tensor, np.ndarray) or not _is_within(position, tensor.shape):
        raise InputError(f"'{name}' is {describe(data)}, so it has no element {index!r}.")
    return _element(position, tensor.shape)._replace(item=item)


def _is_within(position: tuple[Any, ...], shape: tuple[int, ...]) -> bool:
    return len(position) == len(shape) and all(
        isinstance(at, int | np.integer) and -size <= at < size for at, size in zip(position, shape, strict=True)
    )
