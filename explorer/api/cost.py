"""The result of `Model.cost`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from explorer.analysis.cost.costs import Costs, Share, by_scope, with_bodies
from explorer.analysis.cost.estimates import estimate
from explorer.analysis.cost.measurements import measure
from explorer.api import facts
from explorer.api.displayed import Displayed
from explorer.dims import Size
from explorer.errors import NodeError
from explorer.evaluator import Memory
from explorer.evaluator.progress import ProgressLine
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.inputs.stated_facts import split_facts
from explorer.views import costs as views
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from explorer.api.model import Model


class Cost(Displayed):
    """What one run of a model's outputs costs. An amount is None if the cost of some node is `unknown`."""

    def __init__(self, model: Model, inputs: dict[str, Any] | None, costs: Costs) -> None:
        self.model = model
        self.inputs = inputs
        """The arrays that it ran on; None if it did not run."""
        self._costs = costs
        whole = costs.whole
        self.parameters: int = whole.parameters
        self.macs: Size | None = whole.macs
        self.activation_bytes: Size | None = whole.activation_bytes
        self.known_macs: Size = whole.known_macs
        self.known_activation_bytes: Size = whole.known_activation_bytes
        self.peak_bytes: int | None = costs.peak_bytes
        self.seconds: float | None = whole.seconds
        self.nodes: dict[str, Share] = with_bodies(costs.own)
        self.scopes = {"/".join(path): share for path, share in by_scope(model.network, costs.own).items()}
        self.unknown: dict[str, str] = costs.unknown
        self.symbols: dict[str, str] = costs.symbols
        self.notes: list[str] = costs.notes

    def _overlay(self) -> Overlay:
        return views.overlay(self._costs)


def cost(model: Model, inputs: Inputs, assume: Sequence[str], max_steps: int) -> Cost:
    network, runner, notes = model.network, model._runner, []
    program = runner._program(network.graph.outputs, runner.effects, 0, ())
    stated, rest = split_facts(network, inputs)
    arrays = prepare_inputs(network, rest)
    missing = [name for name in network.required_inputs if program.uses(name) and name not in arrays]
    if inputs is not None and not stated and all(network.values[name].declared.optional for name in missing):
        start = runner.start(arrays, Memory(0, dict(network.saved_state())), network.graph.outputs, runner.effects)
        try:
            with ProgressLine():
                costs = measure(start, lambda run: runner.finish(run, arrays, max_steps))
            costs.notes += ["`assume` was not used, as these are the numbers of a run."] if assume else []
            return Cost(model, arrays, costs)
        except NodeError as error:
            notes.append(f"Nothing was measured, as the run did not finish. {str(error).splitlines()[0]}")
    elif arrays and missing:
        notes.append(f"Nothing was measured, as there is no array for '{missing[0]}'.")
    inference = facts.infer(network, stated | arrays, assume)
    if inference.sure.scope.failure and inference.conflicts:
        conflict = inference.conflicts[0]
        raise NodeError(f"The model cannot run, so it has no cost. {conflict}", conflict.node or "")
    if inference.conflicts:
        notes.append(f"The model has a conflict, which model.infer() explains. {inference.conflicts[0].message}")
    costs = estimate(program, inference)
    costs.notes += notes
    return Cost(model, None, costs)
