"""Matrix products with weights that are packed as several codes to a byte, as in MatMulNBits."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array, Category, Encoding, OperandError
from explorer.graph.dtypes import FLOAT32
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Noted,
    Number,
    Read,
    Tensor,
    along,
    apply,
    broadcast,
)
from explorer.graph.memory_limit import check_allocation
from explorer.graph.prepared import prepared_if_kept
from explorer.ops.base.checks import check_shape, padded_to
from explorer.ops.base.elements import (
    along_reshaped,
    only,
)
from explorer.ops.base.precision import widened
from explorer.ops.math.matrices import INNER_SIZES, matmul
from explorer.ops.op import Op
from explorer.ops.quantised.encodings import packed_matrix, unpacked
from explorer.ops.quantised.quantise import UINT8
from explorer.solver import Rules, Variable

_PANEL = 1 << 21
"""How many weights take part in one product. Unless the weights are prepared, no more are unpacked at a time."""
_STRIP = 1 << 16
"""How many weights are unpacked and scaled together, while they are in the cache."""


@functools.cache
def _code_table(bits: int, zero: int) -> Array:
    """`[256, codes in a byte]`: the codes of each byte, minus `zero`."""
    return unpacked(np.arange(256, dtype=UINT8), bits, 256).astype(FLOAT32) - zero


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, count, step))


class PackedMatMul(Op):
    """Multiplies by a matrix that is stored as codes of a few bits, with a scale for each block of a column."""

    category = Category.LAYER
    lost_axis = "contracted"

    depth: int
    width: int
    bits: int
    block: int

    def __post_init__(self) -> None:
        if self.bits not in (2, 4, 8) or self.block < 1:
            raise OperandError(f"codes of {self.bits} bits in blocks of {self.block} are not supported")

    def _unpacked(self, packed: Array, scales: Array, zeros: Array | None, groups: Array | None) -> Array:
        """Some columns of the matrix, as `[columns, depth]`. `packed`, `scales` and `zeros` have a row for each."""
        (columns, blocks), scales = scales.shape, scales.astype(FLOAT32, copy=False)
        table = _code_table(self.bits, 2 ** (self.bits - 1) if zeros is None else 0)
        if zeros is not None and zeros.dtype == UINT8:
            zeros = table[zeros].reshape(columns, -1)[:, :blocks]
        codes = np.empty((*packed.shape, table.shape[1]), FLOAT32)
        weights = codes.reshape(columns, -1)[:, : self.depth]
        group_of: tuple[Any, ...]  # indexes a column's scales so that they broadcast to its weights
        if groups is None:
            grouped, group_of = codes.reshape(columns, blocks, self.block), (slice(None), None)
        else:
            grouped, group_of = weights, (groups[: self.depth],)
        for strip in _slices(columns, ceil_div(_STRIP, self.depth)):
            table.take(packed[strip], 0, codes[strip], "wrap")  # the default mode would go through a buffer
            if zeros is not None:
                grouped[strip] -= zeros[strip, *group_of].astype(FLOAT32, copy=False)
            grouped[strip] *= scales[strip, *group_of]
        return weights

    def _zero_rows(self, zeros: Array, blocks: int) -> Array:
        """The zero points with a row for each column. They are packed like the codes, unless they are floats."""
        per_column, rest = divmod(zeros.size, self.width)
        if rest or (per_column * 8 < blocks * self.bits if zeros.dtype == UINT8 else per_column != blocks):
            raise OperandError(f"its zero points do not make {self.width} columns of {blocks} blocks")
        return zeros.reshape(self.width, per_column)

    def _panels(self, packed: Array, scales: Array, zeros: Array | None, groups: Array | None) -> Iterator[Array]:
        blocks = ceil_div(self.depth, self.block)
        if packed.size * 8 != self.width * blocks * self.block * self.bits or scales.size != self.width * blocks:
            raise OperandError(f"its weights and scales do not make {self.width} columns of {blocks} blocks")
        packed, scales = packed.reshape(self.width, -1), scales.reshape(self.width, blocks)
        zeros = None if zeros is None else self._zero_rows(zeros, blocks)
        for panel in _slices(self.width, ceil_div(_PANEL, self.depth)):
            yield self._unpacked(packed[panel], scales[panel], None if zeros is None else zeros[panel], groups)

    def _all_panels(self, *weights: Array) -> tuple[Array, ...]:
        return tuple(self._panels(*weights))

    def run(
        self,
        x: Array,
        packed: Array,
        scales: Array,
        zeros: Array | None = None,
        groups: Array | None = None,
        bias: Array | None = None,
    ) -> Array:
        check_shape("bias", bias, [self.width])
        check_allocation((*x.shape[:-1], self.width), FLOAT32.itemsize)
        wide, weights = widened(x), (packed, scales, zeros, groups)
        if packed.size:
            panels = prepared_if_kept(self._all_panels, *weights, nbytes=self.depth * self.width * FLOAT32.itemsize)
            parts = [matmul(wide, panel.T) for panel in panels or self._panels(*weights)]
            y = parts[0] if len(parts) == 1 else np.concatenate(parts, -1)
        else:  # a projection that the exporter left out
            check_allocation((self.width, self.depth), FLOAT32.itemsize)
            y = matmul(wide, np.zeros((self.depth, self.width), FLOAT32))
        return (y if bias is None else y + widened(bias)).astype(x.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, *weights: Variable | None) -> None:
        s.equals(s.output.rank, x.rank)
        dims = await x.shape
        if not dims:
            raise OperandError("a scalar has no matrix product")
        s.equals(dims[-1], self.depth, why=INNER_SIZES)
        s.shaped(s.output, [*dims[:-1], self.width])
        s.count_macs(*dims, self.width)

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        yield packed_matrix(padded_to(inputs, 5)[1:], self.depth, self.width, self.bits, self.block)

    def parameters(self, stored: Sequence[int]) -> int:
        """Counts each code as one parameter, although several share a byte."""
        return (self.depth * self.width if stored[1] else 0) + sum(stored[2:])

    def _places(self, weights: Sequence[Any]) -> list[tuple[Any, Array, Array | None]]:
        """For the codes, the scales and the zero points: where each weight finds its own within a column.

        That is the operand, the element, and the place within that element if it is a packed byte.
        """
        packed, scales, zeros, groups = weights
        rows, per_byte = np.arange(self.depth), 8 // self.bits
        block = groups.data[: self.depth] % ceil_div(self.depth, self.block) if groups else rows // self.block
        of_zeros = np.divmod(block, per_byte) if zeros and zeros.data.dtype == UINT8 else (block, None)
        return [(packed, *np.divmod(rows, per_byte)), (scales, block, None), (zeros, *of_zeros)]

    def dependence(self, y: Tensor, x: Tensor, *others: Any) -> list[Link]:
        *weights, bias = padded_to(others, 5)
        links = [along(x, y, [*range(x.ndim - 1), None])]
        for operand, elements, _ in self._places(weights):
            if operand and operand.data.size:
                is_used = np.zeros((self.width, operand.data.size // self.width), bool)
                is_used[:, elements] = True
                column = along_reshaped(operand, is_used.shape, y, y.shape, [y.ndim - 1, None])
                links.append(only(column, is_used.reshape(operand.shape)))
        return [*links, *([broadcast(bias, y)] if bias else [])]

    def _column(self, column: int, operand: Tensor, elements: Array, places: Array | None) -> Expression:
        read = Read(operand, np.unravel_index(column * (operand.data.size // self.width) + elements, operand.shape))
        if places is None or self.bits == 8:
            return read
        return apply("unpack({}, {})", lambda byte, at: byte >> at * self.bits & 2**self.bits - 1, read, places)

    def formula(self, y: Tensor, index: Index, x: Tensor, *others: Any) -> Expression:
        *weights, bias = padded_to(others, 5)
        if weights[0].data.size:
            codes, scales, zeros = (each[0] and self._column(index[-1], *each) for each in self._places(weights))
            column = (codes - (zeros or 2 ** (self.bits - 1))) * scales
        else:
            column = Number(0)
        total: Expression = Fold("sum", x[index[:-1]] * column)
        if self.bits < 8:
            total = Noted(total, f"unpack(byte, n) is the byte's code of {self.bits} bits at place n, from the lowest.")
        return total + bias[index[-1]] if bias else total
