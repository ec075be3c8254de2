"""The result of `Model.cost`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from explorer.analysis.cost.costs import Costs, Share, by_scope, with_bodies
from explorer.api.analysis import Analysis
from explorer.dims import Size
from explorer.inputs.files.writing import to_json
from explorer.views import costs as views
from explorer.views.display import Display
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from explorer.api.model import Model


class Cost(Analysis):
    """What one run of a model costs. Made by `Model.cost`. An amount is None if the cost of some node is unknown.

    Attributes:
        parameters: The elements of the stored tensors, without scalars, shapes and indices.
        macs: The multiply-accumulates of matrix products and convolutions.
        activation_bytes, peak_bytes: The size of all computed tensors, and the most that is held at once.
        known_macs, known_activation_bytes: The sums over the nodes whose cost is known.
        seconds: The time spent in the explorer's kernels. None without a run.
        nodes, scopes: The same amounts for each node and scope, by name.
        unknown: For each node whose cost is not known, the reason.
        symbols: What each symbol stands for, if the inputs do not bind it.
        model, inputs, notes: `inputs` is None without a run.

    >>> cost = explorer.examples.load("scorer").cost()
    >>> cost.parameters, cost.nodes["mix1"].macs
    (14, 6 * n)
    """

    def __init__(self, model: Model, inputs: dict[str, Any] | None, costs: Costs) -> None:
        self.model = model
        self.inputs = inputs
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
        self.notes = costs.notes

    def full_report(self) -> Display:
        """Returns the report with every node in it, for display or printing."""
        return views.display(self.model.network, self._costs, None)

    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
        return views.overlay(self._costs)

    def to_dict(self) -> dict[str, Any]:
        """Returns the plain data that `tgx cost --json` prints."""
        members = "peak_bytes", "unknown", "symbols", "notes"
        return {
            "model": self.model.network.name,
            **{key: amount for key, amount in to_json(vars(self._costs.whole)).items() if key != "runs"},
            "nodes": {name: to_json(vars(share)) for name, share in self.nodes.items()},
            "scopes": {name: to_json(vars(share)) for name, share in self.scopes.items()},
            **{key: to_json(getattr(self, key)) for key in members},
        }

    def _display(self) -> Display:
        return views.display(self.model.network, self._costs)
