"""Ops for nodes that cannot run. Running one raises an error that says why."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NoReturn

from explorer.graph import OperandError, Provider
from explorer.graph.operation import CannotRun
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


class _StandIn(Op):
    rule_provider = Provider.NONE
    kernel_provider = Provider.NONE
    lost_axis = "lost"

    @property
    def identity(self) -> Hashable:
        return self  # nothing is known about what it computes

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        """Infers nothing. The model may still be valid, so this reports no conflict."""


class Unimplemented(_StandIn):
    """A form of a known op that the explorer does not implement."""

    feature: str

    def run(self, *operands: Any) -> NoReturn:
        raise CannotRun(f"{self.feature} is not implemented")


class Refused(_StandIn):
    """A node that is well formed, but is never run."""

    reason: str

    @property
    def summary(self) -> str:
        return f"It is never run: {self.reason}."

    def run(self, *operands: Any) -> NoReturn:
        raise CannotRun(f"{self.reason}. Ask for outputs that do not need it, or supply its own with debugger.set()")


class Malformed(_StandIn):
    """A node that does not fit its op's specification."""

    reason: str

    def run(self, *operands: Any) -> NoReturn:
        raise OperandError(self.reason)

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        raise OperandError(self.reason)
