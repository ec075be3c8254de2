"""Axis mappings that equalities between sizes cannot express: into and out of sequences, and through bodies."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from explorer.graph import Node


class Spot(NamedTuple):
    """An axis of a tensor, or of the tensors in a sequence."""

    axis: int | None
    """None for the order of a sequence's elements."""
    element: int | None = None
    """The one element of a sequence that is meant, if that is known."""


Way = Callable[[Spot], list[Spot]]
"""Maps an axis of one value to the axes of another value that it flows into."""


class Route(NamedTuple):
    node: Node
    source: str
    target: str
    way: Way
    symbols: frozenset[str] = frozenset()
    """The symbols in the index that is read or written. If one is a loop's counter, the route scans with the loop."""
    trips: tuple[float, float] | None = None
    """For a route that is taken only if a loop makes no iteration: the bounds on that loop's trip count."""


def same(spot: Spot) -> list[Spot]:
    return [spot]


def shuffled(spot: Spot) -> list[Spot]:
    """Keeps the axis, but forgets which element of the sequence it belongs to."""
    return [Spot(spot.axis)]


def then(first: Way, second: Way) -> Way:
    return lambda spot: [end for between in first(spot) for end in second(between)]


def position(at: object, length: object = None) -> int | None:
    """A position in a sequence, counted from its start, if it is known."""
    if isinstance(at, int) and at < 0:
        return at + length if isinstance(length, int) else None
    return at if isinstance(at, int) else None


# Maps for one element of a sequence. Its position is None if that is unknown.


def put(at: int | None) -> Way:
    return lambda spot: [Spot(spot.axis, at)]


def take(at: int | None) -> Way:
    return lambda spot: [Spot(spot.axis)] if spot.axis is not None and _may_be(spot, at) else []


def overwritten(at: int | None) -> Way:
    """Maps the other elements of a sequence when the one at this position is replaced."""
    return lambda spot: [] if at is not None and spot.element == at else [spot]


def making_room(at: int | None) -> Way:
    return _shifted(at, 1)


def closing_up(at: int | None) -> Way:
    return then(overwritten(at), _shifted(at, -1))


def _shifted(at: int | None, by: int) -> Way:
    def way(spot: Spot) -> list[Spot]:
        axis, element = spot
        return [Spot(axis, None if at is None or element is None else element + by * (element >= at))]

    return way


def _may_be(spot: Spot, at: int | None) -> bool:
    return at is None or spot.element in (None, at)


# Maps between all elements of a sequence and one axis of a tensor.


def unstack(axis: int) -> Way:
    return lambda spot: [Spot(None if spot.axis in (axis, None) else spot.axis - (spot.axis > axis))]


def stack(axis: int) -> Way:
    return lambda spot: [Spot(axis if spot.axis is None else spot.axis + (spot.axis >= axis))]


def split(axis: int) -> Way:
    return lambda spot: [spot, Spot(None)] if spot.axis == axis else [spot]


def join(axis: int) -> Way:
    return lambda spot: [Spot(axis if spot.axis is None else spot.axis)]
