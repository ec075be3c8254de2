"""Sizes as Python expressions."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING

from explorer.dims.atoms import Atom, Kind, Monomial, multiply

if TYPE_CHECKING:
    from explorer.dims.algebra import Size, Terms


def format_terms(terms: Terms, leading: Container[str] = ()) -> str:
    """Symbols in `leading` come before the other terms of their degree."""
    terms, remainders = _find_remainders(terms)
    parts = [(_factors(monomial), times) for monomial, times in terms.items()] + remainders
    # Added before subtracted, and the constant last among each.
    parts.sort(
        key=lambda part: (part[1] < 0, not part[0], -len(part[0]), [(text not in leading, text) for text, _ in part[0]])
    )
    text = ""
    for factors, times in parts:
        if abs(times) != 1 or not factors:
            factors = [(str(abs(times)), True), *factors]
        alone = len(factors) == 1 and bool(text or times > 0)  # a leading minus binds tighter than //
        term = " * ".join(factor if tight or alone else f"({factor})" for factor, tight in factors)
        text += (" - " if times < 0 else " + ") + term if text else ("-" if times < 0 else "") + term
    return text


def _factors(monomial: Monomial) -> list[tuple[str, bool]]:
    """Each factor's text, and whether it can stand in a product without brackets."""
    return sorted((_format_atom(atom), atom.kind is not Kind.FLOOR_DIV) for atom in monomial)


def _format_atom(atom: Atom) -> str:
    if atom.kind is Kind.SYMBOL:
        return atom.name
    if atom.kind is Kind.FLOOR_DIV:
        return _division(atom, "//")
    if atom.formula:
        return f"{'floor' if atom.kind is Kind.FLOOR else 'ceil'}({atom.formula})"
    if atom.kind is Kind.POSITIVE:
        gap = atom.args[0]
        if _is_plainly_never_negative(1 - gap):
            return f"max({gap}, 0)"
        return f"min({gap}, 1)" if _is_plainly_never_negative(gap) else f"min(max({gap}, 0), 1)"
    args = sorted(atom.args, key=lambda arg: (isinstance(arg, int), str(arg)))
    text = str(args[0])
    if atom.kind is Kind.BROADCAST:  # always two arguments, as readers of these expressions expect
        for arg in args[1:]:
            text = f"broadcast({text}, {arg})"
        return text
    return f"{atom.kind.name.lower()}({', '.join(map(str, args))})"


def _is_plainly_never_negative(size: Size) -> bool:
    return all(times > 0 and all(atom.interval[0] >= 0 for atom in factors) for factors, times in _terms(size).items())


def _division(atom: Atom, operator: str) -> str:
    dividend, divisor = atom.args
    left = f"({dividend})" if len(_terms(dividend)) > 1 else str(dividend)
    right = str(divisor) if isinstance(divisor, int) or str(divisor).isidentifier() else f"({divisor})"
    return f"{left} {operator} {right}"


def _terms(size: Size) -> Terms:
    return {(): size} if isinstance(size, int) else size.terms


def _find_remainders(terms: Terms) -> tuple[Terms, list[tuple[list[tuple[str, bool]], int]]]:
    """Takes out each `a - b * (a // b)`, to be written `a % b`."""
    remainders = []
    for atom in sorted({a for m in terms for a in m if a.kind is Kind.FLOOR_DIV}, key=_format_atom):
        dividend, divisor = map(_terms, atom.args)
        multiple = {multiply(monomial, (atom,)): times for monomial, times in divisor.items()}
        key, unit = next(iter(multiple.items()))
        count, uneven = divmod(-terms.get(key, 0), unit)
        if uneven or not count:
            continue
        rest = dict(terms)
        for part, sign in ((dividend, -1), (multiple, 1)):
            for monomial, times in part.items():
                rest[monomial] = rest.get(monomial, 0) + sign * count * times
        rest = {monomial: times for monomial, times in rest.items() if times}
        if sum(map(bool, rest)) + 1 < sum(map(bool, terms)):
            terms = rest
            remainders.append(([(_division(atom, "%"), False)], count))
    return terms, remainders
