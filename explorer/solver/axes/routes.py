"""Axis mappings that equalities between sizes cannot express: into and out of sequences, and through bodies."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from explorer.graph import Node


class AxisRef(NamedTuple):
    """An axis of a tensor, or of the tensors in a sequence."""

    axis: int | None
    """None for the order of a sequence's elements."""
    element: int | None = None
    """The one element of a sequence that is meant, if that is known."""


AxisMap = Callable[[AxisRef], list[AxisRef]]
"""Maps an axis of one value to the axes of another value that it flows into."""


class Route(NamedTuple):
    node: Node
    source: str
    target: str
    axis_map: AxisMap
    symbols: frozenset[str] = frozenset()
    """The symbols in the index that is read or written. If one is a loop's counter, the route scans with the loop."""
    trips: tuple[float, float] | None = None
    """For a route that is taken only if a loop makes no iteration: the bounds on that loop's trip count."""


def same(ref: AxisRef) -> list[AxisRef]:
    return [ref]


def shuffled(ref: AxisRef) -> list[AxisRef]:
    """Keeps the axis, but forgets which element of the sequence it belongs to."""
    return [AxisRef(ref.axis)]


def then(first: AxisMap, second: AxisMap) -> AxisMap:
    return lambda ref: [end for between in first(ref) for end in second(between)]


def position(at: object, length: object = None) -> int | None:
    """A position in a sequence, counted from its start, if it is known."""
    if isinstance(at, int) and at < 0:
        return at + length if isinstance(length, int) else None
    return at if isinstance(at, int) else None


# Maps for one element of a sequence. Its position is None if that is unknown.


def put(at: int | None) -> AxisMap:
    return lambda ref: [AxisRef(ref.axis, at)]


def take(at: int | None) -> AxisMap:
    return lambda ref: [AxisRef(ref.axis)] if ref.axis is not None and (at is None or ref.element in (None, at)) else []


def overwritten(at: int | None) -> AxisMap:
    """Maps the other elements of a sequence when the one at this position is replaced."""
    return lambda ref: [] if at is not None and ref.element == at else [ref]


def making_room(at: int | None) -> AxisMap:
    return _shifted(at, 1)


def closing_up(at: int | None) -> AxisMap:
    return then(overwritten(at), _shifted(at, -1))


def _shifted(at: int | None, by: int) -> AxisMap:
    def axis_map(ref: AxisRef) -> list[AxisRef]:
        axis, element = ref
        return [AxisRef(axis, None if at is None or element is None else element + by * (element >= at))]

    return axis_map


# Maps between all elements of a sequence and one axis of a tensor.


def unstack(axis: int) -> AxisMap:
    return lambda ref: [AxisRef(None if ref.axis in (axis, None) else ref.axis - (ref.axis > axis))]


def stack(axis: int) -> AxisMap:
    return lambda ref: [AxisRef(axis if ref.axis is None else ref.axis + (ref.axis >= axis))]


def split(axis: int) -> AxisMap:
    return lambda ref: [ref, AxisRef(None)] if ref.axis == axis else [ref]


def join(axis: int) -> AxisMap:
    return lambda ref: [AxisRef(axis if ref.axis is None else ref.axis)]
