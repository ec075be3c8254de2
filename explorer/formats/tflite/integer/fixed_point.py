"""The fixed-point arithmetic of LiteRT and gemmlowp, on int64 arrays.

A number in the format Qm has `m` integer bits, a sign, and the rest of its 16 or 32 bits as a fraction.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


def round_half_away(x: Any) -> Any:
    """C's `round`, in the dtype of `x`."""
    whole = np.trunc(x)
    return whole + np.trunc(2 * (x - whole))


def shift_right(x: Any, bits: Any) -> Any:
    """`x / 2**bits`, with halves rounded away from zero."""
    half = np.left_shift(1, bits, dtype=np.int64) >> 1
    return (x + half - ((x < 0) & (half > 0))) >> bits


def bit_length(x: Any) -> Any:
    return np.frexp(x)[1].astype(np.int64)


def wrapped(x: Any) -> Any:
    """What is left of an integer in an int32."""
    return np.asarray(x).astype(np.int32).astype(np.int64)


def as_multiplier(factor: Any) -> tuple[Any, Any]:
    """A real factor as a Q0 multiplier and a power of two."""
    fraction, exponent = np.frexp(np.asarray(factor, np.float64))
    multiplier = round_half_away(fraction * 2**31).astype(np.int64)
    carries = multiplier == 2**31
    multiplier, exponent = multiplier >> carries, exponent.astype(np.int64) + carries
    return multiplier * (exponent >= -31), exponent * (exponent >= -31)


def multiply(x: Any, multiplier: Any, exponent: Any) -> Any:
    """`x * multiplier * 2**exponent`. It rounds twice: after the product, and after the shift."""
    if np.any(exponent > 0):
        x = wrapped(x << np.maximum(exponent, 0))
    return shift_right((x * multiplier + 2**30) >> 31, np.maximum(-exponent, 0))


def rescale(x: Any, factor: Any) -> Any:
    """An int32 times a real factor."""
    return multiply(x, *as_multiplier(factor))


def rescale_wide(x: Any, factor: Any) -> Any:
    """An int64 sum times a real factor, of which only 16 bits are used."""
    multiplier, exponent = as_multiplier(factor)
    bits = 15 - exponent
    return wrapped((x * np.minimum((multiplier + 2**15) >> 16, 2**15 - 1) + (1 << (bits - 1))) >> bits)


def rescale_exactly(x: Any, factor: Any) -> Any:
    """A sum times a real factor in float64, with one rounding."""
    return round_half_away(x * factor).astype(np.int64)


@dataclass(frozen=True)
class Word:
    """Fixed-point functions on numbers of a given width, sign included."""

    bits: int

    @property
    def one(self) -> int:
        """The nearest that Q0 gets to 1."""
        return 2 ** (self.bits - 1) - 1

    def constant(self, real: float, integer_bits: int = 0) -> Any:
        """Constants are rounded to 32 bits first."""
        return shift_right(np.int64(round(real * 2 ** (31 - integer_bits))), 32 - self.bits)

    def saturated(self, x: Any) -> Any:
        return np.clip(x, -self.one - 1, self.one)

    def times(self, a: Any, b: Any) -> Any:
        """The product, which has the integer bits of both factors."""
        return np.minimum((a * b + 2 ** (self.bits - 2)) >> (self.bits - 1), self.one)

    def exp(self, x: Any, integer_bits: int) -> Any:
        """exp(x) in Q0, for x <= 0: a polynomial for the last quarter, times a constant for each higher bit."""
        fraction_bits = self.bits - 1 - integer_bits
        quarter = 1 << (fraction_bits - 2)
        rest = (x & (quarter - 1)) - quarter
        y = self._exp_of_quarter(self.saturated(rest << integer_bits))
        for power in range(-2, min(integer_bits, 5)):
            factor = self.constant(math.exp(-(2.0**power)))
            y = np.where((rest - x) >> (fraction_bits + power) & 1, self.times(y, factor), y)
        return np.where(x == 0, self.one, np.where(x < -(32 << fraction_bits), 0, y))

    def _exp_of_quarter(self, a: Any) -> Any:
        """exp(a) for -1/4 <= a < 0, by a Taylor series of degree 4 around -1/8."""
        x = a + (1 << (self.bits - 4))
        square = self.times(x, x)
        higher = shift_right(self.times(square, square), 2) + self.times(square, x)
        series = x + shift_right(self.times(higher, self.constant(1 / 3)) + square, 1)
        centre = self.constant(math.exp(-1 / 8))
        return self.saturated(centre + self.times(centre, series))

    def _twice_reciprocal(self, x: Any) -> Any:
        """2 / (1 + x) in Q2, for 0 <= x <= 1, by three steps of Newton's method."""
        half = (x + self.one + 1) // 2
        y = self.constant(48 / 17, 2) + self.times(half, self.constant(-32 / 17, 2))
        for _ in range(3):
            y = y + self.saturated(self.times(y, (1 << (self.bits - 3)) - self.times(half, y)) << 2)
        return y

    def one_over_one_plus(self, x: Any) -> Any:
        return self.saturated(self._twice_reciprocal(x) << 1)

    def logistic(self, x: Any, integer_bits: int) -> Any:
        y = self.one_over_one_plus(self.exp(-np.abs(x), integer_bits))
        return np.where(x > 0, y, np.where(x < 0, self.one - y, 1 << (self.bits - 2)))

    def tanh(self, x: Any, integer_bits: int) -> Any:
        ratio = self._twice_reciprocal(self.exp(-np.abs(x), integer_bits + 1)) - (1 << (self.bits - 3))
        return np.sign(x) * self.saturated(ratio << 2)


WORD16, WORD32 = Word(16), Word(32)


def reciprocal(x: Any, integer_bits: int) -> tuple[Any, Any]:
    """1 / x for a positive x, as a Q0 multiplier and the number of bits by which to shift it right."""
    headroom = 32 - bit_length(x)
    return WORD32.one_over_one_plus((x << headroom) - 2**31), integer_bits - headroom


def reciprocal_sqrt(x: Any) -> tuple[Any, Any]:
    """1 / sqrt(x) for an integer, as a Q0 multiplier and a power of two. It takes five steps of Newton's method."""
    times, saturated = WORD32.times, WORD32.saturated
    pairs = (29 - bit_length(x)) // 2  # the shift by pairs of bits that puts x between 2**27 and 2**29
    scaled = np.where(pairs < 0, x >> np.maximum(-2 * pairs, 0), x << np.maximum(2 * pairs, 0))
    half, y = shift_right(scaled >> 1, 1), np.int64(1 << 28)
    for _ in range(5):
        cube = saturated(times(times(y, y), y) << 6)
        y = saturated((times(3 << 27, y) - times(half, cube)) << 3)
    y, exponent = times(y, WORD32.constant(math.sqrt(0.5))), pairs - 11
    return np.where(x > 1, y << np.maximum(exponent, 0), WORD32.one), np.where(x > 1, np.minimum(exponent, 0), 0)


def logarithm(x: Any) -> Any:
    """log(x) in Q5, for a Q12 number of at least 1: a multiple of log(2), plus a Padé approximant for the rest."""
    times, saturated, constant = WORD32.times, WORD32.saturated, WORD32.constant
    root, sqrt_half = 2**0.25, constant(math.sqrt(0.5))
    # Of two ways to write x as 2**power * rest, one has its rest nearer to the centre of the approximant.
    bits, fewer_bits = bit_length(x), bit_length(times(x, sqrt_half))
    rest = np.minimum(saturated(times(x << (31 - bits), sqrt_half) << 1), saturated(x << (31 - fewer_bits)))
    power = np.maximum(((bits - 20) << 25) + 2**23, ((fewer_bits - 19) << 25) - 2**23)
    middle, gap = (rest + constant(1 / root) + 1) // 2, 2 * (rest - constant(1 / root))
    square = times(gap, gap)
    numerator = times(gap, rest) + times(times(gap, square), constant(11 / 240 * root))
    inner = constant(2 / root - root) + gap + times(constant(root / 20), square)
    inverse = WORD32.one_over_one_plus(times(middle, inner) + times(constant(root / 4), gap))
    return saturated((times(power, constant(math.log(2))) + times(shift_right(numerator, 6), inverse)) << 1)
