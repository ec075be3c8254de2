"""`Dim` and the operations that keep it in normal form. A size that is constant is a plain int."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar, cast

from explorer.dims import atoms, intervals
from explorer.dims.atoms import Atom, Interval, Kind, Monomial
from explorer.dims.intervals import INF
from explorer.dims.printing import format_terms

Terms: TypeAlias = dict[Monomial, int]

_SPLIT_DEPTH = 4  # how many nested atoms `bounds` expands; each one doubles the work
_SHIFT_DEGREE = 5

_Function = TypeVar("_Function", bound=Callable[..., Any])


def memoised(function: _Function) -> _Function:
    """Caches a function of sizes. A model's layers repeat, so the same expressions come up many times."""
    return cast(_Function, functools.lru_cache(maxsize=1 << 14, typed=True)(function))


def _arithmetic(operation: Callable[[Size, Size], Size], swap: bool = False) -> Callable[[Dim, Size], Size]:
    def method(self: Dim, other: Any) -> Size:
        if not isinstance(other, Dim):
            try:
                other = operator.index(other)
            except TypeError:
                return NotImplemented
        return operation(other, self) if swap else operation(self, other)

    return method


@memoised
def _add(left: Size, right: Size, sign: int = 1) -> Size:
    terms = dict(terms_of(left))
    for monomial, coefficient in terms_of(right).items():
        terms[monomial] = terms.get(monomial, 0) + sign * coefficient
    return from_terms(terms)


@memoised
def _multiply(left: Size, right: Size) -> Size:
    terms: Terms = {}
    for first, a in terms_of(left).items():
        for second, b in terms_of(right).items():
            monomial = atoms.multiply(first, second)
            terms[monomial] = terms.get(monomial, 0) + a * b
    return from_terms(terms)


@memoised
def _floor_div(dividend: Size, divisor: Size) -> Size:
    if isinstance(divisor, int):
        return _floor_div_by_constant(dividend, divisor)
    whole = exact_quotient(dividend, divisor)
    if whole is not None:
        return whole
    shared = common_factor(dividend, divisor)
    top, bottom = exact_quotient(dividend, shared), exact_quotient(divisor, shared)
    if shared != 1 and top is not None and bottom is not None:
        return top // bottom
    if bounds(dividend)[0] >= 0 and bounds(divisor - dividend)[0] > 0:
        return 0
    return new_atom(Kind.FLOOR_DIV, (dividend, divisor), intervals.quotient(bounds(dividend), bounds(divisor)))


class Dim:
    """A size that depends on symbols. `str(dim)` is a Python expression over them.

    `==` compares the written form: two dims that look different may still be equal in every run.
    """

    __slots__ = ("_hash", "symbols", "terms", "weight")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        factors = [atom for monomial in terms for atom in monomial]
        self.symbols: frozenset[str] = frozenset().union(*(atom.symbols for atom in factors))
        self.weight: int = sum(atom.weight for atom in factors) + (() in terms)
        self._hash = hash(frozenset(terms.items()))

    __add__ = __radd__ = _arithmetic(_add)
    __sub__ = _arithmetic(lambda a, b: _add(a, b, -1))
    __rsub__ = _arithmetic(lambda a, b: _add(b, a, -1))
    __mul__ = __rmul__ = _arithmetic(_multiply)
    __floordiv__ = _arithmetic(_floor_div)
    __rfloordiv__ = _arithmetic(_floor_div, swap=True)
    __mod__ = _arithmetic(lambda a, b: a - b * (a // b))
    __rmod__ = _arithmetic(lambda a, b: a - b * (a // b), swap=True)

    def __neg__(self) -> Dim:
        return Dim({monomial: -coefficient for monomial, coefficient in self.terms.items()})

    def __eq__(self, other: Any) -> bool:
        return self is other or (type(other) is type(self) and self._hash == other._hash and self.terms == other.terms)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Dim, (self.terms,)

    def __repr__(self) -> str:
        return format_terms(self.terms)


Size: TypeAlias = int | Dim


def terms_of(size: Size) -> Terms:
    return size.terms if isinstance(size, Dim) else {(): size} if size else {}


def from_terms(terms: Terms) -> Size:
    terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return Dim(terms) if any(terms) else terms.get((), 0)


def from_atom(atom: Atom) -> Dim:
    return Dim({(atom,): 1})


def as_atom(size: Size, kind: Kind) -> Atom | None:
    """The atom that is the whole of `size`, if it is of this kind."""
    return next((atom for atom, times, rest in linear_atoms(size, kind) if times == 1 and rest == 0), None)


def linear_atoms(size: Size, *kinds: Kind) -> Iterator[tuple[Atom, int, Size]]:
    """Each way to write `size` as `times * atom + rest` with an atom of these kinds."""
    if isinstance(size, Dim):
        for monomial, times in size.terms.items():
            if len(monomial) == 1 and monomial[0].kind in kinds:
                yield monomial[0], times, from_terms({**size.terms, monomial: 0})


def symbol(name: str, low: float = 0, high: float = INF) -> Size:
    return new_atom(Kind.SYMBOL, (), (low, high), name)


def symbols_of(*sizes: object) -> frozenset[str]:
    return frozenset().union(*[size.symbols for size in sizes if isinstance(size, Dim)])


def symbols_in(size: Size) -> list[Size]:
    """The symbols themselves, with their bounds, in order of name."""
    found = {atom.name: from_atom(atom) for atom in _atoms_in(size) if atom.kind is Kind.SYMBOL}
    return [found[name] for name in sorted(found)]


def weight(size: Size) -> int:
    """The length of the expression, counted in atoms."""
    return size.weight if isinstance(size, Dim) else 0


def new_atom(kind: Kind, args: tuple[Size, ...], interval: Interval, name: str = "") -> Size:
    low, high = interval
    return int(low) if low == high else from_atom(atoms.intern(kind, args, interval, name))


def product(sizes: Iterable[Any]) -> Any:
    """The product of sizes, or of anything else that multiplies."""
    factors = list(sizes)
    return functools.reduce(operator.mul, factors) if factors else 1


# Division


def common_factor(*sizes: Size) -> Size:
    """The largest product of a number and atoms that divides every term of every size."""
    terms = [term for size in sizes for term in terms_of(size).items()]
    if not terms:
        return 1
    shared: Monomial = ()
    for atom in terms[0][0]:
        if all(atoms.divide(monomial, (*shared, atom)) is not None for monomial, _ in terms):
            shared = (*shared, atom)
    return from_terms({shared: math.gcd(*(coefficient for _, coefficient in terms))})


def exact_quotient(dividend: Size, divisor: Size) -> Size | None:
    """The polynomial q with `q * divisor == dividend`, if long division finds one."""

    def leading(size: Size) -> tuple[Monomial, int]:
        return max(terms_of(size).items(), key=lambda term: (len(term[0]), [a.serial for a in term[0][::-1]]))

    by_monomial, by_coefficient = leading(divisor)
    quotient: Size = 0
    for _ in range(8 * len(terms_of(dividend)) + 1):
        if dividend == 0:
            return quotient
        monomial, coefficient = leading(dividend)
        rest = atoms.divide(monomial, by_monomial)
        if rest is None or coefficient % by_coefficient:
            return None
        part = from_terms({rest: coefficient // by_coefficient})
        quotient, dividend = quotient + part, dividend - part * divisor
    return None


def _floor_div_by_constant(dividend: Size, divisor: int) -> Size:
    if isinstance(dividend, int):
        return dividend // divisor
    if divisor < 0:
        return -dividend // -divisor
    carry, offset = divmod(dividend.terms.get((), 0), divisor)
    varying = {monomial: times for monomial, times in dividend.terms.items() if monomial}
    whole = from_terms({m: times // divisor for m, times in varying.items() if times % divisor == 0}) + carry
    left = {monomial: times for monomial, times in varying.items() if times % divisor}
    if not left:
        return whole
    shared = math.gcd(divisor, *left.values())
    divisor //= shared
    rest = from_terms({monomial: times // shared for monomial, times in left.items()}) + offset // shared
    if all(times < 0 for times in left.values()):
        return whole - (divisor - 1 - rest) // divisor
    for inner, times, others in linear_atoms(rest, Kind.FLOOR_DIV):
        numerator, denominator = inner.args
        if times == 1 and isinstance(denominator, int):
            return whole + (numerator + others * denominator) // (denominator * divisor)
    return whole + new_atom(Kind.FLOOR_DIV, (rest, divisor), intervals.quotient(bounds(rest), (divisor, divisor)))


def _atoms_in(*sizes: Size) -> Iterator[Atom]:
    for atom in (atom for size in sizes for monomial in terms_of(size) for atom in monomial):
        yield atom
        yield from _atoms_in(*atom.args)


def may_divide_by_zero(*sizes: Size) -> bool:
    for atom in _atoms_in(*sizes):
        if atom.kind is Kind.FLOOR_DIV:
            low, high = bounds(atom.args[1])
            if low <= 0 <= high:
                return True
        elif atom.formula and atom.formula.may_divide_by_zero:
            return True
    return False


def is_always_defined(size: Size) -> bool:
    """A broadcast, or a division by a size, has a value only in runs where some node has checked its operands."""
    return not may_divide_by_zero(size) and all(atom.kind is not Kind.BROADCAST for atom in _atoms_in(size))


def ceil_div(dividend: Any, divisor: Any) -> Any:
    """Division by a positive size, rounded up."""
    return (dividend + divisor - 1) // divisor


# Bounds


@memoised
def bounds(size: Size) -> Interval:
    """An interval that holds every value of `size`."""
    if isinstance(size, int):
        return size, size
    return lowest(size), -lowest(-size)


def lowest(size: Size) -> float:
    return _lowest(size, _SPLIT_DEPTH)


@memoised
def _lowest(size: Size, depth: int) -> float:
    if isinstance(size, int):
        return size
    low: float = 0
    for monomial, times in size.terms.items():
        interval: Interval = (times, times)
        for atom in monomial:
            interval = intervals.times(interval, atom.interval)
        low += interval[0]
    if depth == 0 or len(size.terms) - (() in size.terms) < 2:
        return low
    if any(len(monomial) > 1 for monomial in size.terms):
        low = max(low, _lowest_by_shifting(size))
    # Terms that share symbols are correlated, as in `n - min(n, 8)`, so expand the outermost atom.
    compound = linear_atoms(size, Kind.FLOOR_DIV, Kind.MIN, Kind.MAX, Kind.BROADCAST)
    entangled = [split for split in compound if split[0].symbols & symbols_of(split[2])]
    if not entangled:
        return low
    atom, times, rest = max(entangled, key=lambda split: split[0].weight)
    if atom.kind is Kind.FLOOR_DIV:
        numerator, divisor = atom.args
        if not isinstance(divisor, int):
            return low
        scaled = _lowest(rest * divisor + times * numerator, depth - 1) - max(times, 0) * (divisor - 1)
        return max(low, -intervals.floor_div(-scaled, divisor))
    cases = [_lowest(rest + times * arg, depth - 1) for arg in atom.args]
    above_all = atom.kind is (Kind.MAX if times > 0 else Kind.MIN)
    return max(low, max(cases) if above_all else min(cases))


def _lowest_by_shifting(size: Dim) -> float:
    """A lower bound, by writing each atom as its minimum plus a rest. This proves `n * n - n >= 0` if n >= 1."""
    shifted: Terms = {}
    for monomial, times in size.terms.items():
        if len(monomial) > _SHIFT_DEGREE or any(atom.interval[0] == -INF for atom in monomial):
            return -INF
        for kept in itertools.product((False, True), repeat=len(monomial)):
            key = tuple(itertools.compress(monomial, kept))
            least = math.prod(int(atom.interval[0]) for atom, keep in zip(monomial, kept, strict=True) if not keep)
            shifted[key] = shifted.get(key, 0) + times * least
    return shifted.get((), 0) if all(times >= 0 for monomial, times in shifted.items() if monomial) else -INF
