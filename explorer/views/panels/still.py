"""The still picture that a notebook shows in place of a widget that has no kernel."""

from __future__ import annotations

import base64
import io
from typing import TYPE_CHECKING, NamedTuple

from explorer.views.display import image
from explorer.views.markup import Markup, tag

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The output before the picture is the widget's. Unless that is live, it is dead or says "model not found".
_HIDE_DEAD_WIDGET = Markup(".jp-OutputArea-child:has(+ * .tgx-still):not(:has([data-still])) { display: none }")


class Still(NamedTuple):
    subject: str
    """What the widget shows, such as "The graph of bert"."""
    picture: Markup | None = None

    @classmethod
    def of_svg(cls, subject: str, svg: str) -> Still:
        return cls(subject, image(svg, subject) if svg else None)

    @classmethod
    def of_figure(cls, subject: str, figure: Figure) -> Still:
        png = io.BytesIO()
        figure.savefig(png, format="png")
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        return cls(subject, tag("div", tag("img", src=source, alt=subject, style="max-width:100%")))

    def html(self, css_class: str) -> Markup:
        caption = tag("small", f"{self.subject}. Run the cell to explore it.")
        return tag("div", tag("style", _HIDE_DEAD_WIDGET), caption, self.picture, class_=f"tgx-still {css_class}")
