"""The side panel: what is selected, one of its values, and why that has its shape."""

from __future__ import annotations

from collections.abc import Callable

import ipywidgets

from explorer.api.debugger import Debugger
from explorer.api.facts import Facts
from explorer.dims import Dim
from explorer.graph import Node, Value, describe
from explorer.views.inspection import Inspection
from explorer.views.markup import Markup, join
from explorer.views.outline import Item, Outline
from explorer.views.port_map import has_slices
from explorer.widgets.parts import Attempt, Panel, directly
from explorer.widgets.sightings import sight, sight_slices
from explorer.widgets.tensor import TensorView


class Inspector(ipywidgets.VBox):
    def __init__(
        self,
        outline: Outline,
        facts: Facts,
        on_select: Callable[[Item], object] = lambda item: None,
        on_explain: Callable[[list[Node]], object] = lambda chain: None,
        attempt: Attempt = directly,
    ) -> None:
        self.debugger: Debugger | None = None
        self._outline, self._facts, self._on_explain = outline, facts, on_explain
        self._inspection = Inspection(outline, facts)
        self._item: Item | None = None
        self._shown: str | None = None
        self._asked_axis: int | None = None
        self.top = Panel(attempt, goto=self._run_to, why=self._ask)
        self.tensor = TensorView(attempt=attempt)
        self.bottom = Panel(attempt, show=self._show_operand, select=lambda key: on_select(outline.items[key]))
        super().__init__([self.top, self.tensor, self.bottom])
        self.add_class("tgx-inspector")

    def show(self, item: Item | None) -> None:
        """Shown again, as after a move to another iteration, an item keeps the value and the plot that were chosen."""
        if item is self._item:
            self._draw(afresh=False)
            return
        self._item = item
        names = [] if item is None else self._inspection.results(item)
        if isinstance(item, Node) and self._failure():
            names = item.reads  # it has no outputs to show
        self._show_value(names[0] if names else None)

    def _show_operand(self, key: str) -> None:
        value = self._outline.items[key]
        assert isinstance(value, Value)
        self._show_value(value.name)

    def _show_value(self, name: str | None) -> None:
        self._shown, self._asked_axis = name, None
        self._draw(afresh=True)

    def _ask(self, key: str) -> None:
        self._asked_axis = None if self._asked_axis == int(key) else int(key)
        self._draw(afresh=False)

    def _run_to(self, key: str) -> None:
        node = self._outline.items[key]
        assert isinstance(node, Node)
        if self.debugger is not None:
            self.debugger.goto(node)

    def _failure(self) -> str | None:
        debugger = self.debugger
        return str(debugger.error) if debugger and debugger.error and debugger.position.node is self._item else None

    def _port_map(self) -> Markup | None:
        """That of the selected node; or, inside a loop that goes along tensors, that loop's."""
        item = self._item
        if not isinstance(item, Node | Value):
            return None
        around = [loop for loop in self._outline.network.enclosing(item) if has_slices(loop)]
        node = item if isinstance(item, Node) and item.bodies else around[-1] if around else None
        if node is None:
            return None
        when, slices = sight_slices(self.debugger, node) if has_slices(node) else ("", [])
        return self._inspection.port_map(node, when, slices)

    def _draw(self, *, afresh: bool) -> None:
        inspection, name, failure = self._inspection, self._shown, self._failure()
        top, chain = [inspection.heading(self._item, failure)], []
        sighting = None if name is None else sight(self.debugger, name)
        if name is not None and sighting is not None:
            actual = describe(sighting.data) if sighting.is_found else ""
            top.append(inspection.value(name, actual, sighting.remark, self._asked_axis))
            if self._asked_axis is not None:
                explanation = self._facts.why(name, self._asked_axis)
                top.append(inspection.why(explanation.sentences))
                chain = [self._outline.network.node(node) for node in explanation.nodes]
        if name is not None and sighting is not None and sighting.is_found:
            axis_names = [str(size) if isinstance(size, Dim) else "" for size in self._facts[name].shape or ()]
            self.tensor.show(sighting.data, axis_names, afresh=afresh)
        else:
            self.tensor.clear()
        self.top.html, self.bottom.html = join(top), join(self._port_map(), inspection.details(self._item, name))
        self._on_explain(chain)
