"""The tabs at the foot of the widget. Each module has the HTML of one tab and handles its requests."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.graph import describe
from explorer.views.markup import Markup, join, tag
from explorer.views.panels.elements import button
from explorer.views.tensors.summary import glimpse
from explorer.views.words import shorten
from explorer.widgets.base import Panel, dispatched
from explorer.widgets.graph import GraphPane
from explorer.widgets.replies import Replies
from explorer.widgets.worker import Worker
from explorer.widgets.workspace import Source, Workspace


class Badge(NamedTuple):
    text: str
    is_alarming: bool = False


class Tab:
    name: str

    def handlers(self) -> Mapping[str, Callable[..., object]]:
        return {}

    def badge(self) -> Badge | None:
        raise NotImplementedError

    def html(self) -> Markup:
        raise NotImplementedError


class Drawer(Panel):
    def __init__(
        self, workspace: Workspace, graph: GraphPane, worker: Worker, replies: Replies, tabs: Sequence[Tab]
    ) -> None:
        self._workspace, self._tabs = workspace, {tab.name: tab for tab in tabs}
        self.opened: str | None = None
        submit = functools.partial(replies.submit, self)
        super().__init__(
            tab=dispatched(worker.submit_browsing, self._open),
            select=dispatched(worker.submit_browsing, lambda key: graph.select(graph.outline.items[key])),
            **{action: dispatched(submit, handler) for tab in tabs for action, handler in tab.handlers().items()},
        )
        self.add_class("tgx-drawer")

    def refresh(self) -> None:
        running = _running_on(self._workspace)
        buttons = map(self._button, self._tabs.values())
        bar = tag("div", buttons, tag("small", running, title=running), class_="tab-bar", role="tablist")
        page = self.opened and tag("div", self._tabs[self.opened].html(), class_="page", role="tabpanel")
        self.html = join(bar, page)

    def _button(self, tab: Tab) -> Markup:
        badge, is_open = tab.badge(), tab.name == self.opened
        label = [tab.name, badge and tag("b", badge.text, class_="alarming" if badge.is_alarming else None)]
        return button(label, "tab", tab.name, "tab", role="tab", aria_selected=str(is_open).lower())

    def _open(self, key: str) -> None:
        self.opened = None if self.opened == key else key


def _running_on(workspace: Workspace) -> str:
    """The inputs of the run, grouped by where they come from. Samples come first, as the line may be cut short."""
    inputs, groups = workspace.debugger.inputs if workspace.debugger else {}, []
    for source in (Source.SAMPLE, Source.GIVEN, Source.FED_BACK):
        if own := [_given(name, data) for name, data in inputs.items() if workspace.sources.get(name) is source]:
            groups.append(f"{source} inputs: {shorten(', '.join(own), 1000)}")
    return f"Running on {'; and on '.join(groups)}" if groups else ""


def _given(name: str, data: Any) -> str:
    is_scalar = isinstance(data, np.ndarray) and data.ndim == 0
    return f"{name} = {shorten(glimpse(data), 24)}" if is_scalar else f"{name} {describe(data)}"
