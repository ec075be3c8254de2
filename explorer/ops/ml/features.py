"""Preparing features for classical models: scaling, imputing, encoding, joining and counting n-grams."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from explorer.dims import product
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, FLOAT64, INT64, STRING, DType, dtype_name
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


class _PerFeature(Op):
    """An op with one parameter for all features, or one for each feature along the last axis."""

    category = Category.NORMALISATION
    elementwise = True

    features: int

    def _check(self, x: Array) -> None:
        if self.features != 1 and x.shape[-1:] != (self.features,):
            raise OperandError(
                f"it was fitted to {self.features} features, but its input has the shape {list(x.shape)}"
            )

    async def infer(self, s: Rules, x: Variable) -> None:
        s.same_shape(s.output, x)
        if self.features != 1:
            dims = await x.shape
            check_rank("input", len(dims), 1)
            s.equals(dims[-1], self.features, why=f"it was fitted to {self.features} features")


class Scaler(_PerFeature):
    """Subtracts an offset from each feature, then multiplies it by a scale."""

    offset: Array
    scale: Array

    def run(self, x: Array) -> Array:
        self._check(x)
        wide = x if x.dtype == FLOAT64 else x.astype(FLOAT32)
        return np.asarray((wide - self.offset.squeeze()) * self.scale.squeeze(), FLOAT32)


class Imputer(_PerFeature):
    """Replaces the value that marks a missing feature."""

    missing: float
    replacements: Array

    def run(self, x: Array) -> Array:
        self._check(x)
        is_missing = x != x if math.isnan(self.missing) else x == self.missing
        return np.where(is_missing, self.replacements.squeeze().astype(x.dtype), x)


class Normalizer(Op):
    """Divides each row by its largest element, or by its L1 or L2 norm, unless that is 0."""

    category = Category.NORMALISATION

    norm: Literal["MAX", "L1", "L2"]

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 1)
        rows = x.astype(FLOAT64)
        if self.norm == "MAX":
            divisor = rows.max(-1, keepdims=True, initial=-np.inf)
        else:
            divisor = np.linalg.vector_norm(rows, axis=-1, keepdims=True, ord=1 if self.norm == "L1" else 2)
        return (rows / np.where(divisor == 0, 1, divisor)).astype(FLOAT32)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.same_shape(s.output, x)


class _Keyed(Op):
    category = Category.INDEX

    keys: Array

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        return {_hashable(key): place for place, key in enumerate(self.keys.tolist())}

    def _find(self, x: Array) -> Array:
        """Each element's index among the keys, or -1 if it is not a key."""
        if (x.dtype == STRING) != (self.keys.dtype == STRING):
            raise OperandError(f"its keys are {dtype_name(self.keys.dtype)}, but its input is {dtype_name(x.dtype)}")
        places = self._places
        return np.array([places.get(_hashable(item), -1) for item in x.ravel().tolist()], np.intp).reshape(x.shape)


def _hashable(key: Any) -> Any:
    return key if key == key else None  # so that a NaN matches a NaN key


class Lookup(_Keyed):
    """Replaces each element by the value that a table gives for it, or by a default."""

    elementwise = True

    values: Array
    """One value for each key, followed by the default."""

    def __post_init__(self) -> None:
        if self.values.size != self.keys.size + 1:
            raise OperandError(f"it has {self.keys.size} keys, but {self.values.size - 1} values")

    def run(self, x: Array) -> Array:
        return self.values[self._find(x), ...]

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, self.values.dtype)
        s.same_shape(s.output, x)


class TwoWayLookup(Op):
    """Turns strings into the integers that stand for them, or such integers back into strings."""

    category = Category.INDEX
    elementwise = True

    encode: Lookup
    decode: Lookup

    def _lookup_for(self, dtype: DType) -> Lookup:
        return self.encode if dtype == STRING else self.decode

    def run(self, x: Array) -> Array:
        return self._lookup_for(x.dtype).run(x)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.same_shape(s.output, x)
        s.equals(s.output.dtype, self._lookup_for(await x.dtype).values.dtype)


class OneHotEncoder(_Keyed):
    """Adds an axis of categories, with 1 at each element's category and 0 elsewhere."""

    strict: bool = False
    """An unknown category is an error, rather than all zeros."""

    def run(self, x: Array) -> Array:
        places = self._find(x if x.dtype == STRING else x.astype(INT64))
        if self.strict and (places < 0).any():
            raise OperandError(f"{x[places < 0].tolist()[0]!r} is not one of its categories")
        check_allocation((*places.shape, self.keys.size), 4)
        return (places[..., None] == np.arange(self.keys.size)).astype(FLOAT32)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.shaped(s.output, [*await x.shape, self.keys.size])


class PickFeatures(Op):
    """Picks features along the last axis by their indices. A vector is one row."""

    category = Category.INDEX
    moves = slice(1)
    lost_axis = "indexed"

    def run(self, x: Array, indices: Array) -> Array:
        check_rank("input", x.ndim, 1)
        outside = indices[(indices < 0) | (indices >= x.shape[-1])]
        if outside.size:
            raise OperandError(f"index {outside[0]} is outside its {x.shape[-1]} features")
        return np.atleast_2d(x).take(indices.ravel(), -1)

    async def infer(self, s: Rules, x: Variable, indices: Variable) -> None:
        dims = await x.shape
        check_rank("input", len(dims), 1)
        s.shaped(s.output, [*(dims[:-1] or [1]), product(await indices.shape)])


class JoinFeatures(Op):
    """Puts the features of several inputs side by side, each truncated or zero-padded to its stated width."""

    category = Category.SHAPE

    widths: Sequence[int]

    def run(self, *parts: Array) -> Array:
        tables = [np.atleast_2d(part) for part in parts]
        if len(set(map(len, tables))) > 1:
            raise OperandError(f"its inputs must have the same number of rows, but have {list(map(len, tables))}")
        check_allocation((len(tables[0]), sum(self.widths)), 4)
        result, start = np.zeros((len(tables[0]), sum(self.widths)), FLOAT32), 0
        for table, width in zip(tables, self.widths, strict=True):
            columns = table.reshape(len(table), math.prod(table.shape[1:]))[:, :width]
            result[:, start : start + columns.shape[1]] = columns
            start += width
        return result

    async def infer(self, s: Rules, *parts: Variable) -> None:
        s.shaped(s.output, [None, sum(self.widths)])
        for part in parts:
            dims = await part.shape
            s.equals(
                s.output.dims[0], dims[0] if len(dims) > 1 else 1, why="its inputs must have the same number of rows"
            )


class CountNgrams(Op):
    """Counts how often each of a list of n-grams occurs along the last axis, and weights the counts."""

    entries: Mapping[tuple[Any, ...], tuple[int, float]]
    """For each n-gram, its column and its weight."""
    lengths: range
    width: int
    max_skip: int
    only_once: bool
    """An n-gram counts once, however often it occurs."""

    def run(self, x: Array) -> Array:
        check_rank("input", x.ndim, 0, at_most=2)
        rows = np.atleast_2d(x)
        check_allocation((len(rows), self.width), FLOAT32.itemsize)
        counts = np.zeros((len(rows), self.width), FLOAT32)
        for row, tokens in zip(counts, rows.tolist(), strict=True):
            for column, weight in filter(None, map(self.entries.get, self._grams(tokens))):
                row[column] = weight if self.only_once else row[column] + weight
        return counts.reshape(*x.shape[:-1], self.width)

    def _grams(self, tokens: list[Any]) -> Iterator[tuple[Any, ...]]:
        for length in self.lengths:
            widest = 1 if length == 1 else min(self.max_skip + 1, (len(tokens) - 1) // (length - 1))
            for stride in range(1, widest + 1):
                yield from zip(*(tokens[at * stride :] for at in range(length)), strict=False)

    async def infer(self, s: Rules, x: Variable) -> None:
        dims = await x.shape
        check_rank("input", len(dims), 0, at_most=2)
        s.shaped(s.output, [*dims[:-1], self.width])
