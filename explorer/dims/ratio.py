"""Sizes that pass through floating point, as in `floor(float(H) * 0.5)`."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from explorer.dims.algebra import Size, ceil_div
from explorer.dims.choices import truncating_div

_MAX_FACTOR = 1 << 10  # leaves a size 14 of float32's 24 bits before a product rounds


@dataclass(frozen=True)
class Ratio:
    """A float that is exactly `numerator / denominator`, or the nearest float to it if `rounded`.

    The nearest float has the same floor and ceiling as the quotient, but further arithmetic on it
    could go astray, so that gives None.
    """

    numerator: Size
    denominator: int = 1
    rounded: bool = False

    @classmethod
    def of(cls, number: Ratio | float) -> Ratio | None:
        if isinstance(number, Ratio):
            return number
        if not abs(number) <= _MAX_FACTOR:
            return None
        fraction = Fraction(float(number))
        fits = max(abs(fraction.numerator), fraction.denominator) <= _MAX_FACTOR
        return cls(fraction.numerator, fraction.denominator) if fits else None

    def plus(self, other: Ratio, sign: int = 1) -> Ratio | None:
        total = self.numerator * other.denominator + sign * other.numerator * self.denominator
        return self._result(other, total, self.denominator * other.denominator)

    def times(self, other: Ratio) -> Ratio | None:
        return self._result(other, self.numerator * other.numerator, self.denominator * other.denominator)

    def over(self, other: Ratio) -> Ratio | None:
        if not isinstance(other.numerator, int) or other.numerator <= 0:
            return None
        return self._result(other, self.numerator * other.denominator, self.denominator * other.numerator)

    def _result(self, other: Ratio, numerator: Size, denominator: int) -> Ratio | None:
        if self.rounded or other.rounded or denominator > _MAX_FACTOR:
            return None
        return Ratio(numerator, denominator, rounded=denominator.bit_count() != 1)

    def floor(self) -> Size:
        return self.numerator // self.denominator

    def ceil(self) -> Size:
        return ceil_div(self.numerator, self.denominator)

    def truncate(self) -> Size | None:
        return truncating_div(self.numerator, self.denominator)
