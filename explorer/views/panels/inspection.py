"""The inspector's HTML, with the port map that ties the ports of a loop or branch to its bodies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from explorer.debugger.loop_queries import Slice
from explorer.errors import NodeError
from explorer.graph import Branch, Container, Gathered, Loop, Node, Provider, Sliced, Span
from explorer.graph.dtypes import BOOL, dtype_name
from explorer.graph.edges import Edge, EdgeKind, edges
from explorer.solver import Fact
from explorer.solver.facts import is_symbolic
from explorer.views import palette, summaries
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.panels.elements import (
    button,
    explained_alarm,
    node_link,
    requirement_rows,
    row,
    section,
    suspects_line,
    wrapping,
)
from explorer.views.picture.colourings import kind_colour
from explorer.views.picture.labels import describe_group
from explorer.views.picture.outline import Group, Item, Outlet, Outline
from explorer.views.plain_words import NON_EMPTY, plain_form
from explorer.views.words import shorten

_MAX_SENTENCES = 12
_MAX_TICKS = 64
_LOOP_EDGES = {
    EdgeKind.TRIP_COUNT: "trip count",
    EdgeKind.START: "decides whether it starts",
    EdgeKind.COUNTER: "counts the iterations",
    EdgeKind.ARGUMENT: "every iteration",
    EdgeKind.INITIAL: "first iteration",
    EdgeKind.BACK: "back edge",
    EdgeKind.CONTINUE: "decides on the next iteration",
    EdgeKind.RESULT: "last iteration",
}


class Inspection:
    def __init__(self, outline: Outline, facts: summaries.Findings, is_running: bool = False) -> None:
        self._is_running = is_running
        self._outline, self._network, self._facts = outline, outline.network, facts

    def heading(
        self, item: Item | None, failure: NodeError | None = None, has_breakpoint: bool = False, runtime: str = ""
    ) -> Markup:
        """The selected item's kind, name, purpose and errors. With no selection, a summary of the model.

        `runtime` is the external runtime that computes the selected node, if one does.
        """
        match item:
            case None:
                hint = "Click a node to see its value, or a folded scope to open it. Arrow keys move along the edges."
                return _heading(self._network.name, summaries.overview(self._network), hint, palette.GREY)
            case Group():
                return _heading(item.label, item.name, describe_group(item))
            case Node():
                colour, go = kind_colour(item), _tools(has_breakpoint) if self._is_running else None
                if failure:  # its reasons tell of the conflict itself
                    advice = suspects_line(self._outline, failure.suspects)
                    problems = [explained_alarm([failure.message, *failure.details], failure.reasons, advice)]
                else:
                    here = (each for each in self._facts.conflicts if each.node == item.name)
                    problems = [
                        explained_alarm([each.message], each.reasons, suspects_line(self._outline, each.suspects))
                        for each in here
                    ]
                return join(
                    _heading(item.op_type, item.name, _purpose(item, runtime), colour, go), _source(item), problems
                )
            case Outlet():
                return _heading("Output", "", "")
            case _:
                return _heading(item.origin.capitalize(), "", item.owner and f"Of the body of '{item.owner}'.")

    def value(self, name: str, actual: str, remark: str, axis: int | None) -> Markup:
        """A value's fact, with each dim a button that asks why; `actual` is its type in this run."""
        exact, plain = self._facts[name], plain_form(self._facts, name)
        fact = plain or exact
        written: Content = str(fact)
        if fact.shape and fact.container is Container.TENSOR and not fact.optional:
            dims = (
                [", " if at else None, _dim("?" if size is None else str(size), at, at == axis)]
                for at, size in enumerate(fact.shape)
            )
            written = [dtype_name(fact.dtype), "[", dims, "]"]
        actual = "" if actual == str(fact) else actual
        watch = button("watch", "watch", self._outline.key(self._network.values[name]), "link")
        has_formula = fact.value is not None and is_symbolic(fact.value) and not _is_condition(fact)
        return tag(
            "div",
            tag("div", tag("span", wrapping(name)), watch if self._is_running else None, class_="name"),
            tag("div", written, f" = {fact.value_text}" if has_formula else None, class_="fact"),
            _exact_form(exact) if plain else None,
            tag("small", "As the file declares it; the graph does not settle it.") if fact.declared else None,
            tag("div", tag("code", actual), " " if actual else None, tag("small", remark), class_="actual"),
            class_="value",
        )

    def why(self, sentences: Sequence[str], is_trace: bool) -> Markup:
        """The explanation of where an axis comes from or, if `is_trace`, of where it goes."""
        more = [f"And {len(sentences) - _MAX_SENTENCES:,} more.", sentences[-1]]
        shown = sentences if len(sentences) <= _MAX_SENTENCES + 1 else [*sentences[: _MAX_SENTENCES - 1], *more]
        other = button("Explain this size" if is_trace else "Trace where this axis goes", "trace", style="link")
        return tag("div", (tag("p", sentence) for sentence in shown), other, class_="why")

    def details(self, item: Item | None, shown: str | None) -> Markup:
        """The item's inputs, outputs, neighbours and attributes."""
        match item:
            case None:
                return self._model()
            case Group():
                return join(self._values("Outputs", self.results(item), (), shown), self._neighbours(shown))
            case Node():
                inputs, outputs = ([o.role for o in side] for side in (item.signature.inputs, item.signature.outputs))
                attributes = [row(name, summaries.attribute_text(value)) for name, value in item.attributes.items()]
                return join(
                    self._neighbours(shown, item),
                    self._values("Inputs", item.inputs, inputs, shown),
                    self._values("Outputs", item.outputs, outputs, shown),
                    section("Waits for", [row(None, node_link(self._outline, name)) for name in item.after]),
                    section("Attributes", attributes),
                    self._values("Read from outside", item.captures, (), shown),
                    self._requirements(item),
                )
            case _:
                return self._neighbours(shown)

    def port_map(self, node: Node, when: str = "", slices: Sequence[Slice] = ()) -> Markup:
        """The port map of a loop or branch. `when` names the iteration that `slices` are from."""

        def link(name: str) -> Markup:
            key = self._outline.key(self._network.values[name])
            return tag("button", name.rpartition(">")[2], class_="link", title=name, data_action="show", data_key=key)

        marks = {(each.inner, each.outer) if each.is_written else (each.outer, each.inner): each for each in slices}
        rows = []
        for edge in edges(node):
            if not (how := _describe_edge(node, edge)):
                continue
            source, target = (edge.source, edge.target) if edge.passes_value else ("", edge.source or edge.target)
            ends = tag("span", [link(source), " → "] if source else None, link(target) if target else None)
            strip = _strip(marks[source, target]) if (source, target) in marks else None
            rows.append(tag("div", tag("div", ends, tag("i", how), class_="row"), strip, class_="port"))
        return section(f"Port map{when and f', {when}'}", rows, "ports")

    def results(self, item: Item) -> list[str]:
        """The values that the item gives to the rest of the graph, the main one first."""
        match item:
            case Group():
                inside, outputs = set(item.nodes), self._network.graph.outputs
                made = [name for node in reversed(item.nodes) for name in node.outputs if name]
                leaving = [n for n in made if n in outputs or not inside.issuperset(self._network.consumers[n])]
                return sorted(leaving, key=lambda name: -len(self._facts[name].shape or ())) or made[:1]
            case Node():
                return [name for name in item.outputs if name]
            case Outlet(value):
                return [value.name]
            case _:
                return [item.name]

    def _model(self) -> Markup:
        network, facts = self._network, self._facts
        conflicts = [row(node_link(self._outline, each.node), each.message) for each in facts.conflicts]
        return join(
            section("Conflicts", conflicts, "alarming"),
            self._values("Inputs", network.required_inputs, (), None, action="select"),
            self._values("Outputs", network.graph.outputs, (), None, action="select"),
            self._requirements(None),
            section("File", [row(key, text) for key, text in network.about.items() if text]),
        )

    def _requirements(self, at: Node | None) -> Markup:
        here = [each for each in self._facts.requirements if at is None or each.node == at.name]
        return section("Requires", requirement_rows(here, None if at else self._outline), "requirements")

    def _neighbours(self, name: str | None, here: Node | None = None) -> Markup:
        """The nodes that produce and read the value that is shown."""
        if name is None:
            return Markup()
        maker = self._network.producer(name)

        def rows(nodes: Iterable[Node | None]) -> list[Markup]:
            return [
                row(node.op_type, node_link(self._outline, node.name)) for node in nodes if node and node is not here
            ]

        readers, owner = self._network.consumers[name], self._network.values[name].owner
        around = self._network.node(owner) if owner and name in self._outline.results else None
        is_result = around is not None and any(name in body.outputs for body in around.bodies)
        return join(
            section("Made by", rows([maker]), "maker"),
            section("Read by", rows([*readers, around if is_result else None]), "readers"),
        )

    def _values(
        self, heading: str, names: Iterable[str], roles: Sequence[str], shown: str | None, action: str = "show"
    ) -> Markup:
        rows = [
            tag(
                "button",
                tag("span", tag("i", roles[at], " ") if at < len(roles) else None, wrapping(name), class_="name"),
                tag("code", self._short_fact(name)),
                class_="operand shown" if name == shown else "operand",
                data_action=action,
                data_key=self._outline.key(self._network.values[name]),
            )
            for at, name in enumerate(names)
            if name
        ]
        return section(heading, rows)

    def _short_fact(self, name: str) -> str:
        plain = plain_form(self._facts, name)
        text = shorten(_with_value(plain or self._facts[name]), 120)
        return f"{text} {NON_EMPTY}" if plain else text


def _exact_form(fact: Fact) -> Markup:
    summary = tag("summary", tag("small", f"This holds {NON_EMPTY}. ", tag("u", "Exact form")))
    return tag("details", summary, tag("div", _with_value(fact), class_="fact"), class_="exact")


def _heading(
    title: str, name: str, purpose: str | None, colour: str = palette.GREY, tools: Markup | None = None
) -> Markup:
    return tag(
        "header",
        tag("div", tag("b", title, style=f"border-color:{colour}"), tools, class_="title"),
        tag("div", wrapping(name), class_="name") if name and name != title else None,
        tag("small", purpose) if purpose else None,
    )


def _source(node: Node) -> Markup | None:
    """The module and the line of Python that the node was exported from."""
    if (location := node.location_worth_telling) is None:
        return None
    lines = [
        [tag("div", tag("small", str(line), title=line.file)), tag("code", line.text) if line.text else None]
        for line in filter(None, (location.frame, location.library_frame))
    ]
    module = tag("div", tag("small", "Module "), wrapping(location.module)) if location.module else None
    return tag("div", module, lines, class_="source")


def _tools(has_breakpoint: bool) -> Markup:
    pressed = str(has_breakpoint).lower()
    stop = button("Break", "breakpoint", title="Stop after this node (B)", aria_pressed=pressed, data_shortcut="b")
    return tag("span", stop, button("Run to here", "goto", title="Run to here (G)", data_shortcut="g"))


def _is_condition(fact: Fact) -> bool:
    """Whether the fact is a symbolic boolean. The solver writes those as arithmetic, which is confusing to show."""
    return fact.dtype == BOOL and fact.value is not None and is_symbolic(fact.value)


def _with_value(fact: Fact) -> str:
    return str(fact) if _is_condition(fact) else repr(fact)


def _purpose(node: Node, runtime: str) -> str:
    if runtime:
        return f"{node.op.summary} It runs on {runtime}."
    is_borrowed = node.op.kernel_provider is Provider.FALLBACK
    return node.op.summary + (" It runs on the format's reference code." if is_borrowed else "")


def _dim(text: str, axis: int, is_asked: bool) -> Markup:
    style = "dim asked" if is_asked else "dim"
    return tag("button", text, class_=style, title=f"Why is axis {axis} {text}?", data_action="why", data_key=axis)


def has_slices(node: Node) -> bool:
    """Whether it is a loop that goes along the axes of tensors."""
    loop = node.op
    if not isinstance(loop, Loop) or loop.batched:
        return False
    joins = any(isinstance(port, Gathered) and port.joined for port in loop.outputs)
    return joins or any(port.axis is not None for port in loop.sliced)


def _describe_edge(node: Node, edge: Edge) -> str:
    """What an edge does, in a few words; "" for an edge that the map leaves out."""
    if isinstance(node.op, Branch):
        return edge.body.role if edge.body and edge.passes_value else ""
    if not isinstance(node.op, Loop) or edge.body in node.bodies[:-1] or (edge.port and not edge.target):
        return ""  # a While's condition has the same ports as its body
    port = edge.port
    if isinstance(port, Gathered):
        how = "listed" if port.axis is None else f"{'concatenated' if port.joined else 'stacked'} on axis {port.axis}"
    elif isinstance(port, Sliced):
        how = " ".join(_slicing(port))
    else:
        return _LOOP_EDGES.get(edge.kind, "")
    return f"{how}, last first" if port.reverse else how


def _slicing(port: Sliced) -> Iterator[str]:
    yield "element by element" if port.axis is None else f"sliced on axis {port.axis}"
    span = port.span or Span()
    if (span.low, span.high) != (0, -1):
        yield f"from {span.low} to {span.high}"
    if span.size != 1:
        yield f"in parts of {span.size}"
    if span.stride != span.size:
        yield f"with a stride of {span.stride}"


def _strip(mark: Slice) -> Markup:
    """The whole axis as a bar, with the slice on it."""
    length = max(mark.length, 1)
    place = f"left:{mark.start / length:.3%};width:{(mark.stop - mark.start) / length:.3%}"
    ticks = f"--ticks:{length}" if length <= _MAX_TICKS else None
    return tag(
        "div",
        tag("div", tag("span", style=place), class_="strip", style=ticks),
        tag("small", "writes " if mark.is_written else "reads ", tag("code", str(mark)), f" of {mark.length}"),
        class_="slice written" if mark.is_written else "slice",
    )
