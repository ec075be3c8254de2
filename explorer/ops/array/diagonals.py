"""One diagonal of each matrix in a stack. Diagonal 0 is the main one, and those above it are positive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dims import Size, minimum
from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import CannotRun
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable, given


def _offset(band: Array, matrix: Sequence[int] | None = None) -> int:
    if len(set(ints(band))) != 1:
        raise CannotRun("a band of several diagonals is not implemented")
    offset = ints(band)[0]
    if matrix is not None and offset and not -matrix[0] < offset < matrix[1]:
        raise OperandError(f"a matrix of shape {list(matrix)} has no diagonal {offset}")
    return offset


def _diagonal_index(length: int, offset: int) -> tuple[Any, ...]:
    return ..., np.arange(length) + max(-offset, 0), np.arange(length) + max(offset, 0)


class FromDiagonal(Op):
    """Matrices that have the given diagonal, and one value everywhere else."""

    category = Category.INDEX
    moves = slice(0, None, 4)  # the diagonal, and the value for the rest

    @staticmethod
    def _matrix(length: Any, offset: int, rows: int, columns: int) -> list[Any]:
        """The shape of each matrix. A size of -1 is the smallest that fits; if both are -1, the matrix is square."""
        if rows == columns == -1:
            return [length + abs(offset)] * 2
        return [length + max(-offset, 0) if rows == -1 else rows, length + max(offset, 0) if columns == -1 else columns]

    def run(self, diagonal: Array, band: Array, rows: Array, columns: Array, rest: Array) -> Array:
        check_rank("diagonal", diagonal.ndim, 1)
        length, offset = diagonal.shape[-1], _offset(band)
        height, width = self._matrix(length, offset, rows.item(), columns.item())
        if min(height - max(-offset, 0), width - max(offset, 0)) != length:
            raise OperandError(f"diagonal {offset} of a {height} by {width} matrix does not have {length} elements")
        check_allocation((*diagonal.shape[:-1], height, width), diagonal.itemsize)
        result = np.full((*diagonal.shape[:-1], height, width), rest)
        result[_diagonal_index(length, offset)] = diagonal
        return result

    async def infer(
        self, s: Rules, diagonal: Variable, band: Variable, rows: Variable, columns: Variable, rest: Variable
    ) -> None:
        dims, offsets = await diagonal.shape, await band.ints
        check_rank("diagonal", len(dims), 1)
        if len(set(offsets)) == 1:
            s.shaped(s.output, [*dims[:-1], None, None])
            s.shaped(s.output, [*dims[:-1], *self._matrix(dims[-1], offsets[0], *await rows.ints, *await columns.ints)])


class Diagonal(Op):
    """One diagonal of each matrix."""

    category = Category.INDEX
    moves = slice(1)

    def run(self, x: Array, band: Array, padding: Array) -> Array:
        check_rank("input", x.ndim, 2)
        return x.diagonal(_offset(band, x.shape[-2:]), -2, -1)

    async def infer(self, s: Rules, x: Variable, band: Variable, padding: Variable) -> None:
        def length(rows: Size, columns: Size) -> Size:
            return minimum(rows - max(-offsets[0], 0), columns - max(offsets[0], 0))

        dims, offsets = await x.shape, await band.ints
        check_rank("input", len(dims), 2)
        if len(set(offsets)) == 1:
            s.shaped(s.output, [*dims[:-2], given(length, *dims[-2:])])


class SetDiagonal(Op):
    """The matrices with one diagonal replaced."""

    category = Category.INDEX
    moves = slice(2)

    def run(self, x: Array, diagonal: Array, band: Array) -> Array:
        check_shape("diagonal", diagonal, Diagonal().run(x, band, x).shape)
        result = x.copy()
        result[_diagonal_index(diagonal.shape[-1], _offset(band))] = diagonal
        return result

    async def infer(self, s: Rules, x: Variable, diagonal: Variable, band: Variable) -> None:
        s.like(s.output, x)
        s.same_shape(diagonal, s.apply(Diagonal(), x, band, x))
