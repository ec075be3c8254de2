"""Ops that split, join or decode strings, so that their results differ in shape from their operands."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.formats.tensorflow.strings import encode_string
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64, STRING, DType
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_indices
from explorer.io.texts import decode_string
from explorer.ops.base.decoders import Decoder
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable


def sparse_rows(rows: Sequence[Sequence[Any]], dtype: DType) -> tuple[Array, Array, Array]:
    """Rows of different lengths as a sparse tensor: its indices, its values and its dense shape."""
    indices = [(at, place) for at, row in enumerate(rows) for place in range(len(row))]
    values, shape = [value for row in rows for value in row], [len(rows), max(map(len, rows), default=0)]
    return np.array(indices, INT64).reshape(-1, 2), np.array(values, dtype), np.array(shape, INT64)


def infer_sparse(s: Rules, indices: Variable, values: Variable, shape: Variable, rank: int) -> None:
    count = s.data_dependent()
    s.shaped(indices, [count, rank])
    s.shaped(values, [count])
    s.shaped(shape, [rank])


class SplitStrings(Op):
    """Splits each string of a vector. It gives the parts as a sparse matrix: indices, values and dense shape."""

    lost_axis = "split"

    split: Callable[[bytes, bytes], list[bytes]]

    def run(self, x: Array, separator: Array) -> tuple[Array, ...]:
        rows = (self.split(encode_string(text), encode_string(separator.item())) for text in x)
        return sparse_rows([list(map(decode_string, row)) for row in rows], STRING)

    async def infer(self, s: Rules, x: Variable, separator: Variable) -> None:
        indices, values, shape = s.outputs_up_to(3)
        infer_sparse(s, indices, values, shape, 2)
        s.lists(shape, [s.ranked(x, 1)[0], s.data_dependent("longest")])


class ReduceJoin(Op):
    """Joins strings along some axes. The axis that is listed first varies fastest."""

    category = Category.REDUCTION

    separator: str
    keep: bool

    def _shape(self, dims: Sequence[Any], axes: Sequence[int]) -> list[Any]:
        return [1 if axis in axes else size for axis, size in enumerate(dims) if self.keep or axis not in axes]

    def run(self, x: Array, listed: Array) -> Array:
        axes = axis_indices(ints(listed), x.ndim)
        shape, others = self._shape(x.shape, axes), [axis for axis in range(x.ndim) if axis not in axes]
        rows = x.transpose(others + axes[::-1]).reshape(math.prod(shape), math.prod(x.shape[axis] for axis in axes))
        joined = (encode_string(self.separator.join(row)) for row in rows)  # bytes may join into a character
        return np.array(list(map(decode_string, joined)), STRING).reshape(shape)

    async def infer(self, s: Rules, x: Variable, listed: Variable) -> None:
        dims = await x.shape
        s.shaped(s.output, self._shape(dims, axis_indices(await listed.ints, len(dims))))


class NGrams(Op):
    """Joins each run of neighbouring tokens, in rows that are given by where they start and end."""

    lost_axis = "split"

    separator: str
    widths: Sequence[int]
    pads: tuple[str, str]
    pad_width: int
    """At most one less than the n-gram's width, which is also what a negative number stands for."""
    keeps_short: bool
    """A row that is too short for any n-gram gives one with all its tokens."""

    def _padded(self, row: list[str], count: int) -> list[str]:
        check_allocation([count], STRING.itemsize)
        return [self.pads[0]] * count + row + [self.pads[1]] * count

    def _grams(self, row: list[str]) -> list[str]:
        grams = []
        for width in self.widths:
            tokens = self._padded(row, width - 1 if self.pad_width < 0 else min(self.pad_width, width - 1))
            grams += [tokens[start : start + width] for start in range(len(tokens) - width + 1)]
        if row and not grams and self.keeps_short:
            grams = [self._padded(row, self.pad_width)]
        return list(map(self.separator.join, grams))

    def run(self, tokens: Array, splits: Array) -> tuple[Array, Array]:
        if tokens.size and (ints(splits[:1]) != [0] or splits[-1] != tokens.size or (np.diff(splits) < 0).any()):
            raise OperandError(f"its splits must rise from 0 to the number of tokens, which is {tokens.size}")
        rows = [
            self._grams(tokens[start:end].tolist()) if tokens.size else [] for start, end in itertools.pairwise(splits)
        ]
        ends = np.cumsum([0, *map(len, rows)], dtype=splits.dtype)[: len(splits)]
        return np.array([gram for row in rows for gram in row], STRING), ends

    async def infer(self, s: Rules, tokens: Variable, splits: Variable) -> None:
        grams, ends = s.outputs_up_to(2)
        s.shaped(grams, [s.data_dependent()])
        s.like(ends, splits)


class DecodeRaw(Decoder):
    """Reads the bytes of each string as a vector of numbers."""

    dtype: DType
    little_endian: bool

    def run(self, x: Array) -> Array:
        rows = list(map(encode_string, x.flat))
        lengths = sorted(set(map(len, rows))) or [0]
        if len(lengths) > 1 or lengths[0] % self.dtype.itemsize:
            raise OperandError(f"its strings need one length, a multiple of {self.dtype.itemsize}, not {lengths[:4]}")
        numbers = np.frombuffer(b"".join(rows), self.dtype).reshape(*x.shape, lengths[0] // self.dtype.itemsize)
        return numbers if self.little_endian else numbers.byteswap()

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.shaped(s.output, [*await x.shape, s.data_dependent()])

    def sample(self, rng: np.random.Generator, *operands: Any) -> bytes:
        numbers = rng.integers(0, 2, 8).astype(self.dtype)
        return (numbers if self.little_endian else numbers.byteswap()).tobytes()
