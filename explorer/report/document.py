"""The report's HTML: premises and problems first, then the graph, then the details."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from explorer import frontend
from explorer.graph import Network
from explorer.phrases import count
from explorer.report import plots
from explorer.report.diagnosis import Incident, RunSummary
from explorer.report.listing import Listing
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.requirements import PinnedSize, Requirement
from explorer.views import summaries
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.summaries import Findings


class Pictures(NamedTuple):
    svgs: Sequence[str]
    """The overview, then others with scopes open."""
    remark: str
    """A note on what could not be drawn."""


class Part(NamedTuple):
    anchor: str
    label: str
    body: Content
    is_alarming: bool = False


def document(
    network: Network,
    facts: Findings,
    listing: Listing,
    pictures: Pictures,
    run: RunSummary | None,
    premises: Sequence[tuple[str, str]],
) -> str:
    parts = [
        _premises(premises),
        _conflicts(facts, listing),
        *(_incident(at, each, listing) for at, each in enumerate(run.incidents if run else ())),
        Part("graph", "Graph", _graph(pictures, listing)),
        Part("facts", "Inputs and outputs", _inputs_and_outputs(network, listing)),
        _conditions("pinned-sizes", "Pinned sizes", facts.pinned_sizes, listing),
        _conditions("requirements", "Requirements", facts.requirements, listing),
        run and _run(run, listing),
        Part("file", "File", _file(network, facts)),
    ]
    shown = [part for part in parts if part]
    style, script = frontend.styles("graph/graph.css", "report/page.css"), frontend.script("report/page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = join(
        Markup(f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'),
        tag("title", network.name),
        tag("style", Markup(style)),
    )
    header = tag(
        "header",
        tag("h1", network.name),
        tag("p", f"{summaries.overview(network)}; {summaries.verdict(facts)}"),
        tag("nav", (tag("a", part.label, href=f"#{part.anchor}", class_=_css_class(part)) for part in shown)),
        tag("button", "◐", id="theme", title="Light or dark", aria_label="Light or dark"),
    )
    sections = (tag("section", part.body, id=part.anchor, class_=_css_class(part)) for part in shown)
    body = tag("body", header, tag("main", sections), tag("script", Markup(script), type="module"))
    return f"<!DOCTYPE html>\n{tag('html', tag('head', head), body, lang='en')}\n"


def _css_class(part: Part) -> str | None:
    return "alarm" if part.is_alarming else None


def _premises(premises: Sequence[tuple[str, str]]) -> Part | None:
    rows = _table((label, tag("code", text)) for label, text in premises)
    body = [tag("h2", "Made with"), tag("p", "What this report says holds under these conditions."), rows]
    return Part("premises", "Made with", body) if premises else None


def _conflicts(facts: Findings, listing: Listing) -> Part | None:
    def card(conflict: Conflict) -> Markup:
        places = [("Trips at", [conflict.node] if conflict.node else []), ("Look first at", conflict.suspects[:3])]
        return tag(
            "article",
            tag("h3", conflict.message),
            tag("pre", "\n".join(conflict.outline)) if conflict.chains else None,
            _table((words, [(listing.node_link(name), " ") for name in names]) for words, names in places if names),
        )

    label = count(len(facts.conflicts), "conflict")
    return Part("conflicts", label, [tag("h2", label), map(card, facts.conflicts)], True) if facts.conflicts else None


def _incident(number: int, incident: Incident, listing: Listing) -> Part:
    card = tag(
        "article",
        tag("h3", incident.heading),
        tag("pre", "\n".join(incident.sentences)),
        _table([("Node", listing.node_link(incident.node))] if incident.node else []),
        _values("It read", incident.operands, listing),
        _values("It made", incident.results, listing),
        plots.gallery([*plots.figures_of({**incident.operands, **incident.results}, listing.facts), *incident.figures]),
    )
    return Part(f"incident-{number}", incident.label, [tag("h2", incident.label), card], True)


def _graph(pictures: Pictures, listing: Listing) -> Content:
    keys = "The graph. Arrow keys pan it, and + and − zoom."
    overview = map(Markup, pictures.svgs[:1])
    stage = tag(
        "div",
        tag("div", overview, id="viewport", class_="viewport", tabindex=0, role="group", aria_label=keys),
        tag("button", "Overview", id="overview", hidden=""),
        tag("div", class_="zoom"),
        class_="stage",
    )
    hint = "Search, as in: attention op:MatMul dtype:float32"
    search = tag("input", id="search", type="search", placeholder=hint, aria_label="Search")
    side = tag("aside", search, tag("p", id="tally", aria_live="polite"), tag("div", listing.entries(), id="entries"))
    return [
        tag("h2", "Graph"),
        tag("p", pictures.remark, class_="remark") if pictures.remark else None,
        tag("div", tag("div", stage, class_="tgx-graph"), side, class_="explorer"),
        (tag("template", Markup(svg)) for svg in pictures.svgs[1:]),
    ]


def _inputs_and_outputs(network: Network, listing: Listing) -> Content:
    sides = (("Inputs", network.required_inputs), ("Outputs", [name for name in network.graph.outputs if name]))
    tables = (
        tag("div", tag("h2", heading), _table((listing.value_link(name), listing.fact(name)) for name in names))
        for heading, names in sides
        if names
    )
    return tag("div", tables, class_="columns")


def _conditions(key: str, heading: str, found: Sequence[Requirement | PinnedSize], listing: Listing) -> Part | None:
    rows = [(tag("code", str(each)), listing.node_link(each.node), each.reason) for each in found]
    return Part(key, heading, [tag("h2", heading), _table(rows)]) if rows else None


def _run(run: RunSummary, listing: Listing) -> Part:
    figures = plots.figures_of(run.outputs, listing.facts)
    ending = "finished" if run.is_finished else "stopped"
    body = [
        tag("h2", "Run"),
        tag("p", f"It {ending} after {count(run.steps, 'step')}."),
        _values("Inputs", run.inputs, listing),
        _values("Outputs", run.outputs, listing),
        plots.gallery(figures),
        tag("p", f"At most {plots.MAX_PLOTS} outputs are plotted.") if len(figures) == plots.MAX_PLOTS else None,
    ]
    return Part("run", "Run", body)


def _file(network: Network, facts: Findings) -> Content:
    about = [("format", network.format), *((key, text) for key, text in network.about.items() if text)]
    return [tag("h2", "File"), _table([*about, *(("note", note) for note in facts.notes)])]


def _values(heading: str, values: Mapping[str, Any], listing: Listing) -> Content:
    rows = (summaries.value_row(name, data) for name, data in values.items())
    cells = [(listing.value_link(name), tag("code", type_), glimpse) for name, type_, glimpse in rows]
    return (tag("h4", heading), _table(cells)) if cells else None


def _table(rows: Iterable[Sequence[Content]]) -> Markup:
    return tag("table", (tag("tr", (tag("td", cell) for cell in row)) for row in rows))
