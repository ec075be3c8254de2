"""Variables of a declared type that outlive a run, and whose sizes may change from one run to the next."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer.dims import bounds
from explorer.graph import Array, Context, OperandError, ValueType, describe
from explorer.graph.dtypes import dtype_name
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.effects import Cell, Transfer, copy
from explorer.ops.state.stores import Keyed
from explorer.solver import Rules, Variable


class _Declared(Keyed):
    declared: ValueType
    """A size that is not a number only sets bounds."""

    def _bounds(self) -> list[tuple[float, float]]:
        return [(0, np.inf) if size is None else bounds(size) for size in self.declared.shape or ()]

    def _checked(self, data: Array, noun: str) -> Array:
        dtype, shape = self.declared.dtype, self.declared.shape
        if (
            (dtype is not None and data.dtype != dtype)
            or (shape is not None and data.ndim != len(shape))
            or any(not low <= size <= high for (low, high), size in zip(self._bounds(), data.shape, strict=False))
        ):
            raise OperandError(f"{noun} is {describe(data)}, but the variable {self.key!r} is {self._written()}")
        return data

    def _written(self) -> str:
        if self.declared.shape is None:
            return str(self.declared)
        sizes = (
            str(low) if low == high else f"{low or ''}..{high}".removesuffix("inf") for low, high in self._bounds()
        )
        return f"{dtype_name(self.declared.dtype)}[{', '.join('?' if size == '..' else size for size in sizes)}]"

    def _infer_fit(self, s: Rules, x: Variable) -> None:
        why = f"{x.title} must fit the variable {self.key!r}, which is {self._written()}"
        if self.declared.dtype is not None:
            s.equals(x.dtype, self.declared.dtype, why=why)
        if self.declared.shape is not None:
            for dim, (low, high) in zip(s.ranked(x, len(self.declared.shape)), self._bounds(), strict=True):
                if low == high:
                    s.equals(dim, low, why=why)
                    continue
                s.require(dim >= low, why)
                if high < np.inf:
                    s.require(dim <= high, why)


class ReadValue(_Declared):
    """Gives what an earlier run stored in a variable; in the first run, its input, or zeros if it has none."""

    like_initial: bool = False
    """The variable keeps the dtype and shape of the input."""

    def run(self, context: Context, initial: Array | None = None) -> Array:
        if initial is not None:
            self._checked(initial, "its input")
        if self.key not in context.state:
            return self._zeros() if initial is None else initial
        stored = self._checked(context.state[self.key], "what is stored")
        if self.like_initial and initial is not None and (stored.dtype, stored.shape) != (initial.dtype, initial.shape):
            raise OperandError(f"{self.key!r} holds {describe(stored)}, but must be {describe(initial)} like its input")
        return stored

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        return self._read(context, has_default=bool(operands))

    def _zeros(self) -> Array:
        if self.declared.dtype is None or self.declared.shape is None:
            raise OperandError(
                f"the variable {self.key!r} has no input, nor a dtype and a rank for zeros. Set it first"
            )
        check_allocation([int(low) for low, _ in self._bounds()], 8)
        return np.zeros([int(low) for low, _ in self._bounds()], self.declared.dtype)

    async def infer(self, s: Rules, initial: Variable | None = None) -> None:
        y = s.output
        if initial is not None:
            self._infer_fit(s, initial)
        if initial is not None and self.like_initial:
            return s.like(y, initial)
        if self.declared.dtype is not None:
            s.equals(y.dtype, self.declared.dtype)
        if self.declared.shape is not None:
            sizes = [
                s.data_dependent(f"dim{axis}", at_least=low, at_most=high if high < np.inf else None)
                for axis, (low, high) in enumerate(self._bounds())
            ]
            s.shaped(y, sizes)
        return None


class Assign(_Declared):
    """Stores its input in a variable, for the next run to read."""

    has_effect = True
    is_sink = True
    elementwise = True
    moves = slice(1)

    def run(self, context: Context, x: Array) -> Array:
        context.state[self.key] = self._checked(x, "its input")
        return x

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        yield copy(0)
        yield copy(0, Cell(self.key))

    async def infer(self, s: Rules, x: Variable) -> None:
        self._infer_fit(s, x)
        for y in s.outputs:
            s.like(y, x)
