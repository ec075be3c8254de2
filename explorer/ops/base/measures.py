"""The base of ops that measure their operand."""

from __future__ import annotations

from explorer.graph.elements import Expression, Index, Link, Noted, Number, Tensor, unread
from explorer.ops.op import Op


class Measure(Op):
    """The base of ops whose result comes from the shape or the length of their operand, not from its elements."""

    def dependence(self, y: Tensor, *operands: Tensor | None) -> list[Link]:
        return [unread(x, y) for x in operands if x]

    def formula(self, y: Tensor, index: Index, *operands: Tensor | None) -> Expression:
        return Noted(Number(y.data[index]), f"{self.summary} No element is read.")
