"""The debugger's buttons, where it is, and the progress of long work."""

from __future__ import annotations

from collections.abc import Callable

import traitlets

from explorer import frontend
from explorer.api.debugger import Debugger
from explorer.debugger.ranges import first_non_finite
from explorer.graph import Node
from explorer.views.panels import toolbar
from explorer.widgets.base import Part, attempted
from explorer.widgets.worker import Activity, Worker
from explorer.widgets.workspace import Workspace

_LONGEST_NAME = 28


class Controls(Part):
    """Moves pass over the nodes for which `is_hidden` holds, since a step that shows nothing looks like a fault."""

    _esm = frontend.script("widgets/controls.js")
    # explorer.css is here because the plain box around the parts cannot have a style sheet.
    _css = frontend.styles("widgets/theme.css", "widgets/panel.css", "widgets/explorer.css")
    buttons = traitlets.Unicode().tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)
    activity = traitlets.Unicode().tag(sync=True)
    beat = traitlets.Int().tag(sync=True)
    """While playing, the number of the step that the browser is to ask for after a pause; otherwise 0."""
    still = traitlets.Unicode().tag(sync=True)
    """The class of the picture that stands in for the widget, and is hidden while the widget is alive."""

    def __init__(self, workspace: Workspace, worker: Worker, is_hidden: Callable[[Node], bool]) -> None:
        self._workspace, self._is_hidden = workspace, is_hidden
        self._beat = 0
        super().__init__(
            press=attempted(worker.submit, self._press),
            beat=attempted(worker.submit, self._play),
            cancel=worker.cancel,  # at once, while the worker is busy
        )

    def refresh(self) -> None:
        debugger, enabled = self._workspace.debugger, []
        if debugger is not None:
            enabled += ["First NaN", *["Restart", "Reverse", "Back"] * (debugger.position.step > 0)]
            if not debugger.finished and not debugger.error:
                enabled += ["Step", "Over", "Continue", "Play", *["Out"] * bool(debugger.stack)]
        self._beat *= "Play" in enabled
        with self.hold_sync():
            self.buttons, self.beat = toolbar.toolbar(enabled, bool(self._beat)), self._beat
            self.status = _status(debugger) if debugger else "The model has not run."

    def show_activity(self, activity: Activity | None) -> None:
        self.activity = toolbar.activity(*activity) if activity else ""

    def _press(self, key: str) -> None:
        self._beat = 0
        if (debugger := self._workspace.debugger) is None:
            return
        moves: dict[str, Callable[[], object]] = {
            "Restart": lambda: debugger.seek(0),
            "Reverse": debugger.reverse,
            "Back": lambda: self._move(debugger, debugger.step_back),
            "Step": lambda: self._move(debugger, debugger.step),
            "Over": lambda: self._move(debugger, debugger.step_over),
            "Out": debugger.step_out,
            "Continue": debugger.resume,
            "Play": lambda: self._play(0),
            "Pause": lambda: None,
            "First NaN": lambda: self._find_nan(debugger),
        }
        moves[key]()

    def _play(self, beat: int) -> None:
        """A beat that is out of date comes from before a pause, or from a second view of the widget."""
        if beat == self._beat and (debugger := self._workspace.debugger):
            self._beat = 0
            self._move(debugger, debugger._step_minding_breakpoints)
            self._beat = 0 if debugger._cursor.reason else beat + 1

    def _move(self, debugger: Debugger, move: Callable[[], object]) -> None:
        while True:
            before = debugger.position.step
            move()
            node, _, step = debugger.position
            if node is None or not self._is_hidden(node) or debugger.error or debugger._cursor.reason or step == before:
                return

    def _find_nan(self, debugger: Debugger) -> None:
        step, self._workspace.notice = first_non_finite(debugger._cursor.search)
        if step is not None:
            debugger.seek(step)


def _status(debugger: Debugger) -> str:
    """A long name loses its scopes, which the breadcrumb has, so that there is room for why it stopped."""
    name = node.name if (node := debugger.position.node) else ""
    scopes, _, last = name.rpartition("/")
    return debugger.status.replace(name, f"…/{last}") if scopes and len(name) > _LONGEST_NAME else debugger.status
