"""Tells when a widget is no longer on any page, so that it can stop working for nobody."""

from __future__ import annotations

import threading
from collections.abc import Callable

import ipywidgets

from explorer.widgets import kernel

_GRACE_SECONDS = 2.0  # moving a cell also removes its view, but only for a moment


class Visibility:
    """Calls `on_hidden` when the widget's last view has been gone for a moment, and `on_shown` when it gets a view.

    The browser counts the views, but its count waits behind the cells of a Run All, and it does not change for a view
    that was never drawn. So a view also counts as gone when the cell that displayed it starts to run again.
    """

    def __init__(self, widget: ipywidgets.Widget, on_hidden: Callable[[], None], on_shown: Callable[[], None]) -> None:
        self._widget, self._on_hidden, self._on_shown = widget, on_hidden, on_shown
        self._cells: set[str] = set()
        self._timer: threading.Timer | None = None
        self._stop_following_cells = kernel.before_each_cell(self._before_cell)
        widget.set_trait("_view_count", 0)  # makes the browser count
        widget.observe(lambda change: self._show() if change.new else self._hide(), "_view_count")

    def note_display(self) -> None:
        """Records that the running cell displays the widget."""
        if cell := kernel.running_cell():
            self._cells.add(cell)
        self._show()

    def close(self) -> None:
        self._stop_timer()
        self._stop_following_cells()
        self._stop_following_cells = lambda: None  # a widget is closed again when it is deleted

    def _before_cell(self, cell: str | None) -> None:
        if cell in self._cells:
            self._cells.remove(cell)
            if not self._cells and self._widget.get_state("_view_count")["_view_count"] <= 1:
                self._hide()

    def _show(self) -> None:
        self._stop_timer()
        self._on_shown()

    def _hide(self) -> None:
        self._stop_timer()
        self._timer = threading.Timer(_GRACE_SECONDS, self._on_hidden)
        self._timer.daemon = True
        self._timer.start()

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
