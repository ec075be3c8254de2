"""The result of `Model.infer`."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.api.displayed import Displayed
from explorer.api.handouts import private_copy
from explorer.dims import Size
from explorer.errors import InputError
from explorer.graph import Loop, Network, Node
from explorer.inputs.arguments import several
from explorer.inputs.preparation import Inputs
from explorer.inputs.stated_facts import stated_facts
from explorer.solver import Fact
from explorer.solver.axes.trace import AxisTrace, trace_axis
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.deductions import Deduction, deductions
from explorer.solver.explain.explanation import Explanation
from explorer.solver.explain.pinned_sizes import PinnedSize
from explorer.solver.explain.requirements import Requirement
from explorer.solver.inference import Inference

if TYPE_CHECKING:
    from explorer.api.model import Model


def infer(network: Network, inputs: Inputs, assume: str | Sequence[str] | None) -> Inference:
    stated = stated_facts(network, inputs)
    return Inference(network, stated, several(assume, "assume", "conditions such as 'H % 32 == 0'"))


class Facts(Displayed, Mapping[str, Fact]):
    """For each value's name, what is true of it in every run of the model that reaches it and succeeds."""

    def __init__(self, model: Model, inference: Inference) -> None:
        self.model = model
        self._inference = inference

    def __getitem__(self, name: str) -> Fact:
        fact = self._inference.fact(self.model.network.value(name).name)
        return fact if fact.value is None else dataclasses.replace(fact, value=private_copy(fact.value))

    def __iter__(self) -> Iterator[str]:
        return iter(self.model.network.values)

    def __len__(self) -> int:
        return len(self.model.network.values)

    @property
    def conflicts(self) -> list[Conflict]:
        """Everything that cannot hold. Each has `.node`, `.message`, `.chains` and `.suspects`."""
        return list(self._inference.conflicts)

    @property
    def requirements(self) -> list[Requirement]:
        """What the inputs must satisfy. Each prints like `seq <= 512` and has `.node`, `.reason` and `.declared`."""
        return [*self._inference.requirements, *self._inference.declared_requirements]

    @property
    def pinned_sizes(self) -> list[PinnedSize]:
        """Named input sizes that can take only one value. Each has `.name`, `.value`, `.node` and `.reason`."""
        return list(self._inference.pinned_sizes)

    @property
    def ok(self) -> bool:
        """Whether the model passes `tgx check`: it has no conflict and no pinned size."""
        return not (self._inference.conflicts or self._inference.pinned_sizes)

    @property
    def notes(self) -> list[str]:
        """What was ignored or taken for granted, such as declared shapes that are false."""
        return list(self._inference.notes)

    @functools.cached_property
    def steps(self) -> tuple[Deduction, ...]:
        """What the solver did, in order: `.sentence`, `.kind`, `.node`, `.direction`, `.read` and `.changes`."""
        return deductions(self._inference)

    def why(self, name: str, axis: int | None = None, *, about: str | None = None) -> Explanation:
        """The reasons for one axis, for one of "dtype", "rank", "shape" and "value", or for the whole fact."""
        name = self.model.network.value(name).name
        axis = None if axis is None or self[name].shape is None else self._axis(name, axis)
        return self._inference.why(name, axis, about)

    def trace_axis(self, name: str, axis: int) -> AxisTrace:
        """Where that axis goes, and where it is merged, split or reduced."""
        name = self.model.network.value(name).name
        return trace_axis(self._inference.hinted, name, self._axis(name, axis))

    def trips(self, loop: str | Node) -> Size | None:
        """How many iterations the loop makes: a number, an expression, or a symbol if only a run can tell."""
        node = self.model.network.node(loop)
        if not isinstance(node.op, Loop):
            raise InputError(f"{node.title} is not a loop.")
        return self._inference.sure.trips(node.name)

    def _axis(self, name: str, axis: Any) -> int:
        rank = len(self[name].shape or ())
        if not isinstance(axis, int | np.integer) or not -rank <= axis < rank:
            raise InputError(f"'{name}' is {self[name]}, so it has no axis {axis!r}.")
        return operator.index(axis) % rank
