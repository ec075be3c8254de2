"""Memory that outlives a run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from explorer.graph import Array, Context, OperandError, describe, type_of
from explorer.ops.base.effects import Cell, StateOp, Transfer, copy
from explorer.solver import Rules, Variable


class Keyed(StateOp):
    """An op that names its entry of the session's state itself, with no handle."""

    key: str

    @property
    def state_key(self) -> str:
        return self.key

    def _read(self, context: Context, has_default: bool) -> Iterator[Transfer]:
        if self.key in context.state:
            yield copy(Cell(self.key))
        elif has_default:
            yield copy(0)


class Load(Keyed):
    """Gives the tensor stored under a key, or its input if there is none yet."""

    def run(self, context: Context, default: Array) -> Array:
        stored = context.state.get(self.key, default)
        if type_of(stored) != type_of(default):
            raise OperandError(f"{self.key!r} holds {describe(stored)}, but must be {describe(default)} like its input")
        return stored

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        return self._read(context, has_default=True)

    async def infer(self, s: Rules, default: Variable) -> None:
        s.like(s.output, default)


class Store(Keyed):
    """Stores its second input under a key, and passes its first on."""

    has_effect = True
    elementwise = True
    moves = slice(1)

    def run(self, context: Context, passed: Any, stored: Array) -> Any:
        context.state[self.key] = stored
        return passed

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        yield copy(0)
        yield copy(1, Cell(self.key))

    async def infer(self, s: Rules, passed: Variable, stored: Variable) -> None:
        s.like(s.output, passed)  # not its value: folding that would drop the store
