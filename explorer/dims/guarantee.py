"""The range of sizes within which facts are guaranteed to be exact."""

from __future__ import annotations

from explorer.dims.algebra import Size, bounds, memoised, symbol, symbols_in
from explorer.dims.atoms import Interval
from explorer.dims.intervals import INF
from explorer.dims.substitution import substitute

LARGEST_SIZE = 1 << 24
"""The magnitude up to which a symbol with no bound of its own is covered. All such sizes are exact in float32."""


@memoised
def guaranteed_bounds(size: Size) -> Interval:
    """An interval that holds `size` while no unbounded symbol exceeds `LARGEST_SIZE` in magnitude.

    Use it only to rule out rounding and overflow. Everything else must use `bounds`, which assumes nothing.
    """
    capped = {}
    for each in symbols_in(size):
        low, high = bounds(each)
        new_low = -LARGEST_SIZE if low == -INF and high > -LARGEST_SIZE else low
        new_high = LARGEST_SIZE if high == INF and low < LARGEST_SIZE else high
        if (new_low, new_high) != (low, high):
            capped[str(each)] = symbol(str(each), new_low, new_high)
    try:
        return bounds(substitute(size, capped))
    except ZeroDivisionError:
        return bounds(size)


def magnitude(size: Size) -> float:
    """The largest absolute value within `guaranteed_bounds`."""
    return max(map(abs, guaranteed_bounds(size)))
