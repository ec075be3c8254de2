"""The stack, breakpoints, watches and the session's state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from explorer.graph import Node, describe
from explorer.views.markup import Content, Markup, tag
from explorer.views.panels.elements import button, field, form, node_link, row, section, submit, wrapping
from explorer.views.picture.outline import Outline
from explorer.views.tensors.summary import glimpse
from explorer.views.words import shorten


class Watch(NamedTuple):
    name: str
    stops: bool
    """Whether the debugger stops when it changes."""
    is_made: bool
    data: Any = None


def stack(outline: Outline, frames: Sequence[tuple[str, str, int | None, int | None]], here: Node | None) -> Markup:
    rows = []
    for name, role, iteration, limit in frames:
        where = role if iteration is None else f"iteration {iteration:,}"
        where += "" if limit is None or limit >= 2**31 - 1 else f" of at most {limit:,}"
        rows.append(row(outline.network.node(name).op_type, [node_link(outline, name), " ", tag("small", where)]))
    rows += [row(here.op_type, node_link(outline, here.name))] if here else []
    return section("Stack", rows, "stack", empty="Before the first node.")


def breakpoints(descriptions: Sequence[str]) -> Markup:
    rows = [
        tag("div", tag("span", text), _remove("remove_breakpoint", at), class_="entry")
        for at, text in enumerate(descriptions)
    ]
    hint = tag(
        "p",
        tag("small", "Click the left edge of a node to stop there. "),
        button("Stop on NaN", "break_on_nan", style="link"),
    )
    return section("Breakpoints", [*rows, hint], "breakpoints")


def watches(outline: Outline, watched: Sequence[Watch]) -> Markup:
    rows = []
    for name, stops, is_made, data in watched:
        key = outline.key(outline.network.values[name])
        tools = [
            button("stop on change", "stop_on_change", key, "switch", aria_pressed=str(stops).lower()),
            _remove("unwatch", key),
        ]
        contents = _contents(data) if is_made else tag("small", "has no value here")
        rows.append(
            tag("div", tag("span", button(wrapping(name), "select", key, "link")), tools, contents, class_="entry")
        )
    adding = form(
        "watch", field(None, "name", placeholder="a value's name", aria_label="A value to watch"), submit("Watch")
    )
    return section("Watches", [*rows, adding], "watches")


def state(stored: Mapping[str, Any], call: int | None) -> Markup:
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


def _contents(data: Any) -> Content:
    return tag("code", tag("i", describe(data)), " ", shorten(glimpse(data), 160))


def _remove(action: str, key: str | int) -> Markup:
    return button("×", action, key, "remove", aria_label="Remove", title="Remove")
