"""The ranges of a run's numbers: of one value in each iteration, or of every value over the whole run.

A survey needs a whole run. If it is interrupted, it continues from there the next time.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from explorer.debugger.float_tensors import NewTensors
from explorer.debugger.search import Iterations, Search, defining_node, just_made
from explorer.evaluator import Machine, Stops
from explorer.graph import Node, Value
from explorer.graph.persistent_list import ListValue, changed_part


class Extent(NamedTuple):
    """The range of a value's finite elements. If there are none, `low` is above `high`."""

    low: float = math.inf
    high: float = -math.inf
    has_nan: bool = False
    has_infinity: bool = False

    @classmethod
    def of(cls, data: Any) -> Extent:
        if isinstance(data, ListValue):
            return cls().union(*map(cls.of, data))
        if not isinstance(data, np.ndarray) or data.dtype.kind in "OUST" or not data.size:
            return cls()
        real = np.abs(data) if data.dtype.kind == "c" else data
        if real.dtype.type.__module__ != "numpy":  # low precision, whose min and max are slow
            real = real.astype(np.float32)
        low, high = (float(real.item()),) * 2 if real.size == 1 else (float(real.min()), float(real.max()))
        if math.isfinite(low) and math.isfinite(high):
            return cls(low, high)
        finite = real[np.isfinite(real)]
        return cls.of(finite)._replace(has_nan=bool(np.isnan(data).any()), has_infinity=bool(np.isinf(real).any()))

    def union(self, *others: Extent) -> Extent:
        lows, highs, nans, infinities = zip(self, *others, strict=True)
        return Extent(min(lows), max(highs), any(nans), any(infinities))


class _SequenceExtents:
    """The extent of each version of a sequence, for which only the tensors that have changed are measured."""

    def __init__(self) -> None:
        self._latest: tuple[ListValue, list[Extent], Extent] = [], [], Extent()

    def of(self, items: ListValue) -> Extent:
        previous, extents, whole = self._latest
        self._latest = [], [], Extent()  # `extents` is changed in place, so an interrupt must not leave it here
        removed, added = changed_part(previous, items)
        new = list(map(Extent.of, items[added]))
        lost, extents[removed] = Extent().union(*extents[removed]), new
        whole = whole.union(*new) if lost == Extent() else Extent().union(*extents)
        self._latest = items, extents, whole
        return whole


class _Survey:
    def __init__(self, search: Search, nodes: Collection[Node]) -> None:
        self.search = search
        self._nodes = nodes
        self._noted_step: int | None = 0 if nodes else None

    def _visits(self) -> Iterator[Machine]:
        if self._noted_step is None or self._noted_step >= self.search.horizon:
            return
        recording = self.search.recording
        machine = recording.at(self._noted_step)
        for stopped in recording.travel(machine, self.search.horizon, Stops(self._nodes)):
            if stopped:
                yield machine
            self._noted_step = machine.step
        if machine.finished or machine.failure:  # otherwise it goes on when a move has run further
            self._noted_step = None


class RangeSeries(_Survey):
    """One value's extent in each iteration."""

    def __init__(self, search: Search, value: Value) -> None:
        node = defining_node(search.network, value)
        super().__init__(search, [node] if node else [])
        self._value = value
        self._sequence = _SequenceExtents()
        self._extents: dict[Iterations, Extent] = {} if node else {(): Extent.of(search.value(value, ()))}

    def extents(self) -> dict[Iterations, Extent]:
        for machine in self._visits():
            data = self.search.read(machine, self._value)
            self._extents[machine.iterations] = (
                self._sequence.of(data) if isinstance(data, ListValue) else Extent.of(data)
            )
        return self._extents


class Magnitudes(_Survey):
    """The extent of every float value over all iterations."""

    def __init__(self, search: Search) -> None:
        super().__init__(search, search.network.nodes)
        self._extents: dict[str, Extent] = {}
        start = search.recording.checkpoints[0]
        self._note(start, search.network.graph.inputs, NewTensors())

    def extents(self) -> dict[str, Extent]:
        new_tensors = NewTensors()
        for machine in self._visits():
            self._note(machine, just_made(machine), new_tensors)
        return self._extents

    def _note(self, machine: Machine, names: Collection[str], new_tensors: NewTensors) -> None:
        for name in filter(None, names):
            if tensors := new_tensors.read(machine, name):
                self._extents[name] = self._extents.get(name, Extent()).union(*map(Extent.of, tensors))


class Ranges:
    """The surveys of one recording, which are kept so that each is made only once."""

    def __init__(self, search: Search) -> None:
        self.series = functools.lru_cache(maxsize=64)(functools.partial(RangeSeries, search))
        self.magnitudes = functools.cache(functools.partial(Magnitudes, search))
