"""Gathers a model's pictures for its report."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from explorer.api.facts import Facts
from explorer.graph import Network, Node, Value
from explorer.io.writing import sources_of
from explorer.report.diagnosis import RunSummary
from explorer.report.document import Pictures, document
from explorer.report.listing import Listing
from explorer.report.paths import Redactor
from explorer.report.sheets import plan_sheets
from explorer.views.picture.layout import LayoutError
from explorer.views.picture.outline import Outline

_DRAWING_SECONDS = 30  # a time limit, since the number of boxes does not predict how long Graphviz takes


def report_page(facts: Facts, run: RunSummary | None, premises: Sequence[tuple[str, str]] = ()) -> str:
    """The report's HTML. `premises` are the labelled facts, assumptions and inputs that the findings depend on."""
    network = facts.model.network
    outline = Outline(network)
    urgent = [incident.node for incident in (run.incidents if run else ())]
    urgent += [name for conflict in facts.conflicts for name in (conflict.node, *conflict.suspects[:3])]
    sheets = plan_sheets(outline, map(network.node, filter(None, urgent)))
    page = document(network, facts, Listing(outline, facts), _draw(facts, sheets), run, premises)
    return _redactor(network).page(page)


def _redactor(network: Network) -> Redactor:
    items: list[Node | Value] = [*network.nodes, *network.values.values()]
    names = [name for item in items for name in (item.name, item.file_name)]
    names += ["/" + "/".join(node.scope) for node in network.nodes]
    folders = [file.parent for file in sources_of(network)]
    with contextlib.suppress(OSError, RuntimeError):  # either may be gone
        folders += [Path.cwd(), Path.home()]
    return Redactor(names, folders)


def _draw(facts: Facts, sheets: list[list[str]]) -> Pictures:
    svgs: dict[str, None] = {}  # a small model's overview already shows everything
    remark, deadline = "", time.monotonic() + _DRAWING_SECONDS
    try:
        svgs[facts.model.draw(facts=facts).svg] = None
        for number, scopes in enumerate(sheets):
            if number and time.monotonic() > deadline:
                remark = "The model is too large for every scope to open here, but every node is listed."
                break
            svgs[facts.model.draw(facts=facts, depth=0, open=scopes).svg] = None
    except LayoutError as error:
        remark = f"Some scopes cannot be opened. {error}" if svgs else str(error)
    return Pictures(list(svgs), remark)
