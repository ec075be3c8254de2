"""Conversions between tensors and maps. A map becomes one row of a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Container, OperandError
from explorer.graph.dtypes import DType
from explorer.graph.memory_limit import check_allocation
from explorer.graph.types import Map
from explorer.ops.array.padding import zero_value
from explorer.ops.containers.elements import ContainerOp
from explorer.ops.math.casting import convert
from explorer.solver import Items, Rules, Variable, given


def _values(entries: dict[Any, Any], keys: Sequence[Any]) -> Array:
    """The map's values for these keys as one row, with 0 or "" for each missing key."""
    dtype = entries.dtype if isinstance(entries, Map) else Map(entries).dtype
    return np.array([[entries.get(key, zero_value(dtype).item()) for key in keys]], dtype)


class ZipMap(ContainerOp):
    """Turns each row of scores into a map from the labels to them."""

    keys: Sequence[int | str]

    def run(self, x: Array) -> list[dict[Any, float]]:
        if x.ndim not in (1, 2) or x.shape[-1] != len(self.keys):
            raise OperandError(f"it needs rows of {len(self.keys)} scores, but its input has the shape {list(x.shape)}")
        return [dict(zip(self.keys, row, strict=True)) for row in np.atleast_2d(x).tolist()]

    async def infer(self, s: Rules, x: Variable) -> None:
        s.contains(s.output, Container.SEQUENCE)
        dims = await x.shape
        if len(dims) not in (1, 2):
            raise OperandError(f"it needs rows of scores, but its input has rank {len(dims)}")
        s.equals(dims[-1], len(self.keys), why="there must be one score for each label")
        s.equals(s.output.items, given(Items, dims[0] if len(dims) == 2 else 1, None))


class MapToRow(ContainerOp):
    """The values of a map in the order of a vocabulary, with zeros for the words that it lacks."""

    vocabulary: Sequence[int | str]

    def run(self, entries: dict[Any, Any]) -> Array:
        return _values(entries, self.vocabulary)

    async def infer(self, s: Rules, entries: Variable) -> None:
        s.equals(s.output.dtype, entries.dtype)
        s.shaped(s.output, [1, len(self.vocabulary)])


class CastMap(ContainerOp):
    """The values of a map in the order of their integer keys, converted to one dtype."""

    dtype: DType
    length: int | None = None
    """If given, a key is a position in a row of this length, whose other elements are 0."""

    def run(self, entries: dict[int, Any]) -> Array:
        keys = sorted(key for key in entries if self.length is None or key < self.length)
        values = convert(_values(entries, keys), self.dtype)
        if self.length is None:
            return values
        if keys and keys[0] < 0:
            raise OperandError(f"the key {keys[0]} cannot be a position")
        check_allocation((1, self.length), 8)
        row = convert(np.zeros((1, self.length), np.int64), self.dtype)
        row[:, keys] = values
        return row

    async def infer(self, s: Rules, entries: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.shaped(s.output, [1, s.data_dependent() if self.length is None else self.length])
