"""Scattering: writing elements or slices by index, into a copy of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import is_float, is_integer
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Noted,
    Stack,
    Table,
    Tensor,
    along,
    apply,
    as_dtype,
    broadcast,
    everywhere,
    indexed,
    pairs,
)
from explorer.graph.operation import axis_index
from explorer.ops.array.indexing import (
    check_indices,
    element_index,
    infer_element_index,
    tuple_index,
    tuple_indexed_shape,
)
from explorer.ops.base.checks import check_rank, check_shape, has_shape
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

Combination = Literal["none", "add", "sub", "mul", "max", "min", "mean"]

_UPDATES = "each index needs one update of the size it picks"
_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}
_FOLDS: dict[str, Any] = {"add": "sum", "mul": "product", "max": "max", "min": "min"}


class _Scatter(Op):
    category = Category.INDEX
    lost_axis = "scattered"

    combine: Combination
    """The reduction that combines the updates with the existing element. With "none" they replace it."""

    def moved(self, operand_count: int) -> Sequence[int]:
        return (0, 2) if self.combine == "none" else ()

    def _scatter(self, x: Array, index: tuple[Any, ...], updates: Array) -> Array:
        if self.combine == "mean":
            return _scatter_mean(x, index, updates)
        result = x.copy()
        if self.combine == "none":
            result[index] = updates if updates.ndim else updates[()]  # an object array needs the element itself
        else:
            _UFUNCS[self.combine].at(result, index, updates)
        return result

    def _picked(self, x: Array, indices: Array) -> Array:
        """The elements of `x` that the updates go to, in the shape of the updates."""
        raise NotImplementedError

    def _writes(self, x: Tensor, indices: Tensor, updates: Tensor) -> tuple[Array, Array]:
        """The flat indices of the updates that count, and those of the places that they go to."""
        places = np.ravel(self._picked(np.arange(x.data.size).reshape(x.shape), indices.data))
        numbers = np.arange(places.size)
        if self.combine == "none":  # only the last update of each place stays
            places, from_end = np.unique(places[::-1], return_index=True)
            numbers = numbers[::-1][from_end]
        return numbers * bool(updates.ndim), places

    def _indices_link(self, y: Tensor, indices: Tensor) -> Link:
        """Any index could be changed to point at any place."""
        return everywhere(indices, y)

    def dependence(self, y: Tensor, x: Tensor, indices: Tensor, updates: Tensor) -> list[Link]:
        numbers, places = self._writes(x, indices, updates)
        kept = np.ones(x.shape, bool)
        kept.flat[places] = self.combine != "none"
        return [broadcast(x, y).where(kept), self._indices_link(y, indices), pairs(updates, y, numbers, places)]

    def formula(self, y: Tensor, index: Index, x: Tensor, indices: Tensor, updates: Tensor) -> Expression:
        numbers, places = self._writes(x, indices, updates)
        old = x[index]
        written = [updates.flat(at) for at in numbers[places == (np.ravel_multi_index(index, x.shape) if index else 0)]]
        if not written:
            return Noted(old, "No index points at this place.")
        if self.combine == "none":
            return Noted(written[0], "This run's indices write this update here.")
        terms = Stack((old, *written))
        if self.combine == "sub":
            total: Expression = old - Fold("sum", Stack(tuple(written)))
        elif self.combine == "mean":
            total = Fold("sum", terms) / len(terms.items)
            total = apply("floor({})", np.floor, total) if is_integer(y.data.dtype) else total
        else:
            total = Fold(_FOLDS[self.combine], terms)
        return as_dtype(total, y.data.dtype)


def _scatter_mean(x: Array, index: tuple[Array, ...], updates: Array) -> Array:
    """Scatters with the mean as reduction. The existing element is included, and integers round down."""
    counts = np.ones(x.shape, np.int64)
    np.add.at(counts, index, 1)
    if is_integer(x.dtype):
        totals = x.astype(object)  # Python's integers, since the sum may overflow where the mean does not
        np.add.at(totals, index, updates.astype(object))
        return (totals // counts).astype(x.dtype)
    if not is_float(x.dtype):
        raise OperandError("only integers and floats have a mean")
    means = x.astype(np.float64) / counts  # dividing first cannot overflow
    np.add.at(means, index, updates.astype(np.float64) / counts[index])
    return means.astype(x.dtype)


class ScatterElements(_Scatter):
    """Writes each update at its index along one axis, and at its own position along the others."""

    axis: int = 0

    def run(self, x: Array, indices: Array, updates: Array) -> Array:
        check_shape("updates", updates, indices.shape)
        return self._scatter(x, element_index(x.shape, indices, axis_index(self.axis, x.ndim)), updates)

    async def infer(self, s: Rules, x: Variable, indices: Variable, updates: Variable) -> None:
        s.like(s.output, x)
        s.equals(updates.dtype, x.dtype)
        s.same_shape(updates, indices)
        await infer_element_index(s, x, indices, self.axis)

    def _picked(self, x: Array, indices: Array) -> Array:
        return x[element_index(x.shape, indices, axis_index(self.axis, x.ndim))]

    def _indices_link(self, y: Tensor, indices: Tensor) -> Link:
        axis = axis_index(self.axis, y.ndim)
        return along(
            indices, y, [None if at == axis else Table(at, np.arange(size)[:, None]) for at, size in enumerate(y.shape)]
        )


class ScatterND(_Scatter):
    """Writes elements or slices at the coordinates that lie along the last axis of the indices."""

    def run(self, x: Array, indices: Array, updates: Array) -> Array:
        index = tuple_index(x.shape, indices)
        check_shape("updates", updates, indices.shape[:-1] + x.shape[indices.shape[-1] :])
        return self._scatter(x[None], index, updates)[0, ...]

    async def infer(self, s: Rules, x: Variable, indices: Variable, updates: Variable) -> None:
        s.like(s.output, x)
        s.equals(updates.dtype, x.dtype)
        s.shaped(updates, await tuple_indexed_shape(s, x, indices), why=_UPDATES)

    def _picked(self, x: Array, indices: Array) -> Array:
        return x[None][tuple_index(x.shape, indices)]


class ScatterSlices(_Scatter):
    """Writes slices along one axis, at the given indices."""

    axis: int = 0
    allows_scalar: bool = False
    """The updates may be one scalar, which is used for every element."""

    def run(self, x: Array, indices: Array, updates: Array) -> Array:
        axis = axis_index(self.axis, x.ndim)
        check_indices(indices, x.shape[axis], axis)
        if updates.ndim or not self.allows_scalar:
            check_shape("updates", updates, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))
        return self._scatter(x, (slice(None),) * axis + (indices,), updates)

    async def infer(self, s: Rules, x: Variable, indices: Variable, updates: Variable) -> None:
        s.like(s.output, x)
        s.equals(updates.dtype, x.dtype)
        dims = await x.shape
        axis = axis_index(self.axis, len(dims))
        if not self.allows_scalar or await updates.rank:
            s.shaped(updates, [*dims[:axis], *await indices.shape, *dims[axis + 1 :]], why=_UPDATES)

    def _picked(self, x: Array, indices: Array) -> Array:
        return x.take(indices, self.axis)


class ScatterTokens(Op):
    """Writes each sample's new tokens into a cache of a fixed length, from that sample's position on."""

    category = Category.INDEX
    lost_axis = "scattered"
    moves = slice(2)

    axis: int
    wraps: bool
    """Tokens that pass the end of the cache go on at its start."""

    def _axis(self, rank: int) -> int:
        if (axis := axis_index(self.axis, rank)) == 0:
            raise OperandError("its axis cannot be the first, which is the batch")
        return axis

    def _tokens(self, shape: Sequence[int], count: int, starts: Array | None) -> Array:
        """Which of `count` new tokens each place of the cache gets, or -1. The result broadcasts to `shape`."""
        axis = self._axis(len(shape))
        length = shape[axis]
        firsts = np.zeros(shape[0], np.int64) if starts is None else starts
        if count > length or (count and not self.wraps and ((firsts < 0) | (firsts > length - count)).any()):
            raise OperandError(f"{count} tokens from the positions {firsts.tolist()} do not fit in a cache of {length}")
        tokens = (np.arange(length) - firsts[:, None]) % length
        return np.expand_dims(np.where(tokens < count, tokens, -1), [*range(1, axis), *range(axis + 1, len(shape))])

    def run(self, cache: Array, new: Array, starts: Array | None = None) -> Array:
        axis = self._axis(cache.ndim)
        check_rank("update", new.ndim, cache.ndim, at_most=cache.ndim)
        check_shape("update", new, (*cache.shape[:axis], new.shape[axis], *cache.shape[axis + 1 :]))
        check_shape("write indices", starts, cache.shape[:1])
        tokens = self._tokens(cache.shape, new.shape[axis], starts)
        result = cache.copy()
        for sample, row in enumerate(tokens.reshape(len(cache), cache.shape[axis])):
            lead: tuple[Any, ...] = (sample, *[slice(None)] * (axis - 1))
            result[*lead, row >= 0] = new[*lead, row[row >= 0]]
        return result

    async def infer(self, s: Rules, cache: Variable, new: Variable, starts: Variable | None = None) -> None:
        s.like(s.output, cache)
        s.equals(new.dtype, cache.dtype)
        dims: list[Any] = await cache.shape
        axis = self._axis(len(dims))
        s.shaped(new, [*dims[:axis], None, *dims[axis + 1 :]], why="the update must fit the cache on its other axes")
        s.require(new.dims[axis] <= dims[axis], "the update cannot be longer than the cache")
        has_shape(s, starts, dims[:1], "each sample needs one write index")

    def _sources(self, y: Tensor, new: Tensor, starts: Tensor | None) -> tuple[int, Array]:
        axis = self._axis(y.ndim)
        return axis, self._tokens(y.shape, new.shape[axis], starts.data if starts else None)

    def dependence(self, y: Tensor, cache: Tensor, new: Tensor, starts: Tensor | None = None) -> list[Link]:
        axis, tokens = self._sources(y, new, starts)
        index = list(np.indices(y.shape, sparse=True))
        index[axis] = tokens
        links = [broadcast(cache, y).where(tokens < 0), indexed(new, y, index)]
        return [*links, along(starts, y, [0])] if starts else links

    def formula(self, y: Tensor, index: Index, cache: Tensor, new: Tensor, starts: Tensor | None = None) -> Expression:
        axis, tokens = self._sources(y, new, starts)
        token, because = int(np.broadcast_to(tokens, y.shape)[index]), (starts[index[0]],) if starts else ()
        if token < 0:
            return Noted(cache[index], "No new token is written here.", because)
        return Noted(new[*index[:axis], token, *index[axis + 1 :]], "A new token is written here.", because)
