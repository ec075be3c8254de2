"""Composite ops: several ops applied in a row, as one node."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from explorer.graph import Category
from explorer.graph.elements import Do
from explorer.graph.operation import as_results
from explorer.ops.base.elements import widen
from explorer.ops.base.precision import in_float32
from explorer.ops.op import FunctionOp, Op
from explorer.solver import Rules, Variable


class Composite(Op):
    """The base of ops whose elements are stated by their `parts` alone, whatever their traits are."""

    def dependence(self, *arguments: Any) -> None:
        return None

    def formula(self, *arguments: Any) -> None:
        return None


class Fused(FunctionOp, Composite):
    """A small function of other ops, which runs as one step.

    `function(do, *operands)` gives a result or a tuple. It applies ops with `do(op, *operands, outputs=1)` and
    does nothing else to its operands, because they are arrays in a run and variables in the solver.
    """

    category: Category = Category.LAYER

    @classmethod
    def around(cls, op: Op, function: Callable[..., Any], **parameters: Any) -> Self:
        """A composite that counts as `op`, because its other steps only adapt the operands or the results."""
        return cls(function, op.summary, op.category, computes=op.identity, **parameters)

    def run(self, *operands: Any) -> Any:
        return self.function(run_op, *operands)

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        results = self.function(s.apply, *operands)
        for output, result in zip(s.outputs, as_results(results), strict=False):
            s.alias(output, result)

    def parts(self, do: Do, *operands: Any) -> Any:
        return self.function(do, *operands)


class FusedInFloat32(Fused):
    """A fused op that keeps its intermediate values in float32 when its operands are float16 or bfloat16."""

    unrounded: tuple[int, ...] = ()
    """The positions of the results that are float32 whatever the operands are."""

    def run(self, *operands: Any) -> Any:
        return self._kernel(*operands)

    @functools.cached_property
    def _kernel(self) -> Callable[..., Any]:
        return in_float32(functools.partial(self.function, run_op), self.unrounded)

    def parts(self, do: Do, *operands: Any) -> Any:
        if operands[0].data.itemsize < 4:
            operands = tuple(operand and widen(do, operand) for operand in operands)
        return self.function(do, *operands)


def run_op(op: Op, *operands: Any, outputs: int = 1) -> Any:
    """The `do` of a run: it calls the op's kernel."""
    results = op.kernel()(*operands)
    if type(results) is not tuple:
        return np.asarray(results)
    return np.asarray(results[0]) if outputs == 1 else tuple(map(np.asarray, results[:outputs]))


class Rearranged(Fused):
    """A fused op that only copies the elements of some operands."""

    category: Category = Category.SHAPE
    copied: tuple[int, ...] | None = (0,)
    """The positions of those operands, or None for all."""

    def moved(self, operand_count: int) -> Sequence[int]:
        return [at for at in range(operand_count) if self.copied is None or at in self.copied]
