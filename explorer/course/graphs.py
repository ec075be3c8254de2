"""A graph as an answer. It is judged by what it computes, so it may be written in any way."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from explorer.api.model import Model, load
from explorer.api.session import Session
from explorer.course.kinds import Kind, Unreadable, first_difference
from explorer.errors import ExplorerError, UnknownNameError
from explorer.graph import Array, describe
from explorer.views.words import element, elements

Outcome: TypeAlias = Array | str
"""The output of one call, or why it failed."""

_MAX_STEPS = 20_000  # a mistake can make a loop endless
_MAX_LISTED = 8


@dataclass(frozen=True)
class Graph(Kind):
    output: str
    trials: Sequence[Mapping[str, Any]]
    """The inputs of each call. The calls share a session, so a graph may keep state."""
    tolerance: float = 1e-4
    stateful: bool = False

    form = "the name that the `%%graph` cell binds, without quotes"
    shows_evidence = True

    def read(self, given: Any) -> list[Outcome]:
        if isinstance(given, str) and "{" in given:
            given = load(given.encode())
        if not isinstance(given, Model):
            raise Unreadable
        session = given.session()
        return [self._call(session, inputs) for inputs in self.trials]

    def _call(self, session: Session, inputs: Mapping[str, Any]) -> Outcome:
        outputs = None if self.stateful else [self.output]  # with no outputs named, every store runs
        try:
            with warnings.catch_warnings(action="ignore"):
                result = session.run(inputs, outputs, max_steps=_MAX_STEPS).get(self.output)
        except UnknownNameError:
            result = None
        except ExplorerError as error:
            return str(error).partition("\n")[0]
        return (
            result if isinstance(result, np.ndarray) else f"It must keep a tensor called `{self.output}` as its output."
        )

    def difference(self, attempt: list[Outcome], answer: list[Outcome]) -> str | None:
        for call, (yours, real) in enumerate(zip(attempt, answer, strict=True)):
            if fault := self._fault(yours, real):
                inputs = itertools.starmap(_input, self.trials[call].items())
                return f"{f'In call {call + 1}, with' if self.stateful else 'With'} {' and '.join(inputs)}, {fault}"
        return None

    def _fault(self, yours: Outcome, real: Outcome) -> str | None:
        name = f"`{self.output}`"
        if isinstance(yours, str):
            return None if isinstance(real, str) and real == yours else f"the run fails. {yours}"
        if isinstance(real, str):
            return "the run should fail."
        if (yours.dtype, yours.shape) != (real.dtype, real.shape):
            return f"{name} is `{describe(yours)}`, and should be `{describe(real)}`."
        index = first_difference(yours, real, self.tolerance)
        if index is None:
            return None
        if yours.size <= _MAX_LISTED:
            return f"{name} is `{elements(yours)}`, and should be `{elements(real)}`."
        return f"{name} has {element(yours[index])} at {list(index)}, where it should have {element(real[index])}."

    def written(self, answer: str) -> str:
        return answer.strip()


def _input(name: str, value: Any) -> str:
    return f"`{name} = {value}`" if np.size(value) <= _MAX_LISTED else f"`{name}` of shape `{list(np.shape(value))}`"
