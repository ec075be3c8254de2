"""Ends a widget's life with that of its marimo cell."""

from __future__ import annotations

import sys
import time

import ipywidgets

_POLL_SECONDS = 0.5


def close_with_cell(widget: ipywidgets.Widget) -> None:
    """In marimo, closes the widget when the cell that made it runs again or is deleted. Elsewhere, does nothing.

    marimo disconnects the widget then, but does not tell it, so its run would go on and its values stay in memory.
    """
    marimo = sys.modules.get("marimo")
    if marimo is None or not marimo.running_in_notebook():
        return

    def wait_and_close() -> None:
        while widget.comm is not None and not thread.should_exit:
            time.sleep(_POLL_SECONDS)
        widget.close()

    thread = marimo.Thread(target=wait_and_close, name="explorer cell watcher", daemon=True)
    thread.start()
