"""`explorer.diff`, and the Diff that it returns."""

from __future__ import annotations

from typing import Any

from explorer.analysis.compare.fusion import Fusion
from explorer.analysis.diff.changes import Changes, WeightChange, find_changes
from explorer.api.analysis import Analysis
from explorer.api.model import Model, load
from explorer.views import diffs as views
from explorer.views.display import Display
from explorer.views.overlay import Overlay


def diff(model: Any, other: Any) -> Diff:
    """Finds the nodes and weights in which two models differ, and returns a Diff. It needs no inputs, and runs nothing.

    Args:
        model: The original: a Model, or anything that `load` takes.
        other: The changed model.

    >>> text = explorer.examples.text("scorer")
    >>> explorer.diff(text.encode(), text.replace("Relu", "Tanh", 1).encode()).changed
    ['layer1']
    """
    model, other = load(model), load(other)
    return Diff(model, other, find_changes(model.network, other.network))


class Diff(Analysis):
    """The result of `explorer.diff`. Nodes are given by name, bodies included, and each is in one list at most.

    Attributes:
        model, other: The two models.
        added: The nodes that only `other` has.
        removed: The nodes that only `model` has.
        changed: The nodes of `model` whose op, attributes, weights or wiring differ.
        fused: For each node of `other` that replaces several, a record with `nodes`, `into` and `op_type`.
        weights: For each weight or constant that differs, a record with `name`, `other_name` and `how`.
        interface: One sentence for each change to the inputs and outputs.
        opsets: For each domain that both models use at different versions, those two versions.
        same: Whether all those are empty, and the models have one format.

    >>> model = explorer.examples.load("scorer")
    >>> explorer.diff(model, model).same
    True
    """

    def __init__(self, model: Model, other: Model, changes: Changes) -> None:
        self.model, self.other, self.inputs = model, other, None
        self._changes = changes
        self.added: list[str] = [node.name for node in changes.added]
        self.removed: list[str] = [node.name for node in changes.removed]
        self.changed: list[str] = [node.name for node in changes.changed]
        self.fused: list[Fusion] = list(changes.fused)
        self.weights: list[WeightChange] = list(changes.weights)
        self.interface: list[str] = list(changes.interface)
        self.opsets: dict[str, tuple[int, int]] = dict(changes.opsets)
        self.same: bool = changes.are_same

    def on_other(self) -> Analysis:
        """Returns the differences on the graph of `other`, which has the added nodes, to `draw` or to `explore`."""
        return _DiffOnOther(self.other, self._changes)

    def full_report(self) -> Display:
        """Returns the report with every row of every list, for display or printing."""
        return views.display(self._changes, None)

    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
        return views.overlay(self._changes)

    def to_dict(self) -> dict[str, Any]:
        """Returns the plain data that `tgx diff --json` prints."""
        return views.record(self._changes)

    def _display(self) -> Display:
        return views.display(self._changes)


class _DiffOnOther(Analysis):
    """A diff, shown on the graph of its second model."""

    kind = "diff"

    def __init__(self, model: Model, changes: Changes) -> None:
        self.model, self.inputs, self._changes = model, None, changes

    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
        return views.other_overlay(self._changes)

    def _display(self) -> Display:
        return views.display(self._changes)
