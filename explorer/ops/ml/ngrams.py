"""Counting n-grams, as a text vectoriser does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.op import Op
from explorer.solver import Rules, Variable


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
        _check_rank(x.ndim)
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
        s.equals(s.output.dtype, FLOAT32)
        dims = await x.shape
        _check_rank(len(dims))
        s.shaped(s.output, [*dims[:-1], self.width])


def _check_rank(rank: int) -> None:
    if rank > 2:
        raise OperandError(f"it takes a row of tokens or a batch of rows, but its operand has rank {rank}")
