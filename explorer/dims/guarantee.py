"""The range of sizes within which facts are guaranteed to be exact, and whether integers can overflow in it."""

from __future__ import annotations

from collections.abc import Callable, Collection

from explorer.dims.algebra import (
    Dim,
    Size,
    bounds,
    exact_quotient,
    from_atom,
    from_terms,
    memoised,
    product,
    symbol,
    symbols_in,
    symbols_of,
    terms_of,
)
from explorer.dims.atoms import Interval, Kind, Monomial, divide
from explorer.dims.intervals import INF
from explorer.dims.substitution import substitute

LARGEST_SIZE = 1 << 24
"""The magnitude up to which a symbol with no bound of its own is covered. All such sizes are exact in float32."""

MOST_ELEMENTS = 2**31 - 1
"""The product of a tensor's non-zero sizes is taken to be at most this."""

_SPLIT_DEPTH = 4  # how many floor divisions are looked into; the work triples with each

Shapes = Collection[tuple[Size, ...]]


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


def fits(size: Size, limits: Interval, known_shapes: Callable[[], Shapes]) -> bool:
    """Whether `size` lies within the `limits` of a dtype in every run that the facts are guaranteed for.

    `batch * seq` can pass 2³¹ in general, but not if one of the known shapes has both of those axes.
    """
    least, most = limits
    low, high = guaranteed_bounds(size)
    if least <= low and high <= most:
        return True
    if isinstance(size, int):
        return False
    shapes = [shape for shape in known_shapes() if 0 not in shape and not size.symbols.isdisjoint(symbols_of(*shape))]
    reach = _magnitude(size, shapes, _SPLIT_DEPTH)
    return least <= max(low, -reach) and min(high, reach) <= most


def _magnitude(size: Size, shapes: Shapes, depth: int) -> float:
    """A bound on `abs(size)`."""
    if isinstance(size, int):
        return abs(size)
    by_terms = sum(abs(times) * _monomial_magnitude(monomial, shapes) for monomial, times in size.terms.items())
    best = min(magnitude(size), by_terms, *(_as_element_count(size, shape) for shape in shapes))
    quotients = [atom for monomial in size.terms for atom in monomial if atom.kind is Kind.FLOOR_DIV]
    if depth == 0 or not quotients:
        return best
    # Write the size as `(dividend // divisor) * factor + rest`.
    atom = max(quotients, key=lambda each: (each.weight, str(from_atom(each))))
    (dividend, divisor), parts = atom.args, {m: divide(m, (atom,)) for m in size.terms}
    factor = from_terms({part: size.terms[m] for m, part in parts.items() if part is not None})
    rest = size - factor * from_atom(atom)
    if isinstance(divisor, int):
        main = _magnitude(dividend * factor, shapes, depth - 1) / divisor
    elif (multiple := exact_quotient(factor, divisor)) is not None:
        main = _magnitude(dividend * multiple, shapes, depth - 1)
    else:
        return best
    return min(best, main + _magnitude(factor, shapes, depth - 1) + _magnitude(rest, shapes, depth - 1))


def _element_count(shape: tuple[Size, ...], symbols: frozenset[str]) -> Size:
    """The product of the constant sizes and of those that are made of these symbols alone."""
    return product(size for size in shape if symbols_of(size) <= symbols)


def _as_element_count(size: Dim, shape: tuple[Size, ...]) -> float:
    """A bound on `size`, if the tensor's element count is a constant multiple of it."""
    multiple = exact_quotient(_element_count(shape, size.symbols), size)
    return MOST_ELEMENTS // abs(multiple) if isinstance(multiple, int) and multiple else INF


def _monomial_magnitude(monomial: Monomial, shapes: Shapes) -> float:
    size = from_terms({monomial: 1})
    best = magnitude(size)
    for shape in shapes if monomial else ():
        terms = terms_of(_element_count(shape, symbols_of(size)))
        if all(times > 0 and all(atom.interval[0] >= 0 for atom in term) for term, times in terms.items()):
            for term, times in terms.items():
                if set(term) == set(monomial) and divide(term, monomial) is not None:
                    best = min(best, MOST_ELEMENTS // times)
    return best
