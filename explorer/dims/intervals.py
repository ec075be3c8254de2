"""Interval arithmetic on exact integers, with infinite ends."""

from __future__ import annotations

import math

from explorer.dims.atoms import Interval

INF = math.inf
_HUGE = 1 << 256  # ends past this are loosened, so that mixing them with an infinity cannot overflow


def times(left: Interval, right: Interval) -> Interval:
    corners = [a * b if a and b else 0 for a in left for b in right]
    low, high = min(corners), max(corners)
    return (-INF if low < -_HUGE else min(low, _HUGE)), (INF if high > _HUGE else max(high, -_HUGE))


def floor_div(end: float, divisor: int) -> float:
    return end if end in (INF, -INF) else end // divisor


def quotient(dividend: Interval, divisor: Interval) -> Interval:
    """Bounds on `a // b`, given that b is not 0."""
    low, high = dividend
    if divisor[0] < 0:
        reach = max(-low, high)
        return -reach, reach
    least, most = max(int(divisor[0]), 1), divisor[1]
    by_most = (0, 0) if most == INF else tuple(floor_div(end, max(int(most), 1)) for end in dividend)
    return (
        floor_div(low, least) if low < 0 else by_most[0],
        floor_div(high, least) if high >= 0 else by_most[1],
    )
