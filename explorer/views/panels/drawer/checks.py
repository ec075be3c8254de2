"""Conflicts, requirements and notes, each with a link to its node."""

from __future__ import annotations

from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.pinned_sizes import PinnedSize
from explorer.solver.explain.requirements import Requirement
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import MAX_ROWS, columns, explained_alarm, node_link, row, section
from explorer.views.picture.outline import Outline
from explorer.views.summaries import Findings

_SUSPECTS = 3


def page(outline: Outline, facts: Findings) -> Markup:
    # Rows beyond those that are shown are only counted, since the reasons for one take a search.
    faults = [conflict(outline, each) if at < MAX_ROWS else Markup() for at, each in enumerate(facts.conflicts)]
    pinned = [requirement(each, node_link(outline, each.node)) for each in facts.pinned_sizes]
    required = [requirement(each, node_link(outline, each.node)) for each in facts.requirements]
    return columns(
        section("Conflicts", faults, empty="None was found in the dtypes and shapes."),
        section("Pinned sizes", pinned, "alarming"),
        section("The inputs must satisfy", required, "requirements", empty="Nothing beyond their own facts is known."),
        section("Notes", [row(None, note) for note in facts.notes]),
    )


def conflict(outline: Outline, found: Conflict) -> Markup:
    suspects = [[", then " * bool(at), node_link(outline, name)] for at, name in enumerate(found.suspects[:_SUSPECTS])]
    where = ["It trips at ", node_link(outline, found.node), ". "] if found.node else None
    advice = ["Look first at ", suspects, "."] if suspects else None
    return explained_alarm([found.message], found.reasons, tag("p", where, advice))


def requirement(found: Requirement | PinnedSize, link: Markup | None = None) -> Markup:
    return tag("div", tag("code", str(found)), tag("small", found.reason), link)
