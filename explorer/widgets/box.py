"""The widgets that a cell can display, in Jupyter and in other hosts of anywidget such as marimo."""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from typing import Any

import traitlets
from IPython.display import publish_display_data

from explorer import frontend
from explorer.views.panels.still import Still
from explorer.widgets.base import Part, close_all


class Displayable(Part):
    """A part that can be a cell's output. Its script must render through `hosted`, of `widgets/host.js`."""

    _still_class = traitlets.Unicode().tag(sync=True)
    """The CSS class of the still picture, which the browser hides while the widget has a kernel."""

    @traitlets.default("_still_class")
    def _new_still_class(self) -> str:
        return f"tgx-still-{uuid.uuid4().hex}"

    def _still(self) -> Still:
        """What a notebook shows in place of the widget when there is no kernel."""
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        """Displays the still picture as a second output, since JupyterLab does not fall back from a missing widget."""
        if bundle := self._repr_mimebundle_():
            publish_display_data(*bundle)
        publish_display_data({"text/html": self._still().html(self._still_class)})


def _references(parts: Iterable[Part], _: object) -> list[str]:
    return [f"anywidget:{part.model_id}" for part in parts]


class Box(Displayable):
    """A column of parts, each with the CSS classes that `add_class` gave it. marimo cannot show an ipywidgets box."""

    _esm = frontend.script("widgets/box.js")
    _css = frontend.styles("widgets/theme.css", "widgets/host.css")
    children = traitlets.Tuple().tag(sync=True, to_json=_references)

    def __init__(self, children: Iterable[Part], *classes: str, layout: Any = None) -> None:
        # Given before the widget opens, they reach the browser in its first message.
        self.children, self._dom_classes = tuple(children), classes
        if layout is not None:
            self.layout = layout
        super().__init__()

    def close(self) -> None:
        """Closes the widget and its parts."""
        close_all(self)
