"""A slider over the iterations of each loop that matters here."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import ipywidgets

from explorer.api.debugger import Debugger
from explorer.debugger.places import loops_around
from explorer.errors import ExplorerError
from explorer.graph import Loop, Node, Value
from explorer.views.markup import join, tag
from explorer.views.words import count, shorten
from explorer.widgets.parts import Attempt, Panel, close_all, directly
from explorer.widgets.sightings import current_iterations, nearest_iteration


class LoopRow(ipywidgets.HBox):
    def __init__(self, loop: Node, on_slide: Callable[[Node, int], object]) -> None:
        self.loop = loop
        self.slider = ipywidgets.IntSlider(max=0, tooltip=f"The iteration of {loop.op_type}")
        name, self._total = Panel(), Panel()
        name.html = join(tag("b", loop.op_type), " ", shorten(loop.name, 40), tag("i", "\u2003iteration"))
        super().__init__([name, self.slider, self._total])
        self.add_class("tgx-loop")
        self._is_following = False

        def slid(change: Any) -> None:
            if not self._is_following:
                on_slide(loop, change.new)

        self.slider.observe(slid, "value")

    def follow(self, iteration: int, trips: int, is_inside: bool) -> None:
        self._is_following = True
        try:
            self.slider.max = max(trips - 1, iteration)  # sent first and apart, or the browser clamps the value
            self.slider.value = iteration
            self.slider.disabled = trips == 0
        finally:
            self._is_following = False
        (self.remove_class if is_inside else self.add_class)("tgx-idle")
        self._total.html = tag("small", count(trips, "iteration") if trips else "does not run")


class Timeline(ipywidgets.VBox):
    """Sliding takes the debugger to the same node in another iteration."""

    def __init__(self, debugger: Debugger, attempt: Attempt = directly) -> None:
        super().__init__()
        self._debugger, self._network, self._attempt = debugger, debugger.model.network, attempt
        self._first_loop = [node for node in self._network.nodes if isinstance(node.op, Loop)][:1]
        self._subject: Node | Value | None = None
        self.rows: list[LoopRow] = []

    def refresh(self, selected: Node | Value | None) -> None:
        """Shows the loops around the selection, else those around the debugger, else the model's first."""
        debugger = self._debugger
        self._subject = selected if self._loops(selected) else debugger.position.node
        chosen = [selected] if isinstance(selected, Node) and isinstance(selected.op, Loop) else []
        loops = [*self._loops(selected), *chosen] or self._loops(self._subject) or self._first_loop
        old = {row.loop: row for row in self.rows}
        self.children = self.rows = [old.pop(loop) if loop in old else LoopRow(loop, self._slide) for loop in loops]
        for row in old.values():
            close_all(row)
        inside = current_iterations(debugger)
        for row in self.rows:
            row.follow(nearest_iteration(debugger, row.loop), debugger.trips(row.loop), row.loop.name in inside)

    def _loops(self, item: Node | Value | None) -> list[Node]:
        return [] if item is None else loops_around(self._network, item)

    def _slide(self, loop: Node, iteration: int) -> None:
        self._attempt(lambda: self._go(loop, iteration))

    def _go(self, loop: Node, iteration: int) -> None:
        wanted = current_iterations(self._debugger) | {loop.name: iteration}
        for node in self._stops(loop):
            with contextlib.suppress(ExplorerError):  # that iteration may take another branch, or fail on the way
                self._debugger.goto(node, tuple(wanted.get(outer.name, 0) for outer in self._loops(node)))
                return

    def _stops(self, loop: Node) -> list[Node]:
        """Where to rest in its body, best first: on the same node, or else on the one that makes its main result."""
        assert isinstance(loop.op, Loop)
        body, subject = loop.bodies[-1], self._subject
        first = list(body.nodes[:1])
        if loop in self._loops(subject):
            return [subject, *first] if isinstance(subject, Node) else first
        facts = self._debugger.model.infer()
        results = [body.outputs[port.result] for port in loop.op.outputs]
        results.sort(key=lambda name: len(facts[name].shape or ()), reverse=True)
        return [*(node for node in map(self._network.producer, results) if node in body.nodes and node), *first]
