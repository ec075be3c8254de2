"""Optionals: a tensor or a sequence that may be missing. In a run, one is its content or None."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph import Array, Container, OperandError, ValueType
from explorer.graph.dtypes import BOOL
from explorer.ops.base.measures import Measure
from explorer.ops.containers.elements import ContainerOp
from explorer.solver import Fact, Rules, Variable, given


def _same_content(s: Rules, x: Variable, *, optional: bool) -> None:
    y = s.output
    y.is_alias = True  # so that it is not taken for a tensor while its operand's container is unknown
    s.equals(y.container, given(lambda kind: (kind[0], optional), x.container))
    s.like(y, x)
    s.equals(y.items, x.items)


class EmptyOptional(ContainerOp):
    """An empty optional."""

    content: ValueType
    """The type of the missing content."""

    def run(self) -> None:
        return None

    async def infer(self, s: Rules) -> None:
        s.states(
            s.output, Fact(self.content.dtype, self.content.shape, self.content.container or Container.TENSOR, True)
        )


class WrapOptional(ContainerOp):
    """An optional that holds its input."""

    moves = slice(1)

    def run(self, x: Any) -> Any:
        return x

    async def infer(self, s: Rules, x: Variable) -> None:
        _same_content(s, x, optional=True)


class UnwrapOptional(ContainerOp):
    """What an optional holds; it must not be empty."""

    moves = slice(1)

    def run(self, x: Any) -> Any:
        if x is None:
            raise OperandError("the optional is empty")
        return x

    async def infer(self, s: Rules, x: Variable) -> None:
        _same_content(s, x, optional=False)


class HasElement(ContainerOp, Measure):
    """Whether an optional holds something."""

    lost_axis = "measured"

    def run(self, x: Any = None) -> Array:
        return np.array(x is not None)

    async def infer(self, s: Rules, x: Variable | None = None) -> None:
        s.equals(s.output.dtype, BOOL)
        s.ranked(s.output, 0)
        if x is not None:
            s.lists(s.output, [given(lambda kind: None if kind[1] else 1, x.container)])
