"""The vertices that stand for the values of a run. A value that the source does not reach has none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.debugger.numbering import Numbering
from explorer.debugger.recording import Recording
from explorer.debugger.search import Iterations
from explorer.graph import Origin
from explorer.graph.dependence.flows import Flows, Vertex
from explorer.graph.persistent_list import ListValue, with_items


class Items(NamedTuple):
    """Stands for a sequence, so that an op which adds one tensor to it need not link all the others again."""

    numbers: ListValue
    """The sequence with a number in place of each element: see `Tracks.vertex_of`."""
    layout: Vertex
    """Stands for its length and its order."""


Track: TypeAlias = Vertex | Items | None


def shape_of(data: Any) -> tuple[int, ...]:
    return data.shape if isinstance(data, np.ndarray) else ()


class Tracks:
    """The track of each value in each iteration, starting from that of the source."""

    def __init__(self, recording: Recording, source: str, iterations: Iterations, data: Any) -> None:
        self.flows = Flows()
        self._recording, self._network = recording, recording.network
        self._numbering = Numbering[Vertex]()
        self._depths: dict[str, int] = {}
        self._source = self._key(source, iterations)
        self._source_edit = recording.edit_of(source, iterations, float("inf"))
        self.sources = [Vertex(shape_of(each)) for each in (data if isinstance(data, ListValue) else [data])]
        """The source's vertex, or one for each tensor of a sequence."""
        track: Track = self.sources[0] if not isinstance(data, ListValue) else self.listed(data, self.sources)
        self._tracks: dict[tuple[str, Iterations], Track] = {self._source: track}

    def start_call(self, recording: Recording, inputs: Mapping[str, Track]) -> None:
        """Goes on to the session's next call, in which only these inputs have tracks at first."""
        self._recording, self._source_edit = recording, None
        self._tracks = {(name, ()): track for name, track in inputs.items()}

    def _key(self, name: str, iterations: Iterations) -> tuple[str, Iterations]:
        if not iterations:
            return name, ()
        if name not in self._depths:
            value = self._network.values[name]
            self._depths[name] = 0 if value.origin is Origin.WEIGHT else len(self._network.enclosing_loops(value))
        return name, iterations[: self._depths[name]]

    def get(self, name: str, iterations: Iterations, step: float) -> Track:
        """The track of a value as that step reads it. An edit cuts a value off from what it was made of."""
        track = self._tracks.get(key := self._key(name, iterations)) if name else None
        if track is not None and self._recording.edits:
            made = iterations[: len(self._network.enclosing_loops(self._network.values[name]))]
            if self._recording.edit_of(name, made, step) is not (self._source_edit if key == self._source else None):
                return None
        return track

    def set(self, name: str, iterations: Iterations, track: Track) -> None:
        if name and track is not None:
            self._tracks.setdefault(self._key(name, iterations), track)

    def steered(self, track: Track, data: Any, by: Iterable[Vertex | None]) -> Track:
        """The track of `data`, once other tensors have decided its shape or its existence."""
        if not isinstance(data, ListValue):
            assert not isinstance(track, Items)
            return self.flows.steered(track, shape_of(data), by)
        layout = self.flows.steered(track.layout if isinstance(track, Items) else None, (), by)
        return layout and Items(self.numbers(track, data), layout)

    def layout(self, track: Track) -> Vertex | None:
        """A vertex for the shape or the length of a value, without its elements."""
        return track.layout if isinstance(track, Items) else track and self.flows.shape_of(track)

    def whole(self, track: Track) -> list[Vertex | None]:
        """Vertices that together cover all of a value."""
        return [track.layout, *map(self.vertex_of, track.numbers)] if isinstance(track, Items) else [track]

    def listed(self, data: ListValue, vertices: Iterable[Any]) -> Items:
        """The track of a sequence, from those of its tensors."""
        tracks = list(vertices)
        layout = self.flows.steered(None, (), map(self.layout, tracks)) or Vertex(())
        return Items(with_items(data, map(self.numbers, tracks, data)), layout)

    def numbers(self, track: Track, data: Any) -> Any:
        """The value with numbers for its elements, or with zeros if it has no track."""
        if isinstance(track, Items):
            return track.numbers
        if isinstance(data, ListValue):
            return with_items(data, (self.numbers(None, item) for item in data))
        if track is None and isinstance(data, np.ndarray):
            return np.broadcast_to(np.int64(0), data.shape)
        return self._numbering.number(data, track) if track else data

    def vertex_of(self, numbers: Any) -> Vertex | None:
        """A vertex for a tensor of numbers, linked to the tensors that they came from."""
        target, is_linked = Vertex(shape_of(numbers)), False
        for source, read, written in self._numbering.sources(numbers):
            self.flows.copy_flat(source, read, target, written)
            is_linked = True
        return target if is_linked else None

    def item(self, items: Items, position: int) -> Vertex | None:
        numbers = items.numbers[position]
        return self.flows.steered(self.vertex_of(numbers), shape_of(numbers), [items.layout])
