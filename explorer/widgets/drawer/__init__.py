"""The tabs at the foot of the widget. Their requests are handled here, and their HTML is in `views/panels/drawer`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from explorer.views.markup import Markup, join, tag
from explorer.views.panels.drawer import tab_bar
from explorer.widgets.base import Panel, attempted
from explorer.widgets.graph import GraphPane
from explorer.widgets.worker import Worker
from explorer.widgets.workspace import Workspace


class Tab(Protocol):
    name: str

    @property
    def handlers(self) -> Mapping[str, Callable[..., object]]: ...
    def badge(self) -> tab_bar.Badge | None: ...
    def html(self) -> Markup: ...


class Drawer(Panel):
    def __init__(self, workspace: Workspace, graph: GraphPane, worker: Worker, tabs: Sequence[Tab]) -> None:
        self._workspace, self._tabs = workspace, {tab.name: tab for tab in tabs}
        self.opened: str | None = None
        super().__init__(
            tab=attempted(worker.submit_browsing, self._open),
            select=attempted(worker.submit_browsing, lambda key: graph.select(graph.outline.items[key])),
            **{action: attempted(worker.submit, handler) for tab in tabs for action, handler in tab.handlers.items()},
        )
        self.add_class("tgx-drawer")

    def refresh(self) -> None:
        workspace, badges = self._workspace, {name: tab.badge() for name, tab in self._tabs.items()}
        inputs = workspace.debugger.inputs if workspace.debugger else {}
        bar = tab_bar.tab_bar(badges, self.opened, inputs, workspace.is_sampled)
        page = self.opened and tag("div", self._tabs[self.opened].html(), class_="page", role="tabpanel")
        self.html = join(bar, page)

    def _open(self, key: str) -> None:
        self.opened = None if self.opened == key else key
