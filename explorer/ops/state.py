"""Memory that outlives a run."""

from __future__ import annotations

from typing import Any

from explorer.graph import Array, Category, Context, Misfit, describe, type_of
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


class _Stateful(Op):
    category = Category.STATE
    stateful = True

    key: str

    @property
    def state_key(self) -> str:
        return self.key


class Load(_Stateful):
    """Gives the tensor stored under a key, or its input if there is none yet."""

    def run(self, context: Context, default: Array) -> Array:
        stored = context.state.get(self.key, default)
        if type_of(stored) != type_of(default):
            raise Misfit(f"{self.key!r} holds {describe(stored)}, but must be {describe(default)} like its input")
        return stored

    async def infer(self, s: Rules, default: Variable) -> None:
        s.like(s.output, default)


class Store(_Stateful):
    """Stores its second input under a key, and passes its first on."""

    has_effect = True
    elementwise = True
    moves = slice(1)

    def run(self, context: Context, passed: Any, stored: Array) -> Any:
        context.state[self.key] = stored
        return passed

    async def infer(self, s: Rules, passed: Variable, stored: Variable) -> None:
        s.like(s.output, passed)  # not its value: folding that would drop the store
