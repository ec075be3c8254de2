"""The tab of the stack, breakpoints, watches and the session's state."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from explorer.api.debugger import Debugger
from explorer.debugger.breakpoints import Breakpoint, OnNonFinite, Watchpoint
from explorer.errors import ExplorerError
from explorer.graph import describe
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import button, columns, field, form, node_link, row, section, submit, wrapping
from explorer.views.picture.outline import Outline
from explorer.views.tensors.summary import glimpse
from explorer.views.words import shorten
from explorer.widgets.drawer import Badge, Tab
from explorer.widgets.workspace import Workspace


class DebuggingTab(Tab):
    name = "Debug"

    def __init__(self, workspace: Workspace, outline: Outline) -> None:
        self._workspace, self._outline = workspace, outline
        self._watched: dict[str, None] = {}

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
        is_stateful = bool(debugger.state) or bool(session and session.state.types)
        return columns(
            [_stack(self._outline, debugger), _breakpoints(debugger)],
            self._watches(debugger),
            _state(debugger.state, self._workspace.call if session else None) if is_stateful else None,
        )

    def _watches(self, debugger: Debugger) -> Markup:
        rows, stopping = [], self._watchpoints()
        for name in self._watched | stopping:
            key = self._outline.key(self._outline.network.values[name])
            link = tag("span", button(wrapping(name), "select", key, "link"))
            stop = button("stop on change", "stop_on_change", key, "switch", aria_pressed=str(name in stopping).lower())
            try:
                contents = _contents(debugger[name])
            except ExplorerError:
                contents = tag("small", "has no value here")
            rows.append(tag("div", link, stop, _remove("unwatch", key), contents, class_="entry"))
        name_field = field(None, "name", placeholder="a value's name", aria_label="A value to watch")
        return section("Watches", [*rows, form("watch", name_field, submit("Watch"))], "watches")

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
            workspace.session.run(workspace.debugger.inputs)
            workspace.restart()

    def _reset_state(self) -> None:
        workspace = self._workspace
        if workspace.session and workspace.debugger:
            workspace.session.reset()
            workspace.restart()


def _stack(outline: Outline, debugger: Debugger) -> Markup:
    rows, here = [], debugger.position.node
    for name, role, iteration, limit in debugger.stack:
        where = role if iteration is None else f"iteration {iteration:,}"
        where += "" if limit is None or limit >= 2**31 - 1 else f" of at most {limit:,}"
        rows.append(row(outline.network.node(name).op_type, [node_link(outline, name), " ", tag("small", where)]))
    rows += [row(here.op_type, node_link(outline, here.name))] if here else []
    return section("Stack", rows, "stack", empty="Before the first node.")


def _breakpoints(debugger: Debugger) -> Markup:
    rows = []
    for at, point in enumerate(debugger.breakpoints):
        text = tag("span", point.description, ", with a condition" if point.is_conditional else None)
        rows.append(tag("div", text, _remove("remove_breakpoint", at), class_="entry"))
    hint = tag("small", "Click the left edge of a node to stop there. ")
    on_nan = button("Stop on NaN", "break_on_nan", style="link")
    return section("Breakpoints", [*rows, tag("p", hint, on_nan)], "breakpoints")


def _state(stored: Mapping[str, Any], call: int | None) -> Markup:
    """The session's stored state. `call` is None if the debugger has no session."""
    rows = [tag("div", tag("span", wrapping(key)), _contents(data), class_="entry") for key, data in stored.items()]
    purpose = "Finish this call, keep its state, and debug the next on the same inputs"
    tools = [
        button("Next call", "next_call", title=purpose),
        button("Reset", "reset_state", title="Go back to before the first call") if call else None,
    ]
    first = [] if call is None else [tag("p", tools, class_="tools")]
    empty = [] if rows else [tag("small", "Nothing is stored yet.")]
    return section("State" if call is None else f"State in call {call}", [*first, *rows, *empty], "state")


def _contents(data: Any) -> Markup:
    return tag("code", tag("i", describe(data)), " ", shorten(glimpse(data), 160))


def _remove(action: str, key: str | int) -> Markup:
    return button("×", action, key, "remove", aria_label="Remove", title="Remove")
