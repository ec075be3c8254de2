"""The tab of the stack, breakpoints, watches and the session's state."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from explorer.api.debugger import Debugger
from explorer.debugger.breakpoints import Breakpoint, OnNonFinite, Watchpoint
from explorer.errors import ExplorerError
from explorer.views.markup import Markup, tag
from explorer.views.panels.drawer import debugging
from explorer.views.panels.drawer.tab_bar import Badge
from explorer.views.panels.elements import columns
from explorer.views.picture.outline import Outline
from explorer.widgets.workspace import Workspace


class DebuggingTab:
    name = "Debug"

    def __init__(self, workspace: Workspace, outline: Outline) -> None:
        self._workspace, self._outline = workspace, outline
        self._watched: dict[str, None] = {}

    @property
    def handlers(self) -> Mapping[str, Callable[..., object]]:
        def name(key: str) -> str:
            return self._outline.value(key).name

        return {
            "watch": lambda fields: self.watch(fields["name"].strip()),
            "unwatch": lambda key: self._unwatch(name(key)),
            "stop_on_change": lambda key: self._toggle_watchpoint(name(key)),
            "remove_breakpoint": self._remove_breakpoint,
            "break_on_nan": self._break_on_nan,
            "next_call": self._next_call,
            "reset_state": self._reset_state,
        }

    def watch(self, name: str) -> None:
        self._watched[self._outline.network.value(name).name] = None

    def badge(self) -> Badge | None:
        debugger = self._workspace.debugger
        number = len(debugger.breakpoints) + len(self._watched) if debugger else 0
        return Badge(str(number)) if number else None

    def html(self) -> Markup:
        debugger, session = self._workspace.debugger, self._workspace.session
        if debugger is None:
            return tag("small", "The model has not run.")
        stopping = self._watchpoints()
        watches = [self._watch(debugger, name, name in stopping) for name in self._watched | stopping]
        points = [
            point.description + (", with a condition" if point.is_conditional else "") for point in debugger.breakpoints
        ]
        is_stateful = bool(debugger.state) or bool(session and session.state.types)
        return columns(
            [debugging.stack(self._outline, debugger.stack, debugger.position.node), debugging.breakpoints(points)],
            debugging.watches(self._outline, watches),
            debugging.state(debugger.state, self._workspace.call if session else None) if is_stateful else None,
        )

    def _watch(self, debugger: Debugger, name: str, stops: bool) -> debugging.Watch:
        try:
            return debugging.Watch(name, stops, True, debugger[name])
        except ExplorerError:
            return debugging.Watch(name, stops, False)

    def _watchpoints(self) -> dict[str, Breakpoint]:
        points = self._workspace.debugger.breakpoints if self._workspace.debugger else []
        return {point.value.name: point for point in points if isinstance(point, Watchpoint)}

    def _toggle_watchpoint(self, name: str) -> None:
        self.watch(name)
        if (debugger := self._workspace.debugger) is None:
            return
        if point := self._watchpoints().get(name):
            debugger.remove_breakpoint(point)
        else:
            debugger.watch(name)

    def _break_on_nan(self) -> None:
        debugger = self._workspace.debugger
        if debugger and not any(isinstance(point, OnNonFinite) for point in debugger.breakpoints):
            debugger.break_on_nan()

    def _unwatch(self, name: str) -> None:
        if name in self._watchpoints():
            self._toggle_watchpoint(name)
        self._watched.pop(name, None)

    def _remove_breakpoint(self, key: str) -> None:
        if (debugger := self._workspace.debugger) and int(key) < len(debugger.breakpoints):
            debugger.remove_breakpoint(debugger.breakpoints[int(key)])

    def _next_call(self) -> None:
        workspace = self._workspace
        if workspace.session and workspace.debugger:
            workspace.session.run(inputs := workspace.debugger.inputs)
            fed_back = workspace.session.feedback.values()
            workspace.run({k: v for k, v in inputs.items() if k not in fed_back}, is_sampled=workspace.is_sampled)

    def _reset_state(self) -> None:
        workspace = self._workspace
        if workspace.session and workspace.debugger:
            workspace.session.reset()
            workspace.run(workspace.first_inputs, is_sampled=workspace.is_sampled)
