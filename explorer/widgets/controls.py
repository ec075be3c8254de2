"""The debugger's buttons, where it is, and the progress of long work."""

from __future__ import annotations

from collections.abc import Callable

import traitlets

from explorer import frontend
from explorer.api.debugger import Debugger
from explorer.graph import Node
from explorer.views.panels import toolbar
from explorer.views.panels.toolbar import Command
from explorer.widgets.base import Part, dispatched
from explorer.widgets.worker import Worker
from explorer.widgets.workspace import Workspace

_LONGEST_NAME = 28


class Controls(Part):
    """The toolbar. Its moves skip the nodes for which `is_hidden` holds, since a step must show something."""

    _esm = frontend.script("widgets/controls.js")
    _css = frontend.styles("widgets/theme.css", "widgets/panel.css")
    buttons = traitlets.Unicode().tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)
    activity = traitlets.Unicode().tag(sync=True)
    engines = traitlets.Unicode().tag(sync=True)
    play_step = traitlets.Int().tag(sync=True)
    """While playing, the number of the step that the browser is to ask for after a pause; otherwise 0."""

    def __init__(
        self, workspace: Workspace, worker: Worker, is_hidden: Callable[[Node], bool], use_engine: Callable[[str], None]
    ) -> None:
        self._workspace, self._is_hidden = workspace, is_hidden
        self._play_step = 0
        super().__init__(
            press=dispatched(worker.submit, self._press),
            play_step=dispatched(worker.submit, self._play),
            engine=dispatched(worker.submit, lambda key: use_engine(key)),
            cancel=lambda key=None: worker.cancel(key),  # at once, while the worker is busy
        )

    def refresh(self) -> None:
        model, debugger = self._workspace.model, self._workspace.debugger
        enabled = _enabled(debugger) if debugger else []
        if Command.PLAY not in enabled:
            self._play_step = 0
        why_none = "The model has not run." if self._workspace.refusal else "The first run is under way."
        with self.hold_sync():
            self.buttons, self.play_step = toolbar.toolbar(enabled, bool(self._play_step)), self._play_step
            self.status = _edit_mark(debugger) + _status(debugger) if debugger else why_none
            self.engines = toolbar.engine_switch(model.engines, model.engine)

    def _press(self, key: str) -> None:
        self._play_step = 0
        if (debugger := self._workspace.debugger) is None:
            return
        moves: dict[Command, Callable[[], object]] = {
            Command.RESTART: lambda: debugger.seek(0),
            Command.REVERSE: debugger.reverse,
            Command.BACK: lambda: self._move(debugger, debugger.step_back),
            Command.STEP: lambda: self._move(debugger, debugger.step),
            Command.OVER: lambda: self._move(debugger, debugger.step_over),
            Command.OUT: debugger.step_out,
            Command.CONTINUE: debugger.resume,
            Command.PLAY: lambda: self._play(0),
            Command.PAUSE: lambda: None,
            Command.FIRST_NAN: lambda: self._find_nan(debugger),
        }
        moves[Command(key)]()

    def _play(self, play_step: int) -> None:
        """Makes one step of Play. An outdated number is ignored: it is from before a pause, or from a second view."""
        if play_step == self._play_step and (debugger := self._workspace.debugger):
            self._play_step = 0
            self._move(debugger, lambda: debugger.resume(steps=1))
            self._play_step = 0 if debugger.stop_reason else play_step + 1

    def _move(self, debugger: Debugger, move: Callable[[], object]) -> None:
        while True:
            before = debugger.position.step
            move()
            node, _, step = debugger.position
            if node is None or not self._is_hidden(node) or debugger.error or debugger.stop_reason or step == before:
                return

    def _find_nan(self, debugger: Debugger) -> None:
        """Goes to the first NaN or infinity. From that infinity, it goes on to the first NaN."""
        found = debugger.first_nonfinite()
        if found is None:
            is_whole = debugger.furthest_step < debugger.max_steps
            extent = "this run" if is_whole else f"the first {debugger.furthest_step:,} steps"
            self._workspace.notice = f"No node makes a NaN or an infinity in {extent}."
            return
        if found.later_nan and debugger.position == found.position:
            found = found.later_nan
        self._workspace.notice = f"{found} Press again to go there." if found.later_nan else str(found)
        debugger.seek(found.position.step)


def _enabled(debugger: Debugger) -> list[Command]:
    enabled = [Command.FIRST_NAN]
    if debugger.position.step > 0:
        enabled += [Command.RESTART, Command.REVERSE, Command.BACK]
    if not debugger.finished and not debugger.error:
        enabled += [Command.STEP, Command.OVER, Command.CONTINUE, Command.PLAY]
        if debugger.stack:
            enabled.append(Command.OUT)
    return enabled


def _edit_mark(debugger: Debugger) -> str:
    return "✎ Edited. " if debugger.edits else ""


def _status(debugger: Debugger) -> str:
    """The debugger's status. A long name is shown without its scopes, to leave room for why it stopped."""
    name = node.name if (node := debugger.position.node) else ""
    scopes, _, last = name.rpartition("/")
    return debugger.status.replace(name, f"…/{last}") if scopes and len(name) > _LONGEST_NAME else debugger.status
