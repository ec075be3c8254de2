"""Periodic conditions as conditions on a remainder, such as `W % 32 == 0`. Each form is equal to its condition.

A condition has the period p in a size s if putting `s + p` for `s` gives the same normal form. Its truth then depends
only on `s % p`, so trying each remainder once decides it for every size.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from explorer.dims.algebra import (
    Dim,
    Size,
    as_atom,
    bounds,
    common_factor,
    exact_quotient,
    from_terms,
    linear_atoms,
    memoised,
    product,
    symbol,
    terms_of,
)
from explorer.dims.atoms import Atom, Kind
from explorer.dims.conditions import Broadcastable, Condition, Equal
from explorer.dims.intervals import INF
from explorer.dims.substitution import rebuild, substitute

LONGEST_PERIOD = 4096
_MOST_RANGES = 4  # with more, the remainders are harder to read than the condition
_SUBJECT = "#"


@dataclass(frozen=True)
class Remainders:
    """The condition that `subject % modulus` is one of the `allowed` numbers."""

    subject: Size
    modulus: int
    allowed: frozenset[int]

    def admits(self, size: int) -> bool:
        return size % self.modulus in self.allowed

    def __str__(self) -> str:
        subject = f"({self.subject})" if len(terms_of(self.subject)) > 1 else self.subject
        remainder, ranges = f"{subject} % {self.modulus}", list(consecutive(sorted(self.allowed)))
        if len(self.allowed) == self.modulus - 1 > 1:
            return f"{remainder} != {min(set(range(self.modulus)) - self.allowed)}"
        if len(ranges) == len(self.allowed) > 1:
            return f"{remainder} in {tuple(sorted(self.allowed))}"
        return " or ".join(_within(remainder, first, last, 0, self.modulus - 1) for first, last in ranges)


def consecutive(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    for _, pairs in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        yield run[0], run[-1]


def plain_text(condition: Condition) -> str:
    """A Python expression that is equal to the condition, with remainders in place of periodic floor divisions."""
    options = options_of(condition)
    found = [option for option in options if isinstance(option, Remainders)]
    if not found or any(len(list(consecutive(sorted(each.allowed)))) > _MOST_RANGES for each in found):
        return str(condition)
    return " or ".join(str(each) if isinstance(each, Remainders) else _solved(each) for each in options)


@memoised
def options_of(condition: Condition) -> tuple[Remainders | Condition, ...]:
    """Conditions of which one holds exactly if this one does. The periodic ones are given as remainders."""
    if isinstance(condition, Broadcastable):
        return tuple(dict.fromkeys(each for option in condition.options() for each in options_of(option)))
    gap = condition.right - condition.left
    factor = from_terms(dict.fromkeys(terms_of(common_factor(gap)), 1))
    rest = exact_quotient(gap, factor) if bounds(factor)[0] >= 0 else None
    if isinstance(factor, Dim) and rest is not None and (found := _remainders(type(condition), rest)):
        return (found,) if bounds(factor)[0] > 0 else (found, Equal(factor, 0))
    return (_remainders(type(condition), gap) or condition,)


def follows_from(condition: Condition, premise: Condition) -> bool:
    """Whether the premise makes some size a multiple of m, and the condition holds once `m * (size // m)` is `size`."""
    multiple, *alternatives = options_of(premise) or [premise]
    if alternatives or not isinstance(multiple, Remainders) or multiple.allowed != {0}:
        return False
    subject, modulus = multiple.subject, multiple.modulus
    quotient = as_atom(subject // modulus, Kind.FLOOR_DIV)

    def exact(size: Size) -> Size:
        total: Size = 0
        for monomial, times in terms_of(size).items():
            factors = [rebuild(atom, map(exact, atom.args)) for atom in monomial]
            if quotient in monomial and times % modulus == 0:
                factors[monomial.index(quotient)], times = subject, times // modulus
            total += times * product(factors)
        return total

    try:
        return condition.map(exact).decide() is True
    except ZeroDivisionError:
        return False


def _remainders(relation: type[Condition], gap: Size) -> Remainders | None:
    """The condition `relation(0, gap)` as remainders, if it is periodic and neither always true nor always false."""
    stand_in = symbol(_SUBJECT, -INF)
    for subject in _subjects(gap):
        function = _in_terms_of(gap, subject, stand_in)
        if function is None or (period := _period(function)) > LONGEST_PERIOD:
            continue
        if substitute(function, {_SUBJECT: stand_in + period}) != function:
            continue
        holds = [relation(0, substitute(function, {_SUBJECT: size})).decide() for size in range(period)]
        shortest = next(step for step in range(1, period + 1) if holds == holds[step:] + holds[:step])
        if shortest > 1:
            return Remainders(subject, shortest, frozenset(size for size in range(shortest) if holds[size]))
    return None


def _divisions(size: Size) -> list[Atom]:
    """The outermost divisions by a constant."""
    atoms = (atom for monomial in terms_of(size) for atom in monomial)
    return [atom for atom in atoms if atom.kind is Kind.FLOOR_DIV and isinstance(atom.args[1], int)]


def _subjects(size: Size) -> Iterator[Dim]:
    """What is divided in `size`, without its constant term and factor. The innermost comes first."""
    for atom in _divisions(size):
        yield from _subjects(atom.args[0])
        varying = {monomial: times for monomial, times in terms_of(atom.args[0]).items() if monomial}
        scale = math.gcd(*varying.values())
        yield Dim({monomial: times // scale for monomial, times in varying.items()})


def _in_terms_of(size: Size, subject: Dim, stand_in: Size) -> Size | None:
    """`size` with `stand_in` in place of `subject`, if only that and its divisions by constants are left."""
    first, unit = next(iter(subject.terms.items()))
    count = terms_of(size).get(first, 0) // unit
    total = count * stand_in
    for monomial, times in terms_of(size - count * subject).items():
        factors = []
        for atom in monomial:
            is_division = atom.kind is Kind.FLOOR_DIV and isinstance(atom.args[1], int)
            if not is_division or (dividend := _in_terms_of(atom.args[0], subject, stand_in)) is None:
                return None
            factors.append(rebuild(atom, (dividend, atom.args[1])))
        total += times * product(factors)
    return total


def _period(size: Size) -> int:
    """A step of the subject that moves every dividend in `size` by a multiple of its divisor."""
    return math.lcm(*(_period(atom.args[0]) * terms_of(atom.args[1])[()] for atom in _divisions(size)))


def _solved(condition: Condition) -> str:
    """An equation such as `(H + 7) // 8 == 1` as the range `1 <= H <= 8`. Any other condition stays as it is."""
    for atom, times, rest in linear_atoms(condition.left - condition.right, Kind.FLOOR_DIV):
        dividend, divisor = atom.args
        if isinstance(condition, Equal) and isinstance(rest, int) and isinstance(divisor, int) and abs(times) == 1:
            offset = terms_of(dividend).get((), 0)
            first = -rest * times * divisor - offset
            return _within(str(dividend - offset), first, first + divisor - 1, -INF, INF)
    return str(condition)


def _within(text: str, first: int, last: int, least: float, most: float) -> str:
    """That `text`, which is always between `least` and `most`, is between `first` and `last`."""
    if first == last:
        return f"{text} == {first}"
    return (
        f"{text} <= {last}"
        if first == least
        else f"{text} >= {first}"
        if last == most
        else f"{first} <= {text} <= {last}"
    )
