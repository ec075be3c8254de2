"""The tab of conflicts, requirements and notes."""

from __future__ import annotations

from explorer.solver.explain.conflicts import Conflict
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import MAX_ROWS, columns, explained_alarm, node_link, requirement, row, section
from explorer.views.picture.outline import Outline
from explorer.widgets.drawer import Badge, Tab
from explorer.widgets.workspace import Workspace

_SUSPECTS = 3


class ChecksTab(Tab):
    name = "Checks"

    def __init__(self, workspace: Workspace, outline: Outline) -> None:
        self._workspace, self._outline = workspace, outline

    def badge(self) -> Badge | None:
        facts = self._workspace.facts
        if faults := len(facts.conflicts) + len(facts.pinned_sizes):
            return Badge(str(faults), is_alarming=True)
        return Badge(str(len(facts.requirements))) if facts.requirements else None

    def html(self) -> Markup:
        outline, facts = self._outline, self._workspace.facts
        # Conflicts beyond MAX_ROWS are only counted, since explaining one is slow.
        faults = [_conflict(outline, each) if at < MAX_ROWS else Markup() for at, each in enumerate(facts.conflicts)]
        pinned = [requirement(each, node_link(outline, each.node)) for each in facts.pinned_sizes]
        required = [requirement(each, node_link(outline, each.node)) for each in facts.requirements]
        unrestricted = "Nothing beyond their own facts is known."
        return columns(
            section("Conflicts", faults, empty="None was found in the dtypes and shapes."),
            section("Pinned sizes", pinned, "alarming"),
            section("The inputs must satisfy", required, "requirements", empty=unrestricted),
            section("Notes", [row(None, note) for note in facts.notes]),
        )


def _conflict(outline: Outline, found: Conflict) -> Markup:
    suspects = [node_link(outline, name) for name in found.suspects[:_SUSPECTS]]
    where = ["It trips at ", node_link(outline, found.node), ". "] if found.node else None
    advice = ["Look first at ", suspects[0], [(", then ", link) for link in suspects[1:]], "."] if suspects else None
    return explained_alarm([found.message], found.reasons, tag("p", where, advice))
