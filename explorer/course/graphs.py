"""A graph as an answer. It is judged by what it computes, so it may be written in any way."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.api.model import Model, load
from explorer.api.session import Session
from explorer.course.answer_kinds import Kind, Unreadable, first_difference
from explorer.errors import ExplorerError, NodeError, UnknownNameError
from explorer.graph import Array, describe
from explorer.notes import collected_notes
from explorer.ops.base.custom import Custom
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


Outcome: TypeAlias = Array | Failure


@dataclass(frozen=True)
class Graph(Kind):
    output: str
    trials: Sequence[Mapping[str, Any]]
    """The inputs of each call. The calls share a session, so a graph may keep state."""
    stateful: bool = False

    form = "the name that the `%%graph` cell binds, without quotes"
    shows_evidence = True

    def read(self, given: Any) -> list[Outcome]:
        if isinstance(given, str) and "{" in given:
            given = load(given.encode())
        if not isinstance(given, Model):
            raise Unreadable
        if flaw := _flaw(given):
            return [Failure(flaw, "invalid", depends_on_inputs=False)] * len(self.trials)
        session = given.session()
        return [self._call(session, inputs) for inputs in self.trials]

    def _call(self, session: Session, inputs: Mapping[str, Any]) -> Outcome:
        outputs = None if self.stateful else [self.output]  # with no outputs named, every store runs
        try:
            with collected_notes():
                result = session.run(inputs, outputs, max_steps=_MAX_STEPS).get(self.output)
                if race := _race(session.model, inputs):
                    return Failure(race, "race")
        except UnknownNameError:
            result = None
        except ExplorerError as error:
            return Failure(f"the run fails. {error.message}", _cause_of(error, session.model))
        if isinstance(result, np.ndarray):
            return result
        return Failure(f"the graph has no tensor called `{self.output}`. Keep that name.", "no output")

    def difference(self, attempt: list[Outcome], answer: list[Outcome]) -> str | None:
        for call, (yours, real) in enumerate(zip(attempt, answer, strict=True)):
            if fault := self._fault(yours, real):
                if isinstance(yours, Failure) and not yours.depends_on_inputs:
                    return fault
                inputs = itertools.starmap(_input, self.trials[call].items())
                return f"{f'In call {call + 1}, with' if self.stateful else 'With'} {' and '.join(inputs)}, {fault}"
        return None

    def _fault(self, yours: Outcome, real: Outcome) -> str | None:
        name = f"`{self.output}`"
        if isinstance(yours, Failure):
            return None if isinstance(real, Failure) and real.cause == yours.cause else yours.sentence
        if isinstance(real, Failure):
            return "the run should fail."
        if (yours.dtype, yours.shape) != (real.dtype, real.shape):
            return f"{name} is `{describe(yours)}`, and should be `{describe(real)}`."
        index = first_difference(yours, real)
        if index is None:
            return None
        if yours.size <= _MAX_LISTED:
            return f"{name} is `{elements(yours)}`, and should be `{elements(real)}`."
        return f"{name} has {element(yours[index])} at {list(index)}, where it should have {element(real[index])}."

    def written(self, answer: str) -> str:
        return answer.strip()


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
        if isinstance(node.op, Custom):
            return f"There is no op called `{node.op_type}`. Check its spelling and its capitals."
    return next((f"The solver finds a conflict. {conflict.message}" for conflict in model.infer().conflicts), None)


def _race(model: Model, inputs: Mapping[str, Any]) -> str | None:
    """Finds a Merge with several live inputs. The explorer takes the first, so such a graph could pass by luck."""
    for node in model.nodes:
        if node.op_type == "Merge" and node.owner is None:
            debugger = model.debug(inputs, max_steps=_MAX_STEPS)
            if sum(len(debugger.history(name)) for name in node.inputs) > 1:
                return f"{node.title} gets two live inputs."
    return None


def _input(name: str, value: Any) -> str:
    return f"`{name} = {value}`" if np.size(value) <= _MAX_LISTED else f"`{name}` of shape `{list(np.shape(value))}`"
