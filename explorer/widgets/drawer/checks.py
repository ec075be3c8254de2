"""The tab of conflicts, requirements and notes."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from explorer.views.markup import Markup
from explorer.views.panels.drawer import checks
from explorer.views.panels.drawer.tab_bar import Badge
from explorer.views.picture.outline import Outline
from explorer.widgets.workspace import Workspace


class ChecksTab:
    name = "Checks"

    def __init__(self, workspace: Workspace, outline: Outline) -> None:
        self._workspace, self._outline = workspace, outline

    @property
    def handlers(self) -> Mapping[str, Callable[..., object]]:
        return {}

    def badge(self) -> Badge | None:
        facts = self._workspace.facts
        if faults := len(facts.conflicts) + len(facts.pinned_sizes):
            return Badge(str(faults), is_alarming=True)
        return Badge(str(len(facts.requirements))) if facts.requirements else None

    def html(self) -> Markup:
        return checks.page(self._outline, self._workspace.facts)
