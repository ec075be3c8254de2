"""The result of `Debugger.explain`."""

from __future__ import annotations

import functools
from contextlib import AbstractContextManager
from typing import Any

from explorer.debugger.derivation import Derivation
from explorer.errors import InputError
from explorer.evaluator.machine import in_iteration
from explorer.evaluator.readonly import read_only
from explorer.views import arithmetic
from explorer.views.formulas import Term
from explorer.views.markup import printable, tag


class Arithmetic:
    """How one element was made: its formula, then the same with this run's numbers. It is made by `Debugger.explain`.

    Attributes:
        name: The value, or the variable, that holds the element.
        index: The element's index. In a sequence, the position of the tensor comes first.
        iterations: The iterations of the loops around the value.
        value: The number that the run stored.
        node: The node that made it. None for an input, a weight or an edit.
        lines: The equations, each with a `name`, `symbols`, `numbers` and a `result`. The element's own comes first.
        notes: Sentences on what the numbers show, such as terms that cancel.

    >>> debugger = explorer.examples.load("oscillator").debug({"start": [[0.5, 0.0]]})
    >>> debugger.explain("start", (0, 0))
    start[0, 0] = 0.5
    It is an input of the model.
    """

    def __init__(self, found: Derivation, lock: AbstractContextManager[Any]) -> None:
        self._found, self._lock = found, lock
        self.name, self.index, self.iterations = found.name, found.index, found.iterations
        self.value, self.node = found.value, found.node
        self.lines, self.notes = arithmetic.working(found)

    @property
    def reads(self) -> dict[str, Any]:
        """For each operand, a bool array of its shape: the elements that this one depends on. A sequence has a list."""
        return self._found.reads

    @property
    def is_exact(self) -> bool:
        """False if the op does not say which elements it reads, so that `reads` marks any element."""
        return self._found.is_exact

    @functools.cached_property
    def operands(self) -> dict[str, Any]:
        """The operands by name, as the node read them."""
        return read_only({operand.name: operand.data for operand in self._found.operands.values()})

    @property
    def terms(self) -> list[Term]:
        """The operands' elements that the `lines` show, each with a `name`, an `index`, a `value` and `iterations`."""
        shown = (token for line in self.lines for token in line.numbers if isinstance(token, Term))
        return list({(term.name, term.index): term for term in shown}.values())

    def follow(self, term: Term) -> Arithmetic:
        """How one of the `terms` was made, in an earlier iteration if need be.

        Args:
            term: One of the `terms`.
        """
        operands = self._found.operands.values() if isinstance(term, Term) else ()
        if (operand := next((each for each in operands if each.name == term.name), None)) is None:
            raise InputError(f"{term!r} is not one of the `terms` of {self.lines[0].name}.")
        with self._lock:
            return Arithmetic(operand.derive(term.index), self._lock)

    @property
    def _title(self) -> str:
        return f"{self.node.title}{in_iteration(self.iterations)}" if self.node else ""

    def __repr__(self) -> str:
        return "\n".join(filter(None, [printable(self._title), arithmetic.text(self.lines, self.notes)]))

    def _repr_html_(self) -> str:
        return tag("div", tag("b", self._title), arithmetic.html(self.lines, self.notes), class_="tgx-report")
