"""The inspector's HTML. What can be clicked has `data-action`, and names its subject by key in `data-key`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.debugger.slices import Slice
from explorer.graph import Container, Network, Node, Provider, Value, describe
from explorer.graph.dtypes import dtype_name
from explorer.views import palette, summaries
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.outline import Group, Item, Outlet, Outline
from explorer.views.port_map import port_rows
from explorer.views.tensors import glimpse
from explorer.views.words import count, element, shorten

_MAX_ROWS = 60


class Inspection:
    def __init__(self, outline: Outline, facts: summaries.Findings) -> None:
        self._outline, self._network, self._facts = outline, outline.network, facts

    def heading(self, item: Item | None, failure: str | None = None) -> Markup:
        """What is selected: its kind, name and purpose, and what went wrong there. With no selection, the model."""
        match item:
            case None:
                hint = "Click a node to see its value, or a folded scope to open it."
                return _heading(self._network.name, summaries.overview(self._network), hint, palette.GREY)
            case Group():
                return _heading(item.label, item.name, f"A {item.kind} of {count(len(item.nodes), 'node')}.")
            case Node():
                colour = palette.CATEGORIES.get(item.op.category, palette.GREY)
                go = tag("button", "Run to here", data_action="goto", data_key=self._outline.key(item))
                conflicts = [str(each) for each in self._facts.conflicts if each.node == item.name]
                # A failure's message has the shapes on its second line, and tells of the conflict itself.
                problems = [_account(failure, 2)] if failure else [_account(text, 1) for text in conflicts]
                return join(_heading(item.op_type, item.name, _purpose(item), colour, go), problems)
            case Outlet():
                return _heading("Output", "", "")
            case _:
                return _heading(item.origin.capitalize(), "", item.owner and f"Of the body of '{item.owner}'.")

    def value(self, name: str, actual: str, remark: str, axis: int | None) -> Markup:
        """A value's fact, with each dim a button that asks why; `actual` is its type in this run."""
        fact = self._facts[name]
        written: Content = str(fact)
        if fact.shape and fact.container is Container.TENSOR and not fact.optional:
            dims = (
                [", " * bool(at), _dim("?" if size is None else str(size), at, at == axis)]
                for at, size in enumerate(fact.shape)
            )
            written = [dtype_name(fact.dtype), "[", dims, "]"]
        is_symbolic = fact.value is not None and fact.value.dtype.kind == "O"
        return tag(
            "div",
            tag("div", _wrapping(name), class_="name"),
            tag("div", written, f" = {fact.value_text}" if is_symbolic else None, class_="fact"),
            tag("small", "As the file declares it; the graph does not settle it.") if fact.declared else None,
            tag("div", tag("code", actual), " " if actual else None, tag("small", remark), class_="actual"),
            class_="value",
        )

    def why(self, sentences: Sequence[str]) -> Markup:
        return tag("div", (tag("p", sentence) for sentence in sentences), class_="why")

    def details(self, item: Item | None, shown: str | None) -> Markup:
        """What it is joined to, and its attributes."""
        match item:
            case None:
                return self._model()
            case Group():
                return self._values("Outputs", self.results(item), (), shown)
            case Node():
                inputs, outputs = ([o.role for o in side] for side in (item.signature.inputs, item.signature.outputs))
                attributes = [_row(name, _attribute(value)) for name, value in item.attributes.items()]
                return join(
                    self._values("Inputs", item.inputs, inputs, shown),
                    self._values("Outputs", item.outputs, outputs, shown),
                    _section("Waits for", [_row(None, self._node_link(name)) for name in item.after]),
                    _section("Attributes", attributes),
                    self._values("Read from outside", item.captures, (), shown),
                    self._requirements(item),
                )
            case Outlet(value):
                return self._neighbours(value)
            case _:
                return self._neighbours(item)

    def port_map(self, node: Node, when: str = "", slices: Sequence[Slice] = ()) -> Markup:
        """`when` says which iteration the slices are of."""

        def link(name: str) -> Markup:
            key = self._outline.key(self._network.values[name])
            return tag("button", name.rpartition(">")[2], class_="link", title=name, data_action="show", data_key=key)

        return _section(f"Port map{when and f', {when}'}", port_rows(node, link, slices), "ports")

    def results(self, item: Item) -> list[str]:
        """The values that it gives to the rest of the graph, the main one first."""
        match item:
            case Group():
                inside, outputs = set(item.nodes), self._network.graph.outputs
                made = [name for node in reversed(item.nodes) for name in node.outputs if name]
                leaving = [n for n in made if n in outputs or not inside.issuperset(self._network.consumers[n])]
                return leaving or made[:1]
            case Node():
                return [name for name in item.outputs if name]
            case Outlet(value):
                return [value.name]
            case _:
                return [item.name]

    def _model(self) -> Markup:
        network, facts = self._network, self._facts
        conflicts = [_row(self._node_link(each.node), each.message) for each in facts.conflicts]
        return join(
            _section("Conflicts", conflicts, "alarming"),
            self._values("Inputs", network.required_inputs, (), None, action="select"),
            self._values("Outputs", network.graph.outputs, (), None, action="select"),
            self._requirements(None),
            _section("Notes", [_row(None, note) for note in facts.notes]),
            _section("File", [_row(key, text) for key, text in network.about.items() if text]),
        )

    def _requirements(self, at: Node | None) -> Markup:
        rows = [
            tag("div", tag("code", str(each)), tag("small", each.reason), None if at else self._node_link(each.node))
            for each in self._facts.requirements
            if at is None or each.node == at.name
        ]
        return _section("Requires", rows, "requirements")

    def _neighbours(self, value: Value) -> Markup:
        readers = self._network.consumers[value.name]
        return join(
            _section("Made by", [_row(None, self._node_link(value.producer))] if value.producer else []),
            _section("Read by", [_row(node.op_type, self._node_link(node.name)) for node in readers]),
        )

    def _values(
        self, heading: str, names: Iterable[str], roles: Sequence[str], shown: str | None, action: str = "show"
    ) -> Markup:
        rows = [
            tag(
                "button",
                tag("span", tag("i", roles[at], " ") if at < len(roles) else None, _wrapping(name), class_="name"),
                tag("code", shorten(repr(self._facts[name]), 120)),
                class_="operand shown" if name == shown else "operand",
                data_action=action,
                data_key=self._outline.key(self._network.values[name]),
            )
            for at, name in enumerate(names)
            if name
        ]
        return _section(heading, rows)

    def _node_link(self, name: str | None) -> Markup | None:
        if not name:
            return None
        key = self._outline.key(self._network.node(name))
        return tag("button", name, class_="link", data_action="select", data_key=key)


def banner(network: Network, inputs: Mapping[str, Any] | None, is_sampled: bool, problem: str | None) -> Markup:
    """The model, what it runs on (None if it cannot run), and what went wrong with the last request."""
    listed = ", ".join(_given(name, data) for name, data in (inputs or {}).items())
    running = f"Running on {'sample' if is_sampled else 'your'} inputs: {listed}" if inputs else ""
    tip = f"{running}\nexplore(model, inputs) sets them."
    retry = tag("button", "Run on sample inputs instead", class_="link", data_action="sample")
    return join(
        tag(
            "div",
            tag("b", network.name),
            tag("small", running, title=tip),
            class_="summary",
        ),
        _alarm([problem, ["\n", retry] if inputs is None and not is_sampled else None]) if problem else None,
    )


def _given(name: str, data: Any) -> str:
    is_scalar = isinstance(data, np.ndarray) and data.ndim == 0
    return f"{name} = {shorten(glimpse(data), 24)}" if is_scalar else f"{name} {describe(data)}"


def _account(message: str, lead: int) -> Markup:
    """Its first lines, and the reasons on request."""
    lines = message.splitlines()
    reasons = [tag("p", line.lstrip(" -")) for line in lines[lead:]]
    return _alarm(["\n".join(lines[:lead]), tag("details", tag("summary", "Why"), reasons) if reasons else None])


def _alarm(message: Content) -> Markup:
    return tag("div", message, class_="error", role="alert")


def _heading(
    title: str, name: str, purpose: str | None, colour: str = palette.GREY, button: Markup | None = None
) -> Markup:
    return tag(
        "header",
        tag("div", tag("b", title, style=f"border-color:{colour}"), button, class_="title"),
        tag("div", _wrapping(name), class_="name") if name and name != title else None,
        tag("small", purpose) if purpose else None,
    )


def _wrapping(name: str) -> Markup:
    """A long name breaks after a slash rather than inside a word."""
    *scopes, last = name.split("/")
    return join(([scope, "/", tag("wbr")] for scope in scopes), last)


def _purpose(node: Node) -> str:
    is_borrowed = getattr(node.op, "kernel_provider", None) is Provider.FALLBACK
    return node.op.summary + (" It runs on the format's reference code." if is_borrowed else "")


def _dim(text: str, axis: int, is_asked: bool) -> Markup:
    style = "dim asked" if is_asked else "dim"
    return tag("button", text, class_=style, title=f"Why is axis {axis} {text}?", data_action="why", data_key=axis)


def _section(heading: str, rows: Sequence[Markup], style: str | None = None) -> Markup:
    if not rows:
        return Markup()
    more = tag("small", f"and {len(rows) - _MAX_ROWS:,} more") if len(rows) > _MAX_ROWS else None
    return tag("section", tag("h4", heading), rows[:_MAX_ROWS], more, class_=style)


def _row(label: Content, content: Content) -> Markup:
    return tag("div", label and tag("i", label), tag("span", content), class_="row")


def _attribute(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{describe(value)} {glimpse(value)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_attribute, value[:16]))}{f', … {len(value):,} in all' if len(value) > 16 else ''}]"
    return shorten(f"{value:.7g}" if isinstance(value, float) else element(value), 400)
