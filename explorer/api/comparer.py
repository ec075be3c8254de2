"""Opens the two sides of `explorer.compare`, and compares them on one set of inputs after another."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from explorer.analysis.compare.input_translation import translate_inputs
from explorer.analysis.compare.lockstep import Side
from explorer.analysis.compare.matching.methods import mapped_pairs
from explorer.analysis.compare.matching.pairs import Pairs
from explorer.analysis.compare.pipeline import compare_sides
from explorer.analysis.compare.pooling import compare_dataset
from explorer.analysis.compare.result import ComparisonResult
from explorer.analysis.compare.sides.base import ModelSide, SavedSide
from explorer.analysis.compare.sides.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.sides.saved_runs import (
    bare_outputs,
    check_same_inputs,
    holds_bare_outputs,
    saved_inputs,
    saved_side,
)
from explorer.analysis.differences import Tolerance
from explorer.analysis.optimisations.judge import OptimisationJudge
from explorer.api.model import load
from explorer.api.session import Session
from explorer.errors import InputError, ModelError, suggestion
from explorer.evaluator.instructions import ABSENT
from explorer.formats.exporting import is_torch_module
from explorer.graph import Network
from explorer.inputs.datasets import Dataset
from explorer.inputs.files.reading import read_tensors
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.notes import Note

if TYPE_CHECKING:
    from explorer.analysis.compare.sides.eager_module import EagerModule

RUNTIME = "onnxruntime"


class Comparer:
    def __init__(
        self,
        session: Session,
        other: Any,
        mapping: Mapping[str, str],
        match: str,
        tolerance: Tolerance,
        other_inputs: Inputs,
        max_steps: int,
        level: str,
    ) -> None:
        self._session, self._network = session, session.model.network
        self._match, self._tolerance, self._max_steps = match, tolerance, max_steps
        self._other: Session | SavedSide | EagerModule | None
        self._module = _eager_module(other, self._network, other_inputs) if is_torch_module(other) else None
        self._other = self._module or open_other(other, self._network)
        self._saved = saved_inputs(other, self._network, mapping) if isinstance(self._other, SavedSide) else {}
        self._mapping = {name: label for name, label in mapping.items() if name not in self._saved}
        if other_inputs is not None and not (isinstance(self._other, Session) or self._module):
            raise InputError("`other_inputs` are for a second model, and the other side is not one. Leave them out.")
        if mapping and self._other is None:
            raise InputError("onnxruntime runs the same model, under the same names. Leave `mapping` out.")
        if level != "none" and self._other is not None:
            raise InputError('`optimise` is only for a comparison with "onnxruntime". Leave it out.')
        self._judge = None if level == "none" else OptimisationJudge(level, tolerance)
        self._other_inputs = other_inputs

    def given(self, inputs: Inputs) -> dict[str, Any]:
        """The inputs, completed from the session's feedback and from a saved run."""
        if self._module:
            inputs = self._network.example if inputs is None else self._module.graph_inputs(inputs)
        given, saved = self._session._with_feedback(inputs), self._saved
        check_same_inputs(given, saved)
        return given | prepare_inputs(
            self._network, {name: saved[name] for name in saved if name not in given}, copy=True
        )

    def our_side(self, given: Mapping[str, Any]) -> ModelSide:
        return next_call(self._session, given, self._max_steps)

    def compare(
        self, given: Mapping[str, Any], earlier: ComparisonResult | None = None, inputs: Inputs = None
    ) -> ComparisonResult:
        """`earlier` is the result for the previous sample of a data set. `inputs` are `given` in the user's form."""
        network, opened, ours = self._network, self._other, self.our_side(given)
        if self._judge is not None:
            return self._judge.compare(ours, given)
        other: Side
        notes: Sequence[Note] = ()
        if isinstance(opened, Session):
            pairs = mapped_pairs(self._mapping, network, opened.model.network)
            own = opened._with_feedback(self._other_inputs)
            translated, notes = translate_inputs(network, opened.model.network, given, own, pairs)
            other = other_call(opened, translated, self._max_steps)
        elif opened is not None:
            other = opened if isinstance(opened, SavedSide) else opened.run(given, inputs)
            pairs = mapped_pairs(self._mapping, network, other)
        else:
            other, pairs = RuntimeSide(ours, given), Pairs()
        return compare_sides(ours, other, pairs, self._match, self._tolerance, notes, earlier)

    def compare_all(self, dataset: Dataset) -> ComparisonResult:
        if isinstance(self._other, SavedSide):
            raise InputError("Saved tensors are of one run, so they cannot be compared on a data set. Give `inputs`.")
        return compare_dataset(
            dataset, lambda sample, earlier: self.compare(self.given(sample.inputs), earlier, sample.inputs)
        )


def _eager_module(module: Any, network: Network, other_inputs: Inputs) -> EagerModule:
    from explorer.analysis.compare.sides.eager_module import EagerModule  # it imports torch

    return EagerModule(module, network, other_inputs)


def open_other(other: Any, ours: Network) -> Session | SavedSide | None:
    """Opens the `other` argument of `compare`. None stands for onnxruntime."""
    if isinstance(other, SavedSide):
        return other
    if isinstance(other, Mapping):
        return saved_side(other, ours)
    if holds_bare_outputs(other):
        return bare_outputs(other, ours)
    if not isinstance(other, str | os.PathLike):
        return as_session(other)
    if other == RUNTIME:
        return None
    if not os.path.exists(os.path.expanduser(other)) and suggestion(str(other), [RUNTIME]):
        raise InputError(f"There is no file '{other}'. The one runtime that can be named is '{RUNTIME}'.")
    try:
        return as_session(other)
    except ModelError as not_a_model:
        try:
            return saved_side(read_tensors(other, ours.graph.outputs), ours)
        except InputError as not_tensors:
            is_data = str(other).lower().endswith((".npz", ".npy", ".json", ".safetensors", ".csv"))
            raise (not_tensors if is_data else not_a_model) from None


def as_session(source: Any) -> Session:
    return source if isinstance(source, Session) else load(source).session()


def next_call(session: Session, inputs: Mapping[str, Any], max_steps: int) -> ModelSide:
    """The session's next call, on a copy of its state."""
    start, names = session._runner.start(inputs, session._memory.copy(), None), session.model.inputs
    given = {name: data for name in names if (data := start.read(name)) is not ABSENT}
    return ModelSide(start.program, given, start.memory, max_steps)


def other_call(session: Session, inputs: Mapping[str, Any], max_steps: int) -> ModelSide:
    network = session.model.network
    try:
        return next_call(session, inputs, max_steps)
    except InputError:
        if not (missing := [name for name in network.required_inputs if name not in inputs]):
            raise
    raise InputError(
        f"None of the inputs fits the other model's '{missing[0]}' ({network.values[missing[0]].declared}).",
        advice="Give it in `other_inputs`, or pair it with one of the model's in `mapping`.",
    )
