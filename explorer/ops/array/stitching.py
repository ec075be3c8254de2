"""Putting a tensor together from rows that several others hold."""

from __future__ import annotations

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.array.padding import blank
from explorer.ops.base.checks import check_shape
from explorer.ops.base.op import Op
from explorer.solver import Rules, Variable


class Stitch(Op):
    """Puts each slice of the later half of its operands in the row that the earlier half gives for it."""

    category = Category.INDEX
    lost_axis = "scattered"

    def moved(self, operand_count: int) -> range:
        return range(operand_count // 2, operand_count)

    def run(self, *operands: Array) -> Array:
        indices, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        if any((rows < 0).any() for rows in indices):
            raise OperandError("its indices cannot be negative")
        rest = parts[0].shape[indices[0].ndim :]
        shape = (max(int(rows.max(initial=-1)) for rows in indices) + 1, *rest)
        check_allocation(shape, parts[0].itemsize)
        result = np.full(shape, blank(parts[0].dtype))
        for rows, part in zip(indices, parts, strict=True):
            check_shape("data", part, rows.shape + rest)
            result[rows, ...] = part
        return result

    async def infer(self, s: Rules, *operands: Variable) -> None:
        indices, first = operands[: len(operands) // 2], operands[len(operands) // 2]
        s.equals(s.output.dtype, first.dtype)
        rest, known = (await first.shape)[await indices[0].rank :], [rows.constant.peek() for rows in indices]
        tops = [int(rows.max(initial=-1)) for rows in known if rows is not None]
        s.shaped(s.output, [max(tops) + 1 if len(tops) == len(known) else s.data_dependent("rows"), *rest])
