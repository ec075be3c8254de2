"""Follows elements through ops on sequences, by running them on tensors whose elements are numbered."""

from __future__ import annotations

import bisect
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from explorer.graph import Array, Operation
from explorer.graph.dtypes import INT64
from explorer.graph.operation import as_results
from explorer.ops.containers.tensor_lists import ListOp

_Owner = TypeVar("_Owner")

_FIRST = 1 << 40  # far above the zeros that ops fill in, and the lengths that some give as a second result


class Numbering(Generic[_Owner]):
    """Gives each tensor a range of numbers, and finds the tensors that numbers came from."""

    def __init__(self) -> None:
        self._starts = [_FIRST]
        self._owners: list[_Owner] = []

    def number(self, tensor: Any, owner: _Owner) -> Any:
        """New numbers in the shape of the tensor. Anything else, such as an unset item, stays as it is."""
        if not isinstance(tensor, np.ndarray):
            return tensor
        start = self._starts[-1]
        self._starts.append(start + tensor.size)
        self._owners.append(owner)
        return np.arange(start, start + tensor.size).reshape(tensor.shape)

    def sources(self, numbers: Any) -> Iterator[tuple[_Owner, Array, Array]]:
        """For each tensor that some of the numbers came from: its owner, and flat indices there and in `numbers`."""
        flat = np.ravel(numbers)
        if flat.dtype != INT64:
            return
        order = flat.argsort(stable=True)
        ordered = flat[order]
        low = ordered.searchsorted(_FIRST)
        while low < len(ordered):
            at = bisect.bisect_right(self._starts, int(ordered[low])) - 1
            high = ordered.searchsorted(self._starts[at + 1])
            yield self._owners[at], ordered[low:high] - self._starts[at], order[low:high]
            low = high


def run_on_numbers(op: Operation, operands: Sequence[Any]) -> tuple[Any, ...]:
    """The results of an op that only moves elements, for operands that hold numbers."""
    return as_results((dataclasses.replace(op, dtype=INT64) if isinstance(op, ListOp) else op).kernel()(*operands))
