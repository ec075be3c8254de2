"""Replays the solver's work on the graph, one step at a time."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import traitlets

from explorer import frontend
from explorer.api.facts import Facts
from explorer.api.model import load
from explorer.errors import InputError
from explorer.graph import Node, Value
from explorer.solver.explain.deductions import Deduction
from explorer.views.markup import join, tag
from explorer.views.panels.playback import Playback
from explorer.views.panels.still import Still
from explorer.views.picture.outline import Group, Item, Outlet
from explorer.widgets.base import Panel, Part
from explorer.widgets.box import Box
from explorer.widgets.graph import BY_KIND, GraphPane


def replay(model: Any, inputs: Mapping[str, Any] | None = None, assume: Sequence[str] = ()) -> Replay:
    """A widget that shows, step by step, how the solver arrives at `model.infer(inputs, assume)`.

    Args:
        model: A path or a Model.
        inputs: Facts or arrays for the inputs, as for `Model.infer`.
        assume: Conditions on sizes, such as "n <= 8".

    >>> player = explorer.replay(explorer.examples.load("scorer"))
    >>> player.step = -1
    >>> player.close()
    """
    return Replay(load(model).infer(inputs, assume))


class Player(Part):
    """The buttons, keys and slider. Playing is timed in the browser."""

    _esm = frontend.script("widgets/player.js")
    _css = frontend.styles("widgets/theme.css", "widgets/replay.css")
    step = traitlets.Int().tag(sync=True)
    last = traitlets.Int().tag(sync=True)
    landmarks = traitlets.List[tuple[int, str]]().tag(sync=True)
    can_follow = traitlets.Bool().tag(sync=True)
    follows = traitlets.Bool().tag(sync=True)
    """Whether scopes open around each step. That takes a new layout, so it is the user's choice."""


class Replay(Box):
    """`step` is how many of `facts.steps` have been taken. It can be set and observed; -1 is the last."""

    step = traitlets.Any(0)

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._network, self._playback = facts.model.network, Playback(facts.steps)
        self._lock = threading.RLock()  # JupyterLab delivers clicks on a thread of their own
        # As a plain mapping, the facts flag no conflict before it is met.
        self._graph = graph = GraphPane(facts.model, dict(facts), shape_arithmetic=True, dispatch=self._carry_out)
        graph.colourings = {BY_KIND: graph.colourings[BY_KIND]}  # the others would show the end
        graph.offer()
        self._player = player = Player()
        player.last, player.landmarks = len(facts.steps), self._playback.landmarks
        player.can_follow = any(isinstance(box, Group) for box in graph.drawing.boxes())
        self._caption = Panel(go=lambda key: setattr(self, "step", int(key))).add_class("tgx-caption")
        super().__init__([player, Box([graph, self._caption], "tgx-screen")], "tgx-frame", "tgx-replay")
        self.add_class(f"tgx-{self.model_id}")
        player.observe(lambda change: setattr(self, "step", change.new), "step")
        player.observe(lambda _: self._carry_out(self._look), "follows")
        self._show()

    def __repr__(self) -> str:
        return f"<replay of the solver on {self._network.name!r}; it shows in a notebook with a running kernel>"

    def _still(self) -> Still:
        return Still.of_svg(f"The facts that the solver finds in {self._network.name}", self._graph.svg)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        number, last = proposal.value, len(self.facts.steps)
        if not hasattr(number, "__index__") or not -last - 1 <= number <= last:
            raise InputError(f"There is no step {number!r}. Give a whole number from 0 to {last}, or -1 for the last.")
        return int(number) % (last + 1)

    @traitlets.observe("step")
    def _go(self, _: Any) -> None:
        self._player.step = self.step
        self._carry_out(self._look)

    def _carry_out(self, action: Callable[[], object]) -> None:
        """Does a request, and puts this step's facts on the redrawn graph in the same message."""
        with self._lock, self._graph.hold_sync():
            action()
            self._show()

    @property
    def _current(self) -> Deduction | None:
        return self.facts.steps[self.step - 1] if self.step else None

    def _look(self) -> None:
        """Brings the step into sight."""
        step, folding = self._current, self._graph.drawing.folding
        node = self._network.node(step.node) if step and step.node else None
        changed = self._boxes(list(step.changes)[:1] if step else ())
        if node is None or node.bodies or self._graph.outline.is_folded_constant(node):
            entrance = self._boxes(node.bodies[0].inputs[:1] if node and node.bodies else ())
            places = [*changed, *entrance, *filter(None, [node])]
        else:
            places = [node]
        if places and not folding.is_hidden(places[0]):
            self._graph.reveal(places[0] if self._player.follows else folding.representative(places[0]))

    def _show(self) -> None:
        graph, step = self._graph, self._current
        graph.show_facts(self._playback.unfinished(graph.drawing.values_shown, self.step))
        graph.mark(
            current=[step.node] if step and step.node else [],
            read=self._boxes(name for name in (step.read if step else ()) if name not in graph.outline.constants),
            lit=self._boxes(step.changes if step else ()),
            conflict=self._playback.tripped(self.step),
            failed=[step.node] if step and step.node and step.kind == "conflict" else [],
        )
        passes = dict(step.passes if step else ())
        loops = (group for group in graph.drawing.folding.state if group.name in passes)
        graph.label({group: f"pass {passes[group.name]}" for group in loops})
        selected = graph.item.value if isinstance(graph.item, Outlet) else graph.item
        caption = self._playback.caption(self.step, None if isinstance(selected, Group) else selected)
        self._caption.html = join(caption, tag("style", self._flows(step) if step else None))

    def _boxes(self, names: Iterable[str]) -> list[Item]:
        """Where the facts of these values are written. A constant has no box, and is written on its readers."""
        network = self._network
        boxes: list[Item] = []
        for name in names:
            is_constant = name in self._graph.outline.constants
            boxes += network.consumers[name][:1] if is_constant else [network.producer(name) or network.values[name]]
        return boxes

    def _flows(self, step: Deduction) -> list[str]:
        """CSS rules that animate the arrows into the step's node, in the direction in which facts were passed."""
        if step.node is None or step.direction is None:
            return []
        node, outline = self._network.node(step.node), self._graph.outline

        def key(item: Node | Value) -> str:
            return outline.key(self._graph.drawing.folding.representative(item))

        return [
            f'.tgx-{self.model_id} .arrow[data-source="{key(source)}"][data-target="{key(node)}"]'
            f"{{ animation-name: tgx-{'backward' if name in step.changes else 'forward'} }}"
            for name in node.inputs
            if name in step.changes or name in step.read
            for source in [self._network.producer(name) or self._network.values[name]]
        ]
