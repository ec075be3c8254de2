"""The side panel: what is selected, one of its values, and why that has its shape."""

from __future__ import annotations

from collections.abc import Callable

import ipywidgets

from explorer.debugger.ranges import Extent
from explorer.dims import Dim
from explorer.errors import NodeError
from explorer.graph import Node, Value, describe
from explorer.views.markup import Markup, join
from explorer.views.panels.inspection import Inspection
from explorer.views.panels.port_map import has_slices
from explorer.views.picture.outline import Item
from explorer.views.tensors.summary import Bounds
from explorer.widgets.base import Panel, attempted
from explorer.widgets.graph import GraphPane
from explorer.widgets.lookout import Lookout, ValueLookup
from explorer.widgets.tensor import TensorView
from explorer.widgets.worker import Worker
from explorer.widgets.workspace import Workspace


class Inspector(ipywidgets.VBox):
    def __init__(self, workspace: Workspace, graph: GraphPane, worker: Worker, **tools: Callable[..., object]) -> None:
        """`tools` answer the buttons that reach beyond it: `goto`, `breakpoint` and `watch`."""
        self._workspace, self._graph, self._outline = workspace, graph, graph.outline
        self._item: Item | None = None
        self.shown: str | None = None
        """The name of the value on show."""
        self._is_new = True
        self._asked_axis: int | None = None
        self._traces = False
        browsing: dict[str, Callable[..., object]] = {
            "select": lambda key: graph.select(self._outline.items[key]),
            "show": lambda key: self._show_value(self._outline.value(key).name),
            "why": self._ask,
            "trace": self._trace,
        }
        handlers = {name: attempted(worker.submit_aside, handler) for name, handler in browsing.items()}
        handlers |= {name: attempted(worker.submit, handler) for name, handler in tools.items()}
        self.top, self.bottom = Panel(**handlers), Panel(**handlers)
        self.tensor = TensorView()
        self.tensor._attempt = lambda action: worker.submit(action, refreshes=False)
        super().__init__([self.top, self.tensor, self.bottom])
        self.add_class("tgx-inspector")

    def follow(self, item: Item | None, value: str | None = None) -> None:
        """Followed again, as after a move to another iteration, an item keeps the value and plot that were chosen."""
        if item is self._item and value is None:
            return
        self._item = item
        names = [] if item is None else Inspection(self._outline, self._workspace.facts).results(item)
        if isinstance(item, Node) and self._failure():
            names = item.reads  # it has no outputs to show
        self._show_value(value or next(iter(names), None))

    def refresh(self, *, is_moving: bool = False) -> None:
        """While the debugger `is_moving`, it cannot be asked for values."""
        workspace, item, name = self._workspace, self._item, self.shown
        lookout = None if is_moving else workspace.lookout
        inspection = Inspection(self._outline, workspace.facts, workspace.debugger is not None)
        top = [inspection.heading(item, self._failure(), item in workspace.breakpoint_nodes())]
        sighting = ValueLookup(
            False, "A run is under way." if is_moving else "The model has not run, so there is no value."
        )
        if name is not None:
            sighting = lookout.sight(name) if lookout else sighting
            actual = describe(sighting.data) if sighting.is_found else ""
            top.append(inspection.value(name, actual, sighting.remark, self._asked_axis))
        self.top.html = join(top, self._explanation(inspection))
        if name is not None and sighting.is_found:
            axis_names = [str(size) if isinstance(size, Dim) else "" for size in workspace.facts[name].shape or ()]
            self.tensor.show(sighting.data, axis_names, afresh=self._is_new, extent=self._extent(name))
            self._is_new = False
        else:
            self.tensor.clear()
        self.bottom.html = join(self._port_map(inspection, lookout), inspection.details(item, name))

    def _show_value(self, name: str | None) -> None:
        self.shown, self._is_new, self._asked_axis = name, True, None

    def _ask(self, key: str) -> None:
        self._asked_axis, self._traces = None if self._asked_axis == int(key) else int(key), False

    def _trace(self) -> None:
        self._traces = not self._traces

    def _explanation(self, inspection: Inspection) -> Markup | None:
        """Why the axis that was clicked has its size, or where it goes. Those nodes light up."""
        facts, name, axis = self._workspace.facts, self.shown, self._asked_axis
        if name is None or axis is None or axis >= len(facts[name].shape or ()):
            self._graph.mark(lit=[])
            return None
        found = facts.trace_axis(name, axis) if self._traces else facts.why(name, axis)
        self._graph.mark(lit=found.nodes)
        return inspection.why(found.sentences, self._traces)

    def _extent(self, name: str) -> Callable[[], Bounds | None] | None:
        """For a value in a loop, what finds its least and greatest element in any iteration."""
        network, lookout = self._outline.network, self._workspace.lookout
        if lookout is None or not network.enclosing_loops(network.values[name]):
            return None

        def extent() -> Bounds | None:
            whole = Extent().union(*lookout.course(network.values[name]).values())
            return (whole.low, whole.high) if whole.low <= whole.high else None

        return extent

    def _failure(self) -> NodeError | None:
        debugger = self._workspace.debugger
        return debugger.error if debugger and debugger.position.node is self._item else None

    def _port_map(self, inspection: Inspection, lookout: Lookout | None) -> Markup | None:
        """That of the selected node; or, inside a loop that goes along tensors, that loop's."""
        item = self._item
        if not isinstance(item, Node | Value):
            return None
        around = [loop for loop in self._outline.network.enclosing(item) if has_slices(loop)]
        node = item if isinstance(item, Node) and item.bodies else around[-1] if around else None
        if node is None:
            return None
        return inspection.port_map(node, *(lookout.slices(node) if lookout and has_slices(node) else ()))
