"""The results of `Model.census` and `Model.check`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from explorer.analysis.op_census import count_op_types
from explorer.analysis.target.checking import Violation, find_violations
from explorer.analysis.target.description import read_target
from explorer.api.analysis import Analysis
from explorer.views import targets as views
from explorer.views.display import Display, Displayed
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from explorer.api.facts import Facts
    from explorer.graph import Network


class Census(Displayed, dict[str, int]):
    """A dict of the number of nodes of each op type, the most common first. Made by `Model.census`.

    >>> explorer.examples.load("scorer").census()["MatMul"]
    3
    """

    def __init__(self, network: Network) -> None:
        super().__init__(count_op_types(network.file_nodes))
        self._name = network.name

    def _display(self) -> Display:
        return views.census_display(self._name, self)


class TargetCheck(Analysis):
    """The nodes that a runtime or a device does not support. Made by `Model.check`.

    Attributes:
        ok: Whether every node is known to be within the target.
        nodes: The names of the other nodes, in running order.
        violations: The reasons, as records with `node`, `kind`, `subject`, `value` and `is_certain`.
        model, facts: What was checked.

    >>> explorer.examples.load("scorer").check(["MatMul"]).nodes
    ['layer1', 'layer2', 'layer3']
    """

    kind = "target check"

    def __init__(self, facts: Facts, target: Any) -> None:
        self.model, self.facts, self.inputs = facts.model, facts, None
        self._target = read_target(target)
        self.violations: list[Violation] = list(find_violations(self.model.network, facts, self._target))
        self.nodes: list[str] = list(dict.fromkeys(each.node for each in self.violations))
        self.ok: bool = not self.violations

    def full_report(self) -> Display:
        """Returns the report with every node in it, for display or printing."""
        return self._display(None)

    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
        return views.overlay(self.model.network, self._target.name, self.violations)

    def to_dict(self) -> dict[str, Any]:
        """Returns the plain data that `tgx check --target FILE --json` prints under "target"."""
        return {"name": self._target.name, "ok": self.ok, "violations": [each._asdict() for each in self.violations]}

    def _display(self, limit: int | None = 20) -> Display:
        headline = views.headline(self.model.network, self._target.name, self.violations)
        return Display(self.model.network.name, headline, views.sections(self.violations, limit))
