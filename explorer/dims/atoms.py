"""The factors that polynomials are made of. Atoms are interned, so they compare by identity."""

from __future__ import annotations

import enum
import itertools
import weakref
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.dims.algebra import Size
    from explorer.dims.floats import Real

Interval = tuple[float, float]
"""Both ends included. Each is an exact int, or an infinity."""


class Kind(enum.Enum):
    SYMBOL = enum.auto()
    FLOOR_DIV = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()
    BROADCAST = enum.auto()
    POSITIVE = enum.auto()  # 1 if its argument is above 0, else 0: how truth values are written
    FLOOR = enum.auto()  # of a float, which is the atom's `formula`
    CEIL = enum.auto()


class Atom:
    __slots__ = ("__weakref__", "args", "formula", "interval", "kind", "name", "serial", "symbols", "weight")

    kind: Kind
    name: str
    args: tuple[Size, ...]
    formula: Real | None
    """The float that is rounded down or up. `args` are then the sizes in it."""
    interval: Interval
    serial: int
    symbols: frozenset[str]
    weight: int

    def __reduce__(self) -> tuple[Any, ...]:
        return intern, (self.kind, self.args, self.interval, self.name, self.formula)


Monomial = tuple[Atom, ...]
"""A product of atoms in order of `serial`; the empty one is the number 1."""

_interned: weakref.WeakValueDictionary[object, Atom] = weakref.WeakValueDictionary()
_serials = itertools.count()


def intern(kind: Kind, args: tuple[Size, ...], interval: Interval, name: str = "", formula: Real | None = None) -> Atom:
    ordered = kind in (Kind.FLOOR_DIV, Kind.POSITIVE)
    key = (name, interval) if kind is Kind.SYMBOL else (kind, formula or (args if ordered else frozenset(args)))
    atom = _interned.get(key)
    if atom is None:
        atom = Atom()
        atom.kind, atom.args, atom.interval, atom.name = kind, args, interval, name
        atom.formula = formula
        atom.serial = next(_serials)
        symbolic = [arg for arg in args if not isinstance(arg, int)]
        atom.symbols = frozenset([name] if name else ()).union(*(arg.symbols for arg in symbolic))
        atom.weight = 1 + (formula.weight if formula else sum(arg.weight for arg in symbolic))
        _interned[key] = atom
    return atom


def multiply(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    # A truth value times itself is itself.
    added = (atom for atom in right if atom.kind is not Kind.POSITIVE or atom not in left)
    return tuple(sorted((*left, *added), key=lambda atom: atom.serial))


def divide(dividend: Monomial, divisor: Monomial) -> Monomial | None:
    rest = list(dividend)
    for atom in divisor:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)
