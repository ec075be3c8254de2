"""The result of `Debugger.explain`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from explorer.debugger.backtracking import Place, Stored
from explorer.debugger.derivation import (
    Derivation,
    derivation_at,
    derivation_of_origin,
    derivation_of_state,
    initial_state,
)
from explorer.debugger.elements import element_at
from explorer.debugger.fields.replay import Field
from explorer.debugger.search import Search
from explorer.errors import ExplorerError, InputError
from explorer.evaluator.machine import in_iteration
from explorer.evaluator.readonly import read_only
from explorer.graph.axis_roles import AxisRoles
from explorer.graph.elements import Index
from explorer.graph.persistent_list import ListValue
from explorer.inputs.preparation import same_data
from explorer.inputs.text.prompts import text_input
from explorer.notes import note
from explorer.views import arithmetic
from explorer.views.formulas import Term
from explorer.views.markup import printable, tag

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from explorer.views.tensors.thumbnails import Thumbnail

_MOST_OPERANDS = 8  # that get a picture


class Run(NamedTuple):
    """What an `Arithmetic` needs of its debugger."""

    search: Search
    lock: contextlib.AbstractContextManager[Any]
    call: int
    inputs: Mapping[str, Any]
    feedback: Mapping[str, str]
    axis_roles: Callable[[str], AxisRoles]
    labels: Callable[[str, Any], Mapping[int, Sequence[str]]]
    previous: Callable[[], Run]
    """Starts the session's previous call again."""


class Arithmetic:
    """How one element was made: its formula, then the same with this run's numbers. It is made by `Debugger.explain`.

    Attributes:
        name: The value, or the variable, that holds the element.
        index: The element's index. In a sequence, the position of the tensor comes first.
        iterations: The iterations of the loops around the value.
        call: The number of the session's call.
        value: The number that the run stored.
        node: The node that made it. None for an input, a weight or an edit.
        lines: The equations, each with a `name`, `symbols`, `numbers` and a `result`. The element's own comes first.
        notes: Sentences on what the numbers show, such as terms that cancel.

    >>> debugger = explorer.examples.load("oscillator").debug({"start": [[0.5, 0.0]]})
    >>> debugger.explain("start", (0, 0))
    start[0, 0] = 0.5
    It is an input of the model.
    """

    def __init__(self, found: Derivation, run: Run) -> None:
        self._found, self._run, self.call = found, run, run.call
        self._fields: dict[str, Field] = {}  # by source, shared with the other elements of the value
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

    def follow(self, term: Term | str, index: int | Index = ()) -> Arithmetic:
        """How an element of an operand, or a previous state, was made: in an earlier iteration or step if need be.

        Args:
            term: One of the `terms`, or the name of one of the `operands`.
            index: With a name, the element.
        """
        if isinstance(term, Term) and term.inner:
            with self._run.lock:
                return Arithmetic(self._found.within(term.inner, term.index), self._run)
        name, index = (term.name, term.index) if isinstance(term, Term) else (term, index)
        operands = self._found.operands.values() if isinstance(name, str) else ()
        if (operand := next((each for each in operands if each.name == name), None)) is None:
            raise InputError(f"{term!r} is not one of the `terms` of {self.lines[0].name}, nor one of its `operands`.")
        with self._run.lock:
            position = element_at(name, operand.data, index).position_in(operand.data)
            return Arithmetic(operand.derive(position), self._run)

    def at(self, index: int | Index) -> Arithmetic:
        """How another element of the same value was made. Its receptive field needs no new replay of the run.

        Args:
            index: The element.
        """
        with self._run.lock:
            other = Arithmetic(self._found.at(index), self._run)
        other._fields = self._fields
        return other

    @property
    def is_handed_on(self) -> bool:
        """Whether the element is only a copy, or a NaN or an infinity that an operand brought."""
        with self._run.lock:
            return isinstance(self._found.earlier(), Place | Stored)

    def origin(self) -> Arithmetic:
        """How the element was made before it was handed on, at the place that `Debugger.origin` finds."""
        with self._run.lock:
            if not isinstance(earlier := self._found.earlier(), Place | Stored):
                return self
            return Arithmetic(derivation_of_origin(self._run.search, earlier), self._run)

    @property
    def is_carried(self) -> bool:
        """Whether the element is in state or a fed-back input, and there is an earlier call that may have left it."""
        initial = self._found.initial
        is_state = initial is not None and initial.cell.position is None
        return self.call > 0 and (is_state or self.name in self._run.feedback.values())

    def in_previous_call(self) -> Arithmetic:
        """How the session's previous call made an element that `is_carried`."""
        if not self.is_carried:
            raise InputError(f"{self.lines[0].name} is not carried over from an earlier call.")
        previous, initial = self._run.previous(), self._found.initial
        search = previous.search
        if initial and initial.element:
            key = initial.cell.key
            if same_data(
                search.recording.at(search.horizon).memory.state.get(key), initial_state(self._run.search, key)
            ):
                return Arithmetic(derivation_of_state(search, key, initial.element), previous)
        else:
            key, output = self.name, next(output for output, name in previous.feedback.items() if name == self.name)
            if same_data(search.value(search.network.values[output], ()), self._found.data):
                return Arithmetic(derivation_at(search, Place(output, (), None), self.index), previous)
        raise InputError(f"Call {previous.call} did not leave this value in '{key}': it was set or given afterwards.")

    # Pictures

    @functools.cached_property
    def sources(self) -> list[str]:
        """The inputs in which `field_picture` can show the receptive field. Token ids come first, then the largest."""
        inputs, fed_back, ids = self._run.inputs, self._run.feedback.values(), text_input(self._run.search.network)

        def rank(name: str) -> tuple[bool, bool, int]:
            return name in fed_back, name != ids, -inputs[name].size

        tensors = [name for name, data in inputs.items() if isinstance(data, np.ndarray) and data.size]
        return sorted(tensors, key=rank) if self._found.place else []

    def pictures(self) -> list[Thumbnail]:
        """A small picture of each operand with the elements that are read lit, then one of the value itself."""
        return list(self._pictures)

    @functools.cached_property
    def _pictures(self) -> list[Thumbnail]:
        shown = {term.name: term.index for term in reversed(self.terms)}
        operands = [(name, data) for name, data in self.operands.items() if name in self.reads]
        if len(operands) > _MOST_OPERANDS:  # as in a Concat of many, which reads one
            operands = sorted(operands, key=lambda each: each[0] not in shown)[:_MOST_OPERANDS]
        pictures = [self._picture(name, data, self.reads[name], shown.get(name)) for name, data in operands]
        return [*filter(None, [*pictures, self._picture(self.name, self._found.data, None, self.index)])]

    def field_picture(self, source: str | None = None) -> Thumbnail:
        """A picture of an input, or of its tokens, with the receptive field of the element lit.

        Args:
            source: One of the `sources`. By default, the first.
        """
        sources, place = self.sources, self._found.place
        source = next(iter(sources), None) if source is None else source
        if place is None or place.element is None or source is None or source not in sources:
            raise InputError(
                f"The field of {self.lines[0].name} can be drawn in {sources or 'no input'}, not {source!r}."
            )
        with self._run.lock:
            if source not in self._fields:
                self._fields[source] = Field(
                    [self._run.search], Place(source, (), None), place._replace(element=None), {}
                )
            field = self._fields[source]
            picture = self._picture(source, field.source, field.receptive(place.element), crops=False)
        assert picture is not None
        field.note_vague_nodes()
        if self.call > 0 and picture.is_tokens:
            note("The tokens of earlier calls are not shown.")
        return picture

    def plot(self, source: str | None = None, *, field: bool = True) -> Figure:
        """A matplotlib figure of the formula, the `pictures` and the receptive field.

        Args:
            source: As for `field_picture`.
            field: Whether to draw the receptive field, which replays the run.
        """
        from explorer.views.arithmetic_figures import figure_of  # matplotlib is slow to import

        *operands, result = self.pictures()
        pictures = [*((each, arithmetic.reading(each)) for each in operands), (result, "result")]
        if field and (source is not None or self.sources):
            picture = self.field_picture(source)
            pictures.append((picture, arithmetic.reach(picture)))
        return figure_of(repr(self), pictures)

    def _picture(
        self, name: str, data: Any, mask: Any, index: Index | None = None, *, crops: bool = True
    ) -> Thumbnail | None:
        """With no mask, the element at `index` is lit. An empty value has no picture."""
        from explorer.views.tensors.thumbnails import Thumbnail  # on first use, to keep `import explorer` quick

        if isinstance(data, ListValue):
            item = index[0] if index else next((at for at, each in enumerate(mask) if each.any()), None)
            if item is None:
                return None
            picture = self._picture(name, data[item], mask and mask[item], index and index[1:])
            return picture and picture.in_sequence(item)
        if not (isinstance(data, np.ndarray) and data.size):
            return None
        if mask is None:
            mask = np.zeros(data.shape, bool)
            mask[index] = True
        roles: AxisRoles = ()
        labels: Mapping[int, Sequence[str]] = {}
        with contextlib.suppress(ExplorerError):  # a variable has no facts, and a tokenizer may be damaged
            roles = self._run.axis_roles(name)
            labels = self._run.labels(name, data)
        return Thumbnail.of(name, data, mask, roles, labels, index=index, crops=crops)

    @property
    def _title(self) -> str:
        return f"{self.node.title}{in_iteration(self.iterations)}" if self.node else ""

    def __repr__(self) -> str:
        return "\n".join(filter(None, [printable(self._title), arithmetic.text(self.lines, self.notes)]))

    def _repr_html_(self) -> str:
        return tag("div", tag("b", self._title), arithmetic.html(self.lines, self.notes), class_="tgx-report")
