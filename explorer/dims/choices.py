"""Minima, maxima, broadcasts and truth values of sizes."""

from __future__ import annotations

import math
from collections.abc import Iterable

from explorer.dims.algebra import Size, as_atom, bounds, linear_atoms, lowest, memoised, new_atom, weight
from explorer.dims.atoms import Kind


@memoised
def minimum(*sizes: Size) -> Size:
    return _extreme(Kind.MIN, sizes)


@memoised
def maximum(*sizes: Size) -> Size:
    return _extreme(Kind.MAX, sizes)


def clamp(size: Size, low: Size, high: Size) -> Size:
    return minimum(maximum(size, low), high)


def alternatives(size: Size, kind: Kind) -> list[Size]:
    """Sizes whose minimum (or maximum) is `size`."""
    splits = list(linear_atoms(size, Kind.MIN, Kind.MAX))
    if len(splits) == 1:
        atom, times, rest = splits[0]
        if (atom.kind is kind) == (times > 0):
            return [rest + times * arg for arg in atom.args]
    return [size]


def _extreme(kind: Kind, sizes: Iterable[Size]) -> Size:
    def beats(one: Size, other: Size) -> bool:
        return lowest(other - one if kind is Kind.MIN else one - other) >= 0

    def winners(candidates: Iterable[Size]) -> list[Size]:
        kept: list[Size] = []
        for size in sorted(candidates, key=weight):
            if not any(beats(other, size) for other in kept):
                kept = [other for other in kept if not beats(size, other)] + [size]
        return kept

    args = winners(sizes)
    if len(args) > 1:
        args = winners(choice for size in args for choice in alternatives(size, kind))
    if len(args) == 1:
        return args[0]
    pick = min if kind is Kind.MIN else max
    lows, highs = zip(*map(bounds, args), strict=True)
    return new_atom(kind, tuple(args), (pick(lows), pick(highs)))


@memoised
def tidy(size: Size) -> Size:
    """The same size written shorter, if possible: `n - max(n - 8, 0)` is `min(n, 8)`."""
    forms = [_extreme(kind, parts) for kind in (Kind.MIN, Kind.MAX) if len(parts := alternatives(size, kind)) > 1]
    return min([size, *forms], key=weight)


def truncating_div(dividend: Size, divisor: Size) -> Size | None:
    """Division rounded toward zero, if the divisor's sign is known."""
    low, high = bounds(divisor)
    if low >= 0:
        return maximum(dividend, 0) // divisor - maximum(-dividend, 0) // divisor
    return truncating_div(-dividend, -divisor) if high <= 0 else None


@memoised
def broadcast(*sizes: Size) -> Size:
    """The result of broadcasting these sizes together, assuming that they are compatible."""
    args: dict[Size, None] = {}
    for size in sizes:
        nested = as_atom(size, Kind.BROADCAST)
        args.update(dict.fromkeys(nested.args if nested else [size]))
    args.pop(1, None)
    if len(args) < 2:
        return next(iter(args), 1)
    never_one = [size for size in args if is_equal(size, 1) == 0]
    if never_one:
        return min(never_one, key=lambda size: (weight(size), str(size)))
    lows, highs = zip(*map(bounds, args), strict=True)
    return new_atom(Kind.BROADCAST, tuple(args), (min(lows), max(highs)))


# Truth values: 1 for yes, 0 for no, a Dim for "it depends"


@memoised
def is_less(left: Size, right: Size) -> Size:
    gap = right - left
    low, high = bounds(gap)
    if low > 0 or high <= 0:
        return int(low > 0)
    return gap if (low, high) == (0, 1) else new_atom(Kind.POSITIVE, (gap,), (0, 1))


@memoised
def is_equal(left: Size, right: Size) -> Size:
    gap = left - right
    if isinstance(gap, int):
        return int(gap == 0)
    stride = math.gcd(*(times for monomial, times in gap.terms.items() if monomial))
    if gap.terms.get((), 0) % stride:
        return 0
    return is_less(gap, 1) * is_less(-1, gap)


def select(condition: Size, if_true: Size, if_false: Size) -> Size:
    change = if_true - if_false
    if test := as_atom(condition, Kind.POSITIVE):
        gap = test.args[0]
        for sign in (1, -1):
            if sign * change in (gap, gap - 1):  # `a if a > b else b` and similar forms
                return tidy(if_false + sign * maximum(sign * change, 0))
    return if_false + condition * change
