"""Facts and requirements as they read when no input is empty."""

from __future__ import annotations

import functools
from collections.abc import Container, Iterable

from explorer.dims import Condition, Dim, Size, bounds, substitute, symbol, symbols_of
from explorer.dims.algebra import symbols_in, weight
from explorer.dims.printing import format_terms
from explorer.solver.facts import Fact


class _PlainDim(Dim):
    """A sum that is written with the inputs' sizes first, as in `seq + i`: a length, and what a loop adds to it."""

    __slots__ = ("_axes",)

    def __init__(self, size: Dim, axes: Container[str]) -> None:
        super().__init__(size.terms)
        self._axes = axes

    def __repr__(self) -> str:
        return format_terms(self.terms, self._axes)


class NonEmptyInputs:
    """The supposition that every axis of the inputs has at least one element."""

    def __init__(self, inputs: Iterable[Fact]) -> None:
        sizes = [size for fact in inputs for size in fact.shape or ()]
        self._axes = symbols_of(*sizes) & set(map(str, sizes))
        """The symbols that are a whole axis. An axis of `past + 1` says nothing about `past`."""
        self._shortest = functools.cache(self._plain_size)

    def plain(self, fact: Fact) -> Fact:
        """The fact with each size in its shortest form."""
        return fact.map(self._shortest)

    def implies(self, condition: Condition) -> bool:
        return condition.map(self._narrowed).decide() is True

    def _plain_size(self, size: Size) -> Size:
        if weight(narrowed := self._narrowed(size)) >= weight(size):
            return size
        return _PlainDim(narrowed, self._axes) if isinstance(narrowed, Dim) and len(narrowed.terms) > 1 else narrowed

    def _narrowed(self, size: Size) -> Size:
        axes = {str(each): bounds(each) for each in symbols_in(size) if str(each) in self._axes}
        try:
            return substitute(size, {name: symbol(name, 1, high) for name, (low, high) in axes.items() if low < 1})
        except ZeroDivisionError:
            return size
