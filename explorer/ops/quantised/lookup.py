"""Looking up rows of a quantised table, such as the word embeddings of a 4-bit language model."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array, Category, Encoding, OperandError, Quantisation
from explorer.graph.dtypes import FLOAT32, DType
from explorer.graph.elements import Do
from explorer.graph.operation import axis_index
from explorer.ops.array.indexing import Gather
from explorer.ops.base.checks import broadcasts_to, check_broadcasts_to, check_rank, check_shape, padded_to
from explorer.ops.base.composites import Composite, run_op
from explorer.ops.base.elements import Move
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.packing import unpack_last_axis
from explorer.ops.quantised.quantise import UINT8
from explorer.solver import Rules, Variable


def _decode(codes: Array, zeros: Array, scales: Array) -> Array:
    return ((codes.astype(FLOAT32) - zeros.astype(FLOAT32)) * scales.astype(FLOAT32)).astype(scales.dtype)


_DECODE = Elementwise(_decode, "The real number that a code stands for.", written="({} - {}) * {}")
_BLOCK_OF = Elementwise(lambda index, size, block: index % size // block, "An index's block.", written="{} % {} // {}")


class QuantisedGather(Composite):
    """Picks slices of a quantised table by their indices, and converts only those to real numbers."""

    category = Category.INDEX
    lost_axis = "indexed"

    axis: int
    block_axis: int
    block: int
    """How many indices along `block_axis` share a scale; 0 for all. A scale may also broadcast along other axes."""
    bits: int
    """The size of the codes that a table of bytes packs along its last axis. Other tables have one in each element."""

    def __post_init__(self) -> None:
        if self.bits not in (2, 4, 8) or self.block < 0:
            raise OperandError(f"codes of {self.bits} bits in blocks of {self.block} are not supported")

    @property
    def real_identity(self) -> Hashable:
        return Gather(self.axis).identity

    def _table_shape(self, stored: Sequence[Any], is_packed: bool) -> list[Any]:
        if is_packed and axis_index(self.axis, len(stored)) == len(stored) - 1:
            raise OperandError("it cannot pick along the last axis of a table of bytes")
        return [*stored[:-1], stored[-1] * (8 // self.bits)] if is_packed else list(stored)

    def _scales_shape(self, table: Sequence[Any]) -> list[Any]:
        axis = axis_index(self.block_axis, len(table))
        blocks = (table[axis] + self.block - 1) // self.block if self.block else 1
        return [*table[:axis], blocks, *table[axis + 1 :]]

    def _steps(self, do: Do, is_packed: bool, table: Any, indices: Any, scales: Any, zeros: Any) -> Any:
        shape, pick = self._table_shape(table.shape, is_packed), Gather(self.axis)
        axis, block_axis = axis_index(self.axis, table.ndim), axis_index(self.block_axis, table.ndim)
        codes, block = do(pick, table, indices), self.block or max(shape[block_axis], 1)
        scales = do(Move(lambda each: np.broadcast_to(each, self._scales_shape(shape))), scales)
        if axis == block_axis:
            indices = do(_BLOCK_OF, indices, np.array(max(shape[axis], 1)), np.array(block))
        row_scales, row_zeros = (None if each is None else do(pick, each, indices) for each in (scales, zeros))
        if is_packed:
            codes = unpack_last_axis(do, codes, self.bits, shape[-1])
            row_zeros = None if zeros is None else unpack_last_axis(do, row_zeros, self.bits, scales.shape[-1])
        if axis != block_axis:
            moved, blocks = block_axis + (indices.ndim - 1) * (axis < block_axis), np.arange(shape[block_axis])
            spread = Move(lambda each: each.take(blocks // block, moved))
            row_scales, row_zeros = do(spread, row_scales), None if zeros is None else do(spread, row_zeros)
        return do(_DECODE, codes, self._default_zero(is_packed) if zeros is None else row_zeros, row_scales)

    def _default_zero(self, is_packed: bool) -> Array:
        return np.array(2 ** (self.bits - 1) * is_packed, UINT8)

    def run(self, table: Array, indices: Array, scales: Array, zeros: Array | None = None) -> Array:
        is_packed = table.dtype == UINT8
        *outer, last = self._scales_shape(self._table_shape(table.shape, is_packed))
        check_rank("tensor of scales", scales.ndim, table.ndim, at_most=table.ndim)
        check_broadcasts_to("tensor of scales", scales, [*outer, last])
        check_shape("zero points", zeros, [*outer, ceil_div(last * self.bits, 8) if is_packed else last])
        return self._steps(run_op, is_packed, table, indices, scales, zeros)

    def parts(self, do: Do, table: Any, indices: Any, scales: Any, zeros: Any = None) -> Any:
        return self._steps(do, table.data.dtype == UINT8, table, indices, scales, zeros)

    async def infer(self, s: Rules, table: Variable, indices: Variable, scales: Variable, *zeros: Any) -> None:
        s.equals(s.output.dtype, scales.dtype)
        is_packed, stored = await table.dtype == UINT8, await table.shape
        s.ranked(scales, len(stored))
        picked = await s.apply(Gather(self.axis), table, indices).shape
        s.shaped(s.output, [*picked[:-1], picked[-1] * (8 // self.bits)] if is_packed else picked)
        await broadcasts_to(s, "tensor of scales", scales, self._scales_shape(self._table_shape(stored, is_packed)))

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        table, _, scales, zeros = padded_to(inputs, 4)
        yield Encoding(table, (scales, zeros), self._quantisation, needs_dtype=True)

    def _quantisation(self, scales: Array, zeros: Array | None, dtype: DType | None) -> Quantisation | None:
        if dtype is None or not -scales.ndim <= self.block_axis < scales.ndim:
            return None
        axis = self.block_axis % scales.ndim if self.block else None
        if dtype != UINT8:
            return Quantisation(scales, 0 if zeros is None else zeros, axis, self.block)
        return Quantisation(
            scales,
            self._default_zero(True) if zeros is None else unpack_last_axis(run_op, zeros, self.bits, scales.shape[-1]),
            axis,
            self.block,
            code_range=(0, 2**self.bits - 1),
            unpack=lambda table: unpack_last_axis(run_op, table, self.bits, table.shape[-1] * 8 // self.bits),
        )
