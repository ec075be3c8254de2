"""What the parts of the widget have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import anywidget
import ipywidgets
import traitlets

from explorer import frontend

Attempt: TypeAlias = Callable[[Callable[[], object]], None]
"""Carries out what a user asked for in the browser, where an exception would reach nobody."""


def directly(action: Callable[[], object]) -> None:
    action()


def attempted(attempt: Attempt, handler: Callable[..., object]) -> Callable[..., None]:
    """For a part whose handlers are not all carried out in the same way."""
    return lambda **arguments: attempt(lambda: handler(**arguments))


def close_all(widget: ipywidgets.Widget) -> None:
    """ipywidgets keeps each widget alive until it is closed, and closes neither its children nor its layout."""
    owned = (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None))
    for each in filter(None, owned):
        close_all(each)
    ipywidgets.Widget.close(widget)


class Part(anywidget.AnyWidget):
    """Its script sends `{action, ...}`, which calls the handler of that name with the rest as keywords."""

    def __init__(self, attempt: Attempt = directly, **handlers: Callable[..., object]) -> None:
        super().__init__()
        self._attempt = attempt

        def receive(_: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
            arguments = {name: value for name, value in message.items() if name != "action"}
            arguments |= {"content": buffers[0]} if buffers else {}
            self._attempt(lambda: handlers[message["action"]](**arguments))

        self.on_msg(receive)


class Panel(Part):
    """HTML in which elements with `data-action` and `data-key` can be clicked, and forms submitted."""

    _esm = frontend.script("widgets/panel.js")
    _css = frontend.styles("widgets/theme.css", "widgets/panel.css")
    html = traitlets.Unicode().tag(sync=True)
