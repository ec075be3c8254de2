"""`explorer.compare`, and what it gives."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from explorer.analysis.compare.judging import judge
from explorer.analysis.compare.lockstep import Lockstep, Side
from explorer.analysis.compare.matching import MEANS, match_models, match_saved
from explorer.analysis.compare.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.outcome import ValueComparison
from explorer.analysis.compare.pairs import Basis, Pairs
from explorer.analysis.compare.result import AGREE, ComparisonResult
from explorer.analysis.compare.sides import ModelSide, SavedSide
from explorer.analysis.differences import Tolerance
from explorer.api import counterparts
from explorer.api.handouts import private_copy
from explorer.api.model import Model
from explorer.api.saved_runs import check_same_inputs, saved_inputs
from explorer.api.session import Session
from explorer.debugger.positions import Iterations, resolve_iterations
from explorer.errors import InputError
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.evaluator.progress import ProgressLine
from explorer.inputs.arguments import by_name, whole_number
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.model_runner import DEFAULT_MAX_STEPS
from explorer.notes import note
from explorer.views.compare.overlay import overlay
from explorer.views.compare.report import report
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    """Runs `model` beside `other`, and finds the first value in which they part.

    `other` is a model in any format, "onnxruntime", or saved tensors by name. A session stands for its next call.
    A saved run that holds its inputs needs no `inputs`, and refuses others.
    `mapping` pairs the model's values and inputs with the other's. The rest are paired by name and then by content,
    or with `match` by "name" or by "content" alone.
    `other_inputs` are those that the other model needs in another form.
    """
    tolerance = Tolerance(_tolerance(rtol, "rtol"), _tolerance(atol, "atol"))
    if match not in MEANS:
        raise InputError(f"`match` is one of {', '.join(map(repr, MEANS))}, not {match!r}.")
    mapping = by_name(mapping, "mapping", "the model's names to the other's")
    max_steps, session = whole_number(max_steps, "max_steps", 1), counterparts.as_session(model)
    network = session.model.network
    is_runtime = isinstance(other, str) and other == counterparts.RUNTIME
    opened = None if is_runtime else counterparts.open_other(other, network)
    saved = saved_inputs(other, network, mapping) if isinstance(opened, SavedSide) else {}
    given = session._with_feedback(inputs)
    check_same_inputs(given, saved)
    given |= prepare_inputs(network, {name: saved[name] for name in saved if name not in given}, copy=True)
    ours = counterparts.model_side(session, given, max_steps)
    if other_inputs is not None and (opened is None or isinstance(opened, SavedSide)):
        raise InputError("`other_inputs` are for a second model, and the other side is not one. Leave them out.")
    notes: list[str] = []
    side: Side
    with ProgressLine():
        if opened is None:
            if mapping:
                raise InputError("onnxruntime runs the same model, under the same names. Leave `mapping` out.")
            side, pairs = RuntimeSide(ours, given), Pairs()
            pairs.add(((name, name) for name in network.values), Basis.NAME)
        elif isinstance(opened, SavedSide):
            results = {name: label for name, label in mapping.items() if name not in saved}
            side, pairs = opened, counterparts.mapped_pairs(results, network, opened)
            match_saved(ours, side, pairs, match)
        else:
            pairs = counterparts.mapped_pairs(mapping, network, opened.model.network)
            translation = counterparts.InputTranslation(network, opened.model.network, given, pairs)
            side = counterparts.other_side(opened, translation.inputs(opened._with_feedback(other_inputs)), max_steps)
            notes = translation.notes
            match_models(ours, side, pairs, match)
        account = ComparisonResult(network, side, pairs, tolerance, judge(ours, side, pairs, tolerance), notes)
    if account.outcome.first is None and account.doubt:
        note(f"No divergence was found, but that does not show that the two agree: {account.doubt}.")
    return Comparison(session.model, given, ours, account)


def _tolerance(number: Any, option: str) -> float:
    if not isinstance(number, numbers.Real) or not 0 <= float(number) < math.inf:
        raise InputError(f"`{option}` must be a number from 0 up, not {number!r}.")
    return float(number)


class Comparison:
    """Made by `explorer.compare`. It holds a few numbers for each value, and runs both sides again for a tensor."""

    def __init__(self, model: Model, inputs: Mapping[str, Any], ours: ModelSide, account: ComparisonResult) -> None:
        self.model = model
        self.inputs = MappingProxyType(inputs)
        self._ours = ours
        self._account = account

    @property
    def first(self) -> ValueComparison | None:
        """The first divergence, in the model's order of execution."""
        return self._account.outcome.first

    @property
    def verdict(self) -> str:
        """ "agree", "diverge", or "inconclusive" if what was compared cannot show that they agree."""
        return self._account.verdict

    @property
    def agrees(self) -> bool:
        return self.verdict == AGREE

    @property
    def values(self) -> dict[str, ValueComparison]:
        """Each value that was compared, in order of execution; one in a loop at its worst iteration."""
        return {name: tally.worst for name, tally in self._account.outcome.tallies.items()}

    @property
    def unmatched(self) -> list[str]:
        """The model's values that were made, but had nothing to be compared with."""
        return list(self._account.unmatched)

    @property
    def other_unmatched(self) -> list[str]:
        return list(self._account.other_unmatched)

    @property
    def notes(self) -> list[str]:
        return list(self._account.notes)

    def tensors(self, name: str, iteration: int | Iterations | None = None) -> tuple[Any, Any]:
        """The model's value, and the other's in the same layout. By default, where it first diverges or is worst."""
        name, iterations = self._place(name, iteration)
        with ProgressLine():
            lockstep = Lockstep(self._ours, self._account.other, self._account.pairs)
            meeting = lockstep.find(name, iterations)
        if meeting is None or meeting.theirs is ABSENT:
            side = "model" if meeting is None else "other side"
            raise InputError(f"The {side} does not make '{name}'{in_iteration(iterations, ' in')}. Try another place.")
        return private_copy(meeting.ours), private_copy(meeting.theirs)

    def _place(self, name: str, iteration: Any) -> tuple[str, Iterations]:
        value = self.model.network.value(name)
        if value.name not in self._account.pairs:
            raise InputError(f"'{value.name}' has no match on the other side. Give it one with `mapping`.")
        if iteration is None and (tally := self._account.outcome.tallies.get(value.name)):
            return value.name, (tally.first_diverging or tally.worst).iterations
        return value.name, resolve_iterations(self._ours.begin(), value, iteration)

    def plot(self, name: str | None = None, iteration: int | Iterations | None = None) -> Figure:
        """Error against depth; or with a value's name, both its tensors beside their difference."""
        from explorer.views.compare import figures  # matplotlib is slow to import

        if name is None:
            return figures.error_by_depth(self._account)
        name, iterations = self._place(name, iteration)
        title = f"{name}{in_iteration(iterations)}"
        return figures.side_by_side(*self.tensors(name, iterations), title, self._account.other_title)

    def _session(self) -> Session:
        """One whose next call is the model's side."""
        session = self.model.session()
        session._memory = self._ours.memory.copy()
        return session

    def _overlay(self) -> Overlay:
        return overlay(self._account)

    def __repr__(self) -> str:
        return report(self._account).text()

    def _repr_html_(self) -> str:
        return report(self._account).html()
