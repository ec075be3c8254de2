"""A graph as an answer. It is judged by what it computes, so it may be written in any way."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.api.model import Model, load
from explorer.api.session import Session
from explorer.course.answer_kinds import FEWEST_SIZES, Kind, Unreadable, first_difference
from explorer.course.trials import Inputs, random_trials
from explorer.errors import ExplorerError, InputError, NodeError, suggestion
from explorer.graph import Array, describe
from explorer.notes import collected_notes
from explorer.ops.base.custom import unknown_ops
from explorer.ops.base.unsupported import Malformed
from explorer.views.words import element, elements

_MAX_STEPS = 20_000  # a mistake can make a loop endless
_MAX_LISTED = 8


class Failure(NamedTuple):
    """Why a call gave no output."""

    sentence: str
    cause: object
    """Equal for two failures of one kind, whatever their nodes and values are called."""
    depends_on_inputs: bool = True


Outcome: TypeAlias = dict[str, Array] | Failure


@dataclass(frozen=True)
class Graph(Kind):
    reference: str
    """The text of the right graph."""
    output: str = ""
    """The output that is judged. By default, all are."""
    trials: Sequence[Inputs] = ()
    """The inputs of calls that come before the random ones. They share a session, so a graph may keep state."""
    symbols: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The sizes that a symbol takes in the random trials, if not the usual ones."""
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The least and the greatest element of an input in the random trials."""
    stateful: bool = False

    form = "the name that the `%%graph` cell binds, without quotes"
    shows_evidence = True

    @functools.cached_property
    def _right(self) -> Model:
        return load(self.reference.encode())

    @property
    def outputs(self) -> Sequence[str]:
        return [self.output] if self.output else self._right.outputs

    @functools.cached_property
    def sessions(self) -> list[Sequence[Inputs]]:
        """The inputs of each call, for each session in which a graph is tried."""
        return [self.trials, *random_trials(self._right, self.symbols, self.ranges, self.stateful)]

    @property
    def _calls(self) -> list[tuple[int, Inputs]]:
        return [call for session in self.sessions for call in enumerate(session, 1)]

    def read(self, given: Any) -> list[Outcome]:
        if isinstance(given, str) and ("{" in given or "</" in given):
            given = load(given.encode(errors="replace"))
        if not isinstance(given, Model):
            raise Unreadable
        if flaw := _flaw(given) or self._changed_interface(given):
            return [Failure(flaw, "invalid", depends_on_inputs=False)] * len(self._calls)
        outcomes: list[Outcome] = []
        for calls in self.sessions:
            session = given.session()
            for inputs in calls:
                has_failed = outcomes and isinstance(outcomes[-1], Failure)  # each run of an endless loop is slow
                outcomes.append(outcomes[-1] if has_failed else self._call(session, inputs))
        return outcomes

    def validate(self, answer: list[Outcome]) -> None:
        for what, names, known in (
            ("symbol", self.symbols, self._right.infer().input_symbols),
            ("input", self.ranges, self._right.inputs),
        ):
            if unknown := [name for name in names if name not in known]:
                raise InputError(f"The answer has no {what} {unknown[0]!r}.{suggestion(unknown[0], known)}")
        for (_, inputs), outcome in zip(self._calls, answer, strict=True):
            if isinstance(outcome, Failure):
                given = f" with {_inputs(inputs)}" if outcome.depends_on_inputs else ""
                raise InputError(f"The answer itself fails{given}: {outcome.sentence}")
        is_narrow = any(len(set(sizes)) < FEWEST_SIZES for sizes in self.symbols.values())
        if is_narrow or len(self.sessions[1:]) < FEWEST_SIZES:
            raise InputError(
                f"A graph must be tried at several sizes. Give each symbol at least {FEWEST_SIZES} that the answer "
                "accepts, as in `symbols = { height = [32, 64, 96] }`."
            )

    def _changed_interface(self, model: Model) -> str | None:
        # A GraphDef declares no outputs, so any of its values may be asked for.
        offered = model.network.values if model.network.format == "TensorFlow" else model.outputs
        for name in self.outputs:
            if name not in offered:
                return f"The graph has no output called `{name}`. Keep that name."
        yours, real = model.infer(), self._right.infer()
        for name in self._right.inputs:
            if name not in model.inputs or yours[name].dtype != real[name].dtype:
                return f"The graph should take `{name}` as `{real[name]}`. Leave its inputs as they are."
        return None

    def _call(self, session: Session, inputs: Inputs) -> Outcome:
        outputs = None if self.stateful else self.outputs  # with no outputs named, every store runs
        try:
            with collected_notes():
                results = session.run(inputs, outputs, max_steps=_MAX_STEPS)
                if race := _race(session.model, inputs):
                    return Failure(race, "race")
        except ExplorerError as error:
            return Failure(f"the run fails. {error.message}", _cause_of(error, session.model))
        for name in self.outputs:
            if not isinstance(results.get(name), np.ndarray):
                return Failure(f"`{name}` is not a tensor.", "no tensor")
        return {name: results[name] for name in self.outputs}

    def difference(self, attempt: list[Outcome], answer: list[Outcome]) -> str | None:
        for (call, inputs), yours, real in zip(self._calls, attempt, answer, strict=True):
            if fault := _fault(yours, real):
                if isinstance(yours, Failure) and not yours.depends_on_inputs:
                    return fault
                return f"{f'In call {call}, with' if self.stateful else 'With'} {_inputs(inputs)}, {fault}"
        return None

    def written(self, answer: str) -> str:
        return answer.strip()


def _fault(yours: Outcome, real: Outcome) -> str | None:
    if isinstance(yours, Failure):
        return None if isinstance(real, Failure) and real.cause == yours.cause else yours.sentence
    if isinstance(real, Failure):
        return "the run should fail."
    return next(filter(None, (_tensor_fault(f"`{name}`", yours[name], real[name]) for name in real)), None)


def _tensor_fault(name: str, yours: Array, real: Array) -> str | None:
    if (yours.dtype, yours.shape) != (real.dtype, real.shape):
        return f"{name} is `{describe(yours)}`, and should be `{describe(real)}`."
    index = first_difference(yours, real)
    if index is None:
        return None
    if yours.size <= _MAX_LISTED:
        return f"{name} is `{elements(yours)}`, and should be `{elements(real)}`."
    return f"{name} has {element(yours[index])} at {list(index)}, where it should have {element(real[index])}."


def _cause_of(error: ExplorerError, model: Model) -> object:
    """For a node that failed, its op type and what its kernel raised."""
    if not isinstance(error, NodeError):
        return type(error), error.args
    return model.network.node(error.node).op_type, repr(error.__cause__)


def _flaw(model: Model) -> str | None:
    """A fault in the graph's structure. It is reported first, since a run would fail later and less clearly."""
    for node in model.nodes:
        if isinstance(node.op, Malformed):
            return f"The graph is not valid. {node.title}: {node.op.reason}."
    if unknown := unknown_ops(model.network):
        return unknown[0]
    return next((f"The solver finds a conflict. {conflict.message}" for conflict in model.infer().conflicts), None)


def _race(model: Model, inputs: Inputs) -> str | None:
    """Finds a Merge with several live inputs. The explorer takes the first, so such a graph could pass by luck."""
    for node in model.nodes:
        if node.op_type == "Merge" and node.owner is None:
            debugger = model.debug(inputs, max_steps=_MAX_STEPS)
            if sum(len(debugger.history(name)) for name in node.inputs) > 1:
                return f"{node.title} gets two live inputs."
    return None


def _inputs(inputs: Inputs) -> str:
    def written(name: str, value: Any) -> str:
        if not 0 < np.size(value) <= _MAX_LISTED:
            return f"`{name}` of shape `{list(np.shape(value))}`"
        return f"`{name} = {elements(value) if isinstance(value, np.ndarray) else value}`"

    return " and ".join(itertools.starmap(written, inputs.items())) or "no inputs"
