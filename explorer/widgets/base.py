"""What the parts of the widget have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import anywidget
import ipywidgets
import traitlets

from explorer import frontend

Dispatcher: TypeAlias = Callable[[Callable[[], object]], None]
"""Decides when, and on which thread, a request from the browser is handled."""


def call_now(action: Callable[[], object]) -> None:
    action()


def dispatched(dispatch: Dispatcher, handler: Callable[..., object]) -> Callable[..., None]:
    """Wraps a handler so that each call goes through `dispatch`."""
    return lambda **arguments: dispatch(lambda: handler(**arguments))


def close_all(widget: ipywidgets.Widget) -> None:
    """Closes a widget with its children, layout and style. ipywidgets keeps each of them alive until it is closed."""
    owned = (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None))
    for each in filter(None, owned):
        close_all(each)
    ipywidgets.Widget.close(widget)


def _plain(value: Any) -> Any:
    """The value with each subclass of `str`, such as Markup, made a `str`. marimo cannot send a subclass."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


class Part(anywidget.AnyWidget):
    """A part of a widget. A message `{action, ...}` from its script calls the handler of that name with the rest."""

    def __init__(self, dispatch: Dispatcher = call_now, **handlers: Callable[..., object]) -> None:
        super().__init__()
        self._dispatch = dispatch

        def receive(_: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
            arguments = {name: value for name, value in message.items() if name != "action"}
            arguments |= {"content": buffers[0]} if buffers else {}
            self._dispatch(lambda: handlers[message["action"]](**arguments))

        self.on_msg(receive)

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> dict[str, Any]:
        """The traits that are sent to the browser, as plain JSON values and buffers.

        Args:
            key: The name of a trait, or several. By default, all.
            drop_defaults: Whether to leave out the traits that have their default value.
        """
        return _plain(super().get_state(key, drop_defaults))


class Panel(Part):
    """HTML in which elements with `data-action` and `data-key` can be clicked, and forms submitted."""

    _esm = frontend.script("widgets/panel.js")
    _css = frontend.styles("widgets/theme.css", "widgets/panel.css")
    html = traitlets.Unicode().tag(sync=True)
    reply = traitlets.Unicode().tag(sync=True)
    """The HTML of an error or a notice, which the browser puts beside the control that was used last."""
