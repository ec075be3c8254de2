"""The base of all ops. An op's parameters, description, kernel and rule stand together in one class."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import numpy as np

from explorer.graph import Category, OperandError, Provider
from explorer.graph.dtypes import DType
from explorer.solver.facts import is_symbolic


@dataclass_transform(frozen_default=True, eq_default=False)
class Op:
    """A subclass is a frozen dataclass of its parameters. The first sentence of its docstring is shown to users.

    `run(self, *operands)` is the kernel. It gives one value or a tuple, never changes its operands, and raises
    OperandError for operands that do not fit. An operand that is left out is None.

    `async infer(self, s, *operands)` is the rule, in the vocabulary of `explorer.solver.engine.rules`. Which input
    dims an output dim's term is made of is also the op's axis mapping. A rule also states the op's cost,
    with `s.count_macs`, so an op that is made of others has theirs.
    """

    category: ClassVar[Category] = Category.OTHER
    rule_provider: ClassVar[Provider] = Provider.OURS
    kernel_provider: ClassVar[Provider] = Provider.OURS
    stateful: ClassVar[bool] = False
    """The kernel takes a Context before its operands, and is never folded."""
    has_effect: ClassVar[bool] = False
    """It changes the state, so a run of the whole model runs it even if no output needs it."""
    elementwise: ClassVar[bool] = False
    """Each element of the result depends on the operands' elements at that place only."""
    moves: ClassVar[slice] = slice(0)
    """The operands whose elements it only copies. Its kernel must take any dtype there, `object` too."""
    keeps_order: ClassVar[bool] = False
    """It only reshapes or broadcasts its first operand, so a result of the same shape is that operand."""
    lost_axis: ClassVar[str] = "reduced"
    """What becomes of an axis of an operand that no axis of the result follows."""

    if TYPE_CHECKING:

        @property
        def run(self) -> Callable[..., Any]: ...
        @property
        def infer(self) -> Callable[..., Coroutine[Any, Any, None]]: ...

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, frozen=True, eq=False)

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self) or "").split("\n\n")[0].split())

    @property
    def state_key(self) -> str | None:
        """The entry of the session's state that it reads or writes."""
        return None

    def kernel(self) -> Callable[..., Any]:
        """What the machine calls. Override it to choose a kernel once rather than at every call."""
        return self.run

    def overwriting(self) -> Callable[..., Any] | None:
        """A kernel for float32 that also takes `out`, an operand that it may write its result over.

        That is the first operand; or, for an elementwise op, any that has the result's shape.
        """
        return None

    def updating(self) -> Callable[..., Any] | None:
        """A kernel that changes its first operand, a sequence that nothing else holds, in place of copying it."""
        return None

    def moved(self, operand_count: int) -> Sequence[int]:
        return range(operand_count)[self.moves]

    def parameters(self, stored: Sequence[int]) -> int:
        """How many learned numbers it has, given how many stored elements lie behind each operand."""
        return sum(stored)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        """The result for small values of which some are object arrays holding Dims; None if there is no telling."""
        moved = self.moved(len(values))
        if any(value is not None and is_symbolic(value) for at, value in enumerate(values) if at not in moved):
            return None
        operands = [
            value if value is None or at not in moved else value.astype(object) for at, value in enumerate(values)
        ]
        return self.kernel()(*operands)


def axis_index(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise OperandError(f"axis {axis} does not exist in a tensor of rank {rank}")
    return int(axis) % rank


def axis_indices(axes: Sequence[int], rank: int) -> list[int]:
    indices = [axis_index(axis, rank) for axis in axes]
    if len(set(indices)) < len(indices):
        raise OperandError(f"the axes {list(axes)} name one axis twice")
    return indices


def ints(operand: Any) -> list[int]:
    """A small integer tensor as a flat list."""
    return operand.ravel().tolist()


def int64s(values: Any) -> np.ndarray[Any, Any] | None:
    """An attribute as the operand that it later became."""
    return None if values is None else np.array(values, np.int64)
