"""The report's HTML: premises and problems first, then the graph, then the details."""

from __future__ import annotations

import base64
import hashlib
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from explorer import frontend
from explorer.analysis.quantisation import quantised_values
from explorer.api.facts import Facts
from explorer.api.repair import may_be_repaired
from explorer.graph import Array, Network
from explorer.graph.dtypes import is_integer
from explorer.graph.persistent_list import ListValue
from explorer.phrases import count
from explorer.report.diagnosis import Incident, RunSummary
from explorer.report.listing import Listing
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.requirements import PinnedSize, Requirement
from explorer.views import summaries
from explorer.views.display import Display
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.plain_words import not_empty_line, notable, shown_baked_sizes
from explorer.views.tensors.values import first_nonfinite, marks_along
from explorer.views.words import shorten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PLOTS = 12
_ELEMENTS_OF_A_SEQUENCE = 2


class Part(NamedTuple):
    anchor: str
    label: str
    body: Content
    style: str | None = None


class Result(NamedTuple):
    """A diff or a target check, with the graph in its colours, or a remark on why that could not be drawn."""

    kind: str
    display: Display
    svg: str
    remark: str


def document(
    facts: Facts,
    listing: Listing,
    svgs: Sequence[str],
    remark: str,
    run: RunSummary | None,
    premises: Sequence[tuple[str, str]],
    results: Sequence[Result] = (),
) -> str:
    """The page. `svgs` are the overview and then others with scopes open; `remark` says what could not be drawn."""
    network = facts.model.network
    parts = [
        _premises(premises),
        _conflicts(facts, listing),
        *(_incident(at, each, listing) for at, each in enumerate(run.incidents if run else ())),
        _baked_sizes(facts, listing),
        *map(_result, results),
        Part("graph", "Graph", _graph(svgs, remark, listing)),
        Part("facts", "Inputs and outputs", _inputs_and_outputs(network, listing)),
        _conditions("pinned-sizes", "Pinned sizes", facts.pinned_sizes, listing),
        _requirements(facts.requirements, listing),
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
        tag("nav", (tag("a", part.label, href=f"#{part.anchor}", class_=part.style) for part in shown)),
        tag("button", "◐", id="theme", title="Light or dark", aria_label="Light or dark"),
    )
    sections = (tag("section", part.body, id=part.anchor, class_=part.style) for part in shown)
    body = tag("body", header, tag("main", sections), tag("script", Markup(script), type="module"))
    return f"<!DOCTYPE html>\n{tag('html', tag('head', head), body, lang='en')}\n"


def _premises(premises: Sequence[tuple[str, str]]) -> Part | None:
    rows = _table((label, tag("code", text)) for label, text in premises)
    body = [tag("h2", "Made with"), tag("p", "What this report says holds under these conditions."), rows]
    return Part("premises", "Made with", body) if premises else None


def _conflicts(facts: Facts, listing: Listing) -> Part | None:
    def card(conflict: Conflict) -> Markup:
        places = [("Trips at", [conflict.node] if conflict.node else []), ("Look first at", conflict.suspects[:3])]
        return tag(
            "article",
            tag("h3", conflict.message),
            tag("pre", "\n".join(conflict.outline)) if conflict.chains else None,
            [tag("p", sentence) for sentence in conflict.source_lines],
            _table((words, [(listing.node_link(name), " ") for name in names]) for words, names in places if names),
        )

    label = count(len(facts.conflicts), "conflict")
    body = [tag("h2", label), map(card, facts.conflicts)]
    return Part("conflicts", label, body, "alarm") if facts.conflicts else None


def _baked_sizes(facts: Facts, listing: Listing) -> Part | None:
    rows = [(listing.node_link(site.node), site.sentence) for site in shown_baked_sizes(facts)]
    advice = (
        tag("p", tag("code", "tgx repair"), " looks for a way to free them.")
        if rows and may_be_repaired(facts)
        else None
    )
    return Part("baked-sizes", "Baked sizes", [tag("h2", "Baked sizes"), advice, _table(rows)]) if rows else None


def _result(result: Result) -> Part:
    label, display = result.kind.capitalize(), result.display
    tables = ((tag("h4", each.heading), _table(each.rows)) for each in display.sections if each.rows)
    body = [
        tag("h2", label),
        tag("p", f"{display.title}: {display.subtitle}"),
        tag("div", tables, class_="result"),
        tag("div", Markup(result.svg), class_="result-graph") if result.svg else tag("p", result.remark),
    ]
    return Part(result.kind.replace(" ", "-"), label, body)


def _incident(number: int, incident: Incident, listing: Listing) -> Part:
    card = tag(
        "article",
        tag("h3", incident.heading),
        tag("pre", "\n".join(incident.sentences)),
        _table([("Node", listing.node_link(incident.node))] if incident.node else []),
        _values("It read", incident.operands, listing),
        _values("It made", incident.results, listing),
        _gallery([*_figures_of({**incident.operands, **incident.results}, listing.facts), *incident.figures]),
    )
    return Part(f"incident-{number}", incident.label, [tag("h2", incident.label), card], "alarm")


def _graph(svgs: Sequence[str], remark: str, listing: Listing) -> Content:
    keys = "The graph. Arrow keys pan it, and + and − zoom."
    overview = map(Markup, svgs[:1])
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
        tag("p", remark, class_="remark") if remark else None,
        tag("div", tag("div", stage, class_="tgx-graph"), side, class_="explorer"),
        (tag("template", Markup(svg)) for svg in svgs[1:]),
    ]


def _inputs_and_outputs(network: Network, listing: Listing) -> Content:
    sides = (("Inputs", network.required_inputs), ("Outputs", [name for name in network.graph.outputs if name]))
    tables = (
        tag("div", tag("h2", heading), _table((listing.value_link(name), listing.fact(name)) for name in names))
        for heading, names in sides
        if names
    )
    return tag("div", tables, class_="columns")


def _conditions(key: str, heading: str, found: Sequence[PinnedSize], listing: Listing) -> Part | None:
    rows = [(tag("code", str(each)), listing.node_link(each.node), each.reason) for each in found]
    return Part(key, heading, [tag("h2", heading), _table(rows)]) if rows else None


def _requirements(found: Sequence[Requirement], listing: Listing) -> Part | None:
    rows = [
        (tag("code", str(each)), listing.node_link(each.node), [each.reason, each.advice and tag("p", each.advice)])
        for each in notable(found)
    ]
    quiet = tag("p", line, class_="remark") if (line := not_empty_line(found)) else None
    return Part("requirements", "Requirements", [tag("h2", "Requirements"), _table(rows), quiet]) if found else None


def _run(run: RunSummary, listing: Listing) -> Part:
    figures = _figures_of(run.outputs, listing.facts)
    ending = "finished" if run.is_finished else "stopped"
    body = [
        tag("h2", "Run"),
        tag("p", f"It {ending} after {count(run.steps, 'step')}."),
        _values("Inputs", run.inputs, listing),
        _values("Outputs", run.outputs, listing),
        _gallery(figures),
        tag("p", f"At most {_MAX_PLOTS} outputs are plotted.") if len(figures) == _MAX_PLOTS else None,
    ]
    return Part("run", "Run", body)


def _file(network: Network, facts: Facts) -> Content:
    about = [("format", network.format), *((key, text) for key, text in network.about.items() if text)]
    return [tag("h2", "File"), _table([*about, *(("note", note) for note in facts.notes)])]


def _values(heading: str, values: Mapping[str, Any], listing: Listing) -> Content:
    rows = (summaries.value_row(name, data) for name, data in values.items())
    cells = [(listing.value_link(name), tag("code", type_), glimpse) for name, type_, glimpse in rows]
    return (tag("h4", heading), _table(cells)) if cells else None


def _table(rows: Iterable[Sequence[Content]]) -> Markup:
    return tag("table", (tag("tr", (tag("td", cell) for cell in row)) for row in rows))


def _figures_of(values: Mapping[str, Any], facts: Facts) -> list[Figure]:
    """Plots of the first _MAX_PLOTS tensors that are too large to read in a table row."""
    from explorer.views.tensors.figures import plot  # matplotlib is slow to import

    table = quantised_values(facts.model.network)
    tensors: list[tuple[Array, dict[str, Any]]] = []
    for name, data in values.items():
        elements = data if isinstance(data, ListValue) else [data]
        for at in sorted({*range(len(elements))[:_ELEMENTS_OF_A_SEQUENCE], first_nonfinite(marks_along(data))}):
            each = elements[at] if elements else None
            if isinstance(each, np.ndarray) and each.size > (24 if is_integer(each.dtype) else 4):
                title, shape = shorten(name, 40) + (f"[{at}]" if each is not data else ""), facts[name].shape or ()
                axes = {"axis_names": shape, "axis_roles": facts.axis_roles(name)} if len(shape) == each.ndim else {}
                quantisation = table.get(name, values.get)
                quantisation = quantisation if quantisation and quantisation.fits(each) else None
                tensors.append((each, {"title": title, "quantisation": quantisation, **axes}))
    return [plot(tensor, **options) for tensor, options in tensors[:_MAX_PLOTS]]


def _gallery(figures: Iterable[Figure]) -> Markup:
    return tag("div", (tag("figure", _svg(figure)) for figure in figures), class_="gallery")


def _svg(figure: Figure) -> Markup:
    """The figure as inline SVG, whose text can be searched and takes the page's colours."""
    import matplotlib

    written, no_metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.image_inline": True}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with fonts of its own
        figure.savefig(written, format="svg", dpi=144, transparent=True, metadata=no_metadata)
    text = written.getvalue()
    return Markup(text[text.index("<svg") :])
