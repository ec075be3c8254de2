"""The Analyse tab: the controls that start a comparison, a forecast or a cost count, and the table of results."""

from __future__ import annotations

import base64
from collections.abc import Collection

from explorer.views.markup import Content, Markup, tag
from explorer.views.overlay import Overlay, Row
from explorer.views.panels.elements import button, field, form, submit
from explorer.views.words import shorten

MAX_ROWS = 150


def starters() -> Markup:
    other = field(
        None, "other", placeholder="onnxruntime, or the path of a model or of saved tensors", aria_label="Compare with"
    )
    return tag(
        "div",
        form("compare", other, submit("Compare")),
        (
            button(f"Forecast {dtype}", "forecast", dtype, title=f"Find what {dtype} will break")
            for dtype in ("float16", "bfloat16")
        ),
        button("Cost", "cost", title="Count parameters, multiply-accumulates and memory, and time each node"),
        class_="tools",
    )


def findings(overlay: Overlay, selected: Collection[str], picture: Content) -> Markup:
    """The table of results. The rows of the `selected` nodes are marked, and shown even beyond MAX_ROWS."""
    numbered = list(enumerate(overlay.rows))
    shown = numbered[:MAX_ROWS] + [(at, row) for at, row in numbered[MAX_ROWS:] if row.node in selected][:MAX_ROWS]
    table = tag(
        "table",
        tag("thead", tag("tr", (tag("th", name) for name in overlay.columns))),
        tag("tbody", (_row(at, row, row.node in selected) for at, row in shown)),
    )
    left = len(numbered) - len(shown)
    more = tag("small", f"and {left:,} more. Select a node to see its row.") if left else None
    return tag(
        "div",
        tag("p", overlay.headline, class_="headline"),
        tag("div", tag("div", table if shown else None, more, class_="table"), picture, class_="findings"),
    )


def figure(png: bytes | None, caption: str) -> Markup:
    image = png and tag("img", src=f"data:image/png;base64,{base64.b64encode(png).decode()}", alt=caption)
    return tag("figure", image or tag("small", caption))


def _row(number: int, row: Row, is_selected: bool) -> Markup:
    first, *rest = row.cells
    return tag(
        "tr",
        tag("td", button(shorten(first, 48), "finding", number, "link", title=first)),
        (tag("td", shorten(cell, 80), title=cell if len(cell) > 80 else None) for cell in rest),
        aria_current="true" if is_selected else None,
    )
