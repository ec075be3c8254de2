"""Which slice of an outer tensor each iteration of a loop reads or writes. Lengths may be ints or Dims."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from explorer.dims import Size, maximum
from explorer.graph.control import Sliced, Span

_Size = TypeVar("_Size", int, Size)

_EACH_ELEMENT = Span()


def extent(port: Sliced, length: Size) -> Size:
    """How many elements lie from the port's start to its end; negative if those come in the wrong order."""
    low, high = _limits(port, length)
    return high - low + 1


def slice_count(port: Sliced, length: Size) -> Size:
    """How many whole slices there are, given that the extent is not negative."""
    span = port.span or _EACH_ELEMENT
    count = (extent(port, length) - span.size) // span.stride + 1
    return count if span.stride >= span.size else maximum(count, 0)


def read_from(port: Sliced, length: _Size, iteration: _Size) -> tuple[_Size, _Size]:
    """Where the slice of an iteration starts and stops. A reversed port keeps the order within each slice."""
    span = port.span or _EACH_ELEMENT
    low, high = _limits(port, length)
    start = high + 1 - span.size - iteration * span.stride if port.reverse else low + iteration * span.stride
    return start, start + span.size


def _limits(port: Sliced, length: _Size) -> tuple[_Size, _Size]:
    """The lowest and the highest position that the port may read."""
    span = port.span or _EACH_ELEMENT
    return span.low + length * (span.low < 0), span.high + length * (span.high < 0)


class Seams(NamedTuple):
    """Where the result of each iteration lies along the axis of a gathered output."""

    edges: Sequence[int]
    """The boundaries between the results, from 0 up to the length of the axis."""
    reverse: bool

    def written_by(self, iteration: int) -> tuple[int, int]:
        """Where that iteration's result starts and stops."""
        part = self._turned(iteration)
        return self.edges[part], self.edges[part + 1]

    def writer_of(self, position: int) -> tuple[int, int]:
        """The iteration that wrote this position, and the position within its result."""
        part = bisect.bisect_right(self.edges, position) - 1
        return self._turned(part), position - self.edges[part]

    def _turned(self, index: int) -> int:
        return len(self.edges) - 2 - index if self.reverse else index
