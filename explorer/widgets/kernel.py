"""The ways in which a user of Jupyter can stop a widget's work, besides the widget's own messages.

A kernel handles a widget's message only between cells, and ignores an interrupt unless a cell is running. So Cancel
also comes by the kernel's control channel, which has a thread of its own, and interrupts are heard at all times.
In a host that has no IPython kernel, none of this is installed.
"""

from __future__ import annotations

import functools
import signal
from collections.abc import Callable
from typing import Any

from IPython import get_ipython

CANCEL_MESSAGE = "tgx_cancel"
"""The type of the control message, which `frontend/widgets/requests.js` sends."""


def _kernel() -> Any:
    return getattr(get_ipython(), "kernel", None)


@functools.cache
def listen_for_cancel(cancel: Callable[[str | None], object]) -> None:
    """Calls `cancel` with the key of a Cancel button that is clicked, and with None when the kernel is interrupted."""
    if (kernel := _kernel()) is None:
        return

    def on_control_message(stream: object, identities: object, message: dict[str, Any]) -> None:
        cancel(str(message["content"].get("key")))

    def after_cell(result: Any) -> None:
        if result is not None and isinstance(result.error_in_exec, KeyboardInterrupt):
            cancel(None)

    get_ipython().events.register("post_run_cell", after_cell)
    if hasattr(kernel, "control_handlers"):
        kernel.control_handlers[CANCEL_MESSAGE] = on_control_message
    # This is the handler that ipykernel puts back when the present cell ends.
    if getattr(kernel, "saved_sigint_handler", None) is signal.SIG_IGN:
        kernel.saved_sigint_handler = lambda *_: cancel(None)


def running_cell() -> str | None:
    """The id of the notebook cell that is running, if the front end has told it."""
    kernel = _kernel()
    return kernel.get_parent().get("metadata", {}).get("cellId") if hasattr(kernel, "get_parent") else None


def before_each_cell(callback: Callable[[str | None], object]) -> Callable[[], None]:
    """Calls `callback` with the id of each cell that is about to run. Returns a function that ends this."""
    if _kernel() is None:
        return lambda: None

    def before_cell(info: Any) -> None:
        callback(getattr(info, "cell_id", None))

    events = get_ipython().events
    events.register("pre_run_cell", before_cell)
    return functools.partial(events.unregister, "pre_run_cell", before_cell)
