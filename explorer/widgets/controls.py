"""The debugger's buttons, and where it is."""

from __future__ import annotations

from collections.abc import Callable

import ipywidgets

from explorer.api.debugger import Debugger
from explorer.graph import Node
from explorer.views.markup import tag
from explorer.widgets.parts import Attempt, Panel, directly


class Controls(ipywidgets.HBox):
    """Moves pass over the nodes for which `is_hidden` holds, since a step that shows nothing looks like a fault."""

    def __init__(
        self, debugger: Debugger, is_hidden: Callable[[Node], bool] = lambda node: False, attempt: Attempt = directly
    ) -> None:
        self._debugger, self._is_hidden, self._attempt = debugger, is_hidden, attempt
        self.buttons: dict[str, ipywidgets.Button] = {}
        self._add("Restart", "fast-backward", "Go back to before the first node", lambda: debugger.seek(0))
        self._add("Back", "step-backward", "Go back one node", lambda: self._move(debugger.step_back))
        self._add("Step", "step-forward", "Run one node, going into loops", lambda: self._move(debugger.step))
        self._add("Over", "share", "Run one node, or all of a loop or branch", lambda: self._move(debugger.step_over))
        self._add("Out", "sign-out", "Run to the end of this loop or branch", debugger.step_out)
        self._add("Continue", "play", "Run to a breakpoint, a failure or the end", debugger.resume)
        self.buttons["Step"].button_style = "primary"
        self.status = Panel().add_class("tgx-status")
        super().__init__([*self.buttons.values(), self.status])
        self.add_class("tgx-controls")

    def refresh(self) -> None:
        debugger = self._debugger
        can_go_back, can_go_on = debugger.position.step > 0, not (debugger.finished or debugger.error)
        possible = {"Restart": can_go_back, "Back": can_go_back, "Out": can_go_on and bool(debugger.stack)}
        for name, button in self.buttons.items():
            button.disabled = not possible.get(name, can_go_on)
        self.status.html = tag("span", debugger.status, title=debugger.status)

    def _add(self, name: str, icon: str, tooltip: str, move: Callable[[], object]) -> None:
        button = self.buttons[name] = ipywidgets.Button(description=name, icon=icon, tooltip=tooltip)
        button.on_click(lambda _: self._attempt(move))

    def _move(self, move: Callable[[], object]) -> None:
        debugger = self._debugger
        while True:
            before = debugger.position.step
            move()
            node = debugger.position.node
            if node is None or not self._is_hidden(node) or debugger.error or debugger.position.step == before:
                return
