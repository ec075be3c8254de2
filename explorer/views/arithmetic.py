"""How one element was made, as lines and notes, and those as text and HTML."""

from __future__ import annotations

import string
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from explorer.evaluator.machine import in_iteration
from explorer.graph.dtypes import is_float
from explorer.graph.elements import Index, Tensor
from explorer.views import words
from explorer.views.display import CODE, QUIET
from explorer.views.formulas import Line, Term, Tokens, Writer, number, plain, subscripted
from explorer.views.markup import Markup, printable, tag

if TYPE_CHECKING:
    from explorer.debugger.derivation import Derivation
    from explorer.views.tensors.thumbnails import Thumbnail

_LONGEST_NAME = 16
_TOLERANCE = 1e-3
"""The relative difference that shows in the four digits of a formula's numbers."""


class Working(NamedTuple):
    lines: list[Line]
    notes: list[str]


def working(found: Derivation) -> Working:
    """The element's line, then those of intermediate results; and the sentences that go with them."""
    taken = {operand.name for operand in found.operands.values()} | {found.name}
    letters = (letter for letter in string.ascii_lowercase if letter not in taken)
    short: dict[str, str] = {}

    def term(tensor: Tensor, index: Index, value: Any) -> Term:
        name, iterations, _, _, item = found.operands[tensor]
        if name not in short:
            short[name] = name if len(name) <= _LONGEST_NAME else next(letters, name)
        index = index if item is None else (item, *index)
        return Term(name, index, value, iterations, subscripted(short[name], index))

    writer = Writer(term, found.iterations)
    name, result = subscripted(found.name, found.index), words.element(found.value, exact=True)
    first = writer.line(name, found.formula, result) if found.formula else Line(name, (), (), result)
    notes = [f"{letter} stands for '{name}'." for name, letter in short.items() if letter != name]
    notes += [
        f"'{operand.name}' is taken from{in_iteration(operand.iterations, '')}."
        for operand in found.operands.values()
        if operand.iterations != found.iterations[: len(operand.iterations)]
    ]
    notes += [*found.notes, *writer.notes, *_gaps(found), *_nonfinite(found)]
    if found.formula and not _agree(found.formula.value, found.value):
        first = first._replace(computed=number(found.formula.value))
        kernel = found.runtime or "the kernel"
        notes.append(f"The formula and {kernel} differ here, as by rounding or overflow. The run uses {result}.")
    return Working([first, *writer.lines], notes)


def _gaps(found: Derivation) -> Iterator[str]:
    """What the op does not say about itself."""
    if not found.is_exact:
        subject = "A step of this op" if found.formula else "This op"
        yield f"{subject} does not say which elements it reads, so it may depend on any element of its operands."
    elif found.formula is None and found.computation and found.operands:
        yield "This op has no formula, but `reads` shows the elements that it depends on."


def _agree(computed: Any, stored: Any) -> bool:
    if np.asarray(stored).dtype.kind == "c" or is_float(np.asarray(stored).dtype):
        with np.errstate(all="ignore"):
            rounded = np.asarray(computed).astype(np.asarray(stored).dtype)
            is_rounding = rounded == stored and np.isfinite(stored)
            return bool(is_rounding or np.isclose(complex(computed), complex(stored), _TOLERANCE, 0, equal_nan=True))
    return bool(computed == stored)


def _nonfinite(found: Derivation) -> Iterator[str]:
    if not is_float(np.asarray(found.value).dtype) or np.isfinite(found.value) or not found.computation:
        return
    test, noun = (np.isnan, "a NaN") if np.isnan(found.value) else (np.isinf, "an infinity")
    for name, _, data, *_ in found.operands.values():
        if isinstance(data, np.ndarray) and is_float(data.dtype) and (bad := test(data) & found.reads[name]).any():
            yield f"It reads {noun}, at {subscripted(name, np.unravel_index(bad.argmax(), data.shape))}."
            return
    if found.operands:
        yield f"No element that it depends on is {noun}, so this node makes it."


def _rows(lines: Sequence[Line]) -> Iterator[tuple[str, Tokens, bool, str]]:
    """For each row: its start, its tokens, whether they are shown as numbers, and its end."""
    first, *others = lines
    if first.symbols and plain(first.symbols, numbers=False) != plain(first.numbers, numbers=True):
        yield f"{first.name} = ", first.symbols, False, ""
    for line in [*others, first]:
        lead = f"{line.name} = " if line is first else f"  where {line.name} = " if line.name else "  where "
        numbers = plain(line.numbers, numbers=True)
        is_single = len(line.numbers) < 2 and (line is first or numbers == line.result)
        if line.computed:
            equals = "" if numbers == line.computed else f" = {line.computed}"
            yield lead, line.numbers, True, f"{equals}, but the stored result is {line.result}"
        elif line is first:
            yield (lead, (), True, line.result) if is_single else (lead, line.numbers, True, f" = {line.result}")
        elif is_single:
            yield lead, line.symbols, False, f" = {line.result}"
        else:
            yield lead, line.symbols, False, ""
            yield f"{' ' * (len(lead) - 2)}= ", line.numbers, True, f" = {line.result}"


def text(lines: Sequence[Line], notes: Sequence[str]) -> str:
    rows = [f"{lead}{plain(tokens, numbers=numbers)}{end}" for lead, tokens, numbers, end in _rows(lines)]
    return printable("\n".join([*rows, *notes]))


def part_shown(picture: Thumbnail) -> str:
    """The title of a picture. The end of a long name is kept, since scopes share their beginnings."""
    name = picture.name
    return f"{name if len(name) <= _LONGEST_NAME else f'…{name[1 - _LONGEST_NAME :]}'}\n{picture.where}"


def reading(picture: Thumbnail) -> str:
    """The caption of an operand."""
    return f"reads {picture.count:,} of {picture.size:,}"


def reach(picture: Thumbnail) -> str:
    """The caption of a receptive field."""
    return f"receptive field: {picture.count:,} of {picture.size:,}"


def _titled(term: Term, text: str) -> Markup:
    return tag("span", text, title=f"{term} = {words.element(term.value, exact=True)}")


def html(lines: Sequence[Line], notes: Sequence[str], link: Callable[[Term, str], Markup] = _titled) -> Markup:
    """`link(term, text)` gives the markup for an element of an operand."""

    def row(lead: str, tokens: Tokens, numbers: bool, end: str) -> Markup:
        shown = (each if isinstance(each, str) else link(each, plain((each,), numbers=numbers)) for each in tokens)
        return tag("div", lead, shown, tag("b", end) if end else None, style=CODE)

    return tag(
        "div",
        (row(*each) for each in _rows(lines)),
        (tag("div", note, style=f"font-size:12px;{QUIET}") for note in notes),
        class_="tgx-arithmetic mathjax_ignore tex2jax_ignore",  # a name may hold dollar signs
    )
