"""Rebuilds a size with its symbols replaced."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping

from explorer.dims.algebra import Size, from_atom, product, symbols_of
from explorer.dims.atoms import Atom, Kind
from explorer.dims.choices import broadcast, is_less, maximum, minimum

_BUILDERS: dict[Kind, Callable[..., Size]] = {
    Kind.FLOOR_DIV: operator.floordiv,
    Kind.MIN: minimum,
    Kind.MAX: maximum,
    Kind.BROADCAST: broadcast,
    Kind.POSITIVE: lambda gap: is_less(0, gap),
}


def rebuild(atom: Atom, args: Iterable[Size]) -> Size:
    args = tuple(args)
    if args == atom.args:
        return from_atom(atom)
    if atom.formula:
        number = atom.formula.map(dict(zip(atom.args, args, strict=True)).__getitem__)
        return number.floor() if atom.kind is Kind.FLOOR else number.ceil()
    return _BUILDERS[atom.kind](*args)


def map_atoms(size: Size, replace: Callable[[Atom], Size]) -> Size:
    if isinstance(size, int):
        return size
    return sum(times * product(map(replace, monomial)) for monomial, times in size.terms.items())


def substitute(size: Size, replacements: Mapping[str, Size]) -> Size:
    if isinstance(size, int):
        return size
    if size.weight == 1 and list(size.terms.values()) == [1]:  # a bare symbol, as most sizes are
        return replacements.get(next(iter(size.symbols)), size)

    def replace(atom: Atom) -> Size:
        if atom.kind is Kind.SYMBOL:
            return replacements.get(atom.name, from_atom(atom))
        return rebuild(atom, (substitute(arg, replacements) for arg in atom.args))

    return map_atoms(size, replace) if any(name in replacements for name in symbols_of(size)) else size


def evaluate(size: Size, sizes: Mapping[str, int]) -> int | None:
    """The number that `size` is at these sizes; None if one is missing or it divides by zero."""
    try:
        result = substitute(size, sizes)
    except ZeroDivisionError:
        return None
    return result if isinstance(result, int) else None
