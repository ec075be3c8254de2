"""The base of ops that cut a part out of a tensor without copying it."""

from __future__ import annotations

import numpy as np

from explorer.graph import Array
from explorer.graph.elements import Expression, Index, Link, Read, Tensor, indexed
from explorer.graph.operation import as_results
from explorer.ops.op import Op


class View(Op):
    """The base of ops whose results are views of their first operand, so that the kernel touches no element."""

    def _positions(self, y: Tensor, x: Tensor, *settings: Tensor | None) -> list[Array]:
        """For each axis of `x`, the position on it of each element of `y`."""
        grids = (np.broadcast_to(grid, x.shape) for grid in np.indices(x.shape, sparse=True))
        others = [setting and setting.data for setting in settings]
        return [np.asarray(as_results(self.kernel()(grid, *others))[y.output]) for grid in grids]

    def dependence(self, y: Tensor, x: Tensor, *settings: Tensor | None) -> list[Link]:
        return [indexed(x, y, self._positions(y, x, *settings))]

    def formula(self, y: Tensor, index: Index, x: Tensor, *settings: Tensor | None) -> Expression:
        return Read(x, tuple(int(positions[index]) for positions in self._positions(y, x, *settings)))
