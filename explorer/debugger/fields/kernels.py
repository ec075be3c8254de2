"""Links the results of a node with a kernel to its operands, and to the state that it reads."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from explorer.debugger.fields.tracks import Items, Track, Tracks, shape_of
from explorer.debugger.numbering import run_on_numbers
from explorer.graph import DEAD, Operation
from explorer.graph.dependence.flows import Vertex
from explorer.graph.dependence.parts import Computation
from explorer.graph.persistent_list import ListValue
from explorer.ops.base.effects import Cell, Source, Transfer
from explorer.ops.base.measures import Measure
from explorer.ops.base.wrappers import Wrapper
from explorer.ops.containers.stacks import ResourceOp


def through_op(
    tracks: Tracks, op: Operation, sources: Sequence[Track], operands: Sequence[Any], result: Any, output: int
) -> Track:
    """The track of one result of an op, given the tracks and the data of its operands."""
    if result is DEAD or not any(sources):
        return None
    if not any(isinstance(value, ListValue) for value in (result, *operands)):
        computation = Computation.of(op, operands, result, output)
        vertices: dict[Any, Any] = dict(zip(computation.operands, sources, strict=True))
        return tracks.flows.add(computation, vertices)
    if isinstance(op, Measure):
        return tracks.steered(None, result, map(tracks.layout, sources))
    moved = op.moved(len(operands))
    steering = [
        vertex
        for at, source in enumerate(sources)
        for vertex in ([tracks.layout(source)] if at in moved else tracks.whole(source))
    ]
    if not moved or op.stateful:
        return tracks.steered(None, result, steering)
    given = [tracks.numbers(sources[at], data) if at in moved else data for at, data in enumerate(operands)]
    numbers = run_on_numbers(op, given)[output]
    track = Items(numbers, Vertex(())) if isinstance(result, ListValue) else tracks.vertex_of(numbers)
    return tracks.steered(track, result, steering)


class State:
    """The tracks of variables, and of the elements of TensorArrays and stacks."""

    def __init__(self, tracks: Tracks) -> None:
        self._tracks = tracks
        self._cells: dict[Cell, Any] = {}
        self._steering: Vertex | None = None

    def steer(self, by: Sequence[Vertex | None]) -> None:
        """Records tensors that may have decided whether, or where, something was written."""
        if any(by):
            self._steering = self._tracks.flows.steered(None, (), [self._steering, *by])

    def start_call(self, is_kept: Callable[[str], bool]) -> None:
        """Goes on to the session's next call. `is_kept` says whether it finds a variable as the last one left it."""
        self._cells = {
            cell: track for cell, track in self._cells.items() if cell.position is None and is_kept(cell.key)
        }

    def through(
        self,
        op: Operation,
        transfers: Sequence[Transfer],
        sources: Sequence[Any],
        operands: Sequence[Any],
        results: Sequence[Any],
    ) -> list[Track]:
        """The tracks of the results of an op on state. It also updates those of the cells that the op wrote."""
        tracks = self._tracks
        transferred = {source.place for transfer in transfers for source in transfer.sources}
        is_indexed = isinstance(op.op if isinstance(op, Wrapper) else op, ResourceOp)
        indices = [source for at, source in enumerate(sources) if is_indexed and at not in transferred]
        if not any(transfer.target is None for transfer in transfers):
            self.steer(indices)
        steering = [self._steering, *indices, *map(tracks.layout, sources)]

        def track_of(source: Source) -> Any:
            return self._cells.get(source.place) if isinstance(source.place, Cell) else sources[source.place]

        def data_of(source: Source) -> Any:
            return source.data if source.data is not None or isinstance(source.place, Cell) else operands[source.place]

        def made(group: Sequence[Transfer], data: Any, output: int = 0) -> Track:
            if group and (op := group[0].op):
                parts = [self._copied([(track_of(each), each, 0)], each.data) for each in group[0].sources]
                track = through_op(tracks, op, parts, [each.data for each in group[0].sources], data, output)
            else:
                copies = [(track_of(each.sources[0]), each.sources[0], each.start) for each in group if not output]
                track = self._copied(copies, data)
            return tracks.steered(track, data, steering)

        outgoing = [transfer for transfer in transfers if transfer.target is None]
        found = [made(outgoing, result, output) for output, result in enumerate(results)]
        written = {
            transfer.target: made([transfer], transfer.result if transfer.op else data_of(transfer.sources[0]))
            for transfer in transfers
            if transfer.target
        }
        self._cells.update(written)
        return found

    def through_table(
        self, op: Operation, sources: Sequence[Any], operands: Sequence[Any], results: Sequence[Any]
    ) -> list[Track]:
        """The tracks of the results of an op on a lookup table. Whatever has been written may decide what is read."""
        if not results:
            self.steer(sources)
        tracks = (through_op(self._tracks, op, sources, operands, result, at) for at, result in enumerate(results))
        return [
            self._tracks.steered(track, result, [self._steering]) for track, result in zip(tracks, results, strict=True)
        ]

    def _copied(self, copies: Sequence[tuple[Any, Source, int]], data: Any) -> Track:
        """The track of `data`, into which each source is copied from a flat index on."""
        if not (copies := [copy for copy in copies if copy[0]]):
            return None
        if isinstance(first := copies[0][0], Items) or first.shape == shape_of(data):
            return first
        target = Vertex(shape_of(data))
        for vertex, source, start in copies:
            size = min(math.prod(vertex.shape) - source.start, math.prod(target.shape) - start)
            read, written = slice(source.start, source.start + size), slice(start, start + size)
            self._tracks.flows.copy_flat(vertex, read, target, written)
        return target
