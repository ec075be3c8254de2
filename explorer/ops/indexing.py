"""Picking elements by index."""

from __future__ import annotations

import numpy as np

from explorer.dims import AtMost
from explorer.graph import Array, Category, Misfit
from explorer.ops.op import Op, axis_index
from explorer.solver import Rules, Variable, given
from explorer.solver.facts import is_symbolic


def check_indices(indices: Array, size: int, axis: int) -> None:
    if indices.size and not (-size <= indices.min() and indices.max() < size):
        worst = indices.max() if indices.max() >= size else indices.min()
        raise Misfit(f"index {worst} is outside axis {axis}, which has size {size}")


class Gather(Op):
    """Picks slices along one axis by their indices; negative ones count from the end."""

    category = Category.INDEX
    moves = slice(1)
    lost_axis = "indexed"

    axis: int = 0

    def run(self, x: Array, indices: Array) -> Array:
        axis = axis_index(self.axis, x.ndim)
        if indices.size and not x.size:  # NumPy looks at no index when there is nothing to copy
            check_indices(indices, x.shape[axis], axis)
        if not indices.size:
            return np.empty((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)
        try:
            return x.take(indices, axis)
        except IndexError:
            check_indices(indices, x.shape[axis], axis)
            raise

    async def infer(self, s: Rules, x: Variable, indices: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        dims, picked = await x.shape, await indices.shape
        axis = axis_index(self.axis, len(dims))
        s.shaped(s.output, [*dims[:axis], *picked, *dims[axis + 1 :]])
        chosen = await indices.value
        if chosen.size and not is_symbolic(chosen):
            needed = max(int(chosen.max()) + 1, -int(chosen.min()))
            s.require(given(AtMost, needed, dims[axis]), "each index must lie within the axis")
