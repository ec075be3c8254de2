"""Statements about sizes. Each prints as a Python expression and is decided yes, no or unknown."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from explorer.dims.algebra import Dim, Size, bounds, common_factor, exact_quotient, from_terms, symbols_of, terms_of
from explorer.dims.choices import is_equal


@dataclass(frozen=True)
class Condition:
    left: Size
    right: Size

    @property
    def symbols(self) -> frozenset[str]:
        return symbols_of(self.left, self.right)

    def map(self, change: Callable[[Size], Size]) -> Self:
        return type(self)(change(self.left), change(self.right))

    @functools.cached_property
    def slacks(self) -> tuple[Size, ...]:
        """Expressions that are never negative if the condition holds."""
        gap = self.right - self.left
        return (gap,) if isinstance(self, AtMost) else (gap, -gap) if isinstance(self, Equal) else ()

    def decide(self) -> bool | None:
        raise NotImplementedError


class Equal(Condition):
    def decide(self) -> bool | None:
        verdict = is_equal(self.left, self.right)
        return bool(verdict) if isinstance(verdict, int) else None

    def __str__(self) -> str:
        gap = self.left - self.right
        factor = common_factor(gap)
        if isinstance(factor, Dim) and isinstance(rest := exact_quotient(gap, factor), Dim):
            return f"{Equal(rest, 0)} or {from_terms(dict.fromkeys(factor.terms, 1))} == 0"
        for form in (str(gap), str(-gap)):
            if "%" in form and not form.startswith("-") and len(form) < len(_compare(gap, "==", "==")):
                return f"{form} == 0"
        return _compare(gap, "==", "==")


class AtMost(Condition):
    def decide(self) -> bool | None:
        low, high = bounds(self.right - self.left)
        return True if low >= 0 else False if high < 0 else None

    def __str__(self) -> str:
        return _compare(self.left - self.right, "<=", ">=")


class Broadcastable(Condition):
    def options(self) -> list[Equal]:
        """The equalities that would satisfy this condition and are not known to be false."""
        ways = [Equal(self.left, self.right), Equal(self.left, 1), Equal(self.right, 1)]
        return [way for way in ways if way.decide() is not False]

    def decide(self) -> bool | None:
        options = self.options()
        return any(option.decide() for option in options) or (None if options else False)

    def __str__(self) -> str:
        return " or ".join(map(str, self.options())) or f"{self.left} == {self.right}"


def _compare(gap: Size, relation: str, mirrored: str) -> str:
    """`gap <relation> 0`, with symbols on the left and no minus signs before them."""
    terms = terms_of(gap)
    left = from_terms({monomial: times for monomial, times in terms.items() if monomial and times > 0})
    if left == 0 and not isinstance(gap, int):
        return _compare(-gap, mirrored, relation)
    return f"{left} {relation} {left - gap}"
