"""The graph and the timeline for layouts of one's own. Each is a box around the part that the whole widget uses."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Mapping
from typing import Any

import traitlets

from explorer.api.debugger import Debugger
from explorer.api.model import load
from explorer.api.session import session_of_past_call
from explorer.errors import InputError
from explorer.solver import Fact
from explorer.views.panels.still import Still
from explorer.widgets.box import Box
from explorer.widgets.graph import GraphPane
from explorer.widgets.marimo_cells import close_with_cell
from explorer.widgets.reader import RunReader
from explorer.widgets.timeline import LoopRows
from explorer.widgets.worker import Activity, Client, Worker


class GraphView(Box):
    """A model's graph, for your own layouts. `selected` is the name of what was clicked; it can be set and observed.

    Args:
        model: A path or a Model.
        facts: The facts to write on the nodes. By default, `model.infer()`.
        shape_arithmetic: Whether to start with the nodes that only compute sizes shown. By default, in small models.
        layout: An ipywidgets layout.

    >>> graph = explorer.GraphView(explorer.examples.load("oscillator"))
    >>> graph.selected = "/append"
    >>> graph.close()
    """

    selected = traitlets.Unicode(None, allow_none=True)

    def __init__(
        self,
        model: Any,
        facts: Mapping[str, Fact] | None = None,
        *,
        shape_arithmetic: bool | None = None,
        layout: Any = None,
    ) -> None:
        self._lock = threading.RLock()  # JupyterLab may deliver messages on a thread of their own
        self._graph = GraphPane(load(model), facts, shape_arithmetic=shape_arithmetic, dispatch=self._carry_out)
        super().__init__([self._graph], "tgx-holder", layout=layout)

    def __repr__(self) -> str:
        return f"<GraphView of {self._graph.outline.network.name!r}>"

    def _still(self) -> Still:
        return Still.of_svg(f"The graph of {self._graph.outline.network.name}", self._graph.svg)

    def _carry_out(self, action: Callable[[], object]) -> None:
        with self._lock:
            action()
            self.selected = self._graph.selected

    @traitlets.validate("selected")
    def _check_selected(self, proposal: Any) -> str | None:
        return self._graph.canonical(proposal.value)

    @traitlets.observe("selected")
    def _follow_selected(self, change: Any) -> None:
        if change.new != self._graph.selected:
            self._carry_out(lambda: self._graph.select(change.new))


class Timeline(Box, Client):
    """A slider for each loop around a debugger's position, which moves the debugger and follows it.

    For a call that a session has made, the top row runs over its calls. Sliding that row replaces the attribute
    `debugger`, which can be observed.

    Args:
        debugger: The result of `model.debug(inputs)`, `session.debug(call=...)` or `generation.debug(token)`.
        value: The name of the value whose range is drawn, and at whose node sliding stops. It can be set later.
        layout: An ipywidgets layout.

    >>> debugger = explorer.examples.load("oscillator").debug({"start": [[0.5, 0.0]]})
    >>> timeline = explorer.Timeline(debugger, "longer")
    >>> timeline.close()
    """

    value = traitlets.Unicode(None, allow_none=True)
    debugger = traitlets.Instance(Debugger, read_only=True)

    def __init__(self, debugger: Debugger, value: str | None = None, *, layout: Any = None) -> None:
        if not isinstance(debugger, Debugger):
            raise InputError(
                f"A timeline is of a debugger, as from model.debug(inputs), not {type(debugger).__name__}."
            )
        value = value and debugger.model.network.value(value).name
        self._reader = RunReader(debugger)
        self._worker = Worker(self)
        self._timeline = LoopRows(self._worker, go_to_call=self._go_to_call)
        super().__init__([self._timeline], "tgx-holder", layout=layout)
        close_with_cell(self)
        self.value = value
        self.set_trait("debugger", debugger)
        self.observe(lambda _: self._worker.call(), "value")
        debugger.observe(self._worker.follow)
        self._worker.call()

    def close(self) -> None:
        """Stops following the debugger, and closes the widget."""
        if worker := getattr(self, "_worker", None):  # __del__ closes one whose __init__ failed too
            worker.cancel()
            self._reader.debugger.unobserve(worker.follow)
        super().close()

    def __repr__(self) -> str:
        return f"<Timeline of {self._reader.network.name!r}>"

    def _still(self) -> Still:
        return Still(f"The timeline of {self._reader.network.name}")

    @traitlets.validate("value")
    def _check_value(self, proposal: Any) -> str | None:
        return proposal.value and self._reader.network.value(proposal.value).name

    # For the worker

    def _live_debugger(self) -> Debugger:
        return self._reader.debugger

    def _refresh(self) -> None:
        network, name = self._reader.network, self.value
        selected = (network.producer(name) or network.values[name]) if name else None
        self._timeline.show(self._reader, selected, session_of_past_call(self._reader.debugger))
        self._timeline.show_band(name)

    def _go_to_call(self, call: int) -> None:
        old = self._reader.debugger
        if call == old.call or (session := session_of_past_call(old)) is None:
            return
        new, position = session.debug(call=call), old.position
        if position.node is not None:
            with contextlib.suppress(InputError):  # this call may take another branch, or have a shorter loop
                new.goto(position.node, position.iterations)
        old.unobserve(self._worker.follow)
        self._reader = RunReader(new)
        new.observe(self._worker.follow)
        self.set_trait("debugger", new)

    def _show_activity(self, activity: Activity | None) -> None:
        self._timeline.activity = activity.text if activity else ""

    def _show_problem(self, problem: str | None) -> None:
        self._timeline.note = problem or ("" if self._timeline.rows else "The model has no loop.")

    def _after_cancel(self) -> None:
        self._reader.looks_ahead = False
