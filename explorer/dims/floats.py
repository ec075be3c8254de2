"""Floats that are computed from sizes, as in `ceil(float32(float32(441 * n) / 160))`.

An expression means what its text means in Python: arithmetic is in float64, and `float32(x)` rounds to the nearest
float32. One float32 operation is written `float32(a / b)`, which gives the same bits. A rounding step is left out only
where it provably changes nothing (see `explorer.dims.guarantee`), so `floor(float32(n / 2))` becomes `n // 2`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from explorer.dims import atoms
from explorer.dims.algebra import Size, as_atom, bounds, ceil_div, from_atom, terms_of, weight
from explorer.dims.atoms import Kind
from explorer.dims.choices import is_less, maximum, minimum
from explorer.dims.guarantee import guaranteed_bounds, magnitude
from explorer.dims.intervals import INF

FLOAT32_BITS = 24
FLOAT64_BITS = 53

_LARGEST_DENOMINATOR = 1 << 100  # keeps an exact quotient clear of float32's subnormal numbers
_SIMPLE_DENOMINATOR = 1000
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}

Bounds = Callable[[Size], tuple[float, float]]


class Real:
    """A float whose value depends on sizes."""

    @property
    def operands(self) -> tuple[Real, ...]:
        return ()

    @property
    def sizes(self) -> tuple[Size, ...]:
        """The integer expressions in it."""
        return tuple(size for operand in self.operands for size in operand.sizes)

    @functools.cached_property
    def weight(self) -> int:
        """The length of the expression, counted in atoms and operations."""
        return 1 + sum(operand.weight for operand in self.operands)

    @property
    def is_whole(self) -> bool:
        """Whether its value is always an integer."""
        return all(operand.is_whole for operand in self.operands)

    def map(self, change: Callable[[Size], Size]) -> Real:
        """The same computation on changed sizes, simplified again."""
        raise NotImplementedError

    def interval(self, bounds_of: Bounds = bounds) -> tuple[float, float]:
        """Bounds on its value, given a function that bounds its sizes."""
        raise NotImplementedError

    @property
    def may_divide_by_zero(self) -> bool:
        return any(operand.may_divide_by_zero for operand in self.operands)

    def floor(self) -> Size:
        return self._to_integer(Kind.FLOOR)

    def ceil(self) -> Size:
        return self._to_integer(Kind.FLOOR if self.is_whole else Kind.CEIL)

    def truncate(self) -> Size:
        """Rounds toward zero, as a cast to an integer type does."""
        if self.is_whole or self.interval()[0] >= 0:
            return self.floor()
        return maximum(self.floor(), 0) + minimum(self.ceil(), 0)

    def _to_integer(self, kind: Kind) -> Size:
        if quotient := self._quotient_with_same_floor_and_ceiling():
            return operator.floordiv(*quotient) if kind is Kind.FLOOR else ceil_div(*quotient)
        round_end = math.floor if kind is Kind.FLOOR else math.ceil
        low, high = (round_end(end) if math.isfinite(end) else end for end in self.interval())
        if low == high and math.isfinite(low):
            return int(low)
        if all(isinstance(size, int) for size in self.sizes):
            raise ZeroDivisionError(f"{self} is not finite")
        return from_atom(atoms.intern(kind, tuple(dict.fromkeys(self.sizes)), (low, high), formula=self))

    def _quotient_with_same_floor_and_ceiling(self, bits: int = FLOAT64_BITS) -> tuple[Size, Size] | None:
        """Integers whose quotient has the floor and the ceiling that this has, once rounded to `bits` bits.

        If `abs(a) <= 2 ** bits`, then `a / b` is an integer, or is at least `1 / b` away from every integer. Rounding
        moves it by less than that.
        """
        return None


@dataclass(frozen=True, repr=False)
class Exact(Real):
    """Exactly `numerator / denominator`. The denominator is a power of two."""

    numerator: Size
    denominator: int = 1

    @classmethod
    def reduced(cls, numerator: Size, denominator: int) -> Exact:
        shared = math.gcd(_content(numerator), denominator)
        return cls(numerator // shared if shared > 1 else numerator, denominator // shared)

    @property
    def sizes(self) -> tuple[Size, ...]:
        return (self.numerator,)

    @property
    def weight(self) -> int:
        return weight(self.numerator)

    @property
    def is_whole(self) -> bool:
        return self.denominator == 1

    @property
    def constant(self) -> float | None:
        return self.numerator / self.denominator if isinstance(self.numerator, int) else None

    def map(self, change: Callable[[Size], Size]) -> Real:
        return Exact.reduced(change(self.numerator), self.denominator)

    def interval(self, bounds_of: Bounds = bounds) -> tuple[float, float]:
        low, high = bounds_of(self.numerator)
        return low / self.denominator, high / self.denominator

    def fits(self, bits: int) -> bool:
        """Whether a significand of this many bits holds it without rounding."""
        content = _content(self.numerator)
        if content == 0:
            return True
        significand = self.numerator // (content & -content)  # factors of two go into the exponent
        rounded = as_atom(significand, Kind.FLOOR) or as_atom(significand, Kind.CEIL)
        if rounded and isinstance(rounded.formula, Float32) and bits >= FLOAT32_BITS:
            return True
        return magnitude(significand) <= 1 << bits

    def _quotient_with_same_floor_and_ceiling(self, bits: int = FLOAT64_BITS) -> tuple[Size, Size] | None:
        return (self.numerator, self.denominator) if bits == FLOAT64_BITS or self.fits(bits) else None

    def __repr__(self) -> str:
        if self.is_whole:
            return str(self.numerator)
        if self.constant is not None:
            return repr(self.constant)
        return f"{_operand(Exact(self.numerator))} / {self.denominator}"


@dataclass(frozen=True, repr=False)
class Float64(Real):
    """One of `+ - * /`, rounded to float64."""

    sign: str
    left: Real
    right: Real

    @property
    def operands(self) -> tuple[Real, ...]:
        return self.left, self.right

    @property
    def is_whole(self) -> bool:
        return self.sign != "/" and super().is_whole

    @property
    def may_divide_by_zero(self) -> bool:
        low, high = self.right.interval()
        return (self.sign == "/" and low <= 0 <= high) or super().may_divide_by_zero

    def map(self, change: Callable[[Size], Size]) -> Real:
        return calculate(self.sign, self.left.map(change), self.right.map(change))

    def interval(self, bounds_of: Bounds = bounds) -> tuple[float, float]:
        left, right = self.left.interval(bounds_of), self.right.interval(bounds_of)
        if self.sign == "/" and right[0] <= 0 <= right[1]:
            return -INF, INF
        # Rounding keeps order, so the extremes lie at the corners. The other corners cover one that is NaN.
        corners = [_OPERATORS[self.sign](a, b) for a in left for b in right]
        numbers = [corner for corner in corners if not math.isnan(corner)]
        return min(numbers, default=-INF), max(numbers, default=INF)

    def _quotient_with_same_floor_and_ceiling(self, bits: int = FLOAT64_BITS) -> tuple[Size, Size] | None:
        left, right = self.left, self.right
        if self.sign != "/" or not isinstance(left, Exact) or not isinstance(right, Exact):
            return None
        dividend, divisor = left.numerator * right.denominator, right.numerator * left.denominator
        if isinstance(divisor, int):
            shared = math.gcd(_content(dividend), divisor) * (1 if divisor > 0 else -1)
            dividend, divisor = dividend // shared, divisor // shared
        is_plain = bounds(divisor)[0] > 0 and magnitude(divisor) <= 1 << FLOAT64_BITS
        return (dividend, divisor) if is_plain and magnitude(dividend) <= 1 << bits else None

    def __repr__(self) -> str:
        return f"{_operand(self.left)} {self.sign} {_operand(self.right)}"


@dataclass(frozen=True, repr=False)
class Float32(Real):
    """The float32 that is nearest to its operand."""

    operand: Real

    @property
    def operands(self) -> tuple[Real, ...]:
        return (self.operand,)

    def map(self, change: Callable[[Size], Size]) -> Real:
        return float32(self.operand.map(change))

    def interval(self, bounds_of: Bounds = bounds) -> tuple[float, float]:
        low, high = self.operand.interval(bounds_of)
        return _nearest_float32(low), _nearest_float32(high)

    def _quotient_with_same_floor_and_ceiling(self, bits: int = FLOAT64_BITS) -> tuple[Size, Size] | None:
        return self.operand._quotient_with_same_floor_and_ceiling(FLOAT32_BITS)

    def _to_integer(self, kind: Kind) -> Size:
        """Writes `floor(float32(float32(0.7) * n))` as `7 * n // 10`, if `n` is small enough."""
        if isinstance(self.operand, Exact) and not isinstance(self.operand.numerator, int):
            content = _content(self.operand.numerator)
            factor, size = Fraction(content, self.operand.denominator), self.operand.numerator // content
            simple = factor.limit_denominator(_SIMPLE_DENOMINATOR)
            if _scales_alike(factor, simple, size, kind):
                divide = operator.floordiv if kind is Kind.FLOOR else ceil_div
                return divide(simple.numerator * size, simple.denominator)
        return super()._to_integer(kind)

    def __repr__(self) -> str:
        operand = self.operand
        if isinstance(operand, Float64):
            return f"float32({_float32_operand(operand.left)} {operand.sign} {_float32_operand(operand.right)})"
        if isinstance(operand, Exact) and not operand.is_whole:
            content = _content(operand.numerator)
            factor, rest = Exact(content, operand.denominator), Exact(operand.numerator // content)
            if factor.fits(FLOAT32_BITS) and rest.fits(FLOAT32_BITS):
                return f"float32({_float32_operand(factor)} * {_operand(rest)})"
        return f"float32({operand})"


def real(number: Real | Size | float) -> Real:
    """A size or a finite number as a `Real`."""
    if isinstance(number, float):
        return Exact(*number.as_integer_ratio())
    return number if isinstance(number, Real) else Exact(number)


def float32(number: Real) -> Real:
    """`number` rounded to float32."""
    if isinstance(number, Exact):
        if number.constant is not None and math.isfinite(nearest := _nearest_float32(number.constant)):
            return real(nearest)
        is_normal = number.denominator <= _LARGEST_DENOMINATOR and magnitude(number.numerator) <= _LARGEST_DENOMINATOR
        if is_normal and number.fits(FLOAT32_BITS):
            return number
    return number if isinstance(number, Float32) else Float32(number)


def calculate(sign: str, left: Real, right: Real) -> Real:
    """One of `+ - * /` in float64."""
    a, b = (number.constant if isinstance(number, Exact) else None for number in (left, right))
    if a is not None and b is not None and math.isfinite(result := _OPERATORS[sign](a, b)):
        return real(result)
    if sign == "/" and b == 0:
        raise ZeroDivisionError
    neutral = 0 if sign in "+-" else 1
    if b == neutral or (a == neutral and sign in "+*"):
        return left if b == neutral else right
    exact = _without_rounding(sign, left, right) if isinstance(left, Exact) and isinstance(right, Exact) else None
    if exact and exact.denominator <= _LARGEST_DENOMINATOR and exact.fits(FLOAT64_BITS):
        return exact
    return Float64(sign, right, left) if sign == "*" and b is not None else Float64(sign, left, right)


def is_below(left: Real, right: Real) -> Size | None:
    """The truth of `left < right` as 1, 0 or a Dim. None if it has no form in integers."""
    # Rounding to float32 cannot carry an integer across another that lies within float32's consecutive integers.
    limit = 1 << FLOAT32_BITS
    if (size := _rounded_size(left)) is not None and isinstance(right, Exact) and right.is_whole:
        low, high = guaranteed_bounds(right.numerator)
        if -limit < low and high <= limit:
            return is_less(size, right.numerator)
    if (size := _rounded_size(right)) is not None and isinstance(left, Exact) and left.is_whole:
        low, high = guaranteed_bounds(left.numerator)
        if -limit <= low and high < limit:
            return is_less(left.numerator, size)
    if right.is_whole:
        return is_less(left.floor(), right.floor())
    return is_less(left.floor(), right.ceil()) if left.is_whole else None


def _scales_alike(factor: Fraction, simple: Fraction, size: Size, kind: Kind) -> bool:
    """Whether `float32(factor * size)` is sure to have the floor (or the ceiling) of `simple * size`."""
    low, high = guaranteed_bounds(size)
    if low < 0 or high == INF:
        return False
    error, rounding = factor - simple, Fraction(1, 1 << FLOAT32_BITS)
    # Where `simple * size` is an integer, the error must not change the floor or ceiling, or must be rounded away.
    is_harmless = (error >= 0 if kind is Kind.FLOOR else error <= 0) or abs(error) < simple * rounding / 2
    # Elsewhere it is at least `1 / simple.denominator` from an integer, and both errors together must be less.
    return is_harmless and (abs(error) + factor * rounding) * int(high) * simple.denominator < 1


def _rounded_size(number: Real) -> Size | None:
    """The size, if `number` is a size cast to float32."""
    if isinstance(number, Float32) and isinstance(number.operand, Exact) and number.operand.is_whole:
        return number.operand.numerator
    return None


def _without_rounding(sign: str, left: Exact, right: Exact) -> Exact | None:
    if sign == "*":
        return Exact.reduced(left.numerator * right.numerator, left.denominator * right.denominator)
    a, b = left.numerator * right.denominator, right.numerator * left.denominator
    if sign != "/":
        return Exact.reduced(_OPERATORS[sign](a, b), left.denominator * right.denominator)
    if not isinstance(b, int):
        return None
    shared = math.gcd(_content(a), b) * (1 if b > 0 else -1)
    return Exact(a // shared, b // shared) if (b // shared).bit_count() == 1 else None


def _content(size: Size) -> int:
    """The greatest common divisor of the coefficients."""
    return math.gcd(*terms_of(size).values())


def _nearest_float32(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def _operand(number: Real) -> str:
    text = str(number)
    is_constant = isinstance(number, Exact) and number.constant is not None
    return text if is_constant or isinstance(number, Float32) or text.isidentifier() else f"({text})"


def _float32_operand(number: Real) -> str:
    """As `_operand`, but writes 0.699999988079071 as `float32(0.7)`."""
    if isinstance(number, Exact) and (value := number.constant) is not None and _nearest_float32(value) == value:
        short = str(np.float32(value))
        if not number.is_whole and Fraction(short) != Fraction(value):
            return f"float32({short})"
    return _operand(number)
