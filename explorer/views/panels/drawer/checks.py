"""Conflicts, requirements and notes, each with a link to its node."""

from __future__ import annotations

from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.requirements import PinnedSize, Requirement
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import MAX_ROWS, columns, explained_alarm, node_link, row, section
from explorer.views.picture.outline import Outline
from explorer.views.summaries import Findings

_SUSPECTS = 3


def page(outline: Outline, facts: Findings) -> Markup:
    # Conflicts beyond MAX_ROWS are only counted, since explaining one is slow.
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
    suspects = [node_link(outline, name) for name in found.suspects[:_SUSPECTS]]
    where = ["It trips at ", node_link(outline, found.node), ". "] if found.node else None
    advice = ["Look first at ", suspects[0], [(", then ", link) for link in suspects[1:]], "."] if suspects else None
    return explained_alarm([found.message], found.reasons, tag("p", where, advice))


def requirement(found: Requirement | PinnedSize, link: Markup | None = None) -> Markup:
    return tag("div", tag("code", str(found)), tag("small", found.reason), link)
