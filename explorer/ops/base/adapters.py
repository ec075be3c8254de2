"""Ops that fit another to a format which passes parameters as tensors, or allows less than the op does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from explorer.graph import Category
from explorer.graph.dtypes import DType
from explorer.ops.base.composites import Fused
from explorer.ops.base.op import Op, ints
from explorer.solver import Rules, Variable
from explorer.solver.facts import is_symbolic


class _Adapter(Op):
    def _resemble(self, op: Op) -> None:
        for trait in ("category", "elementwise", "lost_axis"):
            object.__setattr__(self, trait, getattr(op, trait))
        object.__setattr__(self, "_summary", op.summary)

    @property
    def summary(self) -> str:
        return self.__dict__["_summary"]


class Configured(_Adapter):
    """The op that `make` gives for the integers in one operand, applied to the other operands."""

    make: Callable[[list[int]], Op]
    at: int = -1

    def __post_init__(self) -> None:
        self._resemble(self.make([0]))

    def _without(self, operands: Sequence[Any]) -> list[Any]:
        others = list(operands)
        del others[self.at]
        return others

    def kernel(self) -> Callable[..., Any]:
        kernel_for = functools.lru_cache(maxsize=8)(lambda *numbers: self.make(list(numbers)).kernel())
        return lambda *operands: kernel_for(*ints(operands[self.at]))(*self._without(operands))

    def moved(self, operand_count: int) -> Sequence[int]:
        places = self._without(range(operand_count))
        return [places[at] for at in self.make([0]).moved(operand_count - 1)]

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        if is_symbolic(values[self.at]):
            return None
        return self.make(ints(values[self.at])).symbolic(self._without(values), self._without(dtypes))

    async def infer(self, s: Rules, *operands: Variable) -> None:
        await self.make(await operands[self.at].ints).infer(s, *self._without(operands))


class Sized(Configured):
    """A configured op whose integers are sizes, which its rule can take as symbols too."""

    async def infer(self, s: Rules, *operands: Variable) -> None:
        sizes: list[Any] = list(await operands[self.at].elements)
        await self.make(sizes).infer(s, *self._without(operands))


class Checked(_Adapter):
    """An op that fails for some operands which it could take: `check(*operands)` raises OperandError for those."""

    op: Op
    check: Callable[..., object]

    def __post_init__(self) -> None:
        self._resemble(self.op)

    def kernel(self) -> Callable[..., Any]:
        kernel, check = self.op.kernel(), self.check

        def run(*operands: Any) -> Any:
            check(*operands)
            return kernel(*operands)

        return run

    def moved(self, operand_count: int) -> Sequence[int]:
        return self.op.moved(operand_count)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        return self.op.symbolic(values, dtypes)

    async def infer(self, s: Rules, *operands: Variable) -> None:
        await self.op.infer(s, *operands)


class Rearranged(Fused):
    """A fused op that only copies the elements of some operands."""

    category: Category = Category.SHAPE  # type: ignore[misc]
    copied: tuple[int, ...] | None = (0,)
    """Those operands; None for all."""

    def moved(self, operand_count: int) -> Sequence[int]:
        return [at for at in range(operand_count) if self.copied is None or at in self.copied]
