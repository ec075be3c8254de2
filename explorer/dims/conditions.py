"""Statements about sizes. Each prints as a Python expression and is decided yes, no or unknown."""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from explorer.dims.algebra import Dim, Size, bounds, common_factor, exact_quotient, from_terms, symbols_of, terms_of
from explorer.dims.atoms import Atom, Kind
from explorer.dims.choices import is_equal

_SEARCHED = 1 << 53  # float64 holds every integer up to here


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


def invert(atom: Atom, sign: int, constant: int) -> tuple[list[AtMost], bool]:
    """The bounds on the one size in a floor or ceiling that `sign * atom + constant >= 0` implies.

    For example, `floor(float32(1.5 * n)) >= 4` gives `n >= 3`. Also returns whether the converse holds.
    """
    formula, sizes = atom.formula, [size for size in atom.args if isinstance(size, Dim)]
    if formula is None or len(sizes) != 1:
        return [], False
    size, to_integer = sizes[0], math.floor if atom.kind is Kind.FLOOR else math.ceil

    def slacks(first: float, last: float) -> list[float]:
        """The extremes of the left side, while the size lies between `first` and `last`."""
        ends = formula.interval(lambda each: (first, last) if each == size else bounds(each))
        return [sign * (to_integer(end) if math.isfinite(end) else end) + constant for end in ends]

    low, high = bounds(size)
    rising = range(int(max(low, -_SEARCHED)), int(min(high, _SEARCHED)) + 1)
    falling = rising[::-1]
    too_small = bisect.bisect(rising, False, key=lambda last: max(slacks(low, last)) >= 0)
    too_large = bisect.bisect(falling, False, key=lambda first: max(slacks(first, high)) >= 0)
    least = rising[too_small - 1] + 1 if too_small else low
    most = falling[too_large - 1] - 1 if too_large else high
    conditions = [AtMost(int(least), size)] if too_small else []
    conditions += [AtMost(size, int(most))] if too_large else []
    return conditions, min(slacks(least, most)) >= 0
