"""Where a value, or one element of it, was made: back through copies, back edges and inherited NaNs."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.debugger import nonfinite
from explorer.debugger.gates import source_of
from explorer.debugger.history import bytes_of
from explorer.debugger.places import Iterations, graph_of, loops_around, witness
from explorer.debugger.recording import Edit
from explorer.debugger.search import Search
from explorer.errors import InputError
from explorer.evaluator import Stops
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.graph import Branch, Carried, Control, Gate, Gathered, Loop, Node, Origin, Sliced, describe
from explorer.graph.slices import read_from
from explorer.graph.tracing import copied_from, element_at
from explorer.ops.state import Load, Store
from explorer.phrases import count

_CACHE_BYTES_PER_NAME = 1 << 20


@dataclass(frozen=True)
class Provenance:
    node: str | None
    """The node that made it; None for an input or a weight."""
    name: str
    """The value that it first stood in."""
    iterations: tuple[int, ...]
    index: tuple[int, ...] | None
    path: tuple[str, ...]
    """The nodes that only handed it on, nearest first, each named once."""

    def __str__(self) -> str:
        element = f"'{self.name}'{list(self.index) if self.index else ''}"
        where = f"was made by {self.node!r}{in_iteration(self.iterations)}" if self.node else "comes from outside"
        relay = f", and handed on by {count(len(self.path), 'other node')}" if self.path else ""
        return f"It {where}, as {element}{relay}."

    __repr__ = __str__


class _Place(NamedTuple):
    name: str
    iterations: Iterations
    element: int | None
    """A flat index, running on through a sequence's tensors; None for the whole value."""
    read_at: float = math.inf
    """The step that read it, which tells whether an edit came in time to count."""


class Tracer:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._network = search.network
        self._recent: dict[str, dict[Iterations, tuple[int, Any]]] = {}

    def trace(self, name: str, iterations: Iterations, index: int | None) -> Provenance:
        place = _Place(name, iterations, index)
        path: dict[str, None] = {}
        while not self._edit(place) and (earlier := self._back(place)):
            if producer := self._network.values[place.name].producer:
                path[producer] = None
            place = earlier._replace(read_at=min(earlier.read_at, self._step(place)))
        value = self._network.values[place.name]
        maker = None if self._edit(place) else value.producer or (value.owner if value.origin is Origin.INPUT else None)
        position = None if place.element is None else element_at(self._data(place), place.element)[0]
        return Provenance(maker, place.name, place.iterations, position, tuple(path))

    def _place(self, name: str, iterations: Iterations, index: int | None = None, read_at: float = math.inf) -> _Place:
        depth = len(loops_around(self._network, self._network.values[name]))
        return _Place(name, iterations[:depth], index, read_at)

    def _edit(self, place: _Place) -> Edit | None:
        return self._search.recording.edit_of(place.name, place.iterations, place.read_at)

    def _step(self, place: _Place) -> float:
        """When the value was made. Only edits make that matter."""
        return self._made(place)[0] if self._search.recording.edits else math.inf

    def _data(self, place: _Place) -> Any:
        return edit.value if (edit := self._edit(place)) else self._made(place)[1]

    def _made(self, place: _Place) -> tuple[int, Any]:
        """The step and the value. It keeps the iterations just before, since the trace goes there next."""
        search, value = self._search, self._network.values[place.name]
        node = witness(self._network, value)
        if node is not None and place.iterations not in self._recent.get(place.name, ()):
            kept: deque[tuple[Iterations, tuple[int, Any]]] = deque()
            size = 0
            for machine in search.visits(node, search.start_for(node, place.iterations), place.iterations):
                kept.append((machine.iterations, (machine.step, search.read(machine, value, machine.step))))
                size += bytes_of(kept[-1][1][1])
                while size > _CACHE_BYTES_PER_NAME and len(kept) > 1:
                    size -= bytes_of(kept.popleft()[1][1])
                if machine.iterations >= place.iterations:
                    break
            self._recent[place.name] = dict(kept)
        step, data = self._recent.get(place.name, {}).get(place.iterations, (0, ABSENT))
        return step, search.value(value, place.iterations, 0) if data is ABSENT else data

    def _back(self, place: _Place) -> _Place | None:
        value = self._network.values[place.name]
        if value.producer is not None:
            node = self._network.node(value.producer)
            if node.gate in (Gate.MERGE, Gate.EXIT) and place.name == node.outputs[0]:
                source = source_of(self._search, node, place.iterations)
                return source and self._place(*source, place.element)
            step = self._into_body if isinstance(node.op, Control) else self._through_op
            return step(node, node.outputs.index(place.name), place)
        if value.owner is not None and value.origin is Origin.INPUT:
            return self._out_of_body(self._network.node(value.owner), place)
        return None

    def _through_op(self, node: Node, output: int, place: _Place) -> _Place | None:
        assert not isinstance(node.op, Control)
        if node.gate is Gate.MERGE:  # its second output, which it makes itself
            return None
        if isinstance(node.op, Load):
            return self._stored(node, node.op, place)
        if place.element is None:
            moved = [at for at in node.op.moved(len(node.inputs)) if node.inputs[at]]
            return self._place(node.inputs[moved[0]], place.iterations) if len(moved) == 1 else None
        step = self._step(place)
        operands = [
            self._data(self._place(name, place.iterations, None, step)) if name else None for name in node.inputs
        ]
        found = None if node.op.stateful else copied_from(node.op, operands, output, place.element)
        if found is None and node.op.stateful and (moved := list(node.op.moved(len(operands)))):
            found = moved[0], place.element
        result = self._data(place)
        if found is None and isinstance(result, np.ndarray) and nonfinite.float_tensors([result]):
            element = result.flat[place.element]
            test = np.isnan if np.isnan(element) else np.isinf
            found = nonfinite.handed_by(node, operands, output, place.element, test) if test(element) else None
        return found and self._place(node.inputs[found[0]], place.iterations, found[1])

    def _stored(self, node: Node, load: Load, place: _Place) -> _Place | None:
        """What a Store put there earlier in this run; or the Load's own input, if nothing ever was."""
        stores = [each for each in self._network.nodes if isinstance(each.op, Store) and each.op.key == load.key]
        found = self._search.last_before(
            self._made(place)[0], Stops(stores), lambda visits: (visit.position for visit in visits)
        )
        if found is not None:
            return self._place(found.node.inputs[1], found.iterations, place.element, found.step)
        was_stored = load.key in self._search.recording.checkpoints[0].memory.state
        return None if was_stored else self._place(node.inputs[0], place.iterations, place.element)

    def _into_body(self, node: Node, output: int, place: _Place) -> _Place | None:
        machine = self._search.find(node, place.iterations)
        ending, op = machine.slots[machine.program.ending_slot(node)], node.op
        if ending is ABSENT:
            return None
        results = node.bodies[ending.body].outputs
        if not isinstance(op, Loop):
            return self._place(results[output], place.iterations, place.element)
        port = op.outputs[output]
        if op.batched or (isinstance(port, Gathered) and (port.axis is None or place.element is None)):
            return None
        if isinstance(port, Gathered):
            shape, axis, seams = list(self._data(place).shape), port.axis or 0, ending.seams(port)
            position = list(map(int, np.unravel_index(place.element or 0, shape)))
            # A stacked result lacks the axis, but an axis of size 1 makes no difference to a flat index.
            iteration, position[axis] = seams.writer_of(position[axis])
            start, stop = seams.written_by(iteration)
            shape[axis] = stop - start
            return self._place(results[port.result], (*place.iterations, iteration), _flat(position, shape))
        if ending.trips:
            return self._place(results[port.result], (*place.iterations, ending.trips - 1), place.element)
        outer = next(carried.outer for carried in op.carried if carried.result == port.result)
        return None if outer is None else self._place(node.inputs[outer], place.iterations, place.element)

    def _out_of_body(self, node: Node, place: _Place) -> _Place | None:
        body = graph_of(self._network, self._network.values[place.name])
        inner, op = body.inputs.index(place.name), node.op
        if not isinstance(op, Loop | Branch):
            return self._place([name for name in node.inputs if name][inner], place.iterations, place.element)
        ports = op.inputs if isinstance(op, Loop) else op.inputs[node.bodies.index(body)]
        port = next((port for port in ports if port.inner == inner), None)
        if port is None or getattr(op, "batched", False):
            return None
        if isinstance(port, Carried) and place.iterations[-1] > 0:
            before = (*place.iterations[:-1], place.iterations[-1] - 1)
            return self._place(node.bodies[-1].outputs[port.result], before, place.element)
        if port.outer is None or (isinstance(port, Sliced) and port.axis is None):
            return None
        entry = place._replace(iterations=(*place.iterations[:-1], 0)) if isinstance(op, Loop) else place
        outer = self._place(node.inputs[port.outer], place.iterations, place.element, self._step(entry))
        if not isinstance(port, Sliced) or place.element is None:
            return outer
        shape, axis = self._data(outer).shape, port.axis or 0
        start, stop = read_from(port, shape[axis], place.iterations[-1])
        part = list(shape)
        part[axis] = stop - start
        position = list(map(int, np.unravel_index(place.element, part)))
        position[axis] += start
        return outer._replace(element=_flat(position, shape))


def _flat(position: list[int], shape: Any) -> int:
    return int(np.ravel_multi_index(position, shape)) if position else 0


def flat_index(name: str, data: Any, index: Any) -> int | None:
    """Of the element that the user means; with no index, of the first NaN or infinity, if there is one."""
    if index is None:
        tensors = [tensor.ravel() for tensor in nonfinite.float_tensors([data])]
        found = [np.flatnonzero(test(np.concatenate(tensors))) for test in (np.isnan, np.isinf) if tensors]
        return next((int(places[0]) for places in found if places.size), None)
    position = tuple(index) if isinstance(index, tuple | list) or np.ndim(index) else (index,)
    shape = data.shape if isinstance(data, np.ndarray) else None
    if (
        shape is None
        or len(position) != len(shape)
        or not all(
            isinstance(at, int | np.integer) and -size <= at < size for at, size in zip(position, shape, strict=True)
        )
    ):
        raise InputError(f"'{name}' is {describe(data)}, so it has no element {index!r}.")
    return int(np.ravel_multi_index(position, shape, mode="wrap")) if shape else 0
