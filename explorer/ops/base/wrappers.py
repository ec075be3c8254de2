"""Ops that hand their operands to another op in a different arrangement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import DType
from explorer.ops.base.adapters import Configured
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.op import Op
from explorer.solver import Rules, Variable


class Wrapper(Op):
    """Looks to users like the op that it wraps."""

    op: Op

    def __post_init__(self) -> None:
        for trait in ("category", "lost_axis"):
            object.__setattr__(self, trait, getattr(self.op, trait))

    @property
    def summary(self) -> str:
        return self.op.summary


def with_axis(make: Callable[[int], Op], at: int) -> Configured:
    """The op along the axis that operand `at` names."""

    def along(setting: list[int]) -> Op:
        if len(setting) != 1:
            raise OperandError(f"its axis must be one number, but is {setting}")
        return make(setting[0])

    return Configured(along, at)


class Reordered(Wrapper):
    """Gives the op the operands at these positions, and None for None."""

    order: tuple[int | None, ...]

    def _picked(self, operands: Sequence[Any]) -> list[Any]:
        return [None if at is None else operands[at] for at in self.order]

    def kernel(self) -> Callable[..., Any]:
        kernel = self.op.kernel()
        return lambda *operands: kernel(*self._picked(operands))

    def moved(self, operand_count: int) -> Sequence[int]:
        return [at for inner in self.op.moved(len(self.order)) if (at := self.order[inner]) is not None]

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        return self.op.symbolic(self._picked(values), self._picked(dtypes))

    async def infer(self, s: Rules, *operands: Variable) -> None:
        await self.op.infer(s, *self._picked(operands))


class Parametrised(Op):
    """An activation whose numbers come as further operands."""

    category = Category.ACTIVATION

    make: Callable[..., Elementwise]
    description: str

    @property
    def summary(self) -> str:
        return self.description

    def run(self, x: Array, *numbers: Array) -> Array:
        if any(number.size != 1 for number in numbers):
            raise OperandError("each of its parameters must be a single number")
        return self.make(*(float(number.item()) for number in numbers)).function(x)

    async def infer(self, s: Rules, x: Variable, *numbers: Variable) -> None:
        s.like(s.output, x)
