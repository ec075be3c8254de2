"""The tab of the run's failure, and of conflicts, requirements and notes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from explorer.errors import NodeError
from explorer.solver.explain.conflicts import Conflict
from explorer.views.markup import Markup, join, tag
from explorer.views.panels.elements import (
    MAX_ROWS,
    columns,
    explained_alarm,
    node_link,
    requirement,
    requirement_rows,
    row,
    section,
    suspects_line,
)
from explorer.views.picture.outline import Outline
from explorer.views.plain_words import notable, shown_baked_sizes
from explorer.widgets.drawer import Badge, Tab
from explorer.widgets.drawer.repair import RepairSection
from explorer.widgets.workspace import Workspace


class ChecksTab(Tab):
    name = "Checks"

    def __init__(self, workspace: Workspace, outline: Outline) -> None:
        self._workspace, self._outline = workspace, outline
        self._repair = RepairSection(workspace, outline)

    def handlers(self) -> Mapping[str, Callable[..., object]]:
        return self._repair.handlers()

    def badge(self) -> Badge | None:
        facts = self._workspace.facts
        if faults := len(facts.conflicts) + len(facts.pinned_sizes) + len(self._run_failures()):
            return Badge(str(faults), is_alarming=True)
        required = notable(facts.requirements)
        return Badge(str(len(required))) if required else None

    def html(self) -> Markup:
        outline, facts = self._outline, self._workspace.facts
        # Conflicts beyond MAX_ROWS are only counted, since explaining one is slow.
        faults = [_conflict(outline, each) if at < MAX_ROWS else Markup() for at, each in enumerate(facts.conflicts)]
        pinned = [requirement(each, node_link(outline, each.node)) for each in facts.pinned_sizes]
        baked = [row(None, [each.sentence, " ", node_link(outline, each.node)]) for each in shown_baked_sizes(facts)]
        required = requirement_rows(facts.requirements, outline)
        failures = [_failure(outline, each) for each in self._run_failures()]
        unrestricted = "Nothing beyond their own facts is known."
        findings = columns(
            section("This run fails", failures, "alarming"),
            section("Conflicts", faults, empty="" if failures else "None was found in the dtypes and shapes."),
            section("Pinned sizes", pinned, "alarming requirements"),
            section("The inputs must satisfy", required, "requirements", empty=unrestricted),
            section("Notes", [row(None, note) for note in facts.notes]),
        )
        return join(self._repair.html(), findings, section("Baked sizes", baked))

    def _run_failures(self) -> list[NodeError]:
        """The failure of the run, unless a conflict tells of it. The facts may hold for other inputs than the run's."""
        failure, conflicts = self._workspace.failure, self._workspace.facts.conflicts
        return [failure] if failure and all(each.node != failure.node for each in conflicts) else []


def _conflict(outline: Outline, found: Conflict) -> Markup:
    return explained_alarm(
        [found.message, *found.source_lines], found.reasons, _links(outline, found.node, found.suspects)
    )


def _failure(outline: Outline, error: NodeError) -> Markup:
    return explained_alarm([error.message, *error.details], error.reasons, _links(outline, error.node, error.suspects))


def _links(outline: Outline, node: str | None, suspects: Sequence[str]) -> Markup:
    where = tag("p", "It trips at ", node_link(outline, node), ".") if node else None
    return join(where, suspects_line(outline, suspects))
