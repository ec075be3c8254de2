"""`explorer.compare`, and the Comparison that it returns."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from explorer.analysis.compare.input_translation import translate_inputs
from explorer.analysis.compare.lockstep import Lockstep
from explorer.analysis.compare.matching import MATCH_MODES, mapped_pairs
from explorer.analysis.compare.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.pairs import Pairs
from explorer.analysis.compare.pipeline import compare_sides
from explorer.analysis.compare.result import AGREE, ComparisonResult, ValueComparison
from explorer.analysis.compare.saved_runs import check_same_inputs, saved_inputs, saved_side
from explorer.analysis.compare.sides import ModelSide, SavedSide
from explorer.analysis.differences import Tolerance
from explorer.api.analysis import Analysis
from explorer.api.model import Model, load
from explorer.api.session import Session
from explorer.debugger.search import Iterations, resolve_iterations
from explorer.errors import InputError, ModelError, NodeError, suggestion
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.evaluator.readonly import private_copy
from explorer.evaluator.runner import ProgressLine
from explorer.graph import Network
from explorer.inputs.arguments import by_name, whole_number
from explorer.inputs.files.reading import read_tensors
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.model_runner import DEFAULT_MAX_STEPS
from explorer.notes import Note, note
from explorer.views.comparisons import display, overlay, record
from explorer.views.display import Display
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RUNTIME = "onnxruntime"


def compare(
    model: Any,
    other: Any,
    inputs: Inputs = None,
    *,
    rtol: float = 1e-3,
    atol: float = 1e-5,
    mapping: Mapping[str, str] | None = None,
    match: str = "auto",
    other_inputs: Inputs = None,
    max_steps: int = DEFAULT_MAX_STEPS,
) -> Comparison:
    """Runs a model beside a reference, and returns a Comparison that names the first value in which they diverge.

    Args:
        model: A Model, anything that `load` takes, or a Session, which stands for its next call.
        other: A second model or session in any format; "onnxruntime"; or saved tensors, as a dict or a path.
        inputs: In any form that `Model.run` takes. A saved run that holds its inputs needs none.
        rtol, atol: Floats agree if `|other - model| <= atol + rtol * |model|`.
        mapping: Pairs the model's values and inputs with the other side's, by name.
        match: How the remaining values are paired: by "name", by "content", or with "auto" by both in turn.
        other_inputs: Inputs that the other model needs in a form of its own.
        max_steps: The most nodes to run, in case a loop never ends.

    >>> model = explorer.examples.load("scorer")
    >>> explorer.compare(model, model.fold(), {"x": [[1, 2]]}).verdict
    'agree'
    """
    tolerance = Tolerance(_tolerance(rtol, "rtol"), _tolerance(atol, "atol"))
    if match not in MATCH_MODES:
        raise InputError(f"`match` is one of {', '.join(map(repr, MATCH_MODES))}, not {match!r}.")
    mapping = by_name(mapping, "mapping", "the model's names to the other's")
    max_steps, session = whole_number(max_steps, "max_steps", 1), _as_session(model)
    network = session.model.network
    opened = open_other(other, network)
    saved = saved_inputs(other, network, mapping) if isinstance(opened, SavedSide) else {}
    given = session._with_feedback(inputs)
    check_same_inputs(given, saved)
    given |= prepare_inputs(network, {name: saved[name] for name in saved if name not in given}, copy=True)
    ours = _next_call(session, given, max_steps)
    if other_inputs is not None and not isinstance(opened, Session):
        raise InputError("`other_inputs` are for a second model, and the other side is not one. Leave them out.")
    with ProgressLine():
        if isinstance(opened, Session):
            pairs = mapped_pairs(mapping, network, opened.model.network)
            own = opened._with_feedback(other_inputs)
            translated, notes = translate_inputs(network, opened.model.network, given, own, pairs)
            result = compare_sides(ours, _other_call(opened, translated, max_steps), pairs, match, tolerance, notes)
        elif opened is not None:
            mapping = {name: label for name, label in mapping.items() if name not in saved}
            result = compare_sides(ours, opened, mapped_pairs(mapping, network, opened), match, tolerance)
        elif mapping:
            raise InputError("onnxruntime runs the same model, under the same names. Leave `mapping` out.")
        else:
            result = compare_sides(ours, RuntimeSide(ours, given), Pairs(), match, tolerance)
    if result.outcome.first is None and result.doubt:
        note(f"No divergence was found, but that does not show that the two agree: {result.doubt}.")
    path = os.fspath(other) if isinstance(other, str | os.PathLike) else None
    return Comparison(session.model, given, ours, result, path)


def open_other(other: Any, ours: Network) -> Session | SavedSide | None:
    """Opens the `other` argument of `compare`. None stands for onnxruntime."""
    if isinstance(other, Mapping):
        return saved_side(other, ours)
    if not isinstance(other, str | os.PathLike):
        return _as_session(other)
    if other == RUNTIME:
        return None
    if not os.path.exists(os.path.expanduser(other)) and suggestion(str(other), [RUNTIME]):
        raise InputError(f"There is no file '{other}'. The one runtime that can be named is '{RUNTIME}'.")
    try:
        return _as_session(other)
    except ModelError as not_a_model:
        try:
            return saved_side(read_tensors(other, ours.graph.outputs), ours)
        except InputError as not_tensors:
            is_data = str(other).lower().endswith((".npz", ".npy", ".json"))
            raise (not_tensors if is_data else not_a_model) from None


def _as_session(source: Any) -> Session:
    return source if isinstance(source, Session) else load(source).session()


def _next_call(session: Session, inputs: Mapping[str, Any], max_steps: int) -> ModelSide:
    """The session's next call, on a copy of its state."""
    start, names = session._runner.start(inputs, session._memory.copy(), None), session.model.inputs
    given = {name: data for name in names if (data := start.read(name)) is not ABSENT}
    return ModelSide(start.program, given, start.memory, max_steps)


def _other_call(session: Session, inputs: Mapping[str, Any], max_steps: int) -> ModelSide:
    network = session.model.network
    try:
        return _next_call(session, inputs, max_steps)
    except InputError:
        if not (missing := [name for name in network.required_inputs if name not in inputs]):
            raise
    raise InputError(
        f"None of the inputs fits the other model's '{missing[0]}' ({network.values[missing[0]].declared}). "
        "Give it in `other_inputs`, or pair it with one of the model's in `mapping`."
    )


def _tolerance(number: Any, option: str) -> float:
    if not isinstance(number, numbers.Real) or not 0 <= float(number) < math.inf:
        raise InputError(f"`{option}` must be a number from 0 up, not {number!r}.")
    return float(number)


class Comparison(Analysis):
    """The result of `explorer.compare`. It holds error statistics for each value, but no tensors.

    Attributes:
        model, inputs: What was run.

    >>> model = explorer.examples.load("doubling_onnx")
    >>> first = explorer.compare(model, {"y": 25.0}, {"x": 3, "limit": 20}).first
    >>> first.node, first.absolute
    ('loop', 1.0)
    """

    def __init__(
        self, model: Model, inputs: Mapping[str, Any], ours: ModelSide, result: ComparisonResult, other_path: str | None
    ) -> None:
        self.model = model
        self.inputs = MappingProxyType(inputs)
        self._ours = ours
        self._result = result
        self._other_path = other_path

    @property
    def first(self) -> ValueComparison | None:
        """The first divergence in the model's order of execution, or None."""
        return self._result.outcome.first

    @property
    def verdict(self) -> str:
        """One of "agree", "diverge" and "inconclusive", which means that there is too little evidence."""
        return self._result.verdict

    @property
    def agrees(self) -> bool:
        """Whether the verdict is "agree"."""
        return self.verdict == AGREE

    @property
    def values(self) -> dict[str, ValueComparison]:
        """The errors of each compared value, by name. For a value in a loop, those of its worst iteration."""
        return {name: entry.worst for name, entry in self._result.outcome.stats.items()}

    @property
    def unmatched(self) -> list[str]:
        """The model's values that were computed, but have no match on the other side."""
        return list(self._result.unmatched)

    @property
    def other_unmatched(self) -> list[str]:
        """The other side's values that have no match in the model."""
        return list(self._result.other_unmatched)

    @property
    def failures(self) -> list[NodeError]:
        """The errors that stopped either side."""
        return list(filter(None, (self._result.outcome.failure, self._result.outcome.other_failure)))

    @property
    def notes(self) -> list[Note]:
        """Sentences on failures, control flow and changes to inputs. Each also has `.kind` and `.names`."""
        return list(self._result.notes)

    def tensors(self, name: str, iteration: int | Iterations | None = None) -> tuple[Any, Any]:
        """Runs both sides again, and returns the model's value and the other's in the same layout.

        Args:
            name: A value of the model.
            iteration: By default, the iteration in which the value first diverges, or else its worst.
        """
        name, iterations = self._place(name, iteration)
        with ProgressLine():
            lockstep = Lockstep(self._ours, self._result.other, self._result.pairs)
            pair = lockstep.find(name, iterations)
        if pair is None or pair.theirs is ABSENT:
            side = "model" if pair is None else "other side"
            raise InputError(f"The {side} does not make '{name}'{in_iteration(iterations, ' in')}. Try another place.")
        return private_copy(pair.ours), private_copy(pair.theirs)

    def _place(self, name: str, iteration: Any) -> tuple[str, Iterations]:
        value = self.model.network.value(name)
        if value.name not in self._result.pairs:
            raise InputError(f"'{value.name}' has no match on the other side. Give it one with `mapping`.")
        if iteration is None and (entry := self._result.outcome.stats.get(value.name)):
            return value.name, (entry.first_diverging or entry.worst).iterations
        return value.name, resolve_iterations(self._ours.begin(), value, iteration)

    def plot(self, name: str | None = None, iteration: int | Iterations | None = None) -> Figure:
        """Returns a matplotlib Figure of error against depth, or of one value's two tensors and their difference.

        Args:
            name, iteration: The value to plot, as for `tensors`.
        """
        from explorer.views import comparison_figures  # matplotlib is slow to import

        if name is None:
            return comparison_figures.error_by_depth(self._result)
        name, iterations = self._place(name, iteration)
        title = f"{name}{in_iteration(iterations)}"
        roles = self.model.infer().axis_roles(name)
        return comparison_figures.side_by_side(*self.tensors(name, iterations), title, self._result.other_title, roles)

    def session(self) -> Session:
        """Returns a new session of the model, with the state that the comparison started from."""
        session = self.model.session()
        session._memory = self._ours.memory.copy()
        return session

    def full_report(self) -> Display:
        """Returns the report with every row of every list, for display or printing."""
        return display(self._result, None)

    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
        return overlay(self._result, self._other_path)

    def to_dict(self) -> dict[str, Any]:
        """Returns the plain data that `tgx compare --json` prints."""
        return record(self._result)

    def _display(self) -> Display:
        return display(self._result)
