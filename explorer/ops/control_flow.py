"""Ops that control a run rather than compute: TensorFlow's control-flow primitives, and assertions."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.dims import Equal
from explorer.graph import DEAD, Array, Category, OperandError, Shape, ValueType, describe
from explorer.graph.elements import Do, Expression, Index, Link, Noted, Tensor, broadcast
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.composites import Composite
from explorer.ops.op import Op
from explorer.ops.state.variables import fits
from explorer.solver import Rules, Variable, given


class Relay(Identity):
    """An identity op that has a role in control flow, such as Enter or Exit."""

    category = Category.CONTROL

    description: str

    @property
    def summary(self) -> str:
        return self.description


class Relays(Composite):
    """Passes each of its inputs on unchanged."""

    category = Category.SHAPE
    moves = slice(None)

    def run(self, *operands: Any) -> tuple[Any, ...]:
        return operands

    async def infer(self, s: Rules, *operands: Variable) -> None:
        for output, operand in zip(s.outputs, operands, strict=True):
            s.alias(output, operand)

    def parts(self, do: Do, *operands: Tensor) -> Any:
        return operands


class Switch(Op):
    """Passes its input to output 1 if the predicate is true, and to output 0 if not. The other output is dead."""

    category = Category.CONTROL
    elementwise = True
    moves = slice(1)

    def run(self, data: Any, predicate: Array) -> tuple[Any, ...]:
        if predicate.ndim:
            raise OperandError(f"its predicate must be a scalar, but is {describe(predicate)}")
        return (DEAD, data) if predicate else (data, DEAD)

    async def infer(self, s: Rules, data: Variable, predicate: Variable) -> None:
        s.equals(predicate.rank, 0, why="its predicate must be a scalar")
        for output in s.outputs:
            s.alias(output, data)

    def dependence(self, y: Tensor, data: Tensor, predicate: Tensor) -> list[Link]:
        return [broadcast(data, y)]

    def formula(self, y: Tensor, index: Index, data: Tensor, predicate: Tensor) -> Expression:
        return Noted(data[index], f"The predicate sends it to output {y.output}.", (predicate[()],))


class SwitchByIndex(Switch):
    """Passes its input to the output that the index names, or to the last if there is none. The others are dead."""

    takes_index = True

    count: int

    def __post_init__(self) -> None:
        if self.count < 1:
            raise OperandError("it needs at least one output")

    def run(self, data: Any, index: Array) -> tuple[Any, ...]:
        if index.ndim:
            raise OperandError(f"its index must be a scalar, but is {describe(index)}")
        taken = int(index) if 0 <= index < self.count else self.count - 1
        return tuple(data if at == taken else DEAD for at in range(self.count))


class Marker(Op):
    """Computes nothing, like NoOp. Any role that it has in control flow is in `Node.gate`."""

    category = Category.CONTROL

    description: str

    @property
    def summary(self) -> str:
        return self.description

    def run(self, *operands: Any) -> tuple[()]:
        return ()

    async def infer(self, s: Rules, *operands: Variable) -> None:
        pass


class Assert(Op):
    """Fails unless its first input is true, and shows the other inputs in the error."""

    category = Category.LOGIC

    shown: int
    """How many elements of each input the error shows. A negative number means all."""

    def run(self, condition: Array, *data: Array) -> tuple[()]:
        if condition.ndim:
            raise OperandError(f"its condition must be a scalar, but is {describe(condition)}")
        if not condition:
            raise OperandError(f"the assertion does not hold: {' '.join(map(self._show, data))}")
        return ()

    def _show(self, tensor: Array) -> str:
        count = tensor.size if self.shown < 0 else self.shown
        ellipsis = " …" if tensor.size > count else ""
        return f"[{' '.join(map(str, tensor.flat[:count]))}{ellipsis}]"

    async def infer(self, s: Rules, condition: Variable, *data: Variable) -> None:
        s.equals(condition.rank, 0, why="its condition must be a scalar")
        s.require(given(lambda truth: Equal(truth + 0, 1), condition.scalar), "what it asserts must hold")


class CheckFinite(Identity):
    """Passes its input on, but fails if it holds a NaN or an infinity."""

    message: str

    def run(self, x: Array) -> Array:
        if not np.isfinite(x).all():
            raise OperandError(f"{self.message}: its input holds {'a NaN' if np.isnan(x).any() else 'an infinity'}")
        return x


class CheckShape(Identity):
    """Passes its input on, but fails unless it has the stated shape."""

    shape: Shape | None

    def run(self, x: Array) -> Array:
        if not fits(x, ValueType(None, self.shape)):
            raise OperandError(f"its input must be {ValueType(x.dtype, self.shape)}")
        return x

    async def infer(self, s: Rules, x: Variable) -> None:
        s.alias(s.output, x)
        if self.shape is not None:
            s.shaped(x, self.shape, why="its input must have the stated shape")
