"""Running ops that have their channels first (NCHW) on tensors that have them last (NHWC)."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from explorer.graph.elements import Do
from explorer.graph.operation import as_results
from explorer.ops.array.layout import Transpose
from explorer.ops.base.checks import check_rank
from explorer.ops.base.wrappers import Wrapper
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def _to_front(rank: int) -> list[int]:
    check_rank("input", rank, 2)
    return [0, rank - 1, *range(1, rank - 1)]


def _to_back(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


class ChannelsLast(Wrapper):
    """Wraps an op over `[batch, channels, *spatial]`, so that its data and first result have their channels last."""

    elementwise = False
    keeps_order = False
    symbolic = Op.symbolic

    data: int = 0
    """The position of the operand that is transposed."""
    rank: int | None = None
    """The rank that this operand must have, if the format fixes it."""

    @functools.cached_property
    def _transposes(self) -> list[Transpose]:
        return [Transpose(order if self.rank is None else order(self.rank)) for order in (_to_front, _to_back)]

    def kernel(self) -> Callable[..., Any]:
        kernel, at, (to_front, to_back) = self.op.kernel(), self.data, self._transposes

        def run(*operands: Any) -> Any:
            y, *others = as_results(kernel(*operands[:at], to_front.run(operands[at]), *operands[at + 1 :]))
            return (to_back.run(y), *others) if others else to_back.run(y)

        return run

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        to_front, to_back = self._transposes
        inputs = [s.apply(to_front, operand) if at == self.data else operand for at, operand in enumerate(operands)]
        y, *others = as_results(s.apply(self.op, *inputs, outputs=len(s.outputs)))
        for output, result in zip(s.outputs, (s.apply(to_back, y), *others), strict=True):
            s.alias(output, result)

    def parts(self, do: Do, *operands: Any) -> Any:
        to_front, to_back = self._transposes
        inputs = [do(to_front, operand) if at == self.data else operand for at, operand in enumerate(operands)]
        results = do(self.op, *inputs, outputs=None)
        return lambda output: results(output) if output else do(to_back, results(0))
