"""Turns a bound on a rounded float into bounds on the size in it: `floor(float32(1.5 * n)) >= 4` is `n >= 3`."""

from __future__ import annotations

import bisect
import math
from typing import NamedTuple

from explorer.dims.algebra import Dim, bounds
from explorer.dims.atoms import Atom, Kind
from explorer.dims.conditions import AtMost

_SEARCHED = 1 << 53  # float64 holds every integer up to here


class Inversion(NamedTuple):
    conditions: list[AtMost]
    """Conditions that follow from the bound."""
    is_equivalent: bool
    """Whether the bound also follows from the conditions."""


def invert(atom: Atom, sign: int, constant: int) -> Inversion:
    """What `sign * atom + constant >= 0` says about the size in a floor or ceiling, if there is only one."""
    formula, sizes = atom.formula, [size for size in atom.args if isinstance(size, Dim)]
    if formula is None or len(sizes) != 1:
        return Inversion([], False)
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
    return Inversion(conditions, min(slacks(least, most)) >= 0)
