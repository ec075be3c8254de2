"""The fused recurrent layers, as one step of simpler ops that is applied to each slice of a sequence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from explorer.formats.tf_family.shapes import stacking
from explorer.graph import Array, Category, OperandError
from explorer.graph.axis_roles import AxisRole
from explorer.graph.elements import Do
from explorer.ops.array.indexing import Gather
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.composites import Composite, Fused, run_op
from explorer.ops.op import FunctionOp
from explorer.solver import Rules, Variable

Step: TypeAlias = Callable[..., Sequence[Any]]
"""`step(do, x, operands, *states)` gives the next states. The first of them is also the output."""


class FusedWithState(Fused):
    """A fused op that gives its output, and then the next contents of each state."""

    states: tuple[int, ...] = ()
    """The positions of the operands that hold the states."""


class Unrolled(FunctionOp, Composite):
    """A recurrent layer. It gives its output, and then the last contents of each state."""

    category = Category.LAYER
    lost_axis = "contracted"

    function: Step
    states: tuple[int, ...]
    """The positions of the operands that hold the states."""
    matrices: tuple[int, ...]
    """The positions of the operands that multiply each sample in each step."""
    time_axis: int | None
    """None if the input is a single step."""
    backwards: bool = False
    """Whether it takes the last step first. The outputs stay in the order of the input."""

    def _unrolled(self, do: Any, operands: Sequence[Any], shape: Sequence[int]) -> tuple[Any, ...]:
        states, outputs = [operands[at] for at in self.states], []
        if self.time_axis is None:
            states = list(self.function(do, operands[0], operands, *states))
            return states[0], *states
        check_rank("input", len(shape), 3, 3)
        if not shape[self.time_axis]:
            raise OperandError("its sequence is empty")
        order = slice(None, None, -1 if self.backwards else 1)
        for time in range(shape[self.time_axis])[order]:
            states = list(self.function(do, do(Gather(self.time_axis), operands[0], np.array(time)), operands, *states))
            outputs.append(states[0])
        return do(stacking(self.time_axis), *outputs[order]), *states

    def run(self, *operands: Array) -> tuple[Array, ...]:
        check_rank("input", operands[0].ndim, 2)
        for at in self.states:
            check_shape("state", operands[at], (operands[0].shape[self.time_axis == 0], *operands[at].shape[-1:]))
        return self._unrolled(run_op, operands, operands[0].shape)

    def parts(self, do: Do, *operands: Any) -> Any:
        return self._unrolled(do, operands, operands[0].shape)

    async def infer(self, s: Rules, *operands: Variable) -> None:
        x, (y, *finals) = operands[0], s.outputs_up_to(1 + len(self.states))
        *leading, depth = s.ranked(x, 2 if self.time_axis is None else 3)
        batch = leading[self.time_axis == 0]
        s.equals(
            depth, s.ranked(operands[self.matrices[0]], 2)[1], why="its weights must be for the width of its input"
        )
        for at, final in zip(self.states, finals, strict=True):
            s.shaped(operands[at], [batch, None], why="its state must have a row for each sample")
            s.like(final, operands[at])
        s.equals(y.dtype, x.dtype)
        s.shaped(y, [*leading, operands[self.states[0]].dims[1]])
        roles = [AxisRole.BATCH]
        if self.time_axis is not None:
            roles.insert(self.time_axis, AxisRole.TIME)
        for sequence in (x, y):
            s.roles(sequence, *roles, None)
        sizes = (s.ranked(operands[at], 2) for at in self.matrices)
        s.count_macs(*leading, s.total([rows * columns for rows, columns in sizes]))
