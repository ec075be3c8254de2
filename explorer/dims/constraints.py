"""A store of constraints on symbols, which decides conditions and simplifies sizes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from explorer.dims import algebra
from explorer.dims.algebra import Dim, Size, as_atom, bounds, from_atom, linear_atoms, lowest, symbol, symbols_of
from explorer.dims.atoms import Atom, Kind, Monomial
from explorer.dims.choices import alternatives
from explorer.dims.conditions import AtMost, Broadcastable, Condition, Equal, invert
from explorer.dims.intervals import INF
from explorer.dims.substitution import map_atoms, rebuild, substitute

_MAX_RELATIONS_TRIED = 16  # only the newest are tried, so a comparison stays cheap however many there are
_MAX_RELATION_WEIGHT = 32  # a longer relation is checked once but not stored, since it would cost more than it helps
_MAX_ARGUMENTS_COMPARED = 6  # arguments of one min, max or broadcast that are compared pair by pair
_MAX_CASCADE = 24  # two relations can narrow each other's symbols without end


class Contradiction(Exception):
    """A condition cannot hold together with what is known."""


@dataclass(frozen=True, eq=False)
class Constraint:
    """A condition in its simplest form, with the reason that was given when it was learned."""

    condition: Condition
    reason: Any


class ConstraintStore:
    """Equations become substitutions and bounds become narrower symbols; the rest is kept as relations.

    `precedence` gives a symbol's (class, place). An equation replaces the symbol that comes last, and
    never by one of a later class.
    """

    def __init__(self, precedence: Callable[[str], tuple[int, int]] = lambda name: (0, 0)) -> None:
        self.constraints: list[Constraint] = []
        self._precedence = precedence
        self._replacements: dict[str, Size] = {}
        self._strides: dict[str, int] = {}
        self._rewrites: dict[Atom, Size] = {}
        self._relations: dict[str, dict[Condition, Constraint]] = {}
        self._simplified: dict[Dim, Size] = {}
        self._decided: dict[Condition | tuple[Condition, Condition], bool | None] = {}
        self._depth = 0
        self._is_supposition = False

    def branch(self) -> ConstraintStore:
        """A copy, for the scope of a body that may never run."""
        copy = ConstraintStore(self._precedence)
        copy._adopt(self)
        return copy

    def _adopt(self, other: ConstraintStore) -> None:
        self.constraints = list(other.constraints)
        self._replacements = dict(other._replacements)
        self._strides = dict(other._strides)
        self._rewrites = dict(other._rewrites)
        self._relations = dict(other._relations)  # the inner dicts are never changed in place
        self._simplified, self._decided = {}, {}

    # Queries

    def simplify(self, size: Size) -> Size:
        if isinstance(size, int) or not self.constraints:
            return size
        simple = self._simplified.get(size)
        if simple is None:
            try:
                simple = self._apply_strides(map_atoms(size, self._simplify_atom))
            except ZeroDivisionError:  # no run gets here, so any form is correct
                simple = size
            self._simplified[size] = simple
        return simple

    def decide(self, condition: Condition) -> bool | None:
        if condition.left == condition.right:
            return True
        if condition not in self._decided:
            self._decided[condition] = self._decide(condition)
        return self._decided[condition]

    def _decide(self, condition: Condition) -> bool | None:
        condition = condition.map(self.simplify)
        gap = self.simplify(condition.right - condition.left)
        if isinstance(condition, Broadcastable):
            forms = (condition, Broadcastable(condition.right, condition.left))
            known = any(form in self._relations.get(name, ()) for name in condition.symbols for form in forms)
            verdicts = [self.decide(option) for option in condition.options()]
            return known or any(verdicts) or (None if None in verdicts else False)
        verdict = type(condition)(0, gap).decide()
        if verdict is not None or not self._relations:
            return verdict
        if isinstance(condition, AtMost):
            return self._never_negative(gap) or (False if self._never_negative(-gap - 1) else None)
        if self._never_negative(gap - 1) or self._never_negative(-gap - 1):
            return False
        return (self._never_negative(gap) and self._never_negative(-gap)) or None

    def _never_negative(self, size: Size) -> bool:
        if lowest(size) >= 0:
            return True
        varying = algebra.terms_of(size).keys() - {()}
        newest = (list(self._relations.get(name, ()))[-_MAX_RELATIONS_TRIED:] for name in symbols_of(size))
        slacks = {slack for relations in newest for relation in relations for slack in relation.slacks}
        # Only a relation that cancels a term can help.
        return any(lowest(size - slack) >= 0 for slack in slacks if not varying.isdisjoint(algebra.terms_of(slack)))

    def _simplify_atom(self, atom: Atom) -> Size:
        if atom.kind is Kind.SYMBOL:
            replacement = self._replacements.get(atom.name, from_atom(atom))
            return replacement if atom.name in symbols_of(replacement) else self.simplify(replacement)
        args = [self.simplify(arg) for arg in atom.args]
        if not atom.symbols.isdisjoint(self._relations):
            if atom.kind is Kind.POSITIVE and (verdict := self.decide(AtMost(1, args[0]))) is not None:
                return int(verdict)
            args = self._without_dominated(atom.kind, args)
        rebuilt = rebuild(atom, args)
        rewrite = self._rewrites.get(as_atom(rebuilt, atom.kind))  # type: ignore[arg-type]
        return rebuilt if rewrite is None else self.simplify(rewrite)

    def _without_dominated(self, kind: Kind, args: list[Size]) -> list[Size]:
        def beats(one: Size, other: Size) -> bool:
            gap = other - one if kind is Kind.MIN else one - other
            return self._never_negative(gap) and (kind is not Kind.BROADCAST or self._never_negative(-gap))

        if kind in (Kind.MIN, Kind.MAX, Kind.BROADCAST) and len(args) <= _MAX_ARGUMENTS_COMPARED:
            for arg in sorted(args, key=algebra.weight, reverse=True):
                others = [other for other in args if other != arg]
                if any(beats(other, arg) for other in others):
                    args = others
        return args

    def _apply_strides(self, size: Size) -> Size:
        """Writes a symbol known to be a multiple of k as k * q, simplifies, and writes q back."""
        for name in sorted(symbols_of(size) & self._strides.keys()):
            stride = self._strides[name]
            quotient = symbol("#", -INF if bounds(self._replacements[name])[0] < 0 else 0)
            size = _write_back(substitute(size, {name: stride * quotient}), stride, self._replacements[name])
        return size

    # Learning

    def learn(self, condition: Condition, reason: Any = None) -> None:
        """Adds a constraint. If it contradicts the others, raises Contradiction and leaves the store unchanged."""
        if self.decide(condition):
            return
        trial = self.branch()
        trial._learn(condition, reason)
        self._adopt(trial)

    def try_learn(self, condition: Condition, reason: Any = None) -> bool:
        """Like `learn`, but returns whether the condition was consistent instead of raising."""
        try:
            self.learn(condition, reason)
        except Contradiction:
            return False
        return True

    def _learn(self, condition: Condition, reason: Any) -> None:
        verdict = self.decide(condition)
        if verdict is False:
            raise Contradiction
        if verdict or self._depth > _MAX_CASCADE:
            return
        condition = condition.map(self.simplify)
        self._depth += 1
        if isinstance(condition, Broadcastable):
            self._learn_broadcast(condition, reason)
        elif isinstance(gap := self.simplify(condition.right - condition.left), Dim):
            (self._learn_zero if isinstance(condition, Equal) else self._learn_slack)(gap, reason)
        self._depth -= 1

    def _learn_all(self, conditions: Iterable[Condition], reason: Any) -> None:
        for condition in conditions:
            self._learn(condition, reason)

    def _learn_broadcast(self, condition: Broadcastable, reason: Any) -> None:
        equal = Equal(condition.left, condition.right)
        options = [option for option in condition.options() if self.decide(option) is not False]
        # `n` and `min(n, 512)` are either both 1 or both not 1, so they broadcast only if they are equal.
        is_short = algebra.weight(condition.left) + algebra.weight(condition.right) <= _MAX_RELATION_WEIGHT
        are_related = not symbols_of(condition.left).isdisjoint(symbols_of(condition.right))
        if is_short and are_related and not self._is_supposition:  # nested suppositions take exponential time
            options = [option for option in options if option == equal or not self.implies(option, equal)]
        if len(options) > 1:
            self._relate(condition, reason)
        else:
            self._learn(options[0] if options else equal, reason)

    def implies(self, premise: Condition, conclusion: Condition) -> bool:
        if (premise, conclusion) not in self._decided:
            self._decided[premise, conclusion] = self._implies(premise, conclusion)
        return bool(self._decided[premise, conclusion])

    def _implies(self, premise: Condition, conclusion: Condition) -> bool:
        if premise.symbols.isdisjoint(conclusion.symbols):
            return self.decide(premise) is False or self.decide(conclusion) is True
        supposing = self.branch()
        supposing._depth, supposing._is_supposition = self._depth, True
        try:
            supposing._learn(premise, None)
        except Contradiction:
            return True
        return supposing.decide(conclusion) is True

    def _learn_zero(self, gap: Dim, reason: Any) -> None:
        factor = algebra.common_factor(gap)
        for monomial, times in algebra.terms_of(factor).items():
            nonzero = algebra.from_terms({tuple(a for a in monomial if a.interval[0] > 0): times})
            if nonzero != 1:
                return self._learn(Equal(algebra.exact_quotient(gap, nonzero) or 0, 0), reason)
        if self._solve_for_symbol(gap, reason) or self._learn_stride(gap, reason):
            return None
        low, high = bounds(gap)
        if 0 in (low, high):
            return self._learn(AtMost(gap, 0) if low == 0 else AtMost(0, gap), reason)
        splits = list(linear_atoms(gap, Kind.FLOOR_DIV, Kind.MIN, Kind.MAX, Kind.BROADCAST, Kind.FLOOR, Kind.CEIL))
        for atom, times, rest in splits:
            if isinstance(rest, int) and atom.kind is not Kind.BROADCAST:
                return self._learn_all([AtMost(gap, 0), AtMost(0, gap)], reason)
            if abs(times) == 1 and atom.kind is Kind.BROADCAST and self.decide(Equal(-times * rest, 1)):
                return self._learn_all([Equal(arg, 1) for arg in atom.args], reason)
        self._relate(Equal(gap, 0), reason)
        for atom, times, rest in splits:
            if abs(times) == 1 and atom.weight > algebra.weight(rest) and self._may_replace(atom, rest):
                self._rewrites[atom] = -times * rest
                break
        return None

    def _may_replace(self, atom: Atom, rest: Size) -> bool:
        own, _ = max(map(self._precedence, atom.symbols))
        return all(self._precedence(name)[0] <= own for name in symbols_of(rest))

    def _solve_for_symbol(self, gap: Dim, reason: Any) -> bool:
        solutions = [
            (atom, -times * rest)
            for atom, times, rest in linear_atoms(gap, Kind.SYMBOL)
            if abs(times) == 1 and atom.name not in symbols_of(rest) and self._may_replace(atom, rest)
        ]
        if not solutions:
            return False
        # `total = past + seq` reads better than `past = total - seq`.
        atom, value = max(solutions, key=lambda pair: (bounds(pair[1])[0] >= 0, self._precedence(pair[0].name)))
        stride = self._strides.pop(atom.name, 1)
        self._replace(atom.name, value, Constraint(Equal(from_atom(atom), value), reason))
        low, high = atom.interval
        kept = [AtMost(int(low), value)] if low > -INF else []
        kept += [AtMost(value, int(high))] if high < INF else []
        self._learn_all([*kept, Equal(value % stride, 0)], reason)
        return True

    def _learn_stride(self, gap: Dim, reason: Any) -> bool:
        for quotient, _, _ in linear_atoms(gap, Kind.FLOOR_DIV):
            dividend, stride = quotient.args
            if not isinstance(stride, int):
                continue
            for atom, _, _ in linear_atoms(dividend, Kind.SYMBOL):
                whole = from_atom(atom)
                if gap in (whole % stride, -(whole % stride), -whole % stride, -(-whole % stride)):
                    self._strides[atom.name] = math.lcm(stride, self._strides.get(atom.name, 1))
                    self._replace(atom.name, whole, Constraint(Equal(whole % stride, 0), reason))
                    return True
        return False

    def _learn_slack(self, slack: Dim, reason: Any) -> None:
        """Learns `slack >= 0`."""
        constant = slack.terms.get((), 0)
        scale = math.gcd(*(times for monomial, times in slack.terms.items() if monomial))
        if scale > 1:
            return self._learn(AtMost(0, slack // scale), reason)
        if len(parts := alternatives(slack, Kind.MIN)) > 1:
            return self._learn_all([AtMost(0, part) for part in parts], reason)
        if len(parts := alternatives(slack, Kind.MAX)) > 1:
            possible = [part for part in parts if self.decide(AtMost(0, part)) is not False]
            if len(possible) < 2:
                return self._learn(AtMost(0, possible[0] if possible else -1), reason)
        varying = [(monomial, times) for monomial, times in slack.terms.items() if monomial]
        if len(varying) == 1 and self._bound_product(*varying[0], constant, reason):
            return None
        return self._relate(AtMost(0, slack), reason)

    def _bound_product(self, factors: Monomial, sign: int, constant: int, reason: Any) -> bool:
        """Learns `sign * product(factors) + constant >= 0` as conditions on the factors, if it can."""
        if len(factors) > 1:
            nonzero = sign > 0 and constant == -1 and all(atom.interval[0] >= 0 for atom in factors)
            if nonzero:
                self._learn_all([AtMost(1, from_atom(atom)) for atom in factors], reason)
            return nonzero
        atom = factors[0]
        if atom.kind is Kind.SYMBOL:
            low, high = (-constant, atom.interval[1]) if sign > 0 else (atom.interval[0], constant)
            if low == high:
                return self._solve_for_symbol(Dim({(atom,): 1, **algebra.terms_of(-int(low))}), reason)
            constraint = Constraint(AtMost(0, sign * from_atom(atom) + constant), reason)
            self._replace(atom.name, symbol(atom.name, low, high), constraint)
        elif atom.kind is Kind.POSITIVE:
            self._learn(AtMost(1, atom.args[0]) if sign > 0 else AtMost(atom.args[0], 0), reason)
        elif atom.kind is Kind.FLOOR_DIV and isinstance(divisor := atom.args[1], int):
            limit = -constant * divisor if sign > 0 else (constant + 1) * divisor - 1
            self._learn(AtMost(limit, atom.args[0]) if sign > 0 else AtMost(atom.args[0], limit), reason)
        elif atom.kind is Kind.BROADCAST and sign > 0 and constant == -1:
            self._learn_all([AtMost(1, arg) for arg in atom.args], reason)
        elif atom.formula:
            conditions, is_equivalent = invert(atom, sign, constant)
            self._learn_all(conditions, reason)
            return is_equivalent
        else:
            return False
        return True

    def _relate(self, condition: Condition, reason: Any) -> None:
        if algebra.weight(condition.left) + algebra.weight(condition.right) > _MAX_RELATION_WEIGHT:
            return
        constraint = Constraint(condition, reason)
        for name in condition.symbols:
            self._relations[name] = {**self._relations.get(name, {}), condition: constraint}
        self.constraints.append(constraint)
        self._simplified, self._decided = {}, {}

    def _replace(self, name: str, value: Size, constraint: Constraint) -> None:
        """Substitutes a value for a symbol, and learns the symbol's relations again in their new form."""
        self._replacements[name] = value
        self.constraints.append(constraint)
        self._rewrites = {atom: to for atom, to in self._rewrites.items() if name not in atom.symbols | symbols_of(to)}
        stale = self._relations.pop(name, {})
        for other in {other for relation in stale for other in relation.symbols} & self._relations.keys():
            self._relations[other] = {c: kept for c, kept in self._relations[other].items() if c not in stale}
        self._simplified, self._decided = {}, {}
        for relation, old in stale.items():
            self._learn(relation, old.reason)


def _write_back(size: Size, stride: int, whole: Size) -> Size:
    """Replaces the symbol `#` by `whole // stride`, so that `stride * #` becomes `whole`."""
    total: Size = 0
    for monomial, times in algebra.terms_of(size).items():
        term: Size = 1
        for atom in monomial:
            if atom.name == "#":
                shared = math.gcd(times, stride)
                times //= shared
                term *= whole // (stride // shared)
            else:
                term *= rebuild(atom, (_write_back(arg, stride, whole) for arg in atom.args))
        total += times * term
    return total
