"""Assembles a model's report. Its scopes are spread over a few pictures, so that they open without a kernel."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from explorer.api.facts import Facts
from explorer.api.model_diff import Diff
from explorer.api.target import TargetCheck
from explorer.graph import Network, Node, Value
from explorer.io.writing import sources_of
from explorer.report.diagnosis import RunSummary
from explorer.report.document import Result, document
from explorer.report.listing import Listing
from explorer.report.paths import Redactor
from explorer.views.picture.layout import LayoutError
from explorer.views.picture.outline import Group, Kind, Outline, outline_of

_DRAWING_SECONDS = 30  # a time limit, since the number of boxes does not predict how long Graphviz takes
_BOXES = 240  # Graphviz slows sharply beyond this


def report_page(
    facts: Facts,
    run: RunSummary | None,
    premises: Sequence[tuple[str, str]] = (),
    results: Sequence[Diff | TargetCheck] = (),
) -> str:
    """The report's HTML. `premises` are the labelled facts, assumptions and inputs that the findings depend on."""
    network = facts.model.network
    outline = outline_of(network)
    urgent = [incident.node for incident in (run.incidents if run else ())]
    urgent += [name for conflict in facts.conflicts for name in (conflict.node, *conflict.suspects[:3])]
    svgs, remark = _draw(facts, _plan_sheets(outline, map(network.node, filter(None, urgent))))
    page = document(facts, Listing(outline, facts), svgs, remark, run, premises, list(map(_drawn, results)))
    return _redactor(network, [each.other.network for each in results if isinstance(each, Diff)]).page(page)


def _drawn(result: Diff | TargetCheck) -> Result:
    try:
        return Result(result.kind, result.full_report(), result.draw().svg, "")
    except LayoutError as error:
        return Result(result.kind, result.full_report(), "", str(error))


def _redactor(network: Network, others: Sequence[Network]) -> Redactor:
    networks = [network, *others]
    items: list[Node | Value] = [node for each in networks for node in each.nodes]
    items += [value for each in networks for value in each.values.values()]
    names = [name for item in items for name in (item.name, item.file_name)]
    names += ["/" + "/".join(node.scope) for each in networks for node in each.nodes]
    folders = [file.parent for each in networks for file in sources_of(each)]
    with contextlib.suppress(OSError, RuntimeError):  # either may be gone
        folders += [Path.cwd(), Path.home()]
    return Redactor(names, folders)


def _draw(facts: Facts, sheets: list[list[str]]) -> tuple[list[str], str]:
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
    return list(svgs), remark


def _plan_sheets(outline: Outline, urgent: Iterable[Node]) -> list[list[str]]:
    """The scopes to open in each picture. Those around `urgent` nodes come first."""
    first = [group for node in urgent for group in outline.ancestors(node)]
    sheets: list[dict[Group, None]] = []
    boxes = _BOXES
    for group in dict.fromkeys([*first, *outline.groups]):
        path = [*outline.ancestors(group), group]
        added = _boxes(each for each in path if not sheets or each not in sheets[-1])
        if not sheets or boxes + added > _BOXES:
            sheets.append({})
            boxes, added = 0, _boxes(path)
        sheets[-1] |= dict.fromkeys(path)
        boxes += added
    return [[group.name for group in sheet if group.kind is not Kind.BRANCH] for sheet in sheets]


def _boxes(groups: Iterable[Group]) -> int:
    # An open repeat shows a stack of instances before the open ones, and one after them.
    return sum(2 if group.kind is Kind.REPEAT else len(group.children) for group in groups)
