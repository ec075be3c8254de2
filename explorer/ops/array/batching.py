"""Adapts an op that needs a batch axis to a format in which that axis is optional."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from explorer.graph import Array
from explorer.graph.elements import Do, Tensor
from explorer.ops.array.reshaping import Squeeze, Unsqueeze
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import Wrapper
from explorer.ops.op import Op, int64s
from explorer.solver import Rules, Variable

_FIRST_AXIS = int64s([0])


class MaybeBatched(Wrapper):
    """The op's first operand may lack its batch axis, and then the result lacks it too."""

    rank: int
    """The rank of that operand with a batch axis."""

    @functools.cached_property
    def _unbatched(self) -> Op:
        def body(do: Do, x: Any, *others: Any) -> Any:
            return do(Squeeze(), do(self.op, do(Unsqueeze(), x, _FIRST_AXIS), *others), _FIRST_AXIS)

        return Fused.around(self.op, body)

    def _for_rank(self, rank: int) -> Op:
        return self._unbatched if rank == self.rank - 1 else self.op

    def kernel(self) -> Callable[..., Any]:
        def run(x: Array, *others: Any) -> Any:
            return self._for_rank(x.ndim).kernel()(x, *others)

        return run

    async def infer(self, s: Rules, *operands: Variable) -> None:
        s.equals(s.output.dtype, operands[0].dtype)
        await self._for_rank(await operands[0].rank).infer(s, *operands)

    def parts(self, do: Do, *operands: Tensor) -> Any:
        return do(self._for_rank(operands[0].ndim), *operands)
