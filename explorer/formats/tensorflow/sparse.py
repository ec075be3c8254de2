"""Ops on sparse and ragged tensors, which a graph passes around as their dense parts."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64
from explorer.graph.elements import Expression, Fold, Index, Link, Number, Tensor, as_dtype, pairs
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_broadcasts_to, check_shape
from explorer.ops.base.precision import widened
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable


class _Scattering(Op):
    category = Category.INDEX
    lost_axis = "scattered"


def _filled(shape: Sequence[int], default: Array) -> Array:
    if min(shape, default=0) < 0:
        raise OperandError(f"its result cannot have the shape {list(shape)}")
    check_allocation(shape, default.itemsize)
    return np.broadcast_to(default, shape).copy()


def _flat_places(indices: Array, shape: Sequence[int]) -> Array:
    if indices.shape[1] != len(shape) or ((indices < 0) | (indices >= shape)).any():
        raise OperandError(f"its indices must lie within the shape {list(shape)}")
    return indices @ np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], INT64)


class SparseToDense(_Scattering):
    """A tensor that holds the values at their indices, and the default elsewhere."""

    moves = slice(2, 4)

    needs_order: bool

    def run(self, indices: Array, shape: Array, values: Array, default: Array) -> Array:
        places = _flat_places(indices if indices.ndim == 2 else indices.reshape(-1, 1), ints(shape))
        check_shape("values", values, places.shape[: values.ndim])
        if self.needs_order and (np.diff(places) <= 0).any():
            raise OperandError("its indices must be sorted, and cannot repeat")
        dense = _filled(ints(shape), default)
        dense.reshape(-1)[places] = values
        return dense

    async def infer(self, s: Rules, indices: Variable, shape: Variable, values: Variable, default: Variable) -> None:
        s.shaped(s.output, await shape.elements)


class SparseReshape(_Scattering):
    """The indices and the dense shape that a sparse tensor has after a reshape."""

    def run(self, indices: Array, old: Array, new: Array) -> tuple[Array, Array]:
        total, stated = math.prod(ints(old)), math.prod(size for size in ints(new) if size != -1)
        shape = np.where(new == -1, total // max(stated, 1), new)
        if (new == -1).sum() > 1 or (shape < 0).any() or math.prod(ints(shape)) != total:
            raise OperandError(f"the shape {ints(old)} cannot become {ints(new)}")
        places = _flat_places(indices, ints(old))
        moved = np.transpose(np.unravel_index(places, shape)) if places.size and shape.size else ()
        return np.array(moved, INT64).reshape(len(indices), len(shape)), shape

    async def infer(self, s: Rules, indices: Variable, old: Variable, new: Variable) -> None:
        moved, shape = s.outputs_up_to(2)
        s.shaped(moved, [s.ranked(indices, 2)[0], s.ranked(new, 1)[0]])
        s.same_shape(shape, new)


class FillEmptyRows(_Scattering):
    """Puts the default at the start of each empty row of a sparse tensor.

    It gives the indices, the values, which rows were empty, and the new position of each old value.
    """

    def run(self, indices: Array, values: Array, shape: Array, default: Array) -> tuple[Array, ...]:
        check_shape("indices", indices, (len(values), max(len(shape), 1)))
        is_empty = _filled(ints(shape[:1]), np.array(True))
        is_empty[_flat_places(indices[:, :1], is_empty.shape)] = False
        added = np.zeros((is_empty.sum(), len(shape)), INT64)
        added[:, 0] = np.flatnonzero(is_empty)
        indices, filled = np.concatenate([indices, added]), np.concatenate([values, _filled([len(added)], default)])
        order = indices[:, 0].argsort(stable=True)
        return indices[order], filled[order], is_empty, order.argsort()[: len(values)].astype(INT64)

    async def infer(self, s: Rules, indices: Variable, values: Variable, shape: Variable, default: Variable) -> None:
        new_indices, new_values, is_empty, positions = s.outputs_up_to(4)
        count = s.data_dependent()
        s.shaped(new_indices, [count, s.ranked(indices, 2)[1]])
        s.shaped(new_values, [count])
        s.same_shape(positions, values)
        s.ranked(is_empty, 1)
        s.shaped(is_empty, (await shape.elements)[:1])


class SparseSegmentReduce(Op):
    """Adds up chosen rows by their sorted segments, and divides each sum by a power of its number of rows."""

    category = Category.REDUCTION

    power: float

    def run(self, x: Array, rows: Array, segments: Array) -> Array:
        check_shape("segments", segments, rows.shape)
        if (np.diff(segments, prepend=0) < 0).any():
            raise OperandError("its segments must be sorted, and cannot be negative")
        chosen = widened(x[_flat_places(rows[:, None], x.shape[:1])])
        sums = _filled([int(segments.max(initial=-1)) + 1, *x.shape[1:]], np.zeros((), chosen.dtype))
        np.add.at(sums, segments, chosen)
        counts = np.maximum(np.bincount(segments), 1)
        return ((sums.T / counts**self.power).T if self.power else sums).astype(x.dtype)

    async def infer(self, s: Rules, x: Variable, rows: Variable, segments: Variable) -> None:
        s.same_shape(rows, segments)
        s.shaped(s.output, [s.data_dependent("segments"), *(await x.shape)[1:]])

    def dependence(self, y: Tensor, x: Tensor, rows: Tensor, segments: Tensor) -> list[Link]:
        width = math.prod(x.shape[1:])
        read, readers = (
            (each.data[:, None].astype(np.intp) * width + np.arange(width)).ravel() for each in (rows, segments)
        )
        return [pairs(x, y, read, readers), pairs(rows, y, np.arange(rows.data.size).repeat(width), readers)]

    def formula(self, y: Tensor, index: Index, x: Tensor, rows: Tensor, segments: Tensor) -> Expression:
        chosen = rows.data[segments.data == index[0]]
        total = Fold("sum", x[chosen, *index[1:]])
        return as_dtype(total / Number(max(len(chosen), 1) ** self.power) if self.power else total, y.data.dtype)


class RaggedToDense(_Scattering):
    """Pads the rows of a ragged tensor with a default, or cuts them, to a shape in which -1 means the longest."""

    moves = slice(1, 3)

    partitions: Sequence[str]
    """What each of the last operands holds: ROW_SPLITS or VALUE_ROWIDS, perhaps after FIRST_DIM_SIZE."""

    def _coordinates(self, operands: Sequence[Array]) -> tuple[Array, list[int]]:
        """The position of each value on the ragged axes, and the sizes that hold all of them."""
        has_size = self.partitions[0] == "FIRST_DIM_SIZE"
        sizes = [int(operands[0].item()) if has_size else max(len(operands[0]) - 1, 0)]
        check_allocation(sizes, INT64.itemsize)
        places = np.arange(sizes[0])[:, None]
        for kind, operand in list(zip(self.partitions, operands, strict=True))[has_size:]:
            if (np.diff(operand, prepend=0) < 0).any():
                raise OperandError("its partitions must be sorted, and cannot be negative")
            if kind == "ROW_SPLITS":
                check_allocation(ints(operand[-1:]), INT64.itemsize)
            rows = np.repeat(np.arange(len(operand) - 1), np.diff(operand)) if kind == "ROW_SPLITS" else operand
            columns = np.arange(len(rows)) - rows.searchsorted(rows)
            places = np.column_stack([places[_flat_places(rows[:, None], [len(places)])], columns])
            sizes.append(int(columns.max(initial=-1)) + 1)
        return places, sizes

    def run(self, shape: Array, values: Array, default: Array, *partitions: Array) -> Array:
        places, sizes = self._coordinates(partitions)
        natural = [*sizes, *values.shape[1:]]
        check_shape("shape", shape, [len(natural)][: shape.ndim])
        wanted = ints(np.where(shape < 0, natural, shape))
        check_shape("values", values, [len(places), *wanted[len(sizes) :]])
        check_broadcasts_to("default", default, values.shape[1:])
        dense, is_kept = _filled(wanted, default), (places < wanted[: len(sizes)]).all(1)
        dense[*places[is_kept].T] = values[is_kept]
        return dense

    async def infer(self, s: Rules, shape: Variable, values: Variable, default: Variable, *parts: Variable) -> None:
        has_size = self.partitions[0] == "FIRST_DIM_SIZE"
        ragged = [s.data_dependent("longest") for _ in parts[has_size:]]
        natural = [parts[0].scalar if has_size else None, *ragged, *(await values.shape)[1:]]
        if not has_size and s.is_certain(s.ranked(parts[0], 1)[0] >= 1):
            natural[0] = parts[0].dims[0] - 1
        s.ranked(s.output, len(natural))
        stated = await shape.ints if await shape.rank else [-1] * len(natural)
        s.shaped(s.output, [own if size < 0 else size for own, size in zip(natural, stated, strict=True)])
