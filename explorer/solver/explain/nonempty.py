"""Facts and requirements as they read when no input is empty."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from explorer.dims import Condition, Size, bounds, substitute, symbol, symbols_of
from explorer.dims.algebra import symbols_in, weight
from explorer.solver.facts import Fact


class NonEmptyInputs:
    """The supposition that every axis of the inputs has at least one element."""

    def __init__(self, inputs: Iterable[Fact]) -> None:
        sizes = [size for fact in inputs for size in fact.shape or ()]
        self._axes = symbols_of(*sizes) & set(map(str, sizes))
        """The symbols that are a whole axis. An axis of `past + 1` says nothing about `past`."""
        self._shortest = functools.cache(lambda size: min(size, self._narrowed(size), key=weight))

    def plain(self, fact: Fact) -> Fact:
        """The fact with each size in its shortest form."""
        return fact.map(self._shortest)

    def implies(self, condition: Condition) -> bool:
        return condition.map(self._narrowed).decide() is True

    def _narrowed(self, size: Size) -> Size:
        axes = {str(each): bounds(each) for each in symbols_in(size) if str(each) in self._axes}
        try:
            return substitute(size, {name: symbol(name, 1, high) for name, (low, high) in axes.items() if low < 1})
        except ZeroDivisionError:
            return size
