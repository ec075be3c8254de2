"""The base of ops that read or write stored tensors, and the terms in which they declare their effects.

Variables, TensorArrays and stacks all hold tensors in cells. An op lists its transfers: what it copied or computed
between its operands, its outputs and cells. The debugger needs nothing else to follow an element through state.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from explorer.graph import Array, Category, Context, Operation
from explorer.ops.op import Op

REPLACED = "replaced"
"""The entry of the scratch memory that maps the cells of the latest update to the tensors that they held before."""


class Cell(NamedTuple):
    """A variable, or with a `position` one element of a TensorArray or a stack."""

    key: str
    position: int | None = None


class Source(NamedTuple):
    place: int | Cell
    """The position of an operand, or a cell."""
    data: Any = None
    """The value that was read. A plain copy may omit it."""
    start: int = 0
    """The flat index at which the part that was read begins."""


class Transfer(NamedTuple):
    """One flow of data through a node: a copy of its only source, or the result of `op` on all its sources."""

    target: Cell | None
    """None for the node's outputs."""
    sources: tuple[Source, ...]
    op: Operation | None = None
    result: Array | None = None
    """What `op` wrote to the cell."""
    start: int = 0
    """The flat index of the target at which the copy begins."""


def copy(source: int | Cell, target: Cell | None = None) -> Transfer:
    """The transfer of a whole operand or cell, by default to the node's output."""
    return Transfer(target, (Source(source),))


class StateOp(Op):
    """The base of ops that read or write cells."""

    category = Category.STATE
    stateful = True

    def transfers(self, context: Context, *operands: Any) -> Iterable[Transfer]:
        """The transfers of the kernel call that has just ended, given its operands and the memory after it."""
        return ()
