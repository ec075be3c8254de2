"""The markup of the Analyse tab: the forms that start an analysis or act on one, and the table of its findings."""

from __future__ import annotations

import base64
from collections.abc import Collection
from pathlib import PurePath
from typing import TYPE_CHECKING

from explorer.graph.dtypes import DType
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.overlay import Overlay, Row
from explorer.views.panels.elements import button, field, form, submit
from explorer.views.words import shorten

if TYPE_CHECKING:
    from explorer.analysis.sensitivity.exclusion import Exclusion

_MAX_ROWS = 150


def conversion_form(model: str, dtype: DType) -> Markup:
    name = f"{PurePath(model).stem}.{dtype.name}.onnx"
    return form("convert", field(None, "path", value=name, aria_label="Save as"), submit("Save converted model"))


def exclusion_form(model: str, exclusion: Exclusion | None) -> Markup:
    label = "How many nodes to leave in float"
    count = field(None, "count", type="number", min=0, placeholder=label.lower(), aria_label=label, required="")
    if exclusion is None:
        return form("exclude", count, submit("Choose nodes"))
    copy = tag("button", "Copy", type="button", class_="action", data_copies=".excluded")
    names = tag("code", f"nodes_to_exclude={list(exclusion)}", class_="excluded")
    naming = _naming_form(model) if exclusion.unnamed else None
    return join(form("exclude", count, submit("Choose nodes"), copy), tag("p", names), naming)


def _naming_form(model: str) -> Markup:
    path = field(None, "copy", value=f"{PurePath(model).stem}.named.onnx", aria_label="Save as", required="")
    return form("name_nodes", path, submit("Save a copy with these names"))


def starters() -> Markup:
    other = field(
        None, "other", placeholder="onnxruntime, or the path of a model or of saved tensors", aria_label="Compare with"
    )
    purpose = "Compare on every sample in this folder, and then show the worst in place of the present inputs"
    dataset = field(None, "samples", placeholder="a folder of samples (optional)", aria_label="Data set", title=purpose)
    ranks = "Measure how much each node of this quantised model harms the outputs"
    changed = field(None, "changed", placeholder="the path of a changed model", aria_label="Diff against", required="")
    target = field(None, "target", placeholder="the path of a list of ops", aria_label="Target file", required="")
    return tag(
        "div",
        form("compare", other, dataset, submit("Compare"), submit("Sensitivity", "sensitivity", ranks)),
        button("Check optimisations", "optimisations", title="Compare with onnxruntime, with all its optimisations on"),
        (
            button(f"Forecast {dtype}", "forecast", dtype, title=f"Find what {dtype} will break")
            for dtype in ("float16", "bfloat16")
        ),
        button("Cost", "cost", title="Count parameters, multiply-accumulates and memory, and time each node"),
        form("diff", changed, submit("Diff")),
        form("target", target, submit("Check target")),
        class_="tools",
    )


def findings(overlay: Overlay, serial: int, selected: Collection[str], picture: Content) -> Markup:
    """The table of results. The rows of the `selected` nodes are marked, and shown even beyond _MAX_ROWS."""
    numbered = list(enumerate(overlay.rows))
    shown = numbered[:_MAX_ROWS] + [(at, row) for at, row in numbered[_MAX_ROWS:] if row.node in selected][:_MAX_ROWS]
    table = tag(
        "table",
        tag("thead", tag("tr", (tag("th", name) for name in overlay.columns))),
        tag("tbody", (_row(at, row, row.node in selected) for at, row in shown)),
    )
    left = len(numbered) - len(shown)
    more = tag("small", f"and {left:,} more. Select a node to see its row.") if left else None
    rows = tag("div", table if shown else None, more, class_="table", data_result=serial)
    reference = tag("small", f"Compared with {overlay.reference}. ") if overlay.reference else None
    remarks = [tag("li", remark) for remark in overlay.remarks]
    return tag(
        "div",
        tag("p", reference, tag("b", overlay.headline), class_="headline"),
        tag("ul", remarks, class_="remarks", hidden=None if remarks else ""),
        tag("div", rows, picture, class_="findings"),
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
