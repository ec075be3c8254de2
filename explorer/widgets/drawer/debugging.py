"""The tab of the stack, breakpoints, watches and the session's state."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from explorer.api.debugger import Debugger
from explorer.debugger.breakpoints import Breakpoint, OnNonFinite, Watchpoint
from explorer.errors import ExplorerError, InputError
from explorer.graph import describe
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import button, columns, field, form, node_link, row, section, submit, wrapping
from explorer.views.picture.outline import Outline
from explorer.views.tensors.summary import glimpse
from explorer.views.words import shorten
from explorer.widgets.calls import SessionCalls
from explorer.widgets.drawer import Badge, Tab
from explorer.widgets.workspace import Workspace


class DebuggingTab(Tab):
    name = "Debug"

    def __init__(self, workspace: Workspace, outline: Outline, calls: SessionCalls) -> None:
        self._workspace, self._outline, self._calls = workspace, outline, calls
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
            "next_call": self._calls.next_call,
            "reset_state": self._calls.rewind,
            "initialise": lambda fields: self._calls.initialise(fields["node"].strip()),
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
        call = self._workspace.call if session else None
        is_empty = bool(
            session and session.model.network.needs_initialising and session.state.types.keys() - debugger.state.keys()
        )
        return columns(
            [_stack(self._outline, debugger), _breakpoints(debugger)],
            self._watches(debugger),
            _state(debugger.state, call, self._calls.initialisers, is_empty) if is_stateful else None,
        )

    def _watches(self, debugger: Debugger) -> Markup:
        rows, stopping = [], self._watchpoints()
        for name in self._watched | stopping:
            key = self._outline.key(self._outline.network.values[name])
            link = tag("span", button(wrapping(name), "select", key, "link"))
            stop = button("stop on change", "stop_on_change", key, "switch", aria_pressed=str(name in stopping).lower())
            try:
                contents = _contents(debugger[name])
            except InputError:
                contents = tag("small", "has no value here")
            except ExplorerError as error:
                contents = tag("small", str(error))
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
        if debugger := self._workspace.debugger:
            for point in debugger.breakpoints:
                if point.number == int(key):
                    debugger.remove_breakpoint(point)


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
    for point in debugger.breakpoints:
        text = tag("span", point.description, ", with a condition" if point.is_conditional else None)
        rows.append(tag("div", text, _remove("remove_breakpoint", point.number), class_="entry"))
    hint = tag("small", "Click the left edge of a node to stop there. ")
    on_nan = button("Stop on NaN", "break_on_nan", style="link")
    return section("Breakpoints", [*rows, tag("p", hint, on_nan)], "breakpoints")


def _state(stored: Mapping[str, Any], call: int | None, initialisers: Sequence[str], is_empty: bool) -> Markup:
    """The stored state. `call` is None if the debugger has no session, and `is_empty` if a variable holds nothing."""
    rows = [tag("div", tag("span", wrapping(key)), _contents(data), class_="entry") for key, data in stored.items()]
    rows = rows or [tag("small", "Nothing is stored yet.")]
    if call is None:
        return section("State", rows, "state")
    tools = [
        button("Next call", "next_call", title="Finish this call, with your edits, and debug the next on its state"),
        button("Reset", "reset_state", title="Go back to the state that the first call ran on") if call else None,
    ]
    node = field(None, "node", value=next(iter(initialisers), None), placeholder="a node", aria_label="Initialiser")
    initialise = [form("initialise", node, submit("Run initialiser"))] if is_empty else []
    return section(f"State in call {call}", [tag("p", tools, class_="tools"), *initialise, *rows], "state")


def _contents(data: Any) -> Markup:
    return tag("code", tag("i", describe(data)), " ", shorten(glimpse(data, exact=True), 220))


def _remove(action: str, key: str | int) -> Markup:
    return button("×", action, key, "remove", aria_label="Remove", title="Remove")
