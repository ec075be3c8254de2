"""Writes the formula of one element twice: with the names of the operands, and with this run's numbers."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.graph.dependence.formulas import definition
from explorer.graph.dependence.parts import Fixed, Intermediate
from explorer.graph.elements import Apply, Earlier, Expression, Fold, Index, Named, Noted, Number, Read, Tensor
from explorer.graph.elements.expressions import wide
from explorer.phrases import count
from explorer.views import words

_ALL_TERMS = 9
"""A fold of up to this many terms is written in full, so that a 3 by 3 window is."""
_LARGEST_TERMS = 4
_MOST_LINES = 16
_DEEPEST_INLINE = 4
_CANCELLATION = 100
"""Terms cancel if their sizes add up to this many times their sum."""

# How tightly a piece of a formula binds.
_LOOSE, _SUM, _QUOTIENT, _PRODUCT, _POWER, _ATOM = range(6)
_NEEDED_AFTER = {
    "(": _LOOSE,
    ", ": _LOOSE,
    "=": _LOOSE,
    " - ": _QUOTIENT,
    "·": _PRODUCT,
    " / ": _POWER,
    "-": _POWER,
    "^": _ATOM,
}
_NEEDED_BEFORE = {")": _LOOSE, ",": _LOOSE, "·": _PRODUCT, " / ": _PRODUCT, "²": _ATOM, "^": _ATOM}


@dataclass(frozen=True)
class Term:
    """One element of an operand, or of a recurrent layer's previous state, as it appears in a formula."""

    name: str
    index: Index
    value: Any
    iterations: tuple[int, ...]
    symbol: str
    """How the formula writes it. A long name is replaced by a letter."""
    inner: Intermediate | None = field(default=None, repr=False, compare=False)
    """The tensor that holds it, if that exists only inside the node. None for an operand."""

    @property
    def text(self) -> str:
        """Its number, as the formula writes it."""
        return number(self.value)

    def __str__(self) -> str:
        return subscripted(self.name, self.index)


Tokens: TypeAlias = tuple[str | Term, ...]


class Line(NamedTuple):
    """The equation `name = symbols = numbers = result`."""

    name: str
    symbols: Tokens
    numbers: Tokens
    result: str
    computed: str = ""
    """What the numbers come to, if that is not the stored result."""


class _Piece(NamedTuple):
    tokens: Tokens
    binding: int = _ATOM

    def bracketed(self, needed: int) -> Tokens:
        return self.tokens if self.binding >= needed else ("(", *self.tokens, ")")


class _Written(NamedTuple):
    symbols: _Piece
    numbers: _Piece


def subscripted(name: str, index: Iterable[Any]) -> str:
    return f"{name}{list(map(int, index)) or ''}"


def number(value: Any) -> str:
    item = np.asarray(value)[()]
    is_whole = isinstance(item, np.floating) and abs(float(item)) < 1e8 and item.is_integer()
    return f"{item:.0f}" if is_whole else words.element(item)


def _leaf(symbol: str | Term, value: Any) -> _Written:
    text = number(value)
    numbers = _Piece((symbol if isinstance(symbol, Term) else text,), _LOOSE if text.startswith("-") else _ATOM)
    return _Written(_Piece((symbol,)) if symbol else numbers, numbers)


def _filled(notation: str, pieces: Sequence[_Piece]) -> _Piece:
    """The template with the pieces in its places, and brackets where they are needed."""
    texts = notation.split("{}")
    if texts == ["", ""]:
        return pieces[0]
    tokens: list[str | Term] = [texts[0]]
    for piece, (before, after) in zip(pieces, itertools.pairwise(texts), strict=True):
        left = next((need for end, need in _NEEDED_AFTER.items() if before.endswith(end)), _SUM if before else _LOOSE)
        right = next(
            (need for start, need in _NEEDED_BEFORE.items() if after.startswith(start)), _SUM if after else _LOOSE
        )
        tokens += [*piece.bracketed(max(left, right)), after]
    outer, removed = notation, 1
    while removed:
        outer, removed = re.subn(r"\([^()]*\)", "", outer)
    if outer.startswith("-") or " " in re.sub(" [-+/] ", "", outer):
        binding = _LOOSE
    else:
        signs = {" + ": _SUM, " - ": _SUM, "·": _PRODUCT, " / ": _QUOTIENT, "²": _POWER, "^": _POWER}
        binding = min((level for sign, level in signs.items() if sign in outer), default=_ATOM)
    return _Piece(tuple(filter(None, tokens)), binding)


def _combined(notation: str, arguments: Sequence[_Written]) -> _Written:
    return _Written(*(_filled(notation, [each[side] for each in arguments]) for side in (0, 1)))


def _parts(expression: Expression) -> Iterable[Expression]:
    """The expression and all that it applies functions to."""
    yield expression
    if isinstance(expression, Noted):
        yield from _parts(expression.expression)
    for argument in expression.arguments if isinstance(expression, Apply) else ():
        yield from _parts(argument)


def plain(tokens: Tokens, *, numbers: bool) -> str:
    return "".join(each if isinstance(each, str) else each.text if numbers else each.symbol for each in tokens)


class Writer:
    """Writes one formula. It collects a line for each intermediate result, and notes on what the numbers show."""

    def __init__(self, term: Callable[[Tensor, Index, Any], Term], iterations: tuple[int, ...] = ()) -> None:
        self._term, self._iterations = term, iterations
        self.lines: list[Line] = []
        self.notes: dict[str, None] = {}
        self._opened: set[Any] = set()
        self._names: dict[Tensor, str] = {}
        self._is_brief = False
        """Within a fold's lesser terms, whose intermediate results get no lines."""

    def line(self, name: str, expression: Expression, result: str) -> Line:
        symbols, numbers = self._write(expression, 0)
        return Line(name, symbols.tokens, numbers.tokens, result)

    def _write(self, expression: Expression, depth: int) -> _Written:
        match expression:
            case Earlier(tensor=Intermediate() as inner):
                return _leaf(
                    Term(inner.name, expression.index, expression.value, self._iterations, expression.label, inner),
                    expression.value,
                )
            case Number():
                return _leaf(expression.label, expression.value)
            case Read():
                return self._read(expression, depth)
            case Apply(notation=notation, arguments=arguments):
                if notation in ("{} + {}", "{} - {}") and expression.value != 0:  # x - x needs no remark
                    self._note_cancellation(np.array([wide(each.value) for each in arguments]), expression.value)
                return _combined(notation, [self._write(each, depth) for each in arguments])
            case Fold():
                return self._fold(expression, depth)
            case Named():
                return self._named(expression.name, expression, expression.expression, expression.value)
        assert isinstance(expression, Noted)
        if not self._is_brief:
            self.notes[expression.note] = None
            for reason in expression.because:
                symbols, numbers = self._write(reason, depth)
                self.lines.append(Line("", symbols.tokens, numbers.tokens, number(reason.value)))
        return self._write(expression.expression, depth)

    def _read(self, read: Read, depth: int) -> _Written:
        if not read.inside:
            return _leaf("padding", read.value)
        tensor, index = read.tensor, tuple(map(int, read.index))
        if isinstance(tensor, Fixed):
            return _leaf("", read.value)
        if not isinstance(tensor, Intermediate):
            return _leaf(self._term(tensor, index, np.asarray(read.value)[()]), read.value)
        inner = definition(Read(tensor, index))
        if isinstance(inner, Read) and not tensor.name:
            return self._write(inner, depth)
        is_short = inner is not None and not any(isinstance(part, Fold) for part in _parts(inner))
        if inner and is_short and not tensor.name and depth < _DEEPEST_INLINE:
            return self._write(inner, depth + 1)
        name = tensor.name or self._names.setdefault(tensor, f"t{len(self._names) + 1}")
        return self._named(subscripted(name, index), (tensor, index), inner, read.value)

    def _named(self, name: str, key: Any, inner: Expression | None, value: Any) -> _Written:
        if inner and key not in self._opened and not self._is_brief and len(self._opened) < _MOST_LINES:
            self._opened.add(key)
            self.lines.append(self.line(name, inner, number(value)))
        return _leaf(name, value)

    def _fold(self, fold: Fold, depth: int) -> _Written:
        values = np.asarray(wide(fold.terms.value))
        flat, was_brief = values.ravel(), self._is_brief
        if not flat.size:
            return _leaf("", fold.value)
        ranked = _most_telling(fold, flat)
        shown = range(flat.size) if flat.size <= _ALL_TERMS else ranked
        written = {}
        for at in shown:
            self._is_brief = was_brief or at != ranked[0]
            term = fold.terms.term(values.shape, tuple(map(int, np.unravel_index(at, values.shape))))
            written[at] = self._write(term, depth)
        self._is_brief = was_brief
        terms = list(written.values())
        if hidden := flat.size - len(shown):
            rest = Fold(fold.kind, Number(np.delete(flat, list(shown)))).value
            terms.append(_leaf(f"({hidden:,} more terms)", rest))
        self._note_fold(fold, flat, plain(written[ranked[0]].symbols.tokens, numbers=False))
        places = ["{}"] * len(terms)
        if fold.kind in ("max", "min"):
            return _combined(f"{fold.kind}({', '.join(places)})", terms)
        return _combined((" + " if fold.kind == "sum" else "·").join(places), terms)

    def _note_fold(self, fold: Fold, flat: Any, first: str) -> None:
        if self._is_brief:
            return
        if fold.kind == "sum":
            self._note_cancellation(flat, fold.value)
        elif fold.kind != "product" and flat.size > 1 and fold.value == fold.value:  # with a NaN, nothing wins
            ties = int(np.count_nonzero(flat == fold.value)) - 1
            tied = f", tied with {count(ties, 'other')}" if ties else ""
            self.notes[f"{first} wins: it is the {'largest' if fold.kind == 'max' else 'smallest'}{tied}."] = None
        inside = [part.inside for part in _parts(fold.terms) if isinstance(part, Read) and part.padding is not None]
        if inside and (padded := np.count_nonzero(~np.broadcast_to(inside[0], np.shape(fold.terms.value)))):
            self.notes[f"{padded:,} of the {flat.size:,} terms {'is' if padded == 1 else 'are'} padding."] = None

    def _note_cancellation(self, terms: Any, total: Any) -> None:
        if terms.dtype.kind in "fi" and not self._is_brief:
            size = np.abs(terms.astype(np.float64)).sum()
            if np.isfinite(size) and size > _CANCELLATION * abs(float(total)):
                self.notes[
                    f"The terms cancel: their sizes add up to {number(size)}, but they leave {number(total)}."
                ] = None


def _most_telling(fold: Fold, terms: Any) -> list[int]:
    """The positions of the terms that do most to decide the result, in that order. A NaN comes first."""
    if terms.dtype.kind not in "biufc":
        return [*range(min(terms.size, _LARGEST_TERMS))]
    weights = np.abs(terms) if fold.kind in ("sum", "product") else terms
    if fold.kind == "product":
        with np.errstate(all="ignore"):
            weights = np.abs(np.log(weights))
    # Inverting an integer reverses its order without overflow or rounding.
    keys = weights if fold.kind == "min" else -weights if weights.dtype.kind == "f" else ~weights
    step = -1 if fold.last_wins else 1
    order = np.lexsort((keys[::step], (terms == terms)[::step]))[:_LARGEST_TERMS]
    return (terms.size - 1 - order if fold.last_wins else order).tolist()
