"""The side panel: what is selected, one of its values, and why that has its shape."""

from __future__ import annotations

from collections.abc import Callable

from explorer.debugger.ranges import Extent
from explorer.debugger.search import Iterations
from explorer.dims import Dim
from explorer.errors import NodeError
from explorer.graph import Node, Value, describe
from explorer.views.markup import Markup, join, tag
from explorer.views.panels.edits import value_edits
from explorer.views.panels.elements import section
from explorer.views.panels.inspection import Inspection, has_slices
from explorer.views.picture.outline import Item
from explorer.views.tensors.summary import Bounds, Index
from explorer.widgets.arithmetic import ArithmeticPanel
from explorer.widgets.base import Panel, dispatched
from explorer.widgets.box import Box
from explorer.widgets.graph import GraphPane
from explorer.widgets.reader import RunReader, ShownValue
from explorer.widgets.replies import Replies
from explorer.widgets.tensor import TensorView
from explorer.widgets.worker import Action, Worker
from explorer.widgets.workspace import Workspace


class Inspector(Box):
    def __init__(
        self, workspace: Workspace, graph: GraphPane, worker: Worker, replies: Replies, **tools: Callable[..., object]
    ) -> None:
        """`tools` are the handlers of the buttons that act outside the inspector: `goto`, `breakpoint` and `watch`."""
        self._workspace, self._graph, self._outline = workspace, graph, graph.outline
        self._worker = worker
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
        handlers = {name: dispatched(worker.submit_browsing, handler) for name, handler in browsing.items()}
        handlers |= {
            name: dispatched(lambda action: replies.submit(self.top, action), tool) for name, tool in tools.items()
        }
        self.top, self.bottom = Panel(**handlers), Panel(**handlers)
        self.tensor = TensorView()
        self.tensor._dispatch = self._submit_tensor_request  # noqa: SLF001 - not an option for users
        self.arithmetic = ArithmeticPanel(workspace, graph, worker, replies, self._move_pointed)
        """It stands below the graph, so that it and the plot are in sight together."""
        self._iterations: Iterations = ()
        super().__init__([self.top, self.tensor, self.bottom], "tgx-inspector")

    @property
    def reader(self) -> RunReader | None:
        """None while the graph is browsed during a run, since only the worker thread may use the debugger."""
        return self._workspace.reader if self._worker.is_current_thread else None

    def follow(self, item: Item | None, value: str | None = None) -> None:
        """Shows an item. If it is the same one as before, the chosen value and plot stay."""
        if item is self._item and value is None:
            return
        self._item = item
        names = [] if item is None else Inspection(self._outline, self._workspace.facts).results(item)
        if isinstance(item, Node) and self._failure():
            names = item.reads  # it has no outputs to show
        self._show_value(value or next(iter(names), None))

    def refresh(self) -> None:
        workspace, reader, item, name = self._workspace, self.reader, self._item, self.shown
        inspection = Inspection(self._outline, workspace.facts, workspace.debugger is not None)
        runtime = workspace.model.runtime_of(item) if isinstance(item, Node) else ""
        top = [inspection.heading(item, self._failure(), item in workspace.breakpoint_nodes(), runtime)]
        if item is None:
            top.append(section("Engine", [tag("p", sentence) for sentence in workspace.model.engine_notes]))
        why_not = "The model has not run, so there is no value." if workspace.refusal else "A run is under way."
        shown = ShownValue(False, why_not)
        if name is not None:
            shown = reader.value(name) if reader else shown
            actual = describe(shown.data) if shown.is_found else ""
            top.append(inspection.value(name, actual, shown.remark, self._asked_axis))
            top.append(value_edits(workspace.debugger.edit_records if workspace.debugger else (), name))
        self.top.html = join(top, self._explanation(inspection))
        if name is not None and shown.is_found:
            axis_names = [
                str(size) if isinstance(size, Dim) else "" for size in workspace.facts.plain(name).shape or ()
            ]
            roles = workspace.facts.axis_roles(name) if len(axis_names) > 1 else ()
            self.tensor.show(
                shown.data,
                axis_names,
                axis_roles=roles,
                labels=reader.labels(name, shown.data) if reader else None,
                afresh=self._is_new,
                keep_view=True,
                extent=self._extent(name),
                quantisation=shown.quantisation,
            )
            self._is_new, self._iterations = False, shown.iterations
        else:
            self.tensor.clear()
        self.bottom.html = join(self._port_map(inspection, reader), inspection.details(item, name))

    def explain_pointed(self) -> None:
        """Shows the arithmetic of the element that is picked in the plot. With none picked, the last trail stays."""
        if self.shown is not None and not self._is_new and (index := self.tensor.pointed) is not None:
            self.arithmetic.pick(self.shown, self._iterations, index)
        self.arithmetic.refresh()

    def _move_pointed(self, index: Index | None) -> None:
        if self.tensor.pointed is not None:  # otherwise the plot has gone on to another value
            self.tensor.pointed = index

    def _submit_tensor_request(self, action: Action) -> None:
        def change_view() -> None:
            with self._worker.views:
                before = self.tensor.pointed
                action()
                if self.tensor.pointed != before:
                    self.explain_pointed()
                    if self.arithmetic.awaits_field:
                        self._worker.call()  # a refresh adds it, and gives way to the user's next request

        self._worker.submit(change_view, refreshes=False)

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
        """For a value in a loop, a function that finds its least and greatest element over all iterations."""
        network, reader = self._outline.network, self._workspace.reader
        if reader is None or not network.enclosing_loops(network.values[name]):
            return None

        def extent() -> Bounds | None:
            whole = Extent().union(*reader.ranges(name).values())
            return (whole.low, whole.high) if whole.low <= whole.high else None

        return extent

    def _failure(self) -> NodeError | None:
        reader = self.reader
        return reader.debugger.error if reader and reader.debugger.position.node is self._item else None

    def _port_map(self, inspection: Inspection, reader: RunReader | None) -> Markup | None:
        """The port map of the selected node, or of the enclosing loop if that slices tensors."""
        item = self._item
        if not isinstance(item, Node | Value):
            return None
        around = [loop for loop in self._outline.network.enclosing(item) if has_slices(loop)]
        node = item if isinstance(item, Node) and item.bodies else around[-1] if around else None
        if node is None:
            return None
        return inspection.port_map(node, *(reader.slices(node) if reader and has_slices(node) else ()))
