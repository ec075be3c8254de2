"""Ops that are made of others: of several in a row, or of one with some operands fixed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category
from explorer.graph.dtypes import DType
from explorer.graph.operation import as_results
from explorer.ops.base.op import Op
from explorer.ops.base.precision import in_float32
from explorer.solver import Rules, Variable


class Fused(Op):
    """A small function over other ops, and still one step.

    `body(do, *operands)` gives a result or a tuple. It applies ops with `do(op, *operands, outputs=1)` and
    does nothing else to its operands, for they are arrays in a run and variables in the solver.
    """

    body: Callable[..., Any]
    description: str
    category: Category = Category.LAYER  # type: ignore[misc]

    @property
    def summary(self) -> str:
        return self.description

    def run(self, *operands: Any) -> Any:
        return self.body(_run_op, *operands)

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        results = self.body(s.apply, *operands)
        for output, result in zip(s.outputs, as_results(results), strict=False):
            s.alias(output, result)


class FusedInFloat32(Fused):
    """A fused op that keeps its intermediate values in float32 when its operands are float16 or bfloat16."""

    unrounded: tuple[int, ...] = ()
    """The positions of the results that are float32 whatever the operands are."""

    def run(self, *operands: Any) -> Any:
        return self._kernel(*operands)

    @functools.cached_property
    def _kernel(self) -> Callable[..., Any]:
        return in_float32(functools.partial(self.body, _run_op), self.unrounded)


def _run_op(op: Op, *operands: Any, outputs: int = 1) -> Any:
    results = op.kernel()(*operands)
    if type(results) is not tuple:
        return np.asarray(results)
    return np.asarray(results[0]) if outputs == 1 else tuple(map(np.asarray, results[:outputs]))


class BoundOperands(Op):
    """An op whose last operands are fixed: attributes of an older version that later became inputs."""

    op: Op
    fixed: tuple[Array | None, ...]

    def __post_init__(self) -> None:
        for trait in ("category", "stateful", "has_effect", "elementwise", "keeps_order", "lost_axis"):
            object.__setattr__(self, trait, getattr(self.op, trait))

    @property
    def summary(self) -> str:
        return self.op.summary

    def kernel(self) -> Callable[..., Any]:
        kernel, fixed = self.op.kernel(), self.fixed
        return lambda *operands: kernel(*operands, *fixed)

    def moved(self, operand_count: int) -> Sequence[int]:
        moved = self.op.moved(operand_count + len(self.fixed))
        pads_with_fixed = any(at >= operand_count and self.fixed[at - operand_count] is not None for at in moved)
        return () if pads_with_fixed else [at for at in moved if at < operand_count]

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        fixed_dtypes = [None if fixed is None else fixed.dtype for fixed in self.fixed]
        return self.op.symbolic([*values, *self.fixed], [*dtypes, *fixed_dtypes])

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        await self.op.infer(s, *operands, *map(s.constant, self.fixed))
