"""Links the values that enter, circle and leave the bodies of calls, branches and loops."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from explorer.debugger.backtracking import Backtracker
from explorer.debugger.fields.tracks import Items, Track, Tracks, shape_of
from explorer.debugger.search import Iterations
from explorer.evaluator.stack_frames import Ending
from explorer.graph import Branch, Carried, Gathered, Loop, Node, Sliced
from explorer.graph.dependence.flows import Vertex
from explorer.graph.edges import Edge, EdgeKind, edges
from explorer.graph.slices import read_from

_ALL = slice(None)


class Body:
    """One run of a node with bodies. `outer` holds the iterations of the loops around it."""

    def __init__(self, tracks: Tracks, backtracker: Backtracker, node: Node, outer: Iterations, step: int) -> None:
        self._tracks, self._backtracker, self._node, self._outer = tracks, backtracker, node, outer
        self._edges = list(edges(node))
        self._operands = {name: tracks.get(name, outer, step) for name in node.inputs}
        self._entered = 0
        self._is_batched = isinstance(node.op, Loop) and node.op.batched

    @functools.cached_property
    def _rows(self) -> list[range]:
        """For a Scan of opset 8, the iterations of each row of the batch."""
        return self._backtracker.batch_rows(self._node, self._outer)[1]

    def _inner(self, iteration: int) -> Iterations:
        return (*self._outer, iteration) if isinstance(self._node.op, Loop) else self._outer

    def enter(self, iteration: int, step: int) -> None:
        """Links the inputs of the bodies, for all iterations up to this one. A body with no nodes is never visited."""
        for at in range(self._entered, iteration + 1):
            for edge in self._edges:
                if edge.passes_value and edge.target not in self._node.outputs:
                    self._tracks.set(edge.target, self._inner(at), self._entering(edge, at, step))
        self._entered = max(self._entered, iteration + 1)

    def _entering(self, edge: Edge, iteration: int, step: int) -> Track:
        row = next((at for at, each in enumerate(self._rows) if iteration in each), 0) if self._is_batched else None
        trip = iteration if row is None else iteration - self._rows[row].start
        if edge.kind is EdgeKind.BACK:
            return self._tracks.get(edge.source, self._inner(iteration - 1), step) if trip else None
        whole, port = self._operands[edge.source], edge.port
        if whole is None or (edge.kind is EdgeKind.INITIAL and trip):
            return None
        if isinstance(whole, Items):
            return self._tracks.item(whole, trip) if isinstance(port, Sliced) else whole
        if row is not None:
            position = [len(self._rows[row]) - 1 - trip if port.reverse else trip] if isinstance(port, Sliced) else []
            return self._block(whole, (row, *position), whole.shape[1 + len(position) :])
        if not isinstance(port, Sliced) or port.axis is None:
            return whole
        axis = port.axis % len(whole.shape)
        start, stop = read_from(port, whole.shape[axis], trip)
        shape = (*whole.shape[:axis], *([stop - start] if port.span else []), *whole.shape[axis + 1 :])
        return self._block(whole, (*[_ALL] * axis, slice(start, stop)), shape)

    def _block(self, whole: Vertex, index: tuple[Any, ...], shape: tuple[int, ...]) -> Vertex:
        self._tracks.flows.copy_block(whole, index, part := Vertex(shape), ())
        return part

    def finish(self, ending: Ending, results: Sequence[Any], step: int) -> list[Vertex | None]:
        """Links the node's outputs. Gives the tensors that decided which bodies ran, and how often."""
        tracks, node, trips = self._tracks, self._node, ending.trips
        self.enter(0 if trips is None else trips - 1, step)
        steering = self._steering(trips or 0, step)
        for name, data in zip(node.outputs, results, strict=True):
            if incoming := [edge for edge in self._edges if name and edge.target == name]:
                tracks.set(
                    name, self._outer, tracks.steered(self._leaving(incoming, ending, data, step), data, steering)
                )
        return steering

    def _steering(self, trips: int, step: int) -> list[Vertex | None]:
        tracks, op, inputs = self._tracks, self._node.op, self._node.inputs
        if not isinstance(op, Loop):
            return tracks.whole(self._operands[inputs[0]]) if isinstance(op, Branch) else []
        limits = [self._operands[inputs[at]] for at in (op.trip_count, op.condition, op.lengths) if at is not None]
        for edge in (edge for edge in self._edges if edge.kind is EdgeKind.CONTINUE):
            limits += [tracks.get(edge.source, self._inner(at), step) for at in range(trips + 1)]
        lengths = [tracks.layout(self._operands[inputs[port.outer]]) for port in op.sliced]
        return [tracks.flows.steered(None, (), [*lengths, *(each for limit in limits for each in tracks.whole(limit))])]

    def _leaving(self, incoming: list[Edge], ending: Ending, data: Any, step: int) -> Track:
        tracks, trips = self._tracks, ending.trips
        if trips is None:
            return tracks.get(incoming[ending.body].source, self._outer, step)
        port = incoming[0].port
        initial = self._operands.get(incoming[-1].source) if isinstance(incoming[-1].port, Carried) else None

        def result(iteration: int) -> Any:
            return tracks.get(incoming[0].source, self._inner(iteration), step)

        blocks: list[tuple[Any, Any, Any]]
        if self._is_batched and isinstance(port, Gathered):
            blocks = [
                (result(each), (), (row, at)) for row, span in enumerate(self._rows) for at, each in enumerate(span)
            ]
        elif self._is_batched:
            blocks = [
                (result(span[-1]), (), (row,)) if span else (initial, (row,), (row,))
                for row, span in enumerate(self._rows)
            ]
        elif not isinstance(port, Gathered):
            return result(trips - 1) if trips else initial
        elif port.axis is None:
            parts = [result(at) for at in range(trips)]
            return tracks.listed(data, parts[:: -1 if port.reverse else 1]) if any(parts) else None
        else:
            lead, seams = [_ALL] * (port.axis % data.ndim), ending.seams(port)
            blocks = [(result(at), (), (*lead, slice(*seams.written_by(at)))) for at in range(trips)]
        if not (blocks := [block for block in blocks if block[0]]):
            return None
        whole = Vertex(shape_of(data))
        for part, read, written in blocks:
            tracks.flows.copy_block(part, read, whole, written)
        return whole
