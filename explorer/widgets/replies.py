"""Shows the error or notice that answers a request in the panel whose control made the request."""

from __future__ import annotations

from explorer.views.panels import toolbar
from explorer.widgets.base import Panel
from explorer.widgets.worker import Action, Worker


class Replies:
    """Requests that are not submitted through this, such as the toolbar's, are answered in the banner."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._requester: Panel | None = None
        self._showing: Panel | None = None

    def submit(self, panel: Panel, action: Action) -> None:
        """Queues a request from one of the panel's controls."""

        def serve() -> None:
            self._requester = panel
            action()

        self._worker.submit(serve)

    def forget_requester(self) -> None:
        self._requester = None

    def show(self, problem: str | None, notice: str) -> bool:
        """Replaces the reply on show. Returns False if the last request did not come from a panel."""
        panel = self._requester
        if self._showing not in (None, panel):
            self._showing.reply = ""
        self._showing = panel
        if panel is not None:
            panel.reply = toolbar.reply(problem, notice)
        return panel is not None
