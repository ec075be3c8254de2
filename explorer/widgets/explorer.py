"""The whole widget: it joins the parts to one debugger and one selection."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets

from explorer.api.debugger import Debugger
from explorer.api.model import Model, load
from explorer.errors import ExplorerError, InputError, UnknownNameError
from explorer.graph import Branch, Loop, Node, Value
from explorer.views.inspection import banner
from explorer.views.outline import Group, Item, Kind, Outlet
from explorer.views.words import count
from explorer.widgets.controls import Controls
from explorer.widgets.graph import GraphView
from explorer.widgets.inspector import Inspector
from explorer.widgets.parts import Panel, close_all, static
from explorer.widgets.sightings import current_iterations
from explorer.widgets.timeline import Timeline

MAX_STEPS = 500_000
"""Fewer than a debugger's default: the widget runs ahead as it opens, and a click cannot be interrupted."""


def explore(model: Any, inputs: Mapping[str, Any] | None = None) -> Explorer:
    """The widget for a path, a Model or a Debugger. Without `inputs`, the model runs on sample inputs."""
    if isinstance(model, Debugger):
        if inputs is not None:
            raise InputError("A debugger has its inputs already. Give explore the debugger alone, or its .model.")
        return Explorer(model.model, debugger=model)
    return Explorer(model if isinstance(model, Model) else load(model), inputs)


class Banner(Panel):
    _css = static("panel.css") + static("explorer.css")  # a plain box cannot bring a style sheet of its own


class Explorer(ipywidgets.VBox):
    """A model's graph, facts and debugger. What is done to `.debugger` shows here, and the other way round."""

    def __init__(self, model: Model, inputs: Mapping[str, Any] | None = None, debugger: Debugger | None = None) -> None:
        super().__init__()
        self.add_class("tgx-explorer")
        self.model, self.facts = model, model.infer()
        self._debugger: Debugger | None = None
        self._refusal: ExplorerError | None = None  # why there is no debugger
        self._is_sampled = False
        self._followed_step: int | None = None
        self._lock = threading.RLock()  # JupyterLab delivers clicks on a thread of their own
        self._is_acting = False

        self.banner = Banner(self._attempt, sample=lambda: self._start(None)).add_class("tgx-banner")
        self.graph = GraphView(model, attempt=self._attempt)
        self._outline = self.graph.outline
        self.inspector = Inspector(
            self._outline, self.facts, self._reveal, lambda chain: self.graph.mark(lit=chain), self._attempt
        )
        self.controls: Controls | None = None
        self.timeline: Timeline | None = None
        self._main = ipywidgets.Box([self.graph, self.inspector]).add_class("tgx-main")
        self.children = [self.banner, self._main]
        self.graph.mark(conflict=[model.network.node(each.node) for each in self.facts.conflicts if each.node])
        self._attempt(lambda: self._start(inputs) if debugger is None else self._attach(debugger))

    @property
    def debugger(self) -> Debugger:
        """The live debugger. If the inputs were refused there is none, and this raises the error on show."""
        if self._debugger is None:
            raise self._refusal or InputError("This widget is closed. Call explore again.")
        return self._debugger

    @property
    def selected(self) -> str | None:
        """The name of the node, value or scope in the inspector."""
        item = self.graph.item.value if isinstance(self.graph.item, Outlet) else self.graph.item
        return None if item is None else item.name

    def select(self, name: str | Node) -> None:
        """Shows a node, or the node that makes a value, in the graph and the inspector."""
        network = self.model.network
        item: Node | Value
        try:
            item = network.node(name)
        except UnknownNameError:
            if name not in network.values:
                raise
            item = network.producer(str(name)) or network.values[str(name)]
        self._attempt(lambda: self._reveal(item))

    def close(self) -> None:
        if debugger := getattr(self, "_debugger", None):  # __del__ closes one whose __init__ failed too
            debugger.unobserve(self._on_move)
        self._debugger = self._refusal = None
        close_all(self)

    def __repr__(self) -> str:
        return f"<explorer of {self.model.network.name!r}; it shows in a notebook with a running kernel>"

    def _start(self, inputs: Mapping[str, Any] | None) -> None:
        try:
            debugger = self.model.debug(self.model.sample_inputs() if inputs is None else inputs, max_steps=MAX_STEPS)
        except ExplorerError as error:
            self._refusal = error
            return
        finally:
            self._is_sampled = inputs is None
        debugger.resume()  # a failure is what the user will want to see first
        if debugger.error is None:
            debugger.seek(0)
        self._attach(debugger)

    def _attach(self, debugger: Debugger) -> None:
        self._debugger, self._refusal, self.inspector.debugger = debugger, None, debugger
        self.controls = Controls(debugger, self.graph.is_hidden, self._attempt)
        self.timeline = Timeline(debugger, self._attempt_slide)
        self.children = [self.banner, self.controls, self._main, self.timeline]
        debugger.observe(self._on_move)

    def _on_move(self) -> None:
        self._attempt(lambda: None)

    def _attempt(self, action: Callable[[], object]) -> None:
        """Acts, then brings every part up to date once. An error is shown in place until the next action."""
        with self._lock:
            if self._is_acting:  # the action moved the debugger, which is telling us so
                return
            self._is_acting, problem = True, None
            try:
                for work in (action, self._refresh):
                    try:
                        work()
                    except ExplorerError as error:
                        problem = str(error)
                    except Exception as error:  # from a breakpoint's condition, or a fault of ours
                        problem = f"{type(error).__name__}: {error}"
                        logging.getLogger(__name__).exception("The widget could not do what was asked.")
                self._announce(problem)
            finally:
                self._is_acting = False

    def _attempt_slide(self, slide: Callable[[], object]) -> None:
        """A selected input of the loop's body stays selected, so that it can be watched as it changes."""

        def slide_and_stay() -> None:
            slide()
            if isinstance(self.graph.item, Value) and self.graph.item.owner is not None:
                self._followed_step = self.debugger.position.step

        self._attempt(slide_and_stay)

    def _reveal(self, item: Item | None) -> None:
        self.graph.select(item)

    def _refresh(self) -> None:
        if self._debugger is not None:
            self._follow(self._debugger)
        self.inspector.show(self.graph.item)
        if self.controls is not None and self.timeline is not None:
            self.controls.refresh()
            self.timeline.refresh(self.graph.item if isinstance(self.graph.item, Node | Value) else None)

    def _follow(self, debugger: Debugger) -> None:
        node, _, step = debugger.position
        if step != self._followed_step:
            self._followed_step = step
            self._reveal(node)
        here = [node] if node else []
        badges, untaken = self._progress(debugger)
        self.graph.mark(current=here, failed=here if debugger.error else [], dimmed=untaken)
        self.graph.label(badges)

    def _progress(self, debugger: Debugger) -> tuple[dict[Group, str], list[Item]]:
        """What to say of each loop that is on show, and what lies in branches that were not taken or is dead."""
        iterations, inside = current_iterations(debugger), {frame.node: frame.role for frame in debugger.stack}
        badges: dict[Group, str] = {}
        untaken: list[Item] = []
        for group in self.graph.drawing.folding.state:
            if group.kind is not Kind.CONTROL or (node := group.node) is None:
                continue
            ending = None if node.name in inside else debugger.ending(node)
            if node.name in iterations:
                badges[group] = f"iteration {iterations[node.name]:,}"
            elif ending and isinstance(node.op, Loop):
                badges[group] = f"ran {count(ending.trips or 0, 'time')}"
            elif isinstance(node.op, Branch) and (ending or node.name in inside):
                taken = node.bodies[ending.body].role if ending else inside[node.name]
                others = (body for body in group.children if isinstance(body, Group) and body.label != taken)
                untaken += (item for body in others for item in body.walk())
        return badges, [*untaken, *map(self.model.network.node, debugger.dead)]

    def _announce(self, problem: str | None) -> None:
        inputs = None if self._debugger is None else self._debugger.inputs
        problem = str(self._refusal) if self._refusal else problem
        self.banner.html = banner(self.model.network, inputs, self._is_sampled, problem)
